import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers.brute_force import all_points, brute_value
from helpers.corpus import corpus, parsed_case
from helpers.expressions import random_expr, random_variables
from helpers.sizes import sampled

import restride as rs
from restride.expr.nodes import const, variable
from restride.prover import exhaustive
from restride.prover.problem import Finding
from restride.prover.satisfiability import require_satisfiable
from restride.simplifier import deciding as deciding
from restride.simplifier.deciding import decide

SIZE, ANY = [1, None], [None, None]


def decided(text, ranges, facts=(), **options):
    return decide(rs.parse(text, vars=ranges), [rs.parse(fact, vars=ranges) for fact in facts], **options)


def test_verdicts_match_brute_force(rng):
    seen = set()
    for _ in range(sampled(150)):
        names = random_variables(rng)
        claim = rs.ne(random_expr(rng, names), rng.randint(-3, 5))
        facts = [random_expr(rng, names, 2) for _ in range(rng.randrange(2))]
        refuting = [point for point in all_points([claim], facts) if brute_value(claim, point) == 0]
        verdict = decide(claim, facts)
        assert verdict.status == ("refuted" if refuting else "proved"), (claim, facts)
        assert verdict.witness in (refuting or [None])
        seen.add(verdict.status)
    assert seen == {"proved", "refuted"}


@pytest.mark.parametrize(
    ("claim", "ranges", "facts"),
    [
        ("(i*n + j) // n == i", {"n": SIZE, "i": 64, "j": "n"}, []),
        ("n // 16 * 16 == n", {"n": SIZE}, ["n % 32 == 0"]),
        ("(a ^ b) ^ b == a", {"a": 2**40, "b": 2**40}, []),
        ("(a | b) + (a & b) == a + b", {"a": ANY, "b": ANY}, []),
        ("(a ^ b) // 8 == a // 8", {"a": ANY, "b": 8}, []),
        ("(a & -8) + (a & 7) == a", {"a": ANY}, []),
        ("(1 << k) > k", {"k": [0, None]}, []),
        ("tdiv(a, 4) == a // 4 + (a < 0 and a % 4 != 0)", {"a": ANY}, []),
        ("where(b != 0, trem(a, b) * a >= 0, 1)", {"a": [-(2**20), 2**20], "b": [-3, 4]}, []),
        ("a // a", {"a": ANY}, []),
        ("i < 0", {"n": SIZE, "i": "n"}, ["i >= n"]),
    ],
)
def test_large_and_unbounded_claims_are_proved(claim, ranges, facts):
    assert decided(claim, ranges, facts).status == "proved"


@pytest.mark.parametrize(
    ("claim", "ranges", "witness"),
    [
        ("i * 3 != 370370367", {"i": 2**40}, {"i": 123456789}),
        ("(i ^ (i >> 3)) != 0x1b1b1b1b", {"i": 2**32}, None),
        ("n != 123456 * 16", {"n": SIZE}, {"n": 123456 * 16}),
        ("i * 4 != 0x40000000000000004", {"i": 2**70}, {"i": 2**64 + 1}),
        ("where(i == 777777, 0, 1 // (i - 777777) + 2)", {"i": 2**40}, {"i": 777777}),
    ],
)
def test_a_lone_counterexample_is_found(claim, ranges, witness):
    verdict = decided(claim, ranges)
    assert verdict.status == "refuted"
    assert brute_value(rs.parse(claim, vars=ranges), verdict.witness) == 0
    assert witness in (None, verdict.witness)


def test_an_empty_range_proves_anything():
    empty = variable("i", const(0), const(0))
    assert decide(rs.eq(empty + rs.size("n"), -5)).status == "proved"


def test_a_witness_respects_multiples_and_names_the_variables_of_bounds():
    n = rs.size("n", multiple_of=16)
    witness = decide(rs.var("i", n) < 100).witness
    assert witness["n"] % 16 == 0
    assert 100 <= witness["i"] < witness["n"]


@pytest.mark.parametrize(
    "claim",
    ["x*x*x + y*y*y != z*z*z", "t = x*x*y + 1; u = t*t*t - z; u*u*u % (x + y) != z*z // (y + 1) + t*u"],
)
def test_hard_nonlinear_claims_end_as_unknown(claim):
    verdict = decided(claim, dict.fromkeys("xyz", SIZE), work=200_000)
    assert (verdict.status, verdict.witness) == ("unknown", None)
    with pytest.raises(rs.Undecided, match="work=200000"):
        bool(verdict)


def test_without_work_a_rare_point_is_not_mistaken_for_a_proof():
    assert decided("i * i % 1000003 != 4489", {"i": 1000}, work=0).status == "unknown"
    assert decided("i * i % 1000003 != 4489", {"i": 1000}).witness == {"i": 67}


@pytest.mark.parametrize("work", [-1, 1.5, True])
def test_work_is_a_count(work):
    with pytest.raises(rs.RestrideError, match="work is a count"):
        decide(const(1), work=work)


def test_a_false_witness_is_never_returned(monkeypatch):
    monkeypatch.setattr(deciding, "_find_counterexample", lambda *_: Finding({"i": 9}, "z3"))
    with pytest.raises(rs.InternalError):
        decide(rs.var("i", 8) < 8)


def test_threads_get_their_own_answers():
    def ask(k):
        return decided(f"i * 3 != {3 * (10**9 + k)}", {"i": 2**40}).witness

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(8))) == [{"i": 10**9 + k} for k in range(8)]


def test_a_verdict_is_an_immutable_value():
    verdict = rs.Verdict("refuted", {"i": 1}, "sampling")
    verdict.witness["i"] = 2
    assert {verdict} == {pickle.loads(pickle.dumps(verdict)), rs.Verdict("refuted", {"i": 1}, "sampling")}
    assert not verdict
    assert rs.Verdict("proved")
    with pytest.raises(AttributeError):
        verdict.status = "proved"
    with pytest.raises(rs.ArgumentError):
        rs.Verdict("maybe")


def test_exactly_the_empty_domains_are_refused(rng):
    refused = 0
    for _ in range(sampled(100)):
        names = random_variables(rng)
        facts = [random_expr(rng, names, 2) for _ in range(rng.randrange(3))]
        if all_points(names, facts):
            require_satisfiable(facts, names)
        else:
            refused += 1
            with pytest.raises(rs.ContradictionError):
                require_satisfiable(facts, names)
    assert refused > sampled(10)


def test_a_contradiction_names_only_the_facts_that_take_part():
    n, i = rs.size("n"), rs.var("i", 8)
    with pytest.raises(rs.ContradictionError) as caught:
        require_satisfiable([i < 5, rs.eq(n % 4, 0), rs.eq(n % 2, 1)], [i])
    assert "`n % 4 == 0`, `n % 2 == 1` contradict each other where 1 <= n:" in str(caught.value)


def test_ranges_can_contradict_each_other():
    with pytest.raises(rs.ContradictionError, match="0 <= n < 4, 0 <= i < n // 4"):
        require_satisfiable([], [rs.var("i", rs.var("n", 4) // 4)])


def test_a_rare_domain_is_not_refused():
    n = rs.size("n")
    facts = [rs.eq(n * n % 1009, 2 * 2), n > 10**6]
    assert require_satisfiable(facts, [n]) is None
    with pytest.raises(rs.ContradictionError):
        require_satisfiable([*facts, n < 10], [n])


def test_sampling_alone_accepts_every_domain_of_the_corpus(monkeypatch):
    monkeypatch.setattr(exhaustive, "search", lambda facts, *_: pytest.fail(f"searched for {facts}"))
    cases = [case for case in corpus() if case.get("assume")]
    assert cases
    for expr, facts in map(parsed_case, cases):
        require_satisfiable(facts, [expr])


def test_common_facts_need_neither_z3_nor_numpy():
    code = """
import sys, restride as rs
from restride.prover.satisfiability import require_satisfiable
n = rs.size("n")
require_satisfiable([rs.eq(n % 14, 0), n > 1000], [rs.var("i", n // 14)])
sys.exit("z3" in sys.modules or "numpy" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
