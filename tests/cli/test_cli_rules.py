import json

import pytest

import restride as rs
from restride.cli import main

RULES = (
    "# Mine\n\nkübus: x*x*x % 3 -> x % 3 if x >= 0 and x < 1000  # Fermat\ntrusted two: x*x % 2 -> x % 2\n"
)


@pytest.fixture
def simplify(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, rules=RULES, encoding="utf-8"):
        (tmp_path / "my.rules").write_bytes(rules.encode(encoding))
        return main(["simplify", "--rules", "my.rules", *arguments]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_rules_give_the_result_its_steps_and_its_dump(simplify, encoding, end):
    arguments = "i*i*i % 3", "--var", "i=500", "--json", "--explain", "--dump", "out.json"
    status, out, _ = simplify(*arguments, rules=RULES.replace("\n", end), encoding=encoding)
    answer = json.loads(out)
    assert (status, answer["expr"], answer["report"]["matches"]["kübus"]) == (0, "i % 3", 1)
    assert [step["rule"] for step in answer["steps"]] == ["kübus"]
    assert str(rs.load("out.json")["result"]) == "i % 3"


def test_rules_apply_to_each_case_of_a_batch(simplify, tmp_path):
    cases = [{"expr": "i*i*i % 3", "vars": {"i": stop}} for stop in (500, 5000)]
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    status, out, _ = simplify("--batch", "cases.json")
    first, second = (json.loads(line)["expr"] for line in out.splitlines())
    assert (status, first) == (0, "i % 3") and second != first


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x + 0 -> x", "a rule is written"),
        ("zero: x + 0 = x", "a rule is written"),
        ("half: x // 2 * 2 -> x", "rule 'half': it is false at x ="),
        ("two: x + 0 -> x", "the rule on line 4 is also named 'two'"),
        ("zero: x + 0 -> x if", "rule 'zero': in the condition"),
    ],
)
def test_an_error_names_the_line(simplify, line, message):
    status, out, err = simplify("1", rules=RULES + line)
    assert (status, out) == (2, "") and f"my.rules, line 5: {message}" in err


def test_an_explanation_states_a_users_rule(simplify):
    arguments = "i*i*i % 3", "--var", "i=500", "--explain"
    identity = "x * x * x % 3 -> x % 3 if x >= 0 and x < 1000"
    assert simplify(*arguments)[1].endswith(f"1x  {identity}\n")
    assert json.loads(simplify(*arguments, "--json")[1])["rules"][0]["identity"] == identity


@pytest.mark.parametrize(("bits", "result"), [("8", "i // 7"), ("12", "(i * 37) >> 8")])
def test_a_rule_keeps_to_the_index_width(simplify, bits, result):
    rules = "by-seven: x // 7 -> x * 37 >> 8 if x >= 0 and x < 49"
    _, out, _ = simplify("i // 7", "--var", "i=49", "--index-bits", bits, "--dump", "out.json", rules=rules)
    assert [root.result for root in rs.load("out.json").results] == [out.strip()] == [result]
