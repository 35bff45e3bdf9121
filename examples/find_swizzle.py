"""Find the swizzle that frees a tile of bank conflicts. Given a path, also draw the tile before and after."""

import sys
from pathlib import Path
from xml.etree import ElementTree

import restride as rs
from restride import hardware as hw

tile = rs.Layout.row_major((8, 64), dtype="f16")
# 64 threads store 16 bytes each along the rows. `ldmatrix` then reads 16 bytes from each of 8 rows.
store = rs.IndexMap.identity(tile.shape).reshape((64, 8))
k = rs.var("k", 8)
load = rs.IndexMap.from_function((8, 8), lambda t, v: (t, k * 8 + v), source=tile.shape)

swizzled = hw.find_swizzle(tile, [store, load])

pictures = []
for name, layout in (("Row-major", tile), (hw.to_cute(swizzled).split(" o ")[0], swizzled)):
    found = hw.bank_conflicts(layout.apply(load))
    title = f"{name}: ldmatrix has " + (f"{found.ways}-way conflicts" if found else "no conflicts")
    print(title)
    pictures.append(rs.draw(layout, color="bank", title=title, numbers=False))

if sys.argv[1:]:
    width, height = (int(ElementTree.fromstring(pictures[0]).get(key)) for key in ("width", "height"))
    beside = "".join(f'<g transform="translate({n * width})">{each}</g>' for n, each in enumerate(pictures))
    size = f'width="{2 * width}" height="{height}" viewBox="0 0 {2 * width} {height}"'
    Path(sys.argv[1]).write_text(f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{beside}</svg>\n', "utf-8")
