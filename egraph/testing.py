"""Assertions for any test runner. One passes only on a proof or on a counterexample.

>>> _ = assert_equivalent("i % 8", "i", vars={"i": 8})
"""

from __future__ import annotations

from .api.reasons import describe_difference, describe_sides
from .errors import Undecided
from .expr.parsing import Ranges
from .layout.equivalence import Comparable, Comparison, check_comparison, decide_equivalence
from .prover.verdict import Verdict
from .simplifier.arguments import Facts

__all__ = ["assert_equivalent", "assert_not_equivalent"]

__unittest = True  # unittest's way to hide a module's frames. `__tracebackhide__` is pytest's.


class UndecidedAssertion(Undecided, AssertionError):
    """A test fails because its question has no answer."""


def assert_equivalent(
    a: Comparable, b: Comparable, *, vars: Ranges | None = None, assume: Facts = (), work: int | None = None
) -> None:
    """Raise AssertionError unless `equivalent` proves that the two agree.

    >>> assert_equivalent("i % 8", "i", vars={"i": 8})
    >>> assert_equivalent("i % 8", "i", vars={"i": 9})
    Traceback (most recent call last):
    AssertionError: not equivalent: the values differ
      a: i % 8
      b: i
      with i = 8
      a is 0
      b is 8
    """
    __tracebackhide__ = True
    question = check_comparison(a, b, vars, assume)
    verdict = decide_equivalence(question, work)
    if verdict.status == "unknown":
        raise _undecided(question, verdict)
    if verdict.status == "refuted":
        reason, details = describe_difference(question, verdict)
        raise AssertionError(_message(f"not equivalent: {reason}", [*describe_sides(question), *details]))


def assert_not_equivalent(
    a: Comparable, b: Comparable, *, vars: Ranges | None = None, assume: Facts = (), work: int | None = None
) -> None:
    """Raise AssertionError unless `equivalent` finds a counterexample. One, at one size, is enough.

    >>> assert_not_equivalent("i % 8", "i", vars={"i": 9})
    """
    __tracebackhide__ = True
    question = check_comparison(a, b, vars, assume)
    verdict = decide_equivalence(question, work)
    if verdict.status == "unknown":
        raise _undecided(question, verdict)
    if verdict.status == "proved":
        headline = f"expected a difference, but the two are equivalent (proved by {verdict.method})"
        raise AssertionError(_message(headline, describe_sides(question)))


def _undecided(question: Comparison, verdict: Verdict) -> UndecidedAssertion:
    headline = f"unknown: equivalence was neither proved nor refuted ({verdict.method})"
    advice = "raise work=, bound the sizes, or state what is known with assume="
    return UndecidedAssertion(_message(headline, [*describe_sides(question), advice]))


def _message(headline: str, lines: list[str]) -> str:
    return "\n  ".join([headline, *lines])
