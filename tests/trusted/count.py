#!/usr/bin/env python3
"""Counts the lines that run beside a key, and those that can have one used, and holds the manual to both counts.

It needs Linux, binutils and LLVM's addr2line. "What is trusted" in docs/architecture.md gives the method.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

sys.dont_write_bytecode = True
from graph import Node  # noqa: E402
from program import Program  # noqa: E402

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent.parent
BOUNDARY = tomllib.loads((HERE / "boundary.toml").read_text())
UNTRUSTED = (HERE / "untrusted.txt").read_text().split()
# How far the manual's figure may be from the count.
TOLERANCE = 0.02
MOST_BESIDE_KEYS = 25_000


def build() -> Program:
    lines = 'profile.dev.package.ztac-git.debug="line-tables-only"'
    words = ["cargo", "build", "--locked", "--bins", "--message-format=json-render-diagnostics", "--config", lines]
    # An incremental build has many small object files.
    environment = {**os.environ, "CARGO_INCREMENTAL": "1"}
    said = subprocess.run(words, cwd=PROJECT, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
    made = [one for one in map(json.loads, said.splitlines()) if one["reason"] == "compiler-artifact"]
    files = {one["target"]["name"]: Path(one["filenames"][0]) for one in made}
    return Program(PROJECT, files["ztac_git"], [files[name] for name in ("ztac", "ztac-git", "ztac-call")])


def faults_of_cuts(program: Program, reached: dict[Node, Node | None]) -> list[str]:
    faults = []
    dispatchers, keys = program.nodes(BOUNDARY["dispatchers"]), program.nodes(BOUNDARY["key_users"])
    cuts = {node: name for names in BOUNDARY["cuts"].values() for name in names for node in program.nodes([name])}
    for node in reached.keys() - dispatchers:
        for target in program.graph.edges.get(node, set()) & cuts.keys():
            faults.append(f"{program.function_of.get(node, 'A table')} leads to the cut {cuts[target]}.")
    for name in BOUNDARY["cuts"]["uses_no_key"]:
        for key in keys & program.graph.reach(program.nodes([name]), set()).keys():
            faults.append(f"{name} leads to {program.function_of[key]}.")
    return faults


def faults_of_secrets(program: Program) -> list[str]:
    elsewhere = program.nodes([BOUNDARY["key_holder"], *BOUNDARY["cuts"]["confined"]])
    reached = program.graph.reach(program.nodes([BOUNDARY["root"]]), elsewhere)
    strays = [name for name in BOUNDARY["secrets"] if program.nodes([name]) & reached.keys()]
    return [f"Outside the key holder: {' > '.join(program.way_to(name, reached))}" for name in strays]


def faults_of_manual(program: Program, reached: dict[Node, Node | None], totals: dict[str, int]) -> list[str]:
    """`totals` has each count by the words that follow it in the manual."""
    functions = {program.function_of[node] for node in reached if node in program.function_of}
    strays = [one for one in functions if any(Path(one.module).is_relative_to(folder) for folder in UNTRUSTED)]
    faults = [f"{one} is in a trusted process; --why shows how." for one in sorted(strays, key=str)]
    manual = (PROJECT / "docs/architecture.md").read_text()
    for words, total in totals.items():
        said = re.search(rf"([\d,]+) lines {words}", manual)
        if not said or abs(int(said[1].replace(",", "")) - total) > TOLERANCE * total:
            faults.append(f"docs/architecture.md doesn't say that about {total:,} lines {words}.")
    return faults


def part_of(module: str) -> str:
    parts: dict[str, list[str]] = BOUNDARY["parts"]
    places = ((path, part) for part, paths in parts.items() for path in paths)
    return max((len(path), part) for path, part in places if Path(module).is_relative_to(path))[1]


def row(lines: int, what: str) -> None:
    print(f"{lines:8,}  {what}")


def report_parts(counts: dict[str, int], what: str, lists_files: bool) -> None:
    parts: Counter[str] = Counter()
    for module, lines in sorted(counts.items()):
        parts[part_of(module)] += lines
        if lists_files:
            row(lines, f"src/{module}.rs")
    for part in BOUNDARY["parts"]:
        row(parts[part], part)
    row(parts.total(), f"in all {what}\n")


def report(program: Program, root: set[Node], cuts: set[Node]) -> None:
    def total(cuts: set[Node]) -> int:
        return sum(program.lines(program.graph.reach(root, cuts)).values())

    referred = (target for node in program.nodes(BOUNDARY["dispatchers"]) for target in program.graph.edges[node])
    commands = {node for node in referred if str(program.function_of.get(node)).endswith(("::run", "::run_routed"))}
    for process, name in BOUNDARY["processes"].items():
        row(total(cuts | commands - program.nodes([name])), f"in `{process}` alone")
    for kind, names in BOUNDARY["cuts"].items():
        row(total(cuts - program.nodes(names)), f"without the cuts of the kind '{kind}'")
    absent = [one for one in program.modules.values() if one.functions and program.compiled.isdisjoint(one.functions)]
    row(sum(len(one.lines) for one in absent), "in files that this build lacks: for macOS, WASI or tests")
    row(sum(len(one.lines) for one in program.modules.values()), "under src/")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", action="store_true", help="list each file with its count")
    parser.add_argument("--why", metavar="FILE::NAME", help="show how a trusted process comes to this function")
    arguments = parser.parse_args()
    program = build()
    root = program.nodes([BOUNDARY["root"]])
    cuts = program.nodes([name for names in BOUNDARY["cuts"].values() for name in names])
    reached = program.graph.reach(root, cuts)
    if arguments.why:
        print("\n".join(program.way_to(arguments.why, reached)) or "No trusted process comes to it.")
        return 0
    in_holder = program.graph.reach(program.nodes([BOUNDARY["key_holder"]]), set()) | dict.fromkeys(root)
    counts = {"run beside a key": program.lines(in_holder), "are trusted": program.lines(reached)}
    for what, by_file in counts.items():
        report_parts(by_file, what, arguments.files)
    report(program, root, cuts)
    totals = {what: sum(by_file.values()) for what, by_file in counts.items()}
    faults = faults_of_secrets(program) + faults_of_cuts(program, reached) + faults_of_manual(program, reached, totals)
    if totals["run beside a key"] > MOST_BESIDE_KEYS:
        faults.append(f"More than {MOST_BESIDE_KEYS:,} lines run beside a key.")
    print("".join(f"error: {fault}\n" for fault in faults), end="", file=sys.stderr)
    return 1 if faults else 0


sys.exit(main())
