"""A perfect nest of loops, with the indices and masks that its body reads."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, TypeVar

from ..errors import ArgumentError, ArgumentTypeError
from ..expr.functions import check_name
from ..expr.nodes import Expr, ExprLike, Var, brief, node, quote, variable
from ..expr.parsing import as_expression
from ..expr.printing import to_python
from ..expr.walk import declarations, describe_range, names_in, operands_and_bounds, substitute, variables
from ..layout.index_map import IndexMap
from ..layout.layout import Layout
from ..layout.masks import as_mask
from ..simplifier.arguments import Facts, check_facts, check_satisfiable_facts, list_facts

Key = TypeVar("Key", str, Var)


class Exprs(Mapping[Key, Expr]):
    """A read-only mapping. A key that is a variable may also be given by its name."""

    __slots__ = ("_named",)

    def __init__(self, pairs: Iterable[tuple[Key, Expr]]) -> None:
        self._named: dict[str, tuple[Key, Expr]] = {
            key if isinstance(key, str) else key.name: (key, value) for key, value in pairs
        }

    def __getitem__(self, key: Key | str) -> Expr:
        return self._named[key.name if isinstance(key, Var) else key][1]

    def __iter__(self) -> Iterator[Key]:
        return (key for key, _ in self._named.values())

    def __len__(self) -> int:
        return len(self._named)

    def __hash__(self) -> int:
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Exprs, (list(self.items()),)

    def __repr__(self) -> str:
        return repr(dict(self))


class LoopNest:
    """Loops, outermost first, around named indices. An index need only be right where its mask holds.

    A loop's range may use sizes, tables and the loops outside it, and may be empty. The nest keeps the facts
    of `assume=`. `original` says which first loops these stand for, as `split` does.

    >>> import restride as rs
    >>> i, j = rs.var("i", 4), rs.var("j", 6)
    >>> nest = LoopNest([i, j], {"src": j * 4 + i - 1, "dst": i * 6 + j}, valid={"src": i >= 1})
    >>> nest.loops, nest.indices["dst"], nest.valid
    ((i, j), i * 6 + j, {'src': i >= 1})
    """

    __slots__ = ("facts", "indices", "loops", "original", "valid")
    loops: tuple[Var, ...]
    """Outermost first. Each counts by 1 from its `low` to below its `high`."""
    indices: Exprs[str]
    valid: Exprs[str]
    """For each index that has one, its mask, which is 0 or 1."""
    original: Exprs[Var]
    """Each first loop variable, outermost first, in terms of `loops`."""
    facts: tuple[Expr, ...]
    """What was assumed in making this nest. It is right only where these hold."""

    def __init__(
        self,
        loops: Iterable[Var],
        indices: Mapping[str, ExprLike | str],
        *,
        valid: Mapping[str, ExprLike | str] | None = None,
        original: Mapping[Var, ExprLike | str] | None = None,
        assume: Facts = (),
    ) -> None:
        checked = _check_loops(loops)
        given = [_check_mapping(indices, "indices"), _check_mapping({} if valid is None else valid, "valid")]
        given.append({loop: loop for loop in checked} if original is None else original)
        for name in (*indices, *given[1]):
            if check_name(name) not in indices:
                raise ArgumentError(f"valid names {name!r}, which is none of the indices {list(indices)}")
        if not all(isinstance(key, Var) for key in _check_mapping(given[2], "original")):
            raise ArgumentTypeError(f"the keys of original are variables, got {quote(original)}")
        built = [value for mapping in given for value in mapping.values() if isinstance(value, Expr)]
        known = names_in([*checked, *built])
        read = [{key: as_expression(value, known) for key, value in mapping.items()} for mapping in given]
        masks = {name: as_mask(read[1][name]) for name in indices if name in read[1]}
        _fill(self, checked, read[0], masks, read[2], ())
        object.__setattr__(self, "facts", facts_of(self, assume))
        for named in declarations(parts_of_nest(self)):
            if named not in checked and (inner := [var for var in variables([named]) if var in checked]):
                mend = "make it a loop too" if isinstance(named, Var) else "one table serves the whole nest"
                raise ArgumentError(f"the range of {named.name} depends on the loop {inner[0].name}: {mend}")

    @staticmethod
    def over(values: Mapping[str, Layout | IndexMap], *, assume: Facts = ()) -> LoopNest:
        """A loop for each axis of layouts of one shape, around their offsets in elements.

        An index map counts as reading its row-major source. Padding gives `valid`.

        >>> import restride as rs
        >>> a = rs.Layout.row_major((4, 6), bits=32)
        >>> LoopNest.over({"src": a.T, "dst": rs.IndexMap.identity((6, 4))}).indices
        {'src': c1 + c0 * 6, 'dst': c1 * 4 + c0}
        """
        from .layouts import nest_over

        return nest_over(_check_mapping(values, "the argument of over"), assume)

    def split(self, *, assume: Facts = ()) -> LoopNest:
        """A nest that visits the same points in the same order, with loops that leave fewer divisions.

        >>> import restride as rs
        >>> t = rs.var("t", 24)
        >>> LoopNest([t], {"src": t % 4 * 6 + t // 4}).split()
        LoopNest([t_0 := var('t_0', 6), t_1 := var('t_1', 4)], {'src': t_1 * 6 + t_0}, \
original={var('t', 24): t_0 * 4 + t_1})
        """
        from .splitting import split_nest

        return split_nest(with_facts(self, assume))

    def _key(self) -> tuple[Any, ...]:
        return self.loops, self.indices, self.valid, self.original, self.facts

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, LoopNest) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        return build_nest, (self.loops, dict(self.indices), dict(self.valid), dict(self.original), self.facts)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a loop nest is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("a loop nest is immutable")

    def __repr__(self) -> str:
        loops: list[str] = []
        spelled: dict[Expr, Expr] = {}
        for loop in self.loops:
            if loop.name.isidentifier():
                loops.append(f"{loop.name} := {_declare(loop, spelled)}")
            else:  # `:=` cannot bind a dotted name, so each use declares it.
                loops.append(_declare(loop, spelled))
                spelled[loop] = variable(loops[-1], None, None)

        def show(keys: Iterable[object], exprs: Iterable[Expr]) -> str:
            texts = map(to_python, substitute([*exprs], spelled))
            return f"{{{', '.join(f'{key!r}: {text}' for key, text in zip(keys, texts, strict=True))}}}"

        parts = [f"[{', '.join(loops)}]", show(self.indices, self.indices.values())]
        if self.valid:
            parts.append(f"valid={show(self.valid, self.valid.values())}")
        if list(self.original.items()) != [(loop, loop) for loop in self.loops]:
            firsts: dict[Expr, Expr] = {}  # A first loop's name may now be another loop's.
            for first in self.original:
                firsts[first] = variable(_declare(first, firsts), None, None)
            parts.append(f"original={show(firsts.values(), self.original.values())}")
        if self.facts:
            parts.append(f"assume=[{', '.join(map(to_python, substitute(self.facts, spelled)))}]")
        return f"LoopNest({', '.join(parts)})"


def build_nest(
    loops: Sequence[Var],
    indices: Mapping[str, Expr],
    valid: Mapping[str, Expr],
    original: Mapping[Var, Expr],
    facts: Sequence[Expr] = (),
) -> LoopNest:
    """A nest, unchecked."""
    nest = object.__new__(LoopNest)
    _fill(nest, loops, indices, valid, original, facts)
    return nest


def range_of(loop: Var) -> tuple[Expr, Expr]:
    """A loop's first value, and the one after its last."""
    assert loop.low is not None and loop.high is not None
    return loop.low, loop.high


def with_range(loop: Var, ends: Sequence[Expr]) -> Var:
    low, high = ends
    return variable(loop.name, low, high)


def parts_of_nest(nest: LoopNest) -> list[Expr]:
    """Its loops, indices, masks, the values of `original`, and its facts."""
    return [*nest.loops, *nest.indices.values(), *nest.valid.values(), *nest.original.values(), *nest.facts]


def taken_names(nest: LoopNest) -> set[str]:
    """The names that a new loop or a temporary may not have."""
    declared = names_in(parts_of_nest(nest)).keys() | names_in(list(nest.original)).keys()
    return {*declared, *nest.indices, *[f"{name}_valid" for name in nest.indices]}


def facts_of(nest: LoopNest, assume: Facts) -> tuple[Expr, ...]:
    """The nest's own facts, and then those of an `assume=` argument, which may name the first loops too."""
    if not (listed := list_facts(assume)):
        return nest.facts
    parts = parts_of_nest(nest)
    given = check_facts(listed, parts, names_in(list(nest.original)))
    moved = _move_facts(given, dict(nest.original.items()), nest.original, nest.loops)
    facts = tuple(dict.fromkeys([*nest.facts, *moved]))
    variables([*parts, *facts])
    # Facts that leave a loop empty are no contradiction.
    return check_satisfiable_facts(facts, parts, {}, over=variables(facts))


def with_facts(nest: LoopNest, assume: Facts) -> LoopNest:
    return build_nest(nest.loops, nest.indices, nest.valid, nest.original, facts_of(nest, assume))


def replace_loops(nest: LoopNest, start: int, new: Sequence[Var], values: Mapping[Var, Expr]) -> LoopNest:
    """The nest with `new` in place of the loops that `values` has as keys, which are adjacent from `start`.

    The loops inside keep their names, and their ranges follow. Nothing is checked or simplified.
    """
    moved: dict[Expr, Expr] = dict(values.items())
    loops = [*nest.loops[:start], *new]
    for loop in nest.loops[start + len(values) :]:
        loops.append(with_range(loop, substitute(range_of(loop), moved)))
        moved[loop] = loops[-1]
    return substitute_nest(nest, loops, moved)


def substitute_nest(nest: LoopNest, loops: Sequence[Var], moved: Mapping[Expr, Expr]) -> LoopNest:
    """A nest of these loops, in all of whose other parts subexpressions are replaced."""

    def follow(mapping: Mapping[Key, Expr]) -> dict[Key, Expr]:
        return dict(zip(mapping, substitute(list(mapping.values()), moved), strict=True))

    facts = _move_facts(nest.facts, moved, nest.loops, loops)
    return build_nest(loops, follow(nest.indices), follow(nest.valid), follow(nest.original), facts)


def _move_facts(
    facts: Sequence[Expr], moved: Mapping[Expr, Expr], old: Iterable[Var], new: Sequence[Var]
) -> list[Expr]:
    """A fact that reads a loop holds only at visits. It must not become one about sizes alone."""
    results, before = substitute(facts, moved), set(old)
    for place, (fact, result) in enumerate(zip(facts, results, strict=True)):
        if new and set(new).isdisjoint(variables([result])) and not before.isdisjoint(variables([fact])):
            results[place] = node("or", node("<", new[-1], range_of(new[-1])[0]), result)
    return results


def copy_loops(loops: Sequence[Var], suffix: str, outer: Mapping[Expr, Expr] = {}) -> dict[Var, Var]:
    """A copy of each loop under a longer name. Their ranges read the copies, and the values of `outer`."""
    copies: dict[Var, Var] = {}
    for loop in loops:
        moved: dict[Expr, Expr] = {**outer, **dict(copies.items())}
        low, high = substitute(range_of(loop), moved)
        copies[loop] = variable(loop.name + suffix, low, high)
    return copies


def _fill(
    nest: LoopNest,
    loops: Sequence[Var],
    indices: Mapping[str, Expr],
    valid: Mapping[str, Expr],
    original: Mapping[Var, Expr],
    facts: Sequence[Expr],
) -> None:
    fields = tuple(loops), Exprs(indices.items()), Exprs(valid.items()), Exprs(original.items()), tuple(facts)
    for field, value in zip(("loops", "indices", "valid", "original", "facts"), fields, strict=True):
        object.__setattr__(nest, field, value)


def _check_mapping(value: Any, role: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise ArgumentTypeError(f"{role} must be a mapping, such as {{'src': ...}}; got {quote(value)}")
    return value


def _check_loops(given: Iterable[Var]) -> tuple[Var, ...]:
    if isinstance(given, str | set | frozenset) or not isinstance(given, Iterable):
        raise ArgumentTypeError(f"the loops are a list of variables, outermost first; got {quote(given)}")
    loops = tuple(given)
    for depth, loop in enumerate(loops):
        if not isinstance(loop, Var):
            raise ArgumentTypeError(f"a loop is a variable, such as rs.var('i', 8); got {quote(loop)}")
        if loop.low is None or loop.high is None:
            raise ArgumentError(f"a loop needs a first and a last value, got {describe_range(loop)}")
        if loop.multiple_of != 1:
            raise ArgumentError(
                f"a loop counts by 1, got {describe_range(loop)}: "
                f"loop over k, and write k * {loop.multiple_of} for {loop.name}"
            )
        if loop in loops[:depth]:
            raise ArgumentError(f"the loop {loop.name} is listed twice")
        if later := [var for var in variables(operands_and_bounds(loop)) if var in loops[depth:]]:
            raise ArgumentError(
                f"the range {brief(describe_range(loop))} uses {later[0].name}, whose loop is further in: "
                "list the loops outermost first"
            )
    return loops


def _declare(var: Var, spelled: Mapping[Expr, Expr]) -> str:
    low, high = map(to_python, substitute(range_of(var), spelled))
    return f"var({var.name!r}, {high})" if low == "0" else f"var({var.name!r}, {low}, {high})"
