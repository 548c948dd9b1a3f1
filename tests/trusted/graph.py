"""Which compiled function or constant refers to which, read from the relocations of the library's object files.

Unoptimised, nothing is inlined and each function and constant has a section of its own. A call, a function pointer, a
closure and a trait object's table all need a relocation, so code can run only if a chain of them leads to it.
Dependencies can't name our code: they reach it by generic code, which is compiled into our object files, or by a
pointer that our code has made.
"""

import struct
import subprocess
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from pathlib import Path

# An object file's number, and that of a section in it.
Node = tuple[int, int]

SHT_SYMTAB, SHT_RELA = 2, 4
SHF_ALLOC = 2
STB_LOCAL, STT_FUNC = 0, 2


def object_files(archive: bytes) -> Iterator[bytes]:
    at = len(b"!<arch>\n")
    while at < len(archive):
        size = int(archive[at + 48 : at + 58])
        member = archive[at + 60 : at + 60 + size]
        if member.startswith(b"\x7fELF\x02\x01"):
            yield member
        at += 60 + size + size % 2


def text_at(table: bytes, offset: int) -> str:
    return table[offset : table.index(b"\0", offset)].decode()


class Graph:
    def __init__(self, library: Path) -> None:
        self.edges: dict[Node, set[Node]] = defaultdict(set)
        self.functions: dict[Node, str] = {}
        self._defined: dict[str, list[Node]] = defaultdict(list)
        self._wanted: list[tuple[Node, str]] = []
        for number, content in enumerate(object_files(library.read_bytes())):
            self._read(number, content)
        for node, name in self._wanted:
            self.edges[node].update(self._defined.get(name, []))

    def _read(self, number: int, content: bytes) -> None:
        (start,), (count,) = struct.unpack_from("<Q", content, 0x28), struct.unpack_from("<H", content, 0x3C)
        if count == 0:
            raise SystemExit("An object file has more than 65,279 sections, which this script can't read.")
        headers = list(struct.iter_unpack("<IIQQQQIIQQ", content[start : start + 64 * count]))
        bodies = [content[offset : offset + size] for _, _, _, _, offset, size, *_ in headers]
        targets: list[Node | str] = []
        for (_, kind, _, _, _, _, link, *_), body in zip(headers, bodies, strict=True):
            if kind != SHT_SYMTAB:
                continue
            for name_at, info, _, section, _, _ in struct.iter_unpack("<IBBHQQ", body):
                name, node = text_at(bodies[link], name_at), (number, section)
                targets.append(node if section else name)
                if section and info >> 4 != STB_LOCAL:
                    self._defined[name].append(node)
                if section and info & 15 == STT_FUNC:
                    self.functions[node] = name
        for (_, kind, _, _, _, _, _, section, *_), body in zip(headers, bodies, strict=True):
            if kind != SHT_RELA or not headers[section][2] & SHF_ALLOC:
                continue
            for symbol in {info >> 32 for _, info, _ in struct.iter_unpack("<QQq", body)}:
                target = targets[symbol]
                if isinstance(target, str):
                    self._wanted.append(((number, section), target))
                else:
                    self.edges[number, section].add(target)

    def reach(self, roots: Iterable[Node], cuts: set[Node]) -> dict[Node, Node | None]:
        """All that `roots` lead to without passing a cut, each with what refers to it on a shortest way there."""
        found: dict[Node, Node | None] = dict.fromkeys(roots)
        queue = deque(found)
        while queue:
            node = queue.popleft()
            for target in self.edges.get(node, ()):
                if target not in found and target not in cuts:
                    found[target] = node
                    queue.append(target)
        return found


def output(*words: str | Path, given: str = "") -> str:
    return subprocess.run(words, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout


def starts(program: Path, names: set[str]) -> dict[str, tuple[Path, int]]:
    """The source file and line at which each of these functions starts, if the program has it."""
    symbols = (line.split(" ", 2) for line in output("nm", "--defined-only", program).splitlines())
    addresses = {name: address for address, _, name in symbols if name in names}
    places = output("llvm-addr2line", "-e", program, given="\n".join(addresses.values()) + "\n").splitlines()
    found = {}
    for name, place in zip(addresses, places, strict=True):
        file, _, line = place.split(" (")[0].rpartition(":")
        if line.isdigit():
            found[name] = Path(file), int(line)
    return found
