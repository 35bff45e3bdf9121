"""What users may rely on. Lines are added to data/public_surface.txt, and none is ever changed or removed.

An optional argument may join a line. After an addition, running this script rewrites the file.
"""

import dataclasses
import importlib
import inspect
import pkgutil
from pathlib import Path

import pytest

import restride as rs
from restride import extract
from restride.cli import commands
from restride.cli.arguments import CommandParser

PINNED = Path(__file__).parent / "data" / "public_surface.txt"
MODULES = (rs, rs.hardware, rs.testing, extract)
ENGINE_ONLY = {"depth", "fingerprint"}


def returned_types():
    """Users meet these as results, and do not import them."""
    program, egraph = rs.Program(), rs.EGraph()
    x = program.input("x", (2, 3, 4, 5), "f32")[:, 1:, 1:]
    program.output("y", x @ x.swapaxes(2, 3))
    plan = program.plan(launch_bytes=0)
    (step,) = [step for step in plan.steps if step.descriptor]
    root, report = egraph.add(rs.var("i", 8)), egraph.saturate()
    dump = rs.load(extract.loads(egraph.to_json()))
    values = [
        rs.var("i", 8),
        root,
        report,
        dump,
        dump.check(),
        rs.explain("i", vars={"i": 8}),
        rs.emit(1, "c"),
        rs.draw(rs.IndexMap.identity(2)),
        rs.hardware.bank_conflicts(rs.Layout.strided(2, 32, bits=32)).collisions[0],
    ]
    values += [
        program.baselines(),
        plan.buffers[0],
        step,
        step.output,
        step.descriptor,
        *step.descriptor.loops,
    ]
    return dict.fromkeys(map(type, values))


def arguments(function):
    found = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in found.parameters.values() if each.name != "self"]
    return str(inspect.Signature(bare))


def members(kind):
    builtin = next(base for base in kind.__mro__ if base.__module__ == "builtins")
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    names = {*dir(kind), *fields, *getattr(kind, "__annotations__", ())} - set(dir(builtin)) - ENGINE_ONLY
    return {name: getattr(kind, name, None) for name in sorted(names) if name[0] != "_"}


def public():
    for module in MODULES:
        for name in module.__all__:
            value = getattr(module, name)
            yield f"{module.__name__}.{name}", value
            if inspect.isclass(value):
                yield from (
                    (f"{module.__name__}.{name}.{each}", part) for each, part in members(value).items()
                )


def surface():
    results = (
        (f"{kind.__name__}.{name}", part) for kind in returned_types() for name, part in members(kind).items()
    )
    for name, value in (*public(), *results):
        if inspect.isclass(value) and issubclass(value, Exception):
            yield f"{name}: {', '.join(base.__name__ for base in value.__bases__)}"
        else:
            is_built_by_users = value in (rs.CostModel, rs.EGraph, rs.Verdict, extract.Graph, extract.Node)
            yield name + (arguments(value) if inspect.isfunction(value) or is_built_by_users else "")
    for command in sorted(module.name for module in pkgutil.iter_modules(commands.__path__)):
        importlib.import_module(f"{commands.__name__}.{command}").configure(parser := CommandParser())
        for action in parser._actions[1:]:
            choices = "|".join(action.choices or ())
            yield f"restride {command} {' '.join(action.option_strings) or action.metavar} {choices}".rstrip()


def test_the_public_surface_is_as_pinned():
    assert list(surface()) == PINNED.read_text("utf-8").splitlines()


def test_every_public_function_class_and_method_shows_an_example():
    callables = {name: value for name, value in public() if callable(value)}
    assert [name for name, value in callables.items() if ">>>" not in (inspect.getdoc(value) or "")] == []


def test_an_option_has_one_default_everywhere_and_is_keyword_only():
    shared = {"vars": None, "assume": (), "work": None, "cost": None, "effort": 1, "sizes": None}
    for name, value in public():
        for each in inspect.signature(value).parameters.values() if inspect.isfunction(value) else ():
            if each.name in shared and each.kind != each.VAR_KEYWORD:
                assert (each.kind, each.default) == (each.KEYWORD_ONLY, shared[each.name]), name


def test_the_package_says_that_it_is_typed():
    assert (Path(rs.__file__).parent / "py.typed").exists()


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in surface()), "utf-8")


def test_a_name_of_a_submodule_says_where_it_is():
    for name, module in rs._ELSEWHERE.items():
        assert name in getattr(rs, module).__all__
        with pytest.raises(AttributeError, match=f"write restride.{module}.{name}"):
            getattr(rs, name)
