"""Seeded random loop nests, and the oracle for them: every visit, in order."""

import random

import restride as rs

from .brute_force import brute_value, variables_of


def visits(nest, point):
    """For each visit in order: (the first loops' values, {name: index, or "padding"}). None is undefined.

    `point` gives the sizes and the unknown tables. Only `loops`, `indices`, `valid` and `original` are read.
    """
    points = [dict(point)]
    for loop in nest.loops:
        points = [
            {**outer, loop.name: value}
            for outer in points
            for value in range(brute_value(loop.low, outer), brute_value(loop.high, outer))
        ]

    def read(name, at):
        mask = brute_value(nest.valid[name], at) if name in nest.valid else 1
        return brute_value(nest.indices[name], at) if mask == 1 else "padding" if mask == 0 else None

    return [
        (
            tuple(brute_value(value, at) for value in nest.original.values()),
            {name: read(name, at) for name in nest.indices},
        )
        for at in points
    ]


def sample_sizes(nest, seed, count=4):
    """Up to `count` points of small sizes and table entries at which the facts hold, the least first."""
    rng, found = random.Random(seed), []
    parts = [*nest.loops, *nest.indices.values(), *nest.valid.values(), *nest.facts]
    unknowns = [v for v in variables_of(*parts, ops=("var", "table")) if v not in nest.loops]
    for attempt in range(count * 20):
        point = {}
        for unknown in unknowns:
            low = -3 if unknown.low is None else brute_value(unknown.low, point)
            high = low + 99 if unknown.high is None else brute_value(unknown.high, point)
            if unknown.op == "var":
                values = range(low + -low % unknown.multiple_of, high, unknown.multiple_of)[:6]
                point[unknown.name] = rng.choice(values) if attempt else values[0]
            elif unknown.entries is None:
                draw = rng.sample if unknown.injective else rng.choices
                point[unknown.name] = draw(range(low, high), k=brute_value(unknown.length, point))
        if point not in found and all(brute_value(fact, point) for fact in nest.facts):
            found.append(point)
    return found[:count]


def random_nest(seed):
    """A small nest that is defined at every visit, with masks, lookups, and symbolic and empty extents."""
    rng = random.Random(seed)
    n, m, z = rs.size("n", max=64), rs.size("m", max=64), rs.size("z", min=0, max=64)
    is_static = rng.random() < 0.4
    factors = [2, 3, 4, 5, 6] + ([] if is_static else [n, m, z, n, m, (n + 1) // 2, z + 1, n - 2])
    loops, divisors = [], [2, 3, 4, 8]
    rank = rng.choice([1, 1, 2, 2, 3])
    for name in "tuv"[:rank]:
        extent = rng.choice(factors)
        for _ in range(rng.choice([0, 1, 1, 2][: 5 - rank])):
            divisors += [extent] * 2
            extent = extent * rng.choice(factors)
        low, kind = 0, rng.random()
        if kind < 0.12:
            extent = extent + rng.choice([1, 2, 3])
        elif kind < 0.2:
            low = rng.choice([-3, -1, 1, 2])
            extent = extent + low
        elif kind < 0.27 and loops:
            low, extent = rng.choice([(0, loops[-1] + 1), (loops[-1], extent), (0, rs.minimum(3, loops[0]))])
        loops.append(rs.var(name, low, extent))
    known, unknown = rs.table("order", [3, 0, 4, 1, 1]), rs.table("pages", 4, values=9)

    def position():
        k = rng.randrange(rank)
        loop, kind = loops[k], rng.random()
        if kind < 0.25 and k:
            return loops[k - 1] * rng.choice([loop.high, loop.high, 2, 12]) + loop
        if kind < 0.35:
            return loop.high - 1 - loop
        if kind < 0.5:
            return loop * rng.choice([1, 1, 1, 2, 3]) + rng.choice([1, 3, -2] + ([] if is_static else [n]))
        return loop

    def divisor():
        chosen = rng.choice(divisors)
        if isinstance(chosen, int):
            return chosen
        # A loop's extent is not 0 at a visit, and nor are its factors, unless the loop was lengthened.
        is_safe = any(loop.low == 0 and loop.high.op == "*" and chosen in loop.high.args for loop in loops)
        return chosen if is_safe else rs.maximum(chosen, 1)

    def digit(x):
        kind = rng.randrange(12)
        if kind < 6:
            return [x // divisor(), x % divisor(), x // divisor() % divisor()][kind % 3]
        if kind < 8:
            return rng.choice(
                [x >> 2, x & 3, x >> 1 & 1, x ^ x >> 2, rs.tdiv(x, 4), rs.trem(x, 3), rs.cdiv(x, 4)]
            )
        if kind == 8:
            return rng.choice([known[x % 5], unknown[x // divisor() % 4]])
        if kind == 9:
            return rng.choice([rs.minimum(rs.maximum(x - 1, 0), 3), rs.where(x < 3, x + 7, x % divisor())])
        return x if kind == 10 else digit(digit(x) * rng.choice([1, 2, 3]) + rng.choice([0, position()]))

    def index():
        x, weights = position(), [1, 2, 7, 16, -3] + ([] if is_static else [n, m])
        terms = [
            digit(rng.choice([x, x, position()])) * rng.choice(weights) for _ in range(rng.randint(1, 3))
        ]
        return sum(terms[1:], terms[0])

    indices, valid = {name: index() for name in ["src", "dst"][: rng.randint(1, 2)]}, {}
    if rng.random() < 0.4:
        x = rng.choice([position(), digit(position())])
        valid["src"] = rs.logical_and(x >= 1, x < rng.choice([3, 4, 5] + ([] if is_static else [n])))
        if rng.random() < 0.4:  # Undefined in the padding.
            indices["src"] += rng.choice([rs.table("rows", 64, values=9)[x - 1], 12 // x])
    return rs.LoopNest(loops, indices, valid=valid)
