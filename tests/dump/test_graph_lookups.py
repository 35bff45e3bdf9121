"""Lookups in an e-graph and its dump, against evaluation and an independent reader."""

import json
import pickle

import pytest
from helpers.brute_force import all_points
from helpers.dumps import Reader
from helpers.graphs import check_graph, checked, elements, saturated
from helpers.sizes import sampled, seeded_cases

import restride as rs
from restride.cli import main
from restride.extract import loads

L = rs.Layout
i, j = rs.var("i", 8), rs.var("j", 3)
pages = rs.table("pages", 4, values=(-1, 6), injective=True)
order, same = rs.table("order", [0, 2, 1, 3]), rs.table("same", [0, 1, 2, 3])
odd, fives = rs.table("odd", [7, -2, 7, 0, 1]), rs.table("fives", [5, 5, 5])


def points(rng):
    return [
        {**point, "pages": rng.sample(range(-1, 6), 4)}
        for point in rng.sample(all_points([i, j]), sampled(24))
    ]


def is_ever_defined(value, where):
    return any(isinstance(found, int) for point in where for found in elements(value, point).values())


def random_index(rng, leaves, depth):
    """Some of its lookups are always in range, some are guarded, and some may miss."""
    if not depth:
        return rng.choice(leaves)
    a, b = (random_index(rng, leaves, rng.randrange(depth)) for _ in range(2))
    table, k = rng.choice([pages, order, same, odd, fives]), rng.randint(2, 4)
    guarded = rs.where(rs.logical_and(a >= 0, a < table.length), table[a], b)
    lookups = [table[a], table[a % table.length], table[(a * k + b % k) // k], guarded]
    return rng.choice([*lookups, *lookups, a + b, a * k + b, a // k, a % k, a - a + b, rs.minimum(a, b)])


def test_random_expressions_share_a_graph(rng):
    for _ in range(seeded_cases(6)):
        values, where = [random_index(rng, [i, j], 3) for _ in range(3)], points(rng)
        check_graph([*(value for value in values if is_ever_defined(value, where)), i // 4, i % 4], where)


def test_random_layouts_share_a_graph(rng):
    for _ in range(seeded_cases(3)):
        shape = rng.randint(2, 6), 2
        first, second = (L.from_offset(shape, lambda *c: random_index(rng, c, 2), bits=8) for _ in range(2))
        values = [first, second.pad(((1, 1), (0, 0))), L.row_major(shape, bits=8)]
        where = points(rng)[:2]
        check_graph([value for value in values if is_ever_defined(value, where)], where)


def test_what_holds_only_in_range_is_no_general_union(rng):
    values = [same[i], same[i] // 4, fives[i] + i // 4, pages[i] * 0 + i // 4, i // 4, 5 + i // 4, i]
    layouts = [L.from_offset(8, function, bits=8) for function in (same.__getitem__, lambda c: c % 4)]
    unit = L.strided((1, 8), (pages[i], 1), bits=8)
    roots = check_graph([*values, *layouts, L.row_major(8, bits=8), unit], points(rng)).roots
    assert len(set(roots)) == len(roots)


def test_a_lookup_that_may_miss_in_an_extent_or_a_range_is_no_general_union():
    k = rs.var("k", rs.table("ones", [1, 1, 1, 1])[i])
    values = [L.row_major(same[i], bits=8), L.row_major(i, bits=8), k + i // 4, k, i // 4, rs.parse("0")]
    graph = saturated(*values)
    assert len(set(json.loads(graph.to_json())["root_eclasses"])) == len(values)
    assert graph.extract(values[0]) == rs.simplify(values[0])


def test_a_program_may_read_through_a_table():
    program = rs.Program()
    rows = rs.IndexMap.from_function((4, 6), lambda r, k: (odd[r] % 4, k), source=(4, 6))
    program.output("y", program.input("x", (4, 6), "f32").apply(rows) + 1)
    dump = rs.load(loads(saturated(program).to_json()))
    assert (dump.vars, dump.check().status) == ({"odd": odd}, "proved")


def test_lookups_at_equal_indices_share_a_class(rng):
    values = [pages[(j * 8 + i) // 8], pages[j], pages[i + j - j], pages[i], order[j]]
    a, b, c, d, e = check_graph(values, points(rng)).roots
    assert (a, c, len({a, c, e})) == (b, d, 3)


def test_a_paged_cache_of_any_size():
    n, m = rs.size("n"), rs.size("m")
    blocks = rs.table("blocks", n, values=m, injective=True)
    cache = L.from_offset((n * 4, 2), lambda t, k: (blocks[t // 4] * 4 + t % 4) * 2 + k, bits=16)
    where = [{"n": 1, "m": 1, "blocks": [0]}, {"n": 2, "m": 5, "blocks": [4, 1]}]
    check_graph([cache.reshape((n, 4, 2)), cache.pad(((0, 3), (0, 0)))], where)


def test_an_index_map_reads_through_a_table():
    gather = rs.IndexMap.from_function((5, 2), lambda r, k: (odd[r] % 4, order[k + 2]), source=(4, 4))
    check_graph([gather, gather.pad(((1, 0), (0, 1))), rs.concat([gather, gather.flip(0)], axis=0)])


def test_tables_are_stored_once_and_load_as_they_were():
    n = rs.size("n", multiple_of=4)
    lengths = rs.table("größen", n, values=(1, n * 2))
    blocks = rs.table("blocks", lengths[0], values=(None, 9), injective=True)
    free, huge = rs.table("free", 2), rs.table("huge", [2**70, 123456, -5])
    value = blocks[rs.var("k", lengths[0])] + huge[j] * huge[2 - j]
    graph = saturated(value, pages[j], assume=[free[0] > 0, "pages[0] > 2"])
    text = graph.to_json()
    assert text.count("123456") == 1
    assert pickle.loads(pickle.dumps(graph)).to_json() == text
    dump = pickle.loads(pickle.dumps(rs.load(loads(text))))
    for table in (lengths, blocks, free, huge, pages):
        assert dump.vars[table.name] is table
    assert rs.equivalent(dump.roots[0], value) and dump.check().status == "proved"
    assert rs.parse(dump.results[0].input, vars=dump.vars) is value
    assert json.loads(dump.to_egraph().to_json())["restride"]["tables"].keys() == dump.vars.keys() - {*"njk"}


@pytest.mark.parametrize(
    "other",
    [rs.table("order", [0, 2, 3, 1])[j], rs.table("order", 4)[j], rs.var("order", 4)],
    ids=["entries", "unknown", "variable"],
)
def test_a_name_has_one_table(other):
    graph = saturated(order[j])
    before = graph.to_json()
    with pytest.raises(rs.ArgumentError, match="order has two meanings"):
        graph.add(odd[j] + other)
    assert graph.to_json() == before


def test_users_rules_match_around_and_inside_lookups(rng):
    cube = rs.rule("cube", "x*x*x % 3", "x % 3", where=["x >= 0", "x < 1000"])
    wide = rs.table("wide", 8, values=500)
    inside, around, partial = pages[i * i * i % 3], wide[i] * wide[i] * wide[i] % 3, wide[i + j] * wide[i + j]
    unproved = pages[j] * pages[j] * pages[j] % 3
    graph = saturated(inside, around, partial * wide[i + j] % 3, unproved, rules=[cube])
    results = [record.result for record in rs.load(loads(graph.to_json())).results]
    assert results[:3] == ["pages[i % 3]", "wide[i] % 3", "wide[i + j] % 3"]
    assert graph.extract(unproved) is rs.simplify(unproved)
    reader = Reader(graph.to_json())
    for point in points(rng):
        reader.check({**point, "wide": rng.sample(range(500), 8)})
    with pytest.raises(rs.ArgumentError, match="a rule cannot name a table"):
        rs.rule("twice", "order[order[x]]", "x")


def test_check_refutes_an_altered_table():
    document = json.loads(saturated(order[j] // 4, odd[j], pages[j] // 8).to_json())
    assert checked(document).status == "proved"
    for name, change, message in [
        ("odd", {"entries": [7, -2, 7, 1, 0]}, "crc32"),
        ("odd", {"injective": True}, "injective"),
        ("order", {"entries": [0, 4, 1, 3]}, "differ"),
        ("pages", {"values": [-1, 9]}, "bound"),
    ]:
        altered = json.loads(json.dumps(document))
        altered["restride"]["tables"][name].update(change)
        found = checked(altered)
        assert found.status == "refuted" and any(message in problem.message for problem in found.problems)


@pytest.mark.parametrize(
    "tables", [[], {"pages": 4}, {"pages": {}}, {"pages": {"entries": 3}}, {"j": {"length": 2}}, {"a b": {}}]
)
def test_damaged_tables_are_refused(tables):
    document = json.loads(saturated(pages[j]).to_json())
    document["restride"]["tables"] = tables
    with pytest.raises(rs.RestrideError, match='"tables"'):
        checked(document)


def test_the_commands_show_lookups(tmp_path, capsys):
    graph = rs.EGraph()
    graph.add(pages[(j * 8 + i) // 8] * 16 + i, name="address")
    graph.saturate()
    path, cut = tmp_path / "graph.json", tmp_path / "cut.json"
    document = json.loads(graph.to_json())
    path.write_text(json.dumps(document))
    assert main(["inspect", str(path)]) == main(["extract", str(path), "-o", str(cut)]) == 0
    shown = capsys.readouterr().out
    assert "pages[j]*16 + i" in shown and 'tables: {"pages": {"length": 4' in shown
    assert rs.equivalent(rs.load(cut)["address"], pages[j] * 16 + i)
    document["restride"]["tables"]["pages"]["values"] = [-1, 7]
    path.write_text(json.dumps(document))
    assert main(["check", str(path)]) == 1
    assert "j = 0, pages[0] = 6 gives 6 against 5" in capsys.readouterr().out
    del document["restride"]["tables"]
    assert checked(document).status == "unknown"
