"""Assertions for any test runner. One passes only on a proof or on a counterexample.

>>> _ = assert_equivalent("i % 8", "i", vars={"i": 8})
"""

from __future__ import annotations

from collections.abc import Sequence

from .api.questions import compare_if_nests, read_pair
from .api.reading import ValueLike, read_dialect
from .api.reasons import describe_difference, describe_sides
from .errors import Undecided
from .expr.nodes import brief
from .expr.parsing import Ranges
from .layout.equivalence import decide_equivalence
from .loops.nest import LoopNest
from .simplifier.arguments import Facts

__all__ = ["assert_equivalent", "assert_not_equivalent"]

__unittest = True  # unittest's way to hide a module's frames. `__tracebackhide__` is pytest's.


class UndecidedAssertion(Undecided, AssertionError):
    """A test fails because its question has no answer."""


def assert_equivalent(
    a: ValueLike | LoopNest,
    b: ValueLike | LoopNest,
    *,
    vars: Ranges | None = None,
    dialect: str | None = None,
    assume: Facts = (),
    work: int | None = None,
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
    (a, b), assume = read_dialect([a, b], vars, assume, dialect)
    _expect("proved", a, b, vars, assume, work)


def assert_not_equivalent(
    a: ValueLike | LoopNest,
    b: ValueLike | LoopNest,
    *,
    vars: Ranges | None = None,
    dialect: str | None = None,
    assume: Facts = (),
    work: int | None = None,
) -> None:
    """Raise AssertionError unless `equivalent` finds a counterexample. One, at one size, is enough.

    >>> assert_not_equivalent("i % 8", "i", vars={"i": 9})
    """
    __tracebackhide__ = True
    (a, b), assume = read_dialect([a, b], vars, assume, dialect)
    _expect("refuted", a, b, vars, assume, work)


def _expect(
    status: str, a: object, b: object, ranges: Ranges | None, assume: Facts, work: int | None
) -> None:
    __tracebackhide__ = True
    if (nests := compare_if_nests(a, b, ranges, assume, work)) is None:
        question = read_pair(a, b, ranges, assume, work)
    verdict = decide_equivalence(*question) if nests is None else nests.verdict
    if verdict.status == status:
        return
    details: Sequence[str]
    if verdict.status == "unknown":
        headline = f"unknown: equivalence was neither proved nor refuted ({verdict.method})"
        details = ["raise work=, bound the sizes, or state what is known with assume="]
    elif verdict.status == "refuted":
        reason, details = describe_difference(*question, verdict) if nests is None else nests[1:]
        headline = f"not equivalent: {reason}"
    else:
        headline, details = (
            f"expected a difference, but the two are equivalent (proved by {verdict.method})",
            [],
        )
    error = UndecidedAssertion if verdict.status == "unknown" else AssertionError
    sides = describe_sides(*question) if nests is None else [f"a: {brief(a, 4000)}", f"b: {brief(b, 4000)}"]
    raise error("\n  ".join([headline, *sides, *details]))
