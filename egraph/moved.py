"""The modules that pickles of the first release name."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_PACKAGES = {f"restride.{name}" for name in ("values", "engine", "questions", "edges")}

_MOVED = {
    "baselines.Baselines": "program.planner.baselines.Baselines",
    "descriptors.Descriptor": "program.plans.descriptors.Descriptor",
    "descriptors.Loop": "program.plans.descriptors.Loop",
    "dtypes.DType": "layout.dtypes.DType",
    "dump_checking.Findings": "dump.checking.Findings",
    "dump_checking.Problem": "dump.checking.Problem",
    "emit.Source": "api.emitting.Source",
    "explaining.Explanation": "api.explaining.Explanation",
    "explaining.RuleMatch": "api.explaining.RuleMatch",
    "graph.Root": "dump.graph.Root",
    "index_map.build_index_map": "layout.index_map.build_index_map",
    "layout.build_layout": "layout.layout.build_layout",
    "listing.Listing": "program.listing.Listing",
    "listing.Operation": "program.listing.Operation",
    "listing.Port": "program.listing.Port",
    "outcome.Report": "simplifier.outcome.Report",
    "plan.Buffer": "program.plans.plan.Buffer",
    "plan.Step": "program.plans.plan.Step",
    "plan.Stored": "program.plans.plan.Stored",
    "tensor.tensor_at": "program.tensor.tensor_at",
    "walk.unflattened": "expr.walk.unflatten",
}
"""By the last part of the old module's name. Any other name is public, and is found as users find it."""


class _Inert(tuple[object, ...]):
    """Stands in for the internals of an `EGraph`, which is built again from its values."""

    def __new__(cls, *fields: object) -> "_Inert":
        return super().__new__(cls, fields)


def _look_up(path: str, name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(name)
    module = path.rpartition(".")[2]
    if path.startswith("restride.engine.document.") or (module, name) == ("graph", "_Answer"):
        return _Inert
    public = name if name in sys.modules["restride"].__all__ else f"hardware.{name}"
    home, _, name = f"restride.{_MOVED.get(f'{module}.{name}', public)}".rpartition(".")
    return getattr(import_module(home), name)


class Importer:
    """Makes each old module on demand, as an empty one that forwards its names."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        is_old = ".".join(name.split(".")[:2]) in _PACKAGES
        return ModuleSpec(name, self, is_package=True) if is_old else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = lambda name: _look_up(module.__name__, name)
