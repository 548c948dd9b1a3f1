"""Maps the graph of compiled code back to the source, and counts the lines that a set of entry points can reach."""

from collections import defaultdict
from pathlib import Path

import source
from graph import Graph, Node, starts
from source import Function, Module


class Program:
    def __init__(self, project: Path, library: Path, programs: list[Path]) -> None:
        self.graph = Graph(library)
        by_path = source.modules(project / "src")
        self.modules = {module.name: module for module in by_path.values()}
        places: dict[str, tuple[Path, int]] = {}
        for program in programs:
            places |= starts(program, set(self.graph.functions.values()) - set(places))
        # Derived code has a module and no function.
        self.module_of: dict[Node, Module] = {}
        self.function_of: dict[Node, Function] = {}
        self.nodes_of: dict[str, set[Node]] = defaultdict(set)
        for node, symbol in self.graph.functions.items():
            path, line = places.get(symbol, (None, 0))
            if path and (module := by_path.get(path)):
                self.module_of[node] = module
                if function := module.function_at(line):
                    self.function_of[node] = function
                    self.nodes_of[str(function)].add(node)
        self.compiled = set(self.function_of.values())

    def nodes(self, names: list[str]) -> set[Node]:
        for name in names:
            if name not in self.nodes_of:
                raise SystemExit(f"There is no function {name}.")
        return {node for name in names for node in self.nodes_of[name]}

    def lines(self, reached: dict[Node, Node | None]) -> dict[str, int]:
        """For each file with code that is reached: all its lines, less its compiled functions that are not."""
        functions = {self.function_of[node] for node in reached if node in self.function_of}
        modules = {self.module_of[node].name for node in reached if node in self.module_of}
        counts = {}
        for name in modules:
            module = self.modules[name]
            idle = [one for one in module.functions if one in self.compiled and one not in functions]
            counts[name] = len(module.lines) - sum(len(one.lines) for one in idle)
        # A file of constants or declarations has no code of its own, so it goes with its folder.
        folders = {Path(name).parent for name in modules}
        with_code = {module.name for module in self.module_of.values()}
        for module in self.modules.values():
            if not module.functions and module.name not in with_code and Path(module.name).parent in folders:
                counts[module.name] = len(module.lines)
        return counts

    def way_to(self, name: str, reached: dict[Node, Node | None]) -> list[str]:
        """A shortest chain of our own functions that leads to this one."""
        targets = self.nodes([name])
        node, way = next((node for node in reached if node in targets), None), []
        while node is not None:
            if (function := self.function_of.get(node)) and str(function) not in way:
                way.append(str(function))
            node = reached[node]
        return way[::-1]
