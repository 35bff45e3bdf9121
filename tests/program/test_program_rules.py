"""What the tensor and kernel rules put in a dump is evaluated with NumPy, and compared with the reference."""

import collections
import itertools
import json
import random
import re

import numpy as np
import pytest
from helpers.dumps import Reader
from helpers.files import ROOT, shared_path
from helpers.programs import TYPES, random_case, wide
from helpers.sizes import thinned

import restride as rs
from restride import rules
from restride.dump.saturation import saturate
from restride.dump.script import Script
from restride.dump.serializing import as_json
from restride.dump.vocabulary import constructors
from restride.extract import loads, read
from restride.layout.dtypes import DTYPES
from restride.program.planner.saturating import TensorRules
from restride.program.plans.kernels import KERNELS
from restride.program.recovery import recover_program

NUMPY_TYPES = {"F16": "f16", "Bf16": "bf16", "F32": "f32", "F64": "f64", "Int": "i32"}
ELEMENTWISE = {
    "LogicalAdd": np.add,
    "LogicalSub": np.subtract,
    "LogicalMul": np.multiply,
    "LogicalDiv": np.divide,
    "LogicalMax": np.maximum,
    "LogicalExp": np.exp,
    "LogicalSqrt": np.sqrt,
}


def dumped(program):
    egraph = rs.EGraph()
    egraph.add(program)
    report = egraph.saturate()
    return egraph.to_json(), report


class Evaluator(Reader):
    """The value of each logical tensor, from docs/reference/programs.md alone."""

    def __init__(self, text, inputs):
        super().__init__(text)
        self.inputs, self.arrays, self.tables = inputs, {}, {}

    def array(self, eclass):
        if eclass not in self.arrays:
            self.arrays[eclass] = self.node_array(self.best[eclass])
        return self.arrays[eclass]

    def node_array(self, node):
        op, parts = node["op"], self.children(node)
        if op == "LogicalTensorInputLit":
            return self.inputs[self.primitive(self.children(self.best[parts[0]])[0])]
        if op == "LogicalConstant":
            return np.array(float(self.primitive(parts[0]))).astype(self.type(parts[1]))
        first = self.array(parts[0])
        if op in ELEMENTWISE:
            assert {(self.array(part).shape, self.array(part).dtype) for part in parts} == {
                (first.shape, first.dtype)
            }
            return np.asarray(ELEMENTWISE[op](*map(self.array, parts)))
        if op == "LogicalCast":
            return first.astype(self.type(parts[1]))
        if op in ("LogicalReduceSum", "LogicalReduceMax"):
            reduced = getattr(wide(first), op[-3:].lower())(~self.primitive(parts[1]))
            return np.asarray(reduced).astype(first.dtype)
        if op == "LogicalIndexMapApply":
            return self.through(first, *parts[1:])
        if op == "LogicalHelperMatrixTranspose":
            return first.swapaxes(-1, -2)
        if op == "LogicalHelperBroadcastAxis":
            axis = ~self.primitive(parts[1])
            return np.repeat(np.expand_dims(first, axis), self.value(parts[2], {}), axis)
        assert (op, first.itemsize > 2) == ("LogicalHelperMatrixMultiply", True)
        return first @ self.array(parts[1])

    def type(self, eclass):
        return TYPES[NUMPY_TYPES[self.best[eclass]["op"]]]

    def through(self, array, index_map, shape):
        entries, source = self.children(self.best[index_map])
        assert self.extents(source, {}) == array.shape
        if (index_map, shape) not in self.tables:
            points = [dict(enumerate(coord[::-1])) for coord in np.ndindex(self.extents(shape, {}))]
            read = [[self.value(entry, point) for point in points] for entry in self.items(entries)]
            places = np.ravel_multi_index(read, array.shape) if read and points else [0] * len(points)
            self.tables[index_map, shape] = np.array(places, int).reshape(self.extents(shape, {}))
        return np.asarray(array.ravel()[self.tables[index_map, shape]])

    def places(self, layout):
        if layout not in self.tables:
            shape, bits, found = self.addresses(self.best[layout], {})
            self.tables[layout] = np.array(found, int).reshape(shape), bits
        return self.tables[layout]

    def nodes_of(self, op):
        return [node for node in self.nodes.values() if node["op"] == op]

    def check_values(self, tolerance):
        for eclass in self.of_sort("LogicalTensor"):
            want = self.array(eclass)
            for node in self.members[eclass]:
                have = self.node_array(node)
                assert (have.shape, have.dtype) == (want.shape, want.dtype), node
                # Only a sum may differ at all from another member, by its order.
                is_exact = not any(
                    "Sum" in each["op"] or "Multiply" in each["op"] for each in self.nodes.values()
                )
                slack = 0 if is_exact else tolerance * np.abs(want.astype(float)).max(initial=1)
                assert np.abs(have.astype(float) - want.astype(float)).max(initial=0) <= slack, node

    def check_storage(self):
        for node in self.nodes_of("LayoutTensorLit"):
            logical, layout = self.children(node)
            array, (places, bits) = self.array(logical), self.places(layout)
            assert (places.shape, bits) == (array.shape, array.itemsize * 8)
        for row in self.nodes_of("injectivity-of"):
            places, bits = self.places(self.children(self.best[self.children(row)[0]])[1])
            assert np.diff(np.sort(places.ravel())).min(initial=bits) >= bits
        for node in self.nodes_of("LayoutTensorOpIndexMapApplyViewGeneric"):
            source, index_map, shape, layout = self.children(node)
            before, _ = self.places(self.children(self.best[source])[1])
            assert np.array_equal(self.through(before, index_map, shape), self.places(layout)[0])
        for node in self.nodes_of("CublasLtLogicalMatmulSite"):
            a, b, d = map(self.array, self.children(node))
            assert a.dtype == b.dtype and d.dtype in (a.dtype, wide(a).dtype)
            np.testing.assert_allclose(
                d.astype(float), (wide(a) @ wide(b)).astype(float), rtol=1e-2, atol=1e-2
            )


def odd_programs():
    """What the random programs seldom hold."""
    rng = np.random.default_rng(0)
    for dtype in ("f16", "f32"):
        program, shapes = rs.Program(), {"a": (2, 3), "b": (3, 4), "c": (4,), "none": (2, 2, 0)}
        a, b, c, none = (program.input(name, shape, dtype) for name, shape in shapes.items())
        program.output("biased", a @ b + c)
        program.output("spelled", (a[:, :, None] * b).sum(1))
        program.output("symmetric", a @ a.T)
        program.output("turned", (a[:, :, None] * b).permute((2, 0, 1)).sum(2))
        program.output("vector", (b * c).sum(1).cast("f16").cast("f32").cast("f64").cast("f32"))
        program.output("integers", a.cast("i32") @ b.cast("i32"))
        program.output("empty", none @ none.swapaxes(1, 2))
        program.output("rest", (a.max(0) / 3).exp().sqrt().maximum(1) - 1)
        yield (
            program,
            {name: rng.integers(-4, 5, shape).astype(TYPES[dtype]) for name, shape in shapes.items()},
        )


def test_every_rule_matches_and_every_class_holds_equal_tensors():
    cases = [random_case(random.Random(seed), 4) for seed in thinned(range(1000, 1012))]
    runs = [(case.program, case.inputs, case.tolerance, False) for case in cases]
    runs += thinned([(*pair, 4e-3, relaxed) for pair in odd_programs() for relaxed in (True, False)])
    matches = collections.Counter()
    for program, inputs, tolerance, relaxed in runs:
        lowering = TensorRules(Script(), relax_rounding=relaxed)
        lowering.add(program._listing())
        dump, report = saturate(lowering.script, 1, lowering)
        assert report.stop_reason == "saturated"
        matches.update(report.matches)
        evaluator = Evaluator(as_json(dump, [], [], []), inputs)
        evaluator.check_values(tolerance)
        evaluator.check_storage()
    texts = [*map(rules.source, ("views", "tensors", "kernels")), *(kernel.rule() for kernel in KERNELS)]
    assert [name for name in re.findall(r':name "(.*)"', "\n".join(texts)) if not matches[name]] == []


def classes_of_outputs(*build):
    program = rs.Program()
    a, b = program.input("a", (4, 4), "f32"), program.input("b", (4, 4), "f32")
    for number, function in enumerate(build):
        program.output(f"y{number}", function(a, b))
    dump = Reader(dumped(program)[0])
    stored = [
        dump.children(dump.best[item])[0] for item in dump.items(dump.children(dump.best[dump.roots[0]])[0])
    ]
    return [dump.children(dump.best[tensor])[0] for tensor in stored]


def halves(function):
    return lambda a, b: function(a.cast("f16"), b.cast("f16"))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda a, b: a.T.T, lambda a, b: a),
        (lambda a, b: a.reshape(2, 8).T.flip(0).flip(0).T.reshape(4, 4), lambda a, b: a),
        (lambda a, b: a.roll(1, 0).roll(2, 0), lambda a, b: a.roll(-1, 0)),
        (lambda a, b: a[1:][:, ::2].cast("f16"), lambda a, b: a.cast("f16")[1:, ::2]),
        (lambda a, b: (a @ b).T, lambda a, b: b.T @ a.T),
        (lambda a, b: (a[:, :, None] * b[None]).sum(1), lambda a, b: a @ b),
        (lambda a, b: (b.T[:, None] * a[None]).sum(-1).T, lambda a, b: a @ b),
        (lambda a, b: (a * b[0]).sum(1), lambda a, b: a @ b[0]),
        (lambda a, b: a.cast("f64").cast("f32"), lambda a, b: a),
    ],
)
def test_equal_tensors_share_a_class(first, second):
    assert len(set(classes_of_outputs(first, second))) == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda a, b: a.T, lambda a, b: a),
        (lambda a, b: a[:3, :3].T, lambda a, b: a.T[:3, 1:]),
        (lambda a, b: a @ b, lambda a, b: b @ a),
        (lambda a, b: (a[:, :, None] * b[None]).sum(2), lambda a, b: a @ b),
        (lambda a, b: a.cast("f16").cast("f32"), lambda a, b: a),
        (lambda a, b: a + b + a, lambda a, b: a + a + b),
        (halves(lambda a, b: (a[:, :, None] * b[None]).sum(1)), halves(lambda a, b: a @ b)),
    ],
)
def test_tensors_that_differ_if_only_by_a_rounding_stay_apart(first, second):
    assert len(set(classes_of_outputs(first, second))) == 2


def linear_layer():
    p = rs.Program()
    x, w = p.input("x", (1024, 768), "f16"), p.input("wt", (1024, 768), "f16")
    p.output("y", (x.cast("f32") @ w.T.cast("f32")).cast("f16") + p.input("b", (1024,), "f16"))
    return p


def counterparts(theirs, ours):
    """Our class for each of theirs: by value for shapes, maps and layouts, and then by congruence."""

    def values(graph):
        dump, sorts = rs.load(graph), ("Layout", "IndexMap", "IntExpr")
        found = {c: dump[c] for c, data in graph.class_data.items() if data["type"] in sorts}
        found = {c: repr(rs.simplify(value)) for c, value in found.items()}
        return found | {node.eclass: node.op for name, node in graph.nodes.items() if "primitive-" in name}

    by_value = {(ours.class_data[c]["type"], text): c for c, text in values(ours).items()}
    image = {c: by_value.get((theirs.class_data[c]["type"], text)) for c, text in values(theirs).items()}
    image = {c: found for c, found in image.items() if found}
    table = {(node.op, ours.child_classes(name)): node.eclass for name, node in ours.nodes.items()}

    def counterpart(name):
        return table.get((theirs.nodes[name].op, tuple(map(image.get, theirs.child_classes(name)))))

    for _ in range(20):
        for name, node in theirs.nodes.items():
            if node.eclass not in image and node.op[0].isupper() and counterpart(name):
                image[node.eclass] = counterpart(name)
    return image, counterpart


@pytest.mark.parametrize("source", ["python", "recovered"])
def test_the_reference_has_counterparts(source):
    theirs = read(shared_path("reference", "linear_layer.egraph.json"))
    ours = loads(dumped(linear_layer() if source == "python" else recover_program(theirs))[0])
    image, counterpart = counterparts(theirs, ours)
    for sort, count in (("Layout", 19), ("LogicalTensor", 21)):
        classes = [eclass for eclass, data in theirs.class_data.items() if data["type"] == sort]
        assert len({image[eclass] for eclass in classes}) == len(classes) == count
    for eclass in (eclass for eclass, data in theirs.class_data.items() if data["type"] == "Layout"):
        forms = [
            {graph.nodes[name].op for name in graph.classes[c] if graph.nodes[name].op[0].isupper()}
            for graph, c in ((theirs, eclass), (ours, image[eclass]))
        ]
        assert forms[0] == forms[1]
    live = {name: node for name, node in theirs.nodes.items() if not node.subsumed}
    kernels = [name for name, node in live.items() if node.op == "LayoutTensorOpCublasLt"]
    assert len(set(map(counterpart, kernels)) - {None}) == len(kernels) == 10
    # The reference also spells two of its broadcasts as views of a transpose.
    logical = [name for name, node in live.items() if re.match("Logical(?!IndexMapApply)", node.op)]
    assert [name for name in logical if counterpart(name) != image[live[name].eclass]] == []


def test_a_program_shares_an_e_graph_with_other_values():
    egraph, layout = rs.EGraph(), rs.Layout.strided((768, 1024), (1, 768), bits=16)
    egraph.add(layout, name="transposed")
    root = egraph.add(program := linear_layer(), name="linear")
    before = json.loads(egraph.to_json())
    assert "LayoutTensorOpCublasLt" not in {node["op"] for node in before["nodes"].values()}
    assert egraph.saturate().stop_reason == "saturated"
    dump = Reader(egraph.to_json())
    assert dump.best[dump.roots[1]]["op"] == "BufferOutputLit"
    stored = [node for node in dump.nodes.values() if node["op"] == "LayoutTensorLit"]
    assert dump.roots[0] in {dump.children(node)[1] for node in stored}
    assert egraph.extract(root) == egraph.extract("linear") == program.plan()
    assert rs.load(loads(egraph.to_json())).check().status == "proved"


def test_the_manual_and_the_rules_name_every_constructor_and_type():
    manual = (ROOT / "docs" / "reference" / "programs.md").read_text("utf-8")
    types = [name for name, sort in constructors("programs").items() if sort == "Dtype"]
    assert types == [dtype.name for dtype in DTYPES]
    names = itertools.chain(constructors("programs"), (kernel.constructor for kernel in KERNELS))
    assert [
        name for name in names if name not in types and name.removeprefix("LayoutTensorOp") not in manual
    ] == []
