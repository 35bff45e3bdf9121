"""A plan as JSON, and back. docs/reference/programs.md describes the format."""

import json
from collections.abc import Mapping
from typing import Any, get_args

from ...errors import ArgumentError, ArgumentTypeError, RestrideError
from ...expr.extents import Extent, plain
from ...expr.functions import check_name
from ...expr.lookups import table
from ...expr.nodes import Expr, Var, as_expr, brief, quote, variable
from ...expr.parsing import read
from ...expr.walk import tables
from ...extract.files import decode
from ...layout.dtypes import as_dtype
from ...layout.index_map import IndexMap, build_index_map
from ...layout.layout import FORMULA_FORMS, Form, Layout, build_layout
from ...layout.shapes import coordinates
from ...layout.values import parts_of
from .descriptors import BIAS, CUDA_TYPES, DEFAULT, Descriptor, Loop
from .kernels import get_kernel
from .plan import Buffer, Plan, Step, Stored

KEY, VERSION = "restride_plan", 1

_WORDS = {
    **dict.fromkeys(("trans_a", "trans_b"), ("N", "T")),
    **dict.fromkeys(("type_a", "type_b", "type_d", "scale_type"), tuple(CUDA_TYPES.values())),
    "compute_type": ("CUBLAS_COMPUTE_32F", "CUBLAS_COMPUTE_64F"),
    "epilogue": (DEFAULT, BIAS),
}


def as_json(plan: Plan) -> str:
    sizes = [
        {"name": var.name, "start": _plain(var.low), "stop": _plain(var.high), "multiple_of": var.multiple_of}
        for var in plan.sizes
    ]
    totals = {name: _plain(getattr(plan, name)) for name in ("bytes_moved", "launches", "temporary_bytes")}
    parts = {"sizes": sizes, "buffers": _plain(plan.buffers), "steps": _plain(plan.steps)}
    known = {each.name: each.entries for each in tables(_list_exprs((plan.sizes, plan.buffers, plan.steps)))}
    return json.dumps({KEY: VERSION, **totals, **({"tables": known} if known else {}), **parts})


def _list_exprs(value: object) -> list[Expr]:
    if isinstance(value, Layout | IndexMap):
        return parts_of(value)
    if isinstance(value, tuple):
        return [expr for item in value for expr in _list_exprs(item)]
    return [value] if isinstance(value, Expr) else []


def _plain(value: Any) -> Any:
    if isinstance(value, Expr):
        return number if isinstance(number := plain(value), int) else str(value)
    if isinstance(value, Layout | IndexMap):
        coords = [coord.name for coord in value.coords]
        fields: dict[str, object]
        if isinstance(value, IndexMap):
            fields = {"source": value.source, "coords": coords, "entries": value.entries}
        elif value.form in FORMULA_FORMS:
            fields = {"form": value.form, "bits": value.bits, "coords": coords, "offset": value.exprs[0]}
        else:
            fields = {
                "form": value.form,
                "bits": value.bits,
                "offset": value.offset,
                "strides": value.strides,
            }
        return {name: _plain(field) for name, field in {"shape": value.shape, **fields}.items()}
    if hasattr(value, "_asdict"):
        fields = value._asdict()
        if isinstance(value, Buffer) and isinstance(value.value, Expr):
            fields["value_in_sizes"] = fields.pop("value")
        return {name: _plain(field) for name, field in fields.items() if field is not None}
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value


def from_json(text: str | bytes) -> Plan:
    if not isinstance(text, str | bytes):
        raise ArgumentTypeError(f"expected the text of a plan, got {quote(text)}")
    try:
        document = json.loads(decode(text, "strict") if isinstance(text, bytes) else text.lstrip("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise ArgumentError(f"a plan is JSON, and this is not: {error}") from None
    version = document.get(KEY) if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise ArgumentError(f'this is no plan: a plan is a JSON object with a version under "{KEY}"')
    if version > VERSION:
        raise ArgumentError(
            f"this plan has format version {version}, and this release reads up to version {VERSION}: "
            "upgrade restride"
        )
    reader = _PlanReader()
    try:
        return reader.plan(document)
    except KeyError as error:
        cause = f"the key {error} is missing"
    except (RestrideError, TypeError, ValueError, AttributeError) as error:
        cause = str(error)
    raise ArgumentError(f"the plan is damaged at {reader.place}: {cause}")


def _one_of(value: Any, allowed: Any) -> Any:
    if (isinstance(allowed, range) and type(value) is not int) or value not in allowed:
        raise ValueError(f"{quote(value)} is not among {brief(allowed)}")
    return value


class _PlanReader:
    def __init__(self) -> None:
        self.place = "its sizes"
        self.sizes: dict[str, Var] = {}
        self.tables: dict[str, Expr] = {}
        self.numbers = range(0)

    def plan(self, document: Mapping[str, Any]) -> Plan:
        self.tables = {name: table(name, list(row)) for name, row in document.get("tables", {}).items()}
        for size in document["sizes"]:
            low, high = (None if size[end] is None else self.expr(size[end]) for end in ("start", "stop"))
            step = _one_of(size["multiple_of"], range(1, 2**62))
            self.sizes[size["name"]] = variable(check_name(size["name"]), low, high, step)
        self.place = "its buffers"
        self.numbers = range(len(document["buffers"]))
        buffers = tuple(map(self.buffer, document["buffers"]))
        steps = []
        for number, found in enumerate(document["steps"]):
            self.place = f"step {number}"
            steps.append(step := self.step(found))
            if step.kind != "view":
                _one_of(buffers[step.output.buffer].role, ("output", "temporary"))
            for freed in step.frees:
                _one_of(buffers[freed].role, ("temporary",))
        return Plan(tuple(steps), buffers, tuple(self.sizes.values()))

    def expr(self, value: Any, coords: Mapping[str, Expr] = {}) -> Expr:
        return (
            read(value, {**self.tables, **self.sizes, **coords}) if isinstance(value, str) else as_expr(value)
        )

    def extent(self, value: Any) -> Extent:
        return plain(self.expr(value))

    def extents(self, values: Any) -> tuple[Extent, ...]:
        return tuple(map(self.extent, values))

    def over_coords(self, found: Mapping[str, Any], texts: Any) -> tuple[list[Expr], tuple[Var, ...]]:
        coords = coordinates(self.extents(found["shape"]), self.sizes.values())
        named = dict(zip(found["coords"], coords, strict=True))
        return [self.expr(text, named) for text in texts], coords

    def layout(self, found: Mapping[str, Any]) -> Layout:
        form, shape = _one_of(found["form"], get_args(Form)), self.extents(found["shape"])
        bits = _one_of(found["bits"], range(1, 65))
        if any(isinstance(extent, int) and extent < 0 for extent in shape):
            raise ValueError(f"the shape {brief(shape)} has a negative extent")
        if form in FORMULA_FORMS:
            return build_layout(form, shape, bits, *self.over_coords(found, [found["offset"]]))
        _one_of(len(found["strides"]), [len(shape)])
        return build_layout(form, shape, bits, self.extents([found["offset"], *found["strides"]]))

    def stored(self, found: Mapping[str, Any]) -> Stored:
        layout, dtype = self.layout(found["layout"]), as_dtype(found["dtype"])
        _one_of(layout.bits, [dtype.bits])
        return Stored(_one_of(found["buffer"], self.numbers), layout, dtype.spellings[0])

    def buffer(self, found: Mapping[str, Any]) -> Buffer:
        name, role = str(found["name"]), _one_of(found["role"], ("input", "constant", "output", "temporary"))
        if role == "temporary":
            return Buffer(name, role, size=self.extent(found["size"]))
        value: str | Expr | None = None
        if role == "constant" and "value_in_sizes" in found:
            value = self.expr(found["value_in_sizes"])
        elif role == "constant":
            float(value := str(found["value"]))
        return Buffer(name, role, self.stored(found["holds"]), value=value)

    def step(self, found: Mapping[str, Any]) -> Step:
        inputs, output = tuple(map(self.stored, found["inputs"])), self.stored(found["output"])
        kind, kernel = found["kind"], None if found["kernel"] == "view" else get_kernel(found["kernel"])
        _one_of((kind, len(inputs)), [(kernel.kind, len(kernel.reads)) if kernel else ("view", 1)])
        figures = self.extents(found[name] for name in ("bytes_moved", "arithmetic", "launches"))
        return Step(
            kind,
            found["kernel"],
            inputs,
            output,
            figures[0],
            figures[1],
            figures[2],
            axis=_one_of(found["axis"], range(inputs[0].layout.rank)) if kind == "reduce" else None,
            index_map=self.index_map(found["index_map"], inputs[0])
            if kind in ("view", "materialize")
            else None,
            descriptor=self.descriptor(found["descriptor"]) if kind == "matmul" else None,
            frees=tuple(_one_of(buffer, self.numbers) for buffer in found["frees"]),
        )

    def index_map(self, found: Mapping[str, Any], source: Stored) -> IndexMap:
        _one_of((len(found["source"]), len(found["entries"])), [(source.layout.rank,) * 2])
        shapes = self.extents(found["shape"]), self.extents(found["source"])
        return build_index_map(*shapes, *self.over_coords(found, found["entries"]))

    def descriptor(self, found: Mapping[str, Any]) -> Descriptor:
        fields: dict[str, Any] = {
            name: _one_of(found[name], _WORDS[name]) if name in _WORDS else self.extent(found[name])
            for name in Descriptor._fields[:-1]
        }
        loops = [Loop(*self.extents(loop[name] for name in Loop._fields)) for loop in found["loops"]]
        return Descriptor(**fields, loops=tuple(loops))
