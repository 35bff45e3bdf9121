"""Finding the CuTe layout that places every element as a given layout or index map does.

A few addresses determine the only nested layout that can fit. That candidate is then proved or refuted.
Symbolic sizes take sample values for the search, and the proof is for all.
"""

import functools
import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from ...errors import ArgumentError, LimitError, Undecided, UndefinedError
from ...expr.definedness import definedness
from ...expr.extents import Extent, evaluate_extent, exact_quotient, is_literal, product
from ...expr.functions import eq, logical_and
from ...expr.intervals import intervals
from ...expr.nodes import Const, Expr, Var, as_expr, brief
from ...expr.walk import evaluate, postorder, variables
from ...prover.entries import unknown_tables
from ...prover.verdict import Verdict
from ...simplifier.claims import all_of, equal
from ...simplifier.deciding import decide
from ..formula import Formula
from ..index_map import IndexMap
from ..layout import FORMULA_FORMS, Layout
from ..masks import ALWAYS
from ..shapes import free_variables, is_empty
from ..values import body_of, formula_of, parts_of
from .cute_reading import offset_in_modes
from .cute_stages import Path, Scaled
from .swizzle import MAX_SWIZZLED_BITS, Swizzle

MAX_NESTED_EXTENT = 2**40
"""The longest axis that is factored."""

_SEARCHED_BITS = 32
_PROBES = 24
_DIGIT_BITS = 512
_NO_SWIZZLE = Swizzle(0, 0, 0)

_Coord: TypeAlias = tuple[int, ...]
_Mode: TypeAlias = Sequence[tuple[Extent, Scaled]]


def write_cute(value: Layout | IndexMap) -> str | None:
    formula = formula_of(value)
    unknown = [table.name for table in unknown_tables(parts_of(value))]
    sizes = free_variables([*value.shape, *(v for v in variables(body_of(value)) if v not in value.coords)])
    try:
        text = None if unknown else _find_text(value, formula, sizes)
    except UndefinedError:  # CuTe gives every coordinate an address.
        text = None
    if text is None and (names := ", ".join([*(var.name for var in sizes), *unknown])):
        raise ArgumentError(
            f"no CuTe text was found in which each `?` is a size of its own: put a value in place of {names}"
        )
    return text


def _find_text(value: Layout | IndexMap, formula: Formula, sizes: Sequence[Var]) -> str | None:
    if value.valid is not ALWAYS and not _verdict(formula.valid, value):  # CuTe's layouts have no mask.
        return None
    if isinstance(value, IndexMap):
        if is_empty(value.shape):
            zeros = [Scaled(0, (axis,)) for axis in range(len(value.source))]
            return _text(_NO_SWIZZLE, zeros, [[(extent, Scaled(0))] for extent in value.shape])
        return _search(value, formula, formula.exprs, sizes)
    if value.form not in FORMULA_FORMS or value.is_empty:
        steps = map(Scaled, value.strides or ())
        modes = [[part] for part in zip(value.shape, steps, strict=True)]
        return _text(_NO_SWIZZLE, [Scaled(0 if value.offset is None else value.offset)], modes)
    unit = value.bits // value._unit
    (written,) = formula.exprs
    is_whole = logical_and(definedness(written), 1 if unit == 1 else eq(written % unit, 0))
    if not _verdict(is_whole, value):
        return None
    return _search(value, formula, [written if unit == 1 else written // unit], sizes)


def _search(
    value: Layout | IndexMap, formula: Formula, roots: Sequence[Expr], sizes: Sequence[Var]
) -> str | None:
    """The roots are a layout's offset or a map's entries, which are taken as the digits of one number."""
    bases = [(axis,) if isinstance(value, IndexMap) else () for axis in range(len(roots))]
    samples = _choose_samples(sizes, [*roots, *map(as_expr, value.shape)])
    at_samples = {var.name: sample for var, sample in samples.items()}
    shape = [evaluate_extent(extent, at_samples) for extent in value.shape]

    @functools.cache
    def offset_at(coord: _Coord) -> int:
        point = at_samples | {var.name: k for var, k in zip(formula.coords, coord, strict=True)}
        return sum(evaluate(root, point) << place * _DIGIT_BITS for place, root in enumerate(roots))

    divisors = [_divisors(extent) for extent in shape]
    rng = random.Random(0)
    probes = [tuple(rng.randrange(extent) for extent in shape) for _ in range(_PROBES)]
    for mix, unswizzled in _swizzles(roots[0]) if bases == [()] else [(_NO_SWIZZLE, None)]:

        def inner(coord: _Coord, mix: Swizzle = mix) -> int:
            return mix(offset_at(coord))

        start = inner((0,) * len(shape))
        found = [_only_mode(inner, axis, len(shape), divisors[axis]) for axis in range(len(shape))]
        if any(offset_in_modes(found, coord, start) != inner(coord) for coord in probes):
            continue
        starts = _split_number(start, bases, samples)
        modes = [[part for pair in mode for part in _lift_pair(*pair, bases, samples)] for mode in found]
        claims = [
            equal(product(extent for extent, _ in mode), extent)
            for mode, extent in zip(modes, value.shape, strict=True)
        ]
        for root, (first, basis) in zip(roots, starts, strict=True):
            own = [[(n, step.value if step.basis == basis else 0) for n, step in mode] for mode in modes]
            nested = offset_in_modes(own, formula.coords, first)
            claims.append(eq(mix(root) if unswizzled is None else unswizzled, nested))
        claim = all_of(*claims)
        verdict = _verdict(as_expr(int(claim)) if isinstance(claim, bool) else claim, value)
        if verdict or sizes:  # Other swizzles would fit the samples as well, and fail as this one did.
            return _text(mix, starts, modes) if verdict else None
        # The counterexample is likely to rule out the next candidates too.
        point = verdict._point or {}
        probes.insert(0, tuple(point.get(var.name, 0) for var in formula.coords))
    return None


def _choose_samples(sizes: Sequence[Var], roots: Sequence[Expr]) -> dict[Var, int]:
    """For each size a value with a prime factor that nothing else has, which shows where the size went."""
    literals = [part.value for part in postorder(roots) if isinstance(part, Const) and part.value]
    literals += [var.multiple_of for var in sizes]
    primes = (n for n in itertools.count(17) if len(_divisors(n)) == 2 and all(k % n for k in literals))
    return {var: prime * var.multiple_of for var, prime in zip(sizes, primes, strict=False)}


def _lift(number: int, samples: dict[Var, int]) -> Extent:
    """The multiple of a size that has this value at the samples, or else the number."""
    multiples = (product([number // n, var]) for var, n in samples.items() if number and not number % n)
    return next(multiples, number)


def _split_number(number: int, bases: Sequence[Path], samples: dict[Var, int]) -> list[Scaled]:
    terms, half = [], 1 << _DIGIT_BITS - 1
    for basis in bases:
        rest, digit = divmod(number + half, 2 * half) if basis != bases[-1] else (0, number + half)
        terms.append(Scaled(_lift(digit - half, samples), basis))
        number = rest
    return terms


def _lift_pair(extent: int, stride: int, bases: Sequence[Path], samples: dict[Var, int]) -> _Mode:
    """A stride has one basis. If it needs several, the proof fails."""
    step = next(
        (term for term in _split_number(stride, bases, samples) if not is_literal(term.value, 0)), Scaled(0)
    )
    lifted = _lift(extent, samples)
    if isinstance(lifted, Expr) and isinstance(step.value, int) and lifted.op == "*":  # Two parts had merged.
        (var,) = free_variables([lifted])
        count = extent // samples[var]
        return [(count, step), (var, step._replace(value=step.value * count))]
    return [(lifted, step)]


def _verdict(claim: Expr, value: Layout | IndexMap) -> Verdict:
    verdict = decide(claim)
    if verdict.status == "unknown":
        raise Undecided(f"cannot tell whether {brief(value, 200)} has a CuTe form ({verdict.method})")
    return verdict


def _swizzles(offset: Expr) -> Iterator[tuple[Swizzle, Expr | None]]:
    """Each swizzle to try, with the offset before it where that is written out."""
    if (written := _outermost_swizzle(offset)) is not None:
        yield written, offset.args[0]
    yield _NO_SWIZZLE, offset
    low, high = intervals([offset])[offset]
    reach = int(high).bit_length() if low >= 0 and high < 2**_SEARCHED_BITS else _SEARCHED_BITS
    for sign, count in itertools.product((1, -1), range(1, reach // 2 + 1)):
        for shift in range(count, reach - count + 1):
            for base in range(reach - count - shift + 1):
                yield Swizzle(count, base, sign * shift), None


def _outermost_swizzle(offset: Expr) -> Swizzle | None:
    if offset.op != "^" or offset.args[1].op not in (">>", "<<"):
        return None
    field, distance = offset.args[1].args
    if field.op != "&" or not isinstance(mask := field.args[1], Const) or not isinstance(distance, Const):
        return None
    shift = distance.value if offset.args[1].op == ">>" else -distance.value
    count, lowest = mask.value.bit_count(), (mask.value & -mask.value).bit_length() - 1
    mix = Swizzle(count, lowest - max(shift, 0), shift)
    is_valid = mix.base >= 0 and count <= abs(shift) <= MAX_SWIZZLED_BITS - count - mix.base
    return mix if is_valid and mix(offset.args[0]) is offset else None


def _only_mode(
    offset: Callable[[_Coord], int], axis: int, rank: int, divisors: list[int]
) -> list[tuple[int, int]]:
    """The shortest mode that can fit an axis: each part ends at the first divisor that is out of step."""

    def distance(index: int) -> int:
        return offset((0,) * axis + (index,) + (0,) * (rank - axis - 1)) - start

    start, extent = offset((0,) * rank), divisors[-1]
    mode, done = [], 1
    while done < extent:
        stride = distance(done)
        ends = (end for end in divisors if end > done and end % done == 0)
        end = next(end for end in ends if end == extent or distance(end) != end // done * stride)
        mode.append((end // done, stride))
        done = end
    return mode or [(1, 0)]


def _divisors(extent: int) -> list[int]:
    if extent > MAX_NESTED_EXTENT:
        raise LimitError(f"an extent of {extent:,} is past the limit of 2**40 for finding a nested CuTe mode")
    found, rest, factor = {1}, extent, 2
    while rest > 1:
        if factor * factor > rest:
            factor = rest
        if rest % factor:
            factor += 1
        else:
            found |= {divisor * factor for divisor in found}
            rest //= factor
    return sorted(found)


def _text(mix: Swizzle, starts: Sequence[Scaled], modes: Sequence[_Mode]) -> str | None:
    """None if a `?` would hide how two numbers are related."""
    extents = [[Scaled(extent) for extent, _ in mode] for mode in modes]
    strides = [[stride for _, stride in mode] for mode in modes]
    numbers = [term.value for terms in (starts, *extents, *strides) for term in terms]
    hidden = [exact_quotient(n, _find_factor(n)) for n in numbers if isinstance(n, Expr)]
    if len(set(hidden)) < len(hidden) or not all(isinstance(var, Var) for var in hidden):
        return None

    def side(terms: Sequence[Sequence[Scaled]]) -> str:
        parts = [",".join(map(_write_term, mode)) for mode in terms]
        if len(terms) == 1 and len(terms[0]) == 1:
            return parts[0]
        nested = (part if len(mode) == 1 else f"({part})" for part, mode in zip(parts, terms, strict=True))
        return f"({','.join(nested)})"

    plain = f"{side(extents)}:{side(strides)}"
    start = ",".join(_write_term(Scaled(term.value)) for term in starts)
    is_moved = not all(is_literal(term.value, 0) for term in starts)
    if starts and starts[-1].basis:  # The offset also shows how many entries there are.
        is_plain = not is_moved and any(step.basis == starts[-1].basis for mode in strides for step in mode)
        return plain if is_plain else f"({start}) o {plain}"
    return f"{mix} o {start if is_moved else '_0'} o {plain}" if mix.width or is_moved else plain


def _find_factor(number: Expr) -> int:
    """The coefficient, if the number is a multiple of one size."""
    sizes = free_variables([number])
    factor = exact_quotient(number, sizes[0]) if sizes else None
    return factor if isinstance(factor, int) and factor > 0 else 1


def _write_term(term: Scaled) -> str:
    if isinstance(term.value, int):
        return str(term)
    divisor = _find_factor(term.value) * free_variables([term.value])[0].multiple_of
    return ("?" if divisor == 1 else f"?{{div={divisor}}}") + str(Scaled(0, term.basis))[1:]
