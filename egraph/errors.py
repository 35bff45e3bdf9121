"""Every error that restride raises on purpose, and its warnings."""

import sys
import warnings

from .extract.errors import FileError as FileError
from .extract.errors import RestrideError as RestrideError


class ArgumentError(RestrideError, ValueError):
    """An argument has the right type and an impossible value.

    >>> import restride as rs
    >>> rs.Layout.row_major((4, 6), bits=8).reshape((5, 5))
    Traceback (most recent call last):
    restride.errors.ArgumentError: cannot reshape (4, 6) to (5, 5): 24 elements are not 25
    """


class ArgumentTypeError(RestrideError, TypeError):
    """An argument has the wrong type.

    >>> import restride as rs
    >>> rs.Layout.row_major((4, 6))
    Traceback (most recent call last):
    restride.errors.ArgumentTypeError: a layout needs the width of its elements: ...
    """


class OutOfRangeError(RestrideError, IndexError, ValueError):
    """An index, an axis or an index map leaves its range.

    >>> import restride as rs
    >>> rs.Layout.row_major((4, 6), bits=8)[4]
    Traceback (most recent call last):
    restride.errors.OutOfRangeError: index 4 is out of range for axis 0 of (4, 6)
    """


class ParseError(ArgumentError):
    """Text is not in the notation.

    >>> import restride as rs
    >>> rs.parse("1 +")
    Traceback (most recent call last):
    restride.errors.ParseError: ...
    """


class ContradictionError(ArgumentError):
    """No point satisfies the ranges and the facts.

    >>> import restride as rs
    >>> rs.simplify("i", vars={"i": 8}, assume=["i > 9"])
    Traceback (most recent call last):
    restride.errors.ContradictionError: the fact `i > 9` contradicts 0 <= i < 8: ...
    """


class UndefinedError(ArgumentError, ZeroDivisionError):
    """An expression divides by zero, or shifts by a negative count.

    >>> import restride as rs
    >>> (8 // rs.var("i", 8)).evaluate({"i": 0})
    Traceback (most recent call last):
    restride.errors.UndefinedError: `8 // i` divides by zero at {'i': 0}
    """


class LimitError(ArgumentError):
    """An input is past one of the stated limits.

    >>> import restride as rs
    >>> rs.Layout.row_major((1,) * 2000, bits=8)
    Traceback (most recent call last):
    restride.errors.LimitError: a shape has more than 1,024 axes, which is past the limit
    """


class TraceError(ArgumentError, TypeError):
    """A traced function does more than rearrange its argument, or does so differently at different sizes.

    >>> import restride as rs
    >>> rs.trace(lambda x: x + 1, (4,))
    Traceback (most recent call last):
    restride.errors.TraceError: cannot trace `+` (add) ...
    """


class InternalError(RestrideError):
    """restride caught itself in a fault, and gives no answer.

    No input should cause it, so it is not among the errors of bad arguments:

    >>> issubclass(InternalError, ValueError)
    False
    """


class ForkError(RestrideError):
    """egglog cannot run in this forked process.

    That is so for egglog 13.2 once the parent has used it. Start workers afresh instead:

    >>> import concurrent.futures, multiprocessing, restride as rs
    >>> with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
    ...     pool.submit(rs.simplify, "i // 8", vars={"i": 8}).result()
    0
    """


class Undecided(RestrideError):
    """A question was neither proved nor refuted within the work limit.

    >>> import restride as rs
    >>> bool(rs.Verdict("unknown"))
    Traceback (most recent call last):
    restride.errors.Undecided: ...
    """


def warn(message: str) -> None:
    """About an answer to what may not be the question that was meant. It points at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "restride":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)
