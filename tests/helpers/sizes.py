"""Long runs take a sample, so that the suite stays quick. With RESTRIDE_FULL=1 they have their full size.

In .ci/run, the tests that need an optional package run once, at their full size.
"""

import os

FULL = os.environ.get("RESTRIDE_FULL") == "1"
STEP = 1 if FULL else 3


def sampled(count):
    """A number of random cases, or a limit on how many of them do something: a third of it, or all."""
    return -(-count // STEP)


def thinned(cases):
    """Every third case, or all."""
    return list(cases)[::STEP]


def seeded_cases(count):
    """Like `sampled`, for the runs that RESTRIDE_CASES can make as long as one likes."""
    return int(os.environ.get("RESTRIDE_CASES", sampled(count)))
