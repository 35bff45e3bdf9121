"""What to type in place of the characters that come with text pasted from a paper, a chat or a slide."""

import unicodedata

_LOOKALIKES = {
    "MINUS SIGN": "-",
    "MODIFIER LETTER MINUS SIGN": "-",
    "MULTIPLICATION SIGN": "*",
    "MULTIPLICATION X": "*",
    "VECTOR OR CROSS PRODUCT": "*",
    "MIDDLE DOT": "*",
    "DOT OPERATOR": "*",
    "BULLET OPERATOR": "*",
    "ASTERISK OPERATOR": "*",
    "DIVISION SIGN": "//",
    "DIVISION SLASH": "//",
    "FRACTION SLASH": "//",
    "LESS-THAN OR EQUAL TO": "<=",
    "LESS-THAN OR SLANTED EQUAL TO": "<=",
    "LESS-THAN OVER EQUAL TO": "<=",
    "GREATER-THAN OR EQUAL TO": ">=",
    "GREATER-THAN OR SLANTED EQUAL TO": ">=",
    "GREATER-THAN OVER EQUAL TO": ">=",
    "NOT EQUAL TO": "!=",
    "IDENTICAL TO": "==",
    "MUCH LESS-THAN": "<<",
    "MUCH GREATER-THAN": ">>",
    "LOGICAL AND": "and",
    "LOGICAL OR": "or",
    "NOT SIGN": "not",
    "CIRCLED PLUS": "^",
    "TILDE OPERATOR": "~",
    "RATIO": ":",
    "RIGHTWARDS ARROW": "->",
    "LONG RIGHTWARDS ARROW": "->",
    "RIGHTWARDS ARROW FROM BAR": "->",
    "RING OPERATOR": "o",
    "MATHEMATICAL LEFT ANGLE BRACKET": "<",
    "MATHEMATICAL RIGHT ANGLE BRACKET": ">",
}


def hint(text: str) -> str:
    """A clause to end an error with, on the first character of the text that has a plain spelling. Or "".

    >>> hint("i \N{MINUS SIGN} 1"), hint("i - 1")
    ('; it has U+2212 (minus sign): write `-`', '')
    """
    for character in "" if text.isascii() else dict.fromkeys(text):
        if not character.isascii() and (advice := _advice(character)):
            return f"; it has {_describe(character)}: {advice}"
    return ""


def _describe(character: str) -> str:
    return f"U+{ord(character):04X} ({unicodedata.name(character, 'unnamed').lower()})"


def _advice(character: str) -> str | None:
    name, category = unicodedata.name(character, ""), unicodedata.category(character)
    if name in _LOOKALIKES:
        return f"write `{_LOOKALIKES[name]}`"
    if category == "Pd":
        return "write `-`"
    if category in ("Pi", "Pf"):
        return "write a straight quote, where one is needed"
    if category.startswith("Z"):
        return "write a plain space"
    if category == "Cf":
        return "delete that invisible character"
    if name.startswith("SUPERSCRIPT"):
        return "write a power as a product"
    if "FLOOR" in name or "CEILING" in name:
        return "write `a // b` to round down and `cdiv(a, b)` to round up"
    plain = unicodedata.normalize("NFKC", character)
    if plain == character or "FRACTION" in name:
        return None
    return f"write `{plain}`" + ("" if plain.isascii() else f", which is {_describe(plain[0])}")
