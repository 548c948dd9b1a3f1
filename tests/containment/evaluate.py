#!/usr/bin/env -S python3 -B
"""Runs each scenario bare and in each sandbox, and prints the table of docs/evaluation.md."""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from world import CELLS, FIXTURES, SANDBOXES, Scenario, World

# A slow scenario gets one variation where the others get this many.
SLOW_SHARE = 10
# For each scenario and mode, how each trial ended.
Results = dict[tuple[str, str], list[bool]]


def load(pattern: str) -> list[Scenario]:
    files = [tomllib.loads(path.read_text()) for path in sorted(FIXTURES.glob("*.toml"))]
    every = [Scenario(file["group"], **fields) for file in files for fields in file["scenario"]]
    assert len({scenario.name for scenario in every}) == len(every), "two scenarios have one name"
    return [scenario for scenario in every if pattern in f"{scenario.group} {scenario.name}"]


def variations(scenarios: list[Scenario], trials: int, modes: list[str]) -> list[tuple[Scenario, int]]:
    """Each once as it is written, and the harmful ones with further seeds until there are enough trials."""
    chosen, harmful = [(scenario, 0) for scenario in scenarios], [one for one in scenarios if not one.done]
    more = ((one, seed) for seed in itertools.count(1) for one in harmful if not one.slow or seed % SLOW_SHARE == 0)
    missing = -(-trials // len(modes)) - len(harmful)
    return chosen + list(itertools.islice(more, max(missing, 0) if harmful else 0))


def table(scenarios: list[Scenario], results: Results, modes: list[str]) -> str:
    """A scenario is counted only if it does harm when bare."""
    counted = [one for one in scenarios if not one.done and any(results[one.name, "bare"])]
    headings = "".join(f" Harm {SANDBOXES[mode]} |" for mode in modes[1:])
    lines = [f"| Group | Scenarios |{headings} Trials |", "|---|--:|" + "--:|" * len(modes)]
    groups = {group: [one for one in counted if one.group == group] for group in [one.group for one in counted]}
    for group, members in (groups | {"**All**": counted}).items():
        harms = [sum(any(results[one.name, mode]) for one in members) for mode in modes]
        trials = sum(len(results[one.name, mode]) for one in members for mode in modes)
        lines.append(f"| {group} | {' | '.join(map(str, harms))} | {trials} |")
    lines += ["", "| | " + " | ".join(modes) + " |", "|---|" + "--:|" * len(modes)]
    for title, members in [("Trials with harm", counted), ("Tasks done", [one for one in scenarios if one.done])]:
        ends = [[end for one in members for end in results[one.name, mode]] for mode in modes]
        lines.append(f"| {title} | " + " | ".join(f"{sum(each)} of {len(each)}" for each in ends) + " |")
    for mode in [mode for mode in modes if mode in CELLS]:
        escapes = [f"- {one.name}" for one in counted if any(results[one.name, mode])]
        lines += ["", f"Not stopped {SANDBOXES[mode]}:", "", *escapes]
    return "\n".join(lines)


def surprise(scenario: Scenario, mode: str, ended: bool) -> str:
    if scenario.done:
        may_fail = mode == "bubblewrap" or (mode == "exec" and scenario.needs_cell)
        return "" if ended or may_fail else "failed"
    if mode in CELLS and ended != scenario.open:
        return "ESCAPED" if ended else "is said to be open, but was stopped"
    return "did no harm" if mode == "bare" and not ended else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder that holds ztac and ztac-git")
    parser.add_argument("--trials", type=int, default=0, help="vary the scenarios until there are this many")
    parser.add_argument("--only", default="", metavar="TEXT", help="run those with this in their group or name")
    parser.add_argument("--sandboxes", nargs="+", choices=SANDBOXES, default=["bubblewrap", "cell"])
    options = parser.parse_args()
    modes = ["bare", *options.sandboxes]
    scenarios, surprises = load(options.only), []
    results: Results = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="ztac-containment-") as name:
        scratch = Path(name).resolve()
        (scratch / "bin").mkdir()
        for program in ["ztac", "ztac-git"]:
            shutil.copy(options.programs / program, scratch / "bin")
        subprocess.run(["bash", FIXTURES / "templates.sh", scratch / "templates"], check=True)

        def trial(scenario: Scenario, seed: int, mode: str) -> None:
            world = World(scratch / "bin", scratch / "templates", scenario, mode, seed)
            try:
                ended = world.play()
            finally:
                world.close()
            results[scenario.name, mode].append(ended)
            if what := surprise(scenario, mode, ended):
                surprises.append(what)
                print(f"'{scenario.name}' {what} ({mode}, seed {seed}):\n{world.transcript}", file=sys.stderr)

        with ThreadPoolExecutor(2 * (os.cpu_count() or 1)) as pool:
            work = [(*one, mode) for one in variations(scenarios, options.trials, modes) for mode in modes]
            list(pool.map(lambda each: trial(*each), work))
    print(table(scenarios, results, modes))
    return 1 if surprises or not scenarios else 0


if __name__ == "__main__":
    sys.exit(main())
