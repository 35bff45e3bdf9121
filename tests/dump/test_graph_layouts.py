"""The layout rules: every form of one placement is in one class, and no other form is."""

import itertools
import math

import pytest
from helpers.brute_force import all_points
from helpers.dumps import FORMS, Reader
from helpers.files import shared_path

import restride as rs
from restride import rules
from restride.dump.recording import Recorder
from restride.dump.saturation import saturate
from restride.dump.script import Script
from restride.dump.serializing import as_json
from restride.dump.writing import write_value
from restride.simplifier.outcome import Options

L = rs.Layout
ANY = {"bit"}
WHOLE = {"element", "bit"}
STRIDED = {"strided", *WHOLE}
ROW, COLUMN = {"row", *STRIDED}, {"column", *STRIDED}
BOTH = ROW | COLUMN

n, m, z = rs.size("n", max=3), rs.size("m", max=4, multiple_of=2), rs.size("z", min=0, max=2)
big = rs.size("big")


def by_graph(*values, assume=()):
    graph = rs.EGraph(assume=assume)
    for value in values:
        graph.add(value)
    assert graph.saturate().stop_reason == "saturated"
    return Reader(graph.to_json())


def by_rules(*layouts):
    """Without the extracted layouts, so that only the rules can have found another form."""
    script = Script()
    findings = Recorder(script, ())
    roots = [(write_value(script, layout), None) for layout in layouts]
    for layout in layouts:
        findings.about_layout(layout, Options())
    return Reader(as_json(saturate(script, 1)[0], roots, [], []))


def spellings(shape, strides, bits=16, start=0):
    def offset(*coord):
        return sum((stride * index for index, stride in zip(coord, strides, strict=True)), start)

    return [
        L.strided(shape, strides, bits=bits, offset=start),
        L.from_offset(shape, offset, bits=bits),
        L.from_bit_offset(shape, lambda *coord: bits * offset(*coord), bits=bits),
    ]


CASES = {
    "row": ((4, 6), (6, 1), 0, ROW),
    "column": ((2, 3, 4), (1, 2, 6), 0, COLUMN),
    "pitched": ((4, 6), (8, 1), 0, STRIDED),
    "unit axes": ((1, 5, 1), (77, 1, -3), 0, BOTH),
    "rank 0": ((), (), 0, BOTH),
    "rank 0 from a start": ((), (), 3, WHOLE),
    "empty": ((3, 0), (5, 7), 2, BOTH),
    "broadcast": ((4, 6), (0, 1), 0, STRIDED),
    "all broadcast": ((4, 6), (0, 0), 0, STRIDED),
    "negative": ((4, 6), (-6, 1), 0, STRIDED),
    "from a start": ((4, 6), (6, 1), 6, WHOLE),
    "symbolic row": ((n, m, 3, n), (3 * m * n, n * 3, n, 1), 0, ROW),
    "symbolic column": ((n + 1, m, 2), (1, 1 + n, m + n * m), 0, COLUMN),
    "symbolic pitch": ((n, m), (m + 1, 1), 0, STRIDED),
    "symbolic unit axis": ((1, n), (m, 1), 0, BOTH),
    "symbolic start": ((n, m), (m, 1), z, WHOLE),
    "start that cancels": ((n, m), (m, 1), z - z, ROW),
    "equal products": ((n, m, 2, m, n), (1, n, m * n, 2 * n * m, m * m * n * 2), 0, COLUMN),
    "maybe empty": ((n, z), (z, 1), 0, ROW),
    "equal only if not empty": ((n, z), (rs.maximum(z, 1), 1), 0, ROW),
}


@pytest.mark.parametrize("case", CASES)
def test_each_spelling_alone_finds_exactly_the_forms_of_its_placement(case):
    shape, strides, start, forms = CASES[case]
    layouts = spellings(shape, strides, start=start)
    layouts += [L.row_major(shape, bits=16)] * ("row" in forms)
    layouts += [L.column_major(shape, bits=16)] * ("column" in forms)
    for layout in layouts:
        dump = by_rules(layout)
        assert dump.forms(dump.roots[0]) == forms, layout
    dump = by_graph(*layouts)
    assert len(set(dump.roots)) == 1
    assert dump.forms(dump.roots[0]) == forms
    for point in all_points([n, m, z])[:: 1 if len(shape) < 3 else 7]:
        dump.check(point)


@pytest.mark.parametrize(
    ("layout", "forms"),
    [
        (L.from_bit_offset((4, 5), lambda r, k: r * 32 + k * 6, bits=6), ANY),
        (L.from_bit_offset((4,), lambda k: k * 8 + 4, bits=8), ANY),
        (L.from_bit_offset((1, 4), lambda r, k: r * 3 + k * 8, bits=8), BOTH),
        (L.from_bit_offset((4, 6), lambda r, k: r * 6 + k, bits=1), ROW),
        (L.from_bit_offset((8, 8), lambda r, k: r * 128 + (k ^ r) * 16, bits=16), WHOLE),
        (L.from_offset((4, 4), lambda r, k: r * k + k, bits=8), WHOLE),
        (L.strided((2**40, 2**40, 2**40), (2**80, 2**40, 1), bits=8), ROW),
        (L.strided((big, 2**70), (1, big), bits=8), COLUMN),
    ],
)
def test_forms_of_odd_offsets(layout, forms):
    for dump in (by_rules(layout), by_graph(layout)):
        assert dump.forms(dump.roots[0]) == forms


def brute_forms(shape, bits, addresses):
    coords = list(itertools.product(*map(range, shape)))
    if any(address % bits for address in addresses):
        return ANY
    at = {coord: address // bits for coord, address in zip(coords, addresses, strict=True)}
    steps = [at.get(tuple(int(a == axis) for a in range(len(shape))), 0) for axis in range(len(shape))]
    if any(at[coord] != sum(map(math.prod, zip(coord, steps, strict=True))) for coord in coords):
        return WHOLE
    orders = {"row": coords, "column": sorted(coords, key=lambda coord: coord[::-1])}
    return STRIDED | {
        name for name, order in orders.items() if [at[c] for c in order] == list(range(len(at)))
    }


def test_classes_and_forms_agree_with_brute_force(rng):
    layouts, expected = [], []
    for _ in range(150):
        shape = tuple(rng.choice((0, 1, 1, 2, 2, 2, 3, 3)) for _ in range(rng.randint(0, 3)))
        order = rng.sample(range(len(shape)), len(shape))
        strides = [math.prod(shape[a] for a in order[: order.index(axis)]) for axis in range(len(shape))]
        strides = [rng.choice((stride,) * 5 + (0, -1, 2)) for stride in strides]
        start, bits = rng.choice((0, 0, 0, 1)), rng.choice((1, 6))
        layouts.append(rng.choice(spellings(shape, strides, bits, start)))
        coords = itertools.product(*map(range, shape))
        offsets = [start + sum(map(math.prod, zip(coord, strides, strict=True))) for coord in coords]
        expected.append((shape, bits, [offset * bits for offset in offsets]))
    dump = by_rules(*layouts)
    dump.check({})
    for root, placement in zip(dump.roots, expected, strict=True):
        assert dump.addresses(dump.best[root], {}) == placement
        assert dump.forms(root) == brute_forms(*placement)
    assert len(set(dump.roots)) == len(set(map(repr, expected))) < len(layouts)


def test_without_the_layout_rules_no_other_form_is_found(monkeypatch):
    layouts = [*spellings((4, 6), (1, 4)), L.column_major((4, 6), bits=16)]
    source = rules.source
    monkeypatch.setattr(rules, "source", lambda topic: "" if topic == "layouts" else source(topic))
    dump = by_graph(*layouts)
    assert [dump.forms(root) for root in dump.roots] == [{"strided"}, {"element"}, {"bit"}, {"column"}]


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (L.column_major((4, 6), bits=8).reshape((24,))[1::6], L.strided((4,), (1,), bits=8, offset=4)),
        (L.column_major((4, 6), bits=8).reshape((3, 8)).reshape((4, 6)), L.column_major((4, 6), bits=8)),
        (L.column_major((big, 6), bits=8).reshape((-1,)).reshape((big, 6)), L.column_major((big, 6), bits=8)),
        (L.row_major((big * 2, 3), bits=8), L.strided((big + big, 3), (3, 1), bits=8)),
        (L.strided((4, 4), (big * 8, 2), bits=8), L.strided((4, 4), (4 * (big + big), 2), bits=8)),
        (
            L.from_offset((8, 8), lambda r, k: r * 8 + (k + r) % 8, bits=16),
            L.from_bit_offset((8, 8), lambda r, k: (r + k + 8) % 8 * 16 + 128 * r, bits=16),
        ),
        (
            L.from_bit_offset((4, 5), lambda r, k: r * 32 + k * 6, bits=6),
            L.from_bit_offset((4, 5), lambda r, k: 2 * (3 * k + r * 16), bits=6),
        ),
    ],
)
def test_two_spellings_of_one_placement_share_a_class(a, b):
    for dump in (by_rules(a, b), by_graph(b, a)):
        assert dump.roots[0] == dump.roots[1]


def test_equal_offsets_over_another_shape_or_width_are_another_layout():
    dump = by_graph(*(L.row_major(shape, bits=bits) for shape in ((4, 6), (5, 6), (24,)) for bits in (8, 16)))
    assert len(set(dump.roots)) == 6


def test_facts_decide_the_form():
    layout = L.strided((4, n), (m, 1), bits=8)
    for assume, forms in (([], STRIDED), ([rs.eq(n, m)], ROW)):
        dump = by_graph(layout, assume=assume)
        assert dump.forms(dump.roots[0]) == forms


def test_a_shape_that_may_be_empty_says_nothing_of_its_sizes():
    one_if_read = rs.minimum(z, 1)
    dump = by_graph(
        L.from_offset((z,), lambda k: k * 0 + one_if_read, bits=8),
        L.from_offset((z, 2), lambda r, k: (r * 2 + k) % (2 * z) * one_if_read, bits=8),
        rs.IndexMap.from_function((z,), lambda k: (one_if_read,), source=(2,)),
        rs.IndexMap.from_function((2,), lambda k: (1,), source=(2,)),
        one_if_read,
    )
    assert dump.roots[2] != dump.roots[3]
    for size in range(3):
        dump.check({"z": size})
    assert dump.bounds[dump.roots[-1]] == [0, 1]


def test_the_layouts_of_the_reference_dump_get_exactly_its_forms():
    reference = Reader(shared_path("reference", "linear_layer.egraph.json").read_text("utf-8"))
    classes = reference.of_sort("Layout")
    assert len(classes) == 19
    layouts = []
    for eclass in classes:
        (node,) = (node for node in reference.members[eclass] if FORMS[node["op"]] == "bit")
        shape, bits, offset = reference.layout(node, {})
        layouts.append(L.from_bit_offset(shape, lambda *coord, offset=offset: offset(coord), bits=bits))
    for layout, eclass in zip(layouts, classes, strict=True):
        dump = by_rules(layout)
        assert dump.forms(dump.roots[0]) == reference.forms(eclass), layout
    dump = by_graph(*layouts)
    assert len(set(dump.roots)) == len(dump.of_sort("Layout")) == 19
    for root, eclass in zip(dump.roots, classes, strict=True):
        ours, theirs = (
            sorted(node["op"] for node in nodes) for nodes in (dump.members[root], reference.members[eclass])
        )
        assert ours == theirs
