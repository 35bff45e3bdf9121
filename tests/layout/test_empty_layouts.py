"""Every question, about layouts that are empty at some or all sizes and sizes that views dropped."""

import itertools
import json
import math
import pickle
import random

import pytest

import restride as rs
from restride import hardware as hw
from restride.cli import main

n = rs.size("n", max=4)
EXTENTS = [n - 1, n // 8, n // 3, 4 - n, n % 2, 0]
FACTS = {
    (): (1, 2, 3, 4),
    ("n <= 1",): (1,),
    (n <= 2,): (1, 2),
    ("n >= 2", n <= 3): (2, 3),
    ("n > 3",): (4,),
}


def at(value, point):
    return value if isinstance(value, int) else value.evaluate(point)


def shape_at(value, size):
    return tuple(at(extent, {"n": size}) for extent in value.shape)


def points(value, size):
    names = [var.name for var in value.coords]
    for coord in itertools.product(*map(range, shape_at(value, size))):
        yield coord, {"n": size, **dict(zip(names, coord, strict=True))}


def table(layout, size):
    """Each coordinate's bit address, in row-major order."""
    address = layout.bit_offset(layout.coords) if not layout.is_empty else 0
    return {coord: at(address, point) for coord, point in points(layout, size)}


def is_run(addresses):
    return all(b - a == 8 for a, b in itertools.pairwise(addresses))


def is_dense_in(cells, order):
    return is_run([cells[coord] for coord in sorted(cells, key=lambda coord: [coord[k] for k in order])])


def random_layout(rng):
    shape = [rng.choice(EXTENTS), rng.choice([2, 3, n, rng.choice(EXTENTS)])]
    rng.shuffle(shape)
    a, b = (rng.choice([0, 1, 2, -3, n]) for _ in shape)
    layout = rng.choice(
        [
            lambda: rs.Layout.row_major(shape, bits=8),
            lambda: rs.Layout.column_major(shape, bits=8),
            lambda: rs.Layout.strided(shape, (a, b), bits=8, offset=5),
            lambda: rs.Layout.from_offset(shape, lambda i, j: i * a + j // 2, bits=8),
            lambda: rs.Layout.from_bit_offset(shape, lambda i, j: i * 32 + j * 8 + 8, bits=8),
        ]
    )()
    views = [layout, layout.T, layout[1:], layout.flip(1), layout[:, ::2]]
    return rng.choice(views)[: n + 8]  # This drops nothing, and lets facts name n whatever the shape.


def cases(count):
    for seed in range(count):
        rng = random.Random(seed)
        yield pytest.param(random_layout(rng), *rng.choice(list(FACTS.items())), id=str(seed))


def agrees(verdict, truth):
    return verdict.status == ("proved" if truth else "refuted")


@pytest.mark.parametrize(("layout", "facts", "sizes"), list(cases(24)))
def test_properties_match_brute_force(layout, facts, sizes):
    tables = {size: cells for size in sizes if (cells := table(layout, size))}
    filled = list(tables.values())
    dense = [order for order in ((0, 1), (1, 0)) if all(is_dense_in(cells, order) for cells in filled)]
    assert agrees(layout.is_row_major(assume=facts), (0, 1) in dense)
    assert agrees(layout.is_column_major(assume=facts), (1, 0) in dense)
    assert agrees(layout.is_dense(assume=facts), dense)
    assert layout.dense_order(assume=facts) in (dense or [None])
    assert agrees(layout.is_injective(assume=facts), all(len({*t.values()}) == len(t) for t in filled))
    probe = rs.Layout.strided((2,), (4,), bits=8, offset=1)
    assert agrees(layout.overlaps(probe, assume=facts), any({8, 40} & {*t.values()} for t in filled))
    assert agrees(rs.overlaps(layout, layout, assume=facts), filled)
    assert agrees(rs.fits(layout, assume=facts), True)

    is_flat = all(len({b - a for a, b in itertools.pairwise(t.values())}) <= 1 for t in filled)
    flat = layout.shape[0] * layout.shape[1]
    assert agrees(layout.can_view(flat, assume=facts), is_flat)
    if is_flat:
        assert layout.blocking_axes(flat, assume=facts) == ()

    span = layout.span(assume=facts)
    assert filled or span == (0, 0)
    for size, cells in tables.items():
        assert [at(end, {"n": size}) for end in span] == [min(cells.values()), max(cells.values()) + 8]

    gaps = [j for t in filled for i, j in t if j and t[i, j] != t[i, j - 1] + 8]
    length = math.gcd(*gaps, *[shape_at(layout, size)[1] for size in tables]) or 1
    assert layout.vector_length(assume=facts) == length
    starts = [t[i, j] for t in filled for i, j in t if j % length == 0]
    assert layout.alignment(assume=facts) == math.gcd(*starts)


@pytest.mark.parametrize(("layout", "facts", "sizes"), list(cases(12)))
def test_rewriting_matches_brute_force(layout, facts, sizes):
    rows = rs.Layout.row_major(layout.shape, bits=8)
    same = all(table(layout, size) == table(rows, size) for size in sizes)
    assert agrees(rs.equivalent(layout, rows, assume=facts), same)
    assert agrees(rs.explain(layout, rows, assume=facts).verdict, same)
    graph = rs.EGraph(assume=facts)
    root = graph.add(layout)
    graph.saturate()
    assert json.loads(graph.to_json())["root_eclasses"]
    code, strides, start = rs.emit(layout, "python", assume=facts), layout.strides, layout.offset
    assert rs.emit(layout, "c", assume=facts)
    results = rs.simplify(layout, assume=facts), graph.extract(root)
    for size in sizes:
        cells = table(layout, size)
        for result in results:
            assert (shape_at(result, size), table(result, size)) == (shape_at(layout, size), cells)
        for (i, j), point in points(layout, size):
            assert eval(code, dict(point)) * 8 == cells[i, j]
            assert strides is None or at(start + i * strides[0] + j * strides[1], point) * 8 == cells[i, j]


@pytest.mark.parametrize(("extent", "facts"), [(n // 8, ()), (n - 1, ("n <= 1",)), (n - 1, ()), (0, ())])
def test_index_maps(extent, facts):
    turned = rs.IndexMap.identity((extent, 3)).T.flip(0)
    graph = rs.EGraph(assume=facts)
    root = graph.add(turned)
    graph.saturate()
    for result in (rs.simplify(turned, assume=facts), graph.extract(root)):
        assert rs.explain(result, turned, assume=facts).verdict
    back = turned.apply(turned.inverse(assume=facts))
    assert rs.equivalent(back, rs.IndexMap.identity((extent, 3)), assume=facts)
    assert rs.fits(turned, assume=facts)
    assert rs.emit(turned, "c", assume=facts)


def saturated(value, assume):
    graph = rs.EGraph(assume=assume)
    root = graph.add(value)
    graph.saturate()
    return graph.extract(root), json.loads(graph.to_json())["restride"]


OF_BOTH = [
    rs.simplify,
    rs.fits,
    saturated,
    lambda value, assume: rs.equivalent(value, value, assume=assume),
    lambda value, assume: rs.explain(value, assume=assume).b,
    lambda value, assume: rs.emit(value, "c", assume=assume),
]
PROPERTIES = "is_row_major is_column_major is_dense dense_order is_injective span vector_length alignment"
OF_LAYOUTS = [
    *[getattr(rs.Layout, name) for name in PROPERTIES.split()],
    lambda value, assume: value.overlaps(value, assume=assume),
    lambda value, assume: value.can_view(value.shape, assume=assume),
    lambda value, assume: value.blocking_axes(value.shape, assume=assume),
    *OF_BOTH,
]


@pytest.mark.parametrize("extent", [0, n // 8, n - 1])
@pytest.mark.parametrize("ask", OF_LAYOUTS)
def test_facts_that_contradict_each_other_still_raise(ask, extent):
    with pytest.raises(rs.ContradictionError, match="contradict each other"):
        ask(rs.Layout.row_major((extent, n), bits=8).T, assume=["n <= 1", "n >= 2"])


ROWS = rs.Layout.row_major((4, n), bits=8)


@pytest.mark.parametrize(
    "layout",
    [
        ROWS[:1, :1],
        ROWS[0, :1].broadcast_to((3, 2)).reshape(6).roll(1),
        ROWS[:1, :1].reinterpret(bits=4),
        rs.Layout.row_major((4,), bits=8)[: n + 8],
        rs.Layout.row_major((4,), bits=8).apply(rs.IndexMap.identity((4,))[: n + 8]),
        pickle.loads(pickle.dumps(ROWS[:1, :1])),
    ],
)
def test_text_names_a_dropped_size(layout):
    for ask in OF_LAYOUTS:
        assert ask(layout, assume=["n <= 2"]) == ask(layout, assume=[n <= 2])
    assert layout.bit_offset((0,) * layout.rank, assume=["n <= 2"]) == 0
    assert rs.simplify(layout).span(assume=["n <= 2"]) == layout.span()
    with pytest.raises(rs.ContradictionError):
        layout.span(assume=["n > 9"])
    with pytest.raises(rs.RestrideError, match="m"):
        layout.span(assume=["m <= 2"])


def test_text_names_a_size_that_an_index_map_dropped():
    index_map = pickle.loads(pickle.dumps(rs.IndexMap.identity((4,))[: n + 8]))
    for ask in [*OF_BOTH, rs.IndexMap.inverse]:
        assert ask(index_map, assume=["n <= 2"]) == ask(index_map, assume=[n <= 2])


def test_a_dropped_size_is_no_part_of_the_value():
    corner = ROWS[0, 0]
    assert corner == rs.Layout.strided((), (), bits=8)
    wider = corner.broadcast_to((rs.size("n", min=7),))
    assert wider.span(assume=["n > 9"]) == (0, 8)


def test_hardware_questions():
    assert hw.bank_conflicts(rs.Layout.row_major((32, 0), bits=8)).phases == ()
    assert hw.bank_conflicts(rs.Layout.row_major((0, 4), bits=8)).phases == ()
    lanes = rs.Layout.from_offset((n, 64), lambda i, j: i * 64 + j // 2, bits=32)[0, :32]
    assert not hw.bank_conflicts(lanes)
    assert hw.to_cute(lanes) == "((2,16)):((0,1))"


@pytest.mark.parametrize(
    "options", ["--shape n,n//8 --strides 2,n", "--shape n-1,3 --strides 7,2 --assume n<=1"]
)
def test_the_command(options, capsys):
    assert main(["layout", *options.split(), "--var", "n=1:5", "--bits", "8", "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert {verdict["status"] for verdict in answer["properties"].values()} == {"proved"}
    assert answer["measures"]["span_in_bits"] == [0, 0]


def test_a_coordinate_that_the_facts_rule_out_is_refused():
    n = rs.size("n")
    rows = rs.Layout.row_major((n,), bits=8)
    assert rows.bit_offset((1,), assume=[n <= 2]) == 8
    with pytest.raises(rs.OutOfRangeError):
        rows.bit_offset((5,), assume=[n <= 2])


def test_a_swizzle_remembers_the_sizes_that_dropped_out():
    corner = rs.Layout.row_major((4, rs.size("n")), bits=8)[:1, :1]
    assert rs.hardware.swizzle(corner, 1, 1, 1, unit="elements").span(assume=["n <= 2"]) == (0, 8)
