"""Exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    DONE = 0
    """Done, or proved."""
    REFUTED = 1
    BAD_INPUT = 2
    UNKNOWN = 3
    # As a shell reports the signals SIGINT and SIGPIPE.
    INTERRUPTED = 130
    CLOSED_PIPE = 141


VERDICT_STATUSES = {"proved": Status.DONE, "refuted": Status.REFUTED, "unknown": Status.UNKNOWN}
