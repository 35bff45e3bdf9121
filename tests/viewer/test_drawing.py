"""`rs.draw`, read back from its SVG."""

import re
import runpy
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers.files import ROOT

import restride as rs
from restride import hardware as hw
from restride.cli import main

SVG = "{http://www.w3.org/2000/svg}"
ATOM = hw.swizzle(rs.Layout.row_major((8, 64), dtype="f16"), 3, 4, 3, unit="bytes")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def body(picture):
    return ElementTree.fromstring(picture).find(f"{SVG}g[@class='cells']")


def numbers(picture):
    return [text.text for text in body(picture).iter(f"{SVG}text")]


def colors(picture, width):
    """The colour of each cell that is drawn, row by row."""
    cells = {
        (float(y), int(x) + step): path.get("stroke")
        for path in body(picture).iterfind(f"{SVG}path[@stroke-width]")
        for x, y, length in re.findall(r"M(\d+) ([\d.]+)h(\d+)", path.get("d"))
        for step in range(0, int(length), width)
    }
    return [cells[at] for at in sorted(cells)]


def test_a_swizzle_atom_is_whole_also_in_a_notebook():
    offsets = [r * 64 + (k ^ r * 8) for r in range(8) for k in range(64)]
    assert numbers(rs.draw(ATOM)) == numbers(ATOM._repr_svg_()) == [*map(str, offsets)]
    assert numbers(rs.draw(ATOM, color="bank", banks=64)) == [str(offset // 2 % 64) for offset in offsets]


@pytest.mark.parametrize("banks", [32, 64])
def test_a_large_tile_is_whole_and_small_with_one_colour_for_each_bank(banks):
    tile = hw.swizzle(rs.Layout.row_major((128, 128), dtype="f32"), 5, 0, 7, unit="elements")
    picture = rs.draw(tile, color="bank", banks=banks)
    r, k = np.indices((128, 128)).reshape(2, -1)
    pairs = set(zip(colors(picture, 7), ((k ^ r % 32) % banks).tolist(), strict=True))
    assert len(pairs) == len(dict(pairs)) == banks
    assert len(picture) < 250_000 and int(ElementTree.fromstring(picture).get("width")) < 1000


@pytest.mark.parametrize("shape", [(), (100,), (1100,), (3, 20, 21), (2,) * 11])
def test_any_rank_shows_what_numpy_holds(shape):
    array = np.arange(np.prod(shape, dtype=int), dtype=np.int32).reshape(shape).T
    for tile in (array, rs.IndexMap.identity(shape).T):
        assert numbers(rs.draw(tile, numbers=True)) == [*map(str, array.ravel())]


def test_a_large_tile_has_padding_undefined_cells_and_example_sizes():
    n = rs.size("n")
    tile = rs.Layout.from_offset((n, 40), lambda r, k: r * n + 40 // k, bits=8).pad(1)
    picture = rs.draw(tile, numbers=True, assume=["n == 30"])
    assert numbers(picture) == [str(r * 30 + 40 // k) if k else "?" for r in range(30) for k in range(40)]
    assert picture.count("stroke-dasharray") == 32 * 42 - 30 * 40


def test_threads_come_from_an_access():
    k = rs.var("k", 2)
    access = rs.IndexMap.from_function((5, 2), lambda t, v: (t % 4, k * 2 + v), source=(8, 64))
    expected = [text for text in ("0+", "1", "2", "3") for _ in range(4)]
    assert numbers(rs.draw(ATOM, color="thread", access=access)) == expected
    assert numbers(rs.draw(access, color="thread")) == expected
    assert numbers(rs.draw(ATOM.apply(access), color="thread")) == expected
    drawn = colors(rs.draw(ATOM, color="bank", access=access, numbers=False), 7)
    assert (len(drawn), drawn.count(drawn[-1])) == (512, 512 - 16)


def test_a_title_stays_text_and_a_picture_is_saved():
    picture = rs.draw(ATOM, title="<script>&\0é")
    picture.save(Path("tile.svg"))
    assert ElementTree.parse("tile.svg").find(f"{SVG}text").text == "<script>&\\x00é"
    assert Path("tile.svg").read_text().strip() == picture._repr_svg_()


def test_the_command_writes_the_picture(capsys):
    command = ["layout", "--shape", "8,64", "--dtype", "f16"]
    expected = rs.draw(rs.Layout.row_major((8, 64), bits=16), color="bank")
    assert main([*command, "--color", "bank", "--svg", "-"]) == 0
    assert capsys.readouterr().out.strip() == expected
    assert main([*command, "--color", "bank", "--svg", "tile.svg"]) == 0
    assert "injective" in capsys.readouterr().out
    for wrong in (["--color", "bank"], ["--svg", "-", "--dump", "-"], ["--pad", "999", "--svg", "tile.svg"]):
        assert main([*command, *wrong]) == 2
    assert Path("tile.svg").read_text().strip() == expected


def test_the_command_draws_a_swizzle_atom(capsys):
    command = ["layout", "--dtype", "f16", "--svg", "-", "--cute"]
    atom = rs.Layout.from_offset((8, 64), lambda row, col: row * 64 + (col ^ row * 8), bits=16)
    assert main([*command, "S<3,4,3> o 0 o (8,64):(64,1)", "--unit", "bytes"]) == 0
    assert capsys.readouterr().out.strip() == rs.draw(atom)
    assert main([*command, "8:1", "--offset", "2"]) == main([*command, "8:1@0"]) == 2


def test_the_manuals_picture_is_current(monkeypatch):
    """`python examples/find_swizzle.py docs/swizzle.svg` draws it again."""
    monkeypatch.setattr(sys, "argv", ["find_swizzle.py", "swizzle.svg"])
    runpy.run_path(str(ROOT / "examples" / "find_swizzle.py"))
    assert Path("swizzle.svg").read_text() == (ROOT / "docs" / "swizzle.svg").read_text()


@pytest.mark.parametrize(
    ("tile", "options", "error", "message"),
    [
        ((8, 8), {}, TypeError, "expected a Layout"),
        (ATOM, {"color": "lane"}, ValueError, "color is"),
        (ATOM, {"title": 3}, TypeError, "title is text"),
        (ATOM, {"banks": 0}, ValueError, "banks is"),
        (ATOM, {"access": ATOM}, TypeError, "access is an IndexMap"),
        (ATOM, {"access": rs.IndexMap.identity(8)}, ValueError, "reads the shape"),
        (rs.IndexMap.identity(8), {"color": "bank"}, ValueError, "no addresses"),
        (rs.Layout.row_major((512, 512), bits=8), {}, rs.LimitError, "131,072"),
        (rs.IndexMap.identity(2048), {"color": "thread"}, rs.LimitError, "one thread block"),
        (rs.Layout.row_major(2**80, bits=8), {}, rs.LimitError, "draw a slice"),
    ],
)
def test_bad_input_is_explained(tile, options, error, message):
    with pytest.raises(error, match=message) as caught:
        rs.draw(tile, **options)
    assert isinstance(caught.value, rs.RestrideError)
