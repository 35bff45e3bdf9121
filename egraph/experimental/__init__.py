"""What rests on the internals of other libraries. These names may change in any release."""

from .inductor_hook import IndexCounts, inductor

__all__ = ["IndexCounts", "inductor"]
