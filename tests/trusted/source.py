"""The lines and functions of the source. It relies on rustfmt, which ends a function at its own indentation."""

import re
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

FUNCTION = re.compile(r'( *)(?:pub(?:\([^)]*\))? )?(?:(?:const|async|unsafe|extern "C") )*fn (\w+)')


@dataclass(eq=False)
class Function:
    module: str
    name: str
    lines: set[int]

    def __str__(self) -> str:
        return f"{self.module}::{self.name}"


@dataclass
class Module:
    """One file, such as `git/plan/mod`. Its lines are those that are neither empty, nor comments, nor tests."""

    name: str
    lines: set[int]
    functions: list[Function] = field(default_factory=list)

    def function_at(self, line: int) -> Function | None:
        return next((function for function in self.functions if line in function.lines), None)


def last_line(text: list[str], first: int, indent: str) -> int:
    if text[first].endswith(("}", ";")):
        return first
    for at in range(first + 1, len(text)):
        if text[at] == indent + "}" or (text[at].startswith(indent + ")") and text[at].endswith(";")):
            return at
    raise SystemExit(f"This function has no end: {text[first].strip()}")


def read(path: Path, name: str) -> Module:
    text = list(takewhile(lambda line: line != "mod tests {", path.read_text().splitlines()))
    module = Module(name, {at + 1 for at, line in enumerate(text) if line.strip() and line.strip()[:2] != "//"})
    at = 0
    while at < len(text):
        # A function inside another is a part of it.
        if start := FUNCTION.match(text[at]):
            end = last_line(text, at, start[1])
            module.functions.append(Function(name, start[2], module.lines & set(range(at + 1, end + 2))))
            at = end
        at += 1
    return module


def modules(folder: Path) -> dict[Path, Module]:
    return {path: read(path, str(path.relative_to(folder).with_suffix(""))) for path in sorted(folder.rglob("*.rs"))}
