"""Reading `.egg` text, however it is laid out."""

import random
import re

import pytest
from helpers.simplifying import run_python

import restride as rs
from restride import rules
from restride.backend import syntax


def reformat(text):
    """The same program with other line breaks, indentation and option order, and with trailing comments."""
    rng = random.Random(0)
    text = re.sub(r'(:ruleset \S+) (:name "[^"]+")', r"\2 \1", text)
    gaps = [" ", "\n", "\n\t", '  ; a stray ) and " (rule\n']
    lines = []
    for line in text.splitlines():
        if not line.startswith(";") and line:
            tokens = re.findall(r'"[^"]*"|[()]|[^\s()]+', line.partition(";")[0])
            line = "".join(token + rng.choice(gaps) for token in tokens).rstrip() + " ; trailing"
        lines.append("   " + line)
    return "\n".join(lines)


@pytest.mark.parametrize("topic", rules.topics())
def test_a_reformatted_file_is_the_same_program(topic):
    text = rules.source(topic)
    assert syntax.read(reformat(text)) == syntax.read(text)
    on_one_line = syntax.read(" ".join(line.partition(";")[0] for line in text.splitlines()))
    assert list(map(syntax.write, on_one_line.commands)) == list(
        map(syntax.write, syntax.read(text).commands)
    )


def test_reformatted_files_give_the_same_answers(tmp_path):
    code = """
import pathlib, sys
import restride as rs
if sys.argv[1:]:
    rs.rules.source = lambda topic: pathlib.Path(sys.argv[1], topic).read_text("utf-8")
print(rs.explain("min((i*8 + j) // 8, 9) + (j ^ j) + tdiv(j, 8)", vars={"i": 4, "j": 8}))
print(rs.explain(rs.Layout.row_major((4, 6), bits=8), rs.Layout.strided((4, 6), (6, 1), bits=8)))
program, graph = rs.Program(), rs.EGraph()
program.output("y", program.input("a", (4, 4), "f32") + program.input("b", (4, 4), "f32"))
graph.add(program)
print(graph.saturate())
"""
    for topic in rules.topics():
        (tmp_path / topic).write_text(reformat(rules.source(topic)), "utf-8")
    printed = run_python(code)
    assert "div-picks-high-digit" in printed and "strided-to-row-major" in printed and "kernel-" in printed
    assert run_python(code, str(tmp_path)) == printed


def test_a_rewrite_is_the_rule_that_it_stands_for():
    (rule,) = syntax.read("""
        ; A heading.

        (ruleset r) ; Not about the rule.
        ; e - e = 0,
        ; always.
        (rewrite (Sub e e) (Lit 0) :name "a;(b" :when ((> (lo e) 0)) :ruleset r)""").rules
    assert (rule.name, rule.comment) == ("a;(b", "e - e = 0, always.")
    assert str(rule) == (
        '(rule ((= rewritten (Sub e e)) (> (lo e) 0)) ((union rewritten (Lit 0))) :ruleset r :name "a;(b")'
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(sort A) (sort (B)", r"never closes \(sort"),
        ("(sort A))", r"stray \)"),
        ('(panic "a)', 'stray "'),
        ("(rewrite (A) (B) :ruleset r)", "takes a :name"),
        ('(rewrite (A) (B) :ruleset r :name "a" :subsume)', "no other option"),
    ],
)
def test_a_mistake_in_a_rule_file_is_named(text, cause):
    with pytest.raises(rs.InternalError, match=cause):
        syntax.read(text)
