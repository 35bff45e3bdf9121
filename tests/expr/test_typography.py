"""Text that was pasted from elsewhere is refused with its mend."""

import re

import pytest

import restride as rs
from restride import hardware
from restride.cli import main
from restride.cli.cases import read_cases

RANGES = {"i": 8, "j": 8}
MINUS, MICRO, MU = "\u2212", "\u00b5", "\u03bc"


@pytest.mark.parametrize("form", ["i{}j", "i {} j", "8{}j", "(i){}1", "t = i {} 2; t"])
@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        *((dash, "-") for dash in "\u2212\u2010\u2011\u2013\u2014\uff0d"),
        *zip(
            "\u00d7\u00b7\u00f7\u2264\u2265\u2260\uff0b", ["*", "*", "//", "<=", ">=", "!=", "+"], strict=True
        ),
    ],
)
def test_an_operator_is_given_its_plain_spelling(form, typed, plain):
    with pytest.raises(rs.ParseError, match=rf"U\+{ord(typed):04X} .*write `{re.escape(plain)}`$"):
        rs.parse(form.format(typed), vars=RANGES)
    rs.parse(form.format(plain), vars=RANGES)


@pytest.mark.parametrize(
    ("text", "mend"),
    [
        ("i +\u202fj", "write a plain space"),
        ("i\u200b + j", "delete that invisible"),
        ("i\u00b2", "as a product"),
        ("i + 010", "write 10, or 0o10 for octal"),
        ("i + 09", "write 9, at"),
        ("t = i + 1\nt * 2", "end a binding with `;`"),
        ("t = i + 1\r\nu = t\r\nu", "end a binding with `;`"),
        ("t = i\n-t", "end a binding with `;`"),
        ("t = i\n-j", "end a binding with `;`"),
        ("i > 1\nj > 1", "join conditions with `and`"),
        (f"{MICRO} = i; 1", f"write `{MU}`"),
    ],
)
def test_other_slips_are_given_their_mend(text, mend):
    with pytest.raises(rs.ArgumentError, match=mend):
        rs.parse(text, vars=RANGES)


@pytest.mark.parametrize("text", ["i j", "\ni j", "i +\nk", "min(i\nj)", "i\n/ 2", f"i + {MU}"])
def test_no_mend_is_offered_that_would_not_help(text):
    with pytest.raises(rs.ParseError) as caught:
        rs.parse(text, vars=RANGES)
    assert "line break" not in str(caught.value) and "U+" not in str(caught.value)


def test_patterns_and_cute_text_are_given_the_mend():
    layout = rs.Layout.row_major((2, 3), bits=8)
    with pytest.raises(rs.ParseError, match="write `->`"):
        layout.rearrange("h w \u2192 w h")
    with pytest.raises(rs.ParseError, match="write a plain space"):
        layout.rearrange("h\u00a0w -> w h")
    with pytest.raises(rs.ParseError, match="write `-`"):
        hardware.from_cute(f"8:{MINUS}1", bits=8)


@pytest.mark.parametrize(
    ("arguments", "mend"),
    [
        (["simplify", "i", "--var", f"i={MINUS}8:8"], "write `-`"),
        (["simplify", "i", "--var", "i\uff1d8"], "write `=`"),
        (["simplify", "i", "--var", "i=010"], "leading zero"),
        (["simplify", MICRO, "--var", f"{MICRO}=8"], f"write `{MU}`"),
        (["simplify", "i", "\u2013var", "i=8"], "write `-`"),
        (["simplify", "i", "--var", "i=8", "--assume", "i \u2264 3"], "write `<=`"),
        (["layout", "--shape", "4\uff0c8", "--bits", "8"], "write `,`"),
    ],
)
def test_arguments_are_given_the_mend(arguments, mend, capsys):
    assert main(arguments) == 2
    assert mend in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "mend"),
    [
        (f'{{"vars": {{"i": [{MINUS}8, 8]}}}}', "write `-`"),
        ('{"vars": {"i": 010}}', "leading zero"),
        ("{\u201cexpr\u201d: 1}", "straight quote"),
        ('{"expr":\u00a01}', "plain space"),
        ('{"expr": "t = 1\n t"}', "`;`"),
    ],
)
def test_case_files_are_given_the_mend(text, mend):
    assert mend in next(read_cases(text)).fault
