"""How many bytes a step moves. Plans and their baselines count alike."""

import functools

from ...expr.extents import Extent, exact_quotient, is_literal, normalize, product
from ...expr.walk import postorder
from ...layout.layout import FORMULA_FORMS, Layout


def in_bytes(elements: Extent, bits: int) -> Extent:
    total = product((elements, bits))
    whole = exact_quotient(total, 8)
    return normalize(total + 7) // 8 if whole is None else whole


@functools.lru_cache(maxsize=4096)
def count_touched_bytes(layout: Layout) -> Extent:
    """The bytes of each element, but only once along an axis that the address does not depend on."""
    if layout.form in FORMULA_FORMS:
        read = set(postorder(layout.exprs))
        varies = [coord in read for coord in layout.coords]
    else:
        varies = [not is_literal(stride, 0) for stride in layout.strides or ()]
    count = product(extent for extent, counts in zip(layout.shape, varies, strict=True) if counts)
    return 0 if layout.is_empty else in_bytes(count, layout.bits)
