#!/usr/bin/env -S python3 -B
"""Measures a large push and its view, the size of a pack and the undo of a pull, for docs/performance.md."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from growth import CONFIG, cpu_seconds, history

SCREEN_LINES = 50
EDITS = """head -c 750000 /dev/urandom | base64 >large; git add large
for n in $(seq 40); do sed -i "${n}00s/.*/$n/" large; git commit -qam "Edit $n"; done"""


class Scratch:
    """A repository `repo`, where `git` is real Git and `ztac-git` is the gateway."""

    def __init__(self, root: Path, programs: Path) -> None:
        (root / "repo").mkdir(parents=True)
        (root / ".gitconfig").write_text(CONFIG)
        self.root = root
        self.environment = {
            "PATH": f"{programs}:{os.environ['PATH']}",
            "HOME": str(root),
            "GIT_CONFIG_NOSYSTEM": "1",
            "ZTAC_POLICY": "allow-all",
            "ZTAC_WAIT": "0",
        }
        self.run("git init -q")

    def run(self, line: str, text: str = "") -> str:
        words = ["bash", "-ec", line]
        folder = self.root / "repo"
        return subprocess.check_output(words, cwd=folder, env=self.environment, input=text, text=True).strip()

    def seconds(self, line: str) -> float:
        start = time.monotonic()
        self.run(line)
        return time.monotonic() - start

    def cpu_seconds(self, line: str) -> float:
        before = cpu_seconds()
        self.run(line)
        return cpu_seconds() - before

    def fill(self, commits: int) -> None:
        self.run("git fast-import --quiet; git reset -q --hard", "".join(history(commits, 5000)))


def first_push(scratch: Scratch, commits: int) -> Iterator[str]:
    scratch.fill(commits)
    scratch.run("git init -q --bare ../git.git; git init -q --bare ../far.git")
    gits = scratch.cpu_seconds("git push -q ../git.git topic")
    ours = scratch.cpu_seconds("! ZTAC_POLICY=review ztac-git push ../far.git topic 2>/dev/null")
    request = scratch.run("ztac pending | cut -c1-16")
    yield view(scratch, request, commits)
    ours += scratch.cpu_seconds(f"ZTAC_POLICY=review ztac approve {request} 2>/dev/null")
    if scratch.run("git -C ../far.git rev-parse topic") != scratch.run("git rev-parse topic"):
        raise RuntimeError("the push has not arrived")
    yield f"| The request and approval of that push, in CPU time | {ours / gits:.2f}× Git's {gits:.1f} s | ≤ 1.5× |"


def view(scratch: Scratch, request: str, commits: int) -> str:
    start = time.monotonic()
    words = ["ztac", "show", request]
    with subprocess.Popen(words, cwd=scratch.root / "repo", env=scratch.environment, stdout=subprocess.PIPE) as show:
        lines: Iterable[bytes] = show.stdout or []
        first = [time.monotonic() - start for number, _ in enumerate(lines) if number == SCREEN_LINES]
        _, status, usage = os.wait4(show.pid, 0)
    if status != 0 or not first:
        raise RuntimeError("`ztac show` failed")
    result = (
        f"{first[0]:.2f} s to the first screen, {time.monotonic() - start:.1f} s in all, {usage.ru_maxrss >> 10} MiB"
    )
    return f"| `ztac show` of a first push of {commits:,} commits | {result} | 1 s to the first screen, 200 MiB |"


def pack_size(scratch: Scratch) -> str:
    scratch.run(EDITS)
    sizes = []
    for git in ["git", "ztac-git"]:
        scratch.run(f"git init -q --bare ../{git}.git; git -C ../{git}.git config receive.unpackLimit 1")
        scratch.run(f"{git} push -q ../{git}.git main")
        sizes.append(int(scratch.run(f"cat ../{git}.git/objects/pack/*.pack | wc -c")))
    return f"| The pack for 40 edits of a 1 MB file | {sizes[1] / sizes[0]:.2f}× Git's | ≤ 1.3× |"


def undo_of_pull(scratch: Scratch, commits: int) -> str:
    scratch.fill(commits)
    scratch.run(f"git branch old topic~{commits - 1}; git clone -q --no-local --single-branch -b old . ../copy")
    pull = scratch.seconds("cd ../copy; ztac-git pull -q --ff-only origin topic")
    undo = scratch.seconds("cd ../copy; ztac undo")
    return f"| `ztac undo` of a pull of {commits:,} commits | {undo / pull:.2f}× the pull's {pull:.1f} s | ≤ 1.5× |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder that holds ztac and ztac-git")
    parser.add_argument("--commits", type=int, default=80_000, help="of the push, and four times those of the pull")
    options = parser.parse_args()
    programs = options.programs.resolve()
    if options.commits < 100 or not shutil.which(programs / "ztac"):
        parser.error(f"--commits takes 100 or more, and {programs} must hold ztac")
    print("| Work | Result | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="ztac-transfers-") as name:
        root = Path(name).resolve()
        print(pack_size(Scratch(root / "pack", programs)), flush=True)
        print(undo_of_pull(Scratch(root / "pull", programs), options.commits // 4), flush=True)
        for line in first_push(Scratch(root / "push", programs), options.commits):
            print(line, flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
