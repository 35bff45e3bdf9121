"""Everything that an `rs.EGraph` says of its values, compared with evaluating them."""

import itertools
import json

import restride as rs
from restride.extract import loads

from .dumps import Reader


def saturated(*values, **options):
    graph = rs.EGraph(**options)
    for value in values:
        graph.add(value)
    graph.saturate()
    return graph


def checked(document):
    return rs.load(loads(json.dumps(document))).check()


def _evaluate(expr, point):
    try:
        return expr if isinstance(expr, int) else expr.evaluate(point)
    except rs.UndefinedError:
        return "undefined"


def elements(value, point=None):
    """By coordinate: the bit offset, the source's coordinate, "padding" or "undefined"."""
    point = point or {}
    if isinstance(value, rs.Expr):
        return {(): _evaluate(value, point)}
    found = {}
    for coord in itertools.product(*(range(_evaluate(extent, point)) for extent in value.shape)):
        inside = {**point, **{var.name: index for var, index in zip(value.coords, coord, strict=True)}}
        if not value.valid.evaluate(inside):
            found[coord] = "padding"
        elif isinstance(value, rs.IndexMap):
            read = tuple(_evaluate(entry, inside) for entry in value.entries)
            found[coord] = "undefined" if "undefined" in read else read
        else:
            if value.form in ("element_offset", "bit_offset"):
                (offset,) = value.exprs
            else:
                offset = value.offset + sum(c * s for c, s in zip(value.coords, value.strides, strict=True))
            found[coord] = _evaluate(offset * (1 if value.form == "bit_offset" else value.bits), inside)
    return found


def _price(value):
    if isinstance(value, rs.Expr):
        return rs.CostModel()(value)
    return rs.CostModel()(*(value.entries if isinstance(value, rs.IndexMap) else value.exprs), value.valid)


def check_graph(values, points=({},), **options):
    """Extraction, the dump's classes and what loads from it are all right. Gives the independent reader."""
    graph = saturated(*values, **options)
    text = graph.to_json()
    reader, dump = Reader(text), rs.load(loads(text))
    found = dump.check()
    assert found.status == "proved", (values, found.problems)
    for point in points:
        reader.check(point)
    for value, loaded, record in zip(values, dump.roots, dump.results, strict=True):
        result = graph.extract(value)
        assert (record.input, record.result) == (str(value), str(result))
        assert _price(result) <= _price(rs.simplify(value)), value
        # The dump of a map without padding names its shape only through its coordinates.
        has_shape = not isinstance(value, rs.IndexMap) or value.valid != 1 or loaded.rank == value.rank
        for point, other in itertools.product(points, [result, loaded][: 1 + has_shape]):
            want, have = elements(value, point), elements(other, point)
            assert have.keys() == want.keys(), (value, other)
            assert all(want[at] in (have[at], "undefined") for at in want), (value, other, point)
    return reader
