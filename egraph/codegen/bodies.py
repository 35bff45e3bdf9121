"""The user's text inside the loops: which names it has, and indenting it without changing it."""

import re

from .targets import Target

_QUOTED = r""" "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' """
_C_TEXT = re.compile(
    rf""" (?P<comment> //(?:\\\n|[^\n])* | /\*.*?\*/ ) | R"(?P<end>\w*)\(.*?\)(?P=end)" | {_QUOTED} """,
    re.VERBOSE | re.DOTALL,
)
_PYTHON_TEXT = re.compile(
    rf""" (?P<comment> \#[^\n]* ) | (?P<end>"{{3}}|'{{3}}) (?:\\.|[^\\])*? (?P=end) | {_QUOTED} """,
    re.VERBOSE | re.DOTALL,
)


class Body:
    def __init__(self, text: str, target: Target) -> None:
        self.words = frozenset(re.findall(r"\w+", text))
        """Whatever may be a name, even in a comment or a string, where Python may read it."""
        self._target, pattern = target, _C_TEXT if target.is_c else _PYTHON_TEXT
        text = text.replace("\r\n", "\n")
        self._code = pattern.sub(lambda match: " " if match["comment"] else '""', text)
        self.reads = frozenset(re.findall(r"(?<![\w.])(?<!->)\w+", self._code))
        """The words of the code itself, other than members."""
        strings = [range(*match.span()) for match in pattern.finditer(text) if not match["comment"]]
        lines, start = [], 0
        for end in [*[match.start() for match in re.finditer("\n", text)], len(text)]:
            is_continued = target.is_c and text.endswith("\\", 0, end) and end < len(text)
            if not (is_continued or any(end in string for string in strings)):
                lines.append(text[start:end])
                start = end + 1
        filled = [place for place, line in enumerate(lines) if line.strip()]
        lines = lines[filled[0] : filled[-1] + 1] if filled else []
        code = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
        margin = min([line[: len(line) - len(line.lstrip())] for line in code], key=len, default="")
        self.lines = [line.removeprefix(margin) for line in lines]
        """Without their margin. A line break that must not be followed by indentation stays inside a line."""
        if not (target.is_c or self._code.strip()):
            self.lines.append("pass")

    def reads_member(self, name: str) -> bool:
        """Whether the name is dotted, and the code has it."""
        pattern = r"\s*\.\s*".join(map(re.escape, name.split(".")))
        return "." in name and re.search(rf"(?<![\w.]){pattern}\b", self._code) is not None

    @property
    def rebound(self) -> list[str]:
        """The built-in functions that Python's loops may call, and that the body may use as its own names."""
        pattern = r"(?<![\w.])(?:def\s+{0}\b|{0}\b(?!\s*\())"
        names = () if self._target.is_c else ("max", "min", "range")
        return [name for name in names if re.search(pattern.format(name), self._code)]

    @property
    def may_be_copied(self) -> bool:
        """Copies would repeat a label or a declaration, or each have their own static variable."""
        if not self._target.is_c:
            return self.reads.isdisjoint({"global", "nonlocal"})
        unique = {"static", "thread_local", "_Thread_local", "__thread", "__shared__", "asm", "__asm__"}
        has_label = re.search(r"(?:^|[;{}):]|\belse|\bdo)\s*(?!default\b)[A-Za-z_]\w*\s*:(?!:)", self._code)
        return not (has_label or "#" in self._code or self.words & unique)
