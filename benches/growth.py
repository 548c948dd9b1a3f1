#!/usr/bin/env -S python3 -B
"""Runs each verb that takes many refs, commits or paths at N and 10N, and prints the table of docs/performance.md."""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

# Linear work grows tenfold. Sorting and caches add a little, and anything quadratic far more.
MOST_GROWTH = 15
PATIENCE = 60
CONFIG = """[user]
name = Ada Example
email = ada@example.com
[init]
defaultBranch = main
[gc]
auto = 0
[maintenance]
auto = false
[receive]
autogc = false
"""
BRANCHES = "git rev-list topic | awk '{print \"create refs/heads/b/\" NR, $1}' >../refs"
TAGS = "git rev-list topic | awk '{print \"create refs/tags/t\" NR, $1}' | git update-ref --stdin"
HAS_BRANCHES = f"{BRANCHES}; git update-ref --stdin <../refs; git branch --list 'b/*' >../names"
EMPTY_REMOTE = "git init -q --bare ../remote.git; git remote add origin ../remote.git"
REMOTE = f"{EMPTY_REMOTE}; git push -q origin --all"
FILES = "git checkout -q topic; git ls-files 'd*' >../names"
EDITED = f"{FILES}; while read -r name; do echo more >>$name; done <../names"


@dataclass(frozen=True)
class Work:
    """Real Git runs `setup`, in a repository whose branch `topic` has N commits that each write a file."""

    name: str
    setup: str
    line: str
    # A replay rewrites the index for each commit, so there the number of files stays the same.
    files: int = sys.maxsize


WORK = [
    Work("update-ref", BRANCHES, "git update-ref --stdin <../refs"),
    Work("branch -D", HAS_BRANCHES, "git branch -qD $(cat ../names)"),
    Work("branch --merged", HAS_BRANCHES, "git branch --merged topic"),
    Work("branch --contains", HAS_BRANCHES, "git branch --contains topic~20"),
    Work("tag -d", f"{TAGS}; git tag >../names", "git tag -d $(cat ../names)"),
    Work("for-each-ref", HAS_BRANCHES, "git for-each-ref --sort=-committerdate"),
    Work("push --tags", f"{TAGS}; {EMPTY_REMOTE}", "git push -q origin topic --tags"),
    Work("push --all", f"{HAS_BRANCHES}; {EMPTY_REMOTE}", "git push -q origin --all"),
    Work("push --delete", f"{HAS_BRANCHES}; {REMOTE}", "git push -q -d origin $(cat ../names)"),
    Work(
        "fetch",
        f"{HAS_BRANCHES}; git init -q ../other",
        "git -C ../other fetch -q ../repo 'refs/heads/*:refs/remotes/o/*'",
    ),
    Work(
        "fetch --prune",
        f"{HAS_BRANCHES}; git clone -q . ../other; git branch -qD $(cat ../names)",
        "git -C ../other fetch -q --prune",
    ),
    Work("clone", f"{TAGS}; git checkout -q topic", "git clone -q --no-local . ../other"),
    Work("cherry-pick", "", "git cherry-pick main..topic", 100),
    Work("revert", "git checkout -q topic", "git revert --no-edit main..topic", 100),
    Work("rebase", "git checkout -q topic", "git rebase -q main", 100),
    Work("am", "git format-patch --stdout main..topic >../mail", "git am -q ../mail", 100),
    Work("format-patch", "", "git format-patch --stdout main..topic"),
    Work("merge", "", "git merge -q --no-edit topic"),
    Work("log", "", "git log --stat topic"),
    Work("cherry", "", "git cherry main topic"),
    Work("rev-parse", HAS_BRANCHES, "git rev-parse $(cat ../names)"),
    Work("name-rev", f"{TAGS}; git rev-list topic >../names", "git name-rev $(cat ../names)"),
    Work("switch", "", "git switch -q topic"),
    Work("add", EDITED, "git add $(cat ../names)"),
    Work("commit", EDITED, "git commit -qm All $(cat ../names)"),
    Work("diff", EDITED, "git diff -- $(cat ../names)"),
    Work("restore", EDITED, "git restore $(cat ../names)"),
    Work("reset", f"{EDITED}; git add .", "git reset -q -- $(cat ../names)"),
    Work("stash", EDITED, "git stash -q && git stash pop -q"),
    Work("rm", FILES, "git rm -q $(cat ../names)"),
    Work("mv", f"{FILES}; mkdir new", "git mv $(cat ../names) new"),
    Work("clean", f"{FILES}; git reset -q main", "git clean -qfd"),
    Work("gc", f"{EDITED}; git commit -qam All", "git gc -q"),
]


def history(size: int, files: int = sys.maxsize) -> Iterator[str]:
    """For `git fast-import`. Folders stay small, so that each commit is the same work."""
    for number in range(size + 2):
        branch = "main" if number in (0, size + 1) else "topic"
        yield f"commit refs/heads/{branch}\nmark :{number + 1}\n"
        yield f"committer Ada Example <ada@example.com> {1_600_000_000 + number} +0000\ndata <<E\nChange {number}\nE\n"
        if number == 1:
            yield "from :1\n"
        file = number % files
        folder = "own" if branch == "main" else f"d{file // 400}/{file // 20 % 20}"
        yield f"M 644 inline {folder}/f{file}\ndata <<E\n{number}\nE\n\n"


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(work: Work, size: int, gateway: Path | None) -> float:
    with tempfile.TemporaryDirectory(prefix="ztac-growth-") as name:
        root = Path(name).resolve()
        for folder in ["repo", "bin"]:
            (root / folder).mkdir()
        (root / ".gitconfig").write_text(CONFIG)
        environment = {"PATH": os.environ["PATH"], "HOME": str(root), "GIT_CONFIG_NOSYSTEM": "1"}

        def run(line: str, text: str = "") -> None:
            subprocess.run(
                ["bash", "-ec", line],
                cwd=root / "repo",
                env=environment,
                input=text.encode(),
                stdout=subprocess.DEVNULL,
                check=True,
                timeout=PATIENCE,
            )

        stream = "".join(history(size, work.files))
        run(f"git init -q; git fast-import --quiet; git reset -q --hard; {work.setup}", stream)
        if gateway:
            (root / "bin/git").symlink_to(gateway)
            environment |= {"PATH": f"{root}/bin:{os.environ['PATH']}", "ZTAC_POLICY": "allow-all"}
        before = cpu_seconds()
        run(work.line)
        return cpu_seconds() - before


def median_of(turns: int, work: Work, size: int, gateway: Path | None) -> float:
    """One short run can be a third off, which is enough to make linear work look worse."""
    return median(measure(work, size, gateway) for _ in range(turns))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder that holds ztac-git")
    parser.add_argument("work", nargs="*", help="by default all of it")
    parser.add_argument("--size", type=int, default=500, help="N; by default 500")
    parser.add_argument("--turns", type=int, default=3, help="how many runs each median is of; by default 3")
    parser.add_argument("--no-git", action="store_true", help="don't measure Git")
    options = parser.parse_intermixed_args()
    gateway = (options.programs / "ztac-git").resolve()
    if unknown := set(options.work) - {work.name for work in WORK}:
        parser.error(f"there is no {sorted(unknown)}; choose from {[work.name for work in WORK]}")
    if options.size < 25 or options.turns < 1 or not shutil.which(gateway):
        parser.error(f"--size takes 25 or more, --turns 1 or more, and {gateway} must be a program")
    print(f"| Work | At {options.size} | At {10 * options.size} | Growth | Against Git, at {10 * options.size} |")
    print("|---|--:|--:|--:|--:|")
    is_linear = True
    for work in WORK:
        if options.work and work.name not in options.work:
            continue
        few = median_of(options.turns, work, options.size, gateway)
        many = median_of(options.turns, work, 10 * options.size, gateway)
        try:
            against = "" if options.no_git else f"{many / median_of(options.turns, work, 10 * options.size, None):.2f}×"
        except subprocess.TimeoutExpired:
            against = f"Git took over {PATIENCE} s"
        is_linear &= many <= MOST_GROWTH * few
        growth = f"{many / few:.1f}×" if many <= MOST_GROWTH * few else f"**{many / few:.1f}×**"
        print(f"| `{work.name}` | {few:.2f} s | {many:.2f} s | {growth} | {against} |", flush=True)
    return 0 if is_linear else 1


if __name__ == "__main__":
    sys.exit(main())
