//! The rows of docs/limits.md that no other test crosses. This file has those of policies, requests, undo and checks.

mod cells;
mod git;
mod guard;
mod network;
mod records;

use std::path::PathBuf;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::scratch::{Run, Scratch};

/// Runs a line with `$n` at `limit`, and then one beyond. `times N TEXT` repeats a text.
fn both_sides(scratch: &Scratch, limit: u64, line: &str) -> [Run; 2] {
    [limit, limit + 1].map(|n| scratch.run(&format!("{TIMES}; n={n}; {line}")))
}

const TIMES: &str = r#"times() { test $1 = 0 || printf -- "$2%.0s" $(seq $1); }"#;

#[track_caller]
fn ends_at(scratch: &Scratch, limit: u64, line: &str, status: i32, saying: &str) {
    let [within, beyond] = both_sides(scratch, limit, line);
    within.success();
    beyond.fails(status, saying);
}

/// The repository's part of the state folder, once it has one.
fn workspace(scratch: &Scratch) -> PathBuf {
    std::fs::read_dir(scratch.path("state/repositories")).unwrap().next().unwrap().unwrap().path()
}

/// Moves the time in `field` of each JSON document in `folder` into the past.
fn age(scratch: &Scratch, folder: &str, field: &str, seconds: i64) {
    for path in std::fs::read_dir(workspace(scratch).join(folder)).unwrap().map(|entry| entry.unwrap().path()) {
        if let Ok(mut document) = serde_json::from_slice::<Value>(&std::fs::read(&path).unwrap_or_default()) {
            document[field] = (document[field].as_i64().unwrap() - seconds).into();
            std::fs::write(path, document.to_string()).unwrap();
        }
    }
}

#[test]
fn a_policy_has_a_size_and_a_depth() {
    let scratch = Scratch::empty("review");
    let large = r"head -c $n /dev/zero | tr '\0' '#' >large.toml && ztac policy check large.toml";
    ends_at(&scratch, 1 << 20, large, 128, "larger than 1 MiB");
    let chain = r#"for at in $(seq $n); do echo "extends = '$((at + 1)).toml'" >$at.toml; done
        : >$n.toml && ztac policy check 1.toml"#;
    ends_at(&scratch, 8, chain, 128, "extends more than 8 deep");
}

#[test]
fn names_of_cells_and_hosts_have_a_length() {
    let scratch = Scratch::new("review");
    ends_at(&scratch, 64, "ZTAC_CELL=$(times $n a) git branch new", 128, "not a cell name");
    for (limit, name) in [(63, "$(times $n a).test"), (253, "$(times 100 a.)$(times $((n - 200)) a)")] {
        let line = format!(r#"echo "network.allow = '{name}'" >../host.toml && ztac policy check ../host.toml"#);
        ends_at(&scratch, limit, &line, 128, "not an ASCII host name");
    }
}

#[test]
fn a_cell_has_only_so_many_requests_waiting() {
    let scratch = Scratch::new("review");
    let first = scratch.request("git tag first");
    // A request's id is the hash of its file, so trailing blanks make more of them.
    let requests = workspace(&scratch).join("requests");
    let mut text = std::fs::read(requests.join(first).join("request.json")).unwrap();
    for _ in 0..62 {
        text.push(b' ');
        let folder = requests.join(hex::encode(&Sha256::digest(&text)[..8]));
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(folder.join("request.json"), &text).unwrap();
    }
    scratch.request("git tag last");
    scratch.run("git tag more").fails(77, "64 requests of this cell are waiting");
    scratch.request("ZTAC_CELL=other git tag more");
}

#[test]
fn a_denials_reason_is_kept_for_a_day() {
    let scratch = Scratch::new("review");
    let deny = |name: &str| {
        scratch.run(&format!("ztac deny {}", scratch.request(&format!("git tag {name}")))).success();
        std::fs::read_dir(workspace(&scratch).join("denials")).unwrap().count()
    };
    deny("one");
    age(&scratch, "denials", "until", 86_400);
    assert_eq!(deny("two"), 2);
    age(&scratch, "denials", "until", 601);
    assert_eq!(deny("three"), 2);
}

#[test]
fn a_huge_file_is_neither_shown_nor_scanned() {
    let scratch = Scratch::new("review");
    // These objects only claim their size, so whatever reads one fails.
    let setup = r#"mkdir -p .git/objects/00 && for n in 67108864 67108865; do
          python3 -c "import os, zlib; os.write(1, zlib.compress(b'blob $n\0' + b'text\n' * 99))" \
            >.git/objects/00/$(printf %038d $n)
          printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize %d\n' 0 $n >$n
        done && git add ."#;
    scratch.real(setup).success();
    let commit = "/usr/bin/git update-index --add --cacheinfo 100644,$(printf %040d $n),huge && git commit -qm Huge";
    let [within, beyond] = both_sides(&scratch, 64 << 20, commit);
    within.fails(128, "is corrupt");
    beyond.fails(75, "needs a person's approval");
    let shown = scratch.run(&format!("ztac show {}", scratch.pending()[0]["id"])).success();
    assert!(shown.contains("diff huge (new file)\n(NOT SHOWN: it is larger than 64 MiB"), "{shown}");
    let reasons: Vec<_> = shown.lines().filter_map(|line| line.strip_prefix("(NOT SHOWN: that ")).collect();
    assert_eq!(reasons, ["object is not here)", "is larger than 64 MiB)"]);
}

#[test]
fn long_lists_of_what_moved_are_cut() {
    let scratch = Scratch::new("review");
    let run = scratch.run(&format!("ztac approve {}", scratch.request("git tag one; s=$?; touch {10..30}; exit $s")));
    run.fails(77, "worktree: 29\n  and 1 more\n");
}

#[test]
fn a_notification_has_the_start_of_the_command() {
    let script = "echo $ZTAC_REQUEST_COMMAND >~/told.new && mv ~/told.new ~/told";
    let scratch = Scratch::with_policy(&format!("extends = 'review'\napproval.notify = ['sh', '-c', '{script}']"));
    let command = format!("git commit --allow-empty -m {}", "a".repeat(300));
    scratch.request(&command);
    let told = scratch.real("for _ in $(seq 1200); do test -e ~/told && break; sleep 0.05; done; cat ~/told").success();
    assert_eq!(told, format!("{}…", &command[..300]));
}

#[test]
fn a_thousand_changes_are_kept_for_undo() {
    let scratch = Scratch::new("allow-all");
    scratch.run("git branch oldest").success();
    // All that retention goes by is in a folder's name, which starts with its place in the order.
    let undo = workspace(&scratch).join("undo");
    let names = || -> Vec<String> {
        std::fs::read_dir(&undo).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    };
    let oldest = names().remove(0);
    let rest = oldest.split_once('_').unwrap().1;
    (2..1000).for_each(|order| std::fs::create_dir(undo.join(format!("{order:012}_{rest}"))).unwrap());
    for (branch, is_kept) in [("last", true), ("more", false)] {
        scratch.run(&format!("git branch {branch}")).success();
        assert_eq!((names().len(), names().contains(&oldest)), (1000, is_kept));
    }
}

/// The gateway is stopped at each look at the branch, which is moved whenever it isn't locked.
#[cfg(target_os = "linux")]
#[test]
fn a_command_is_planned_only_so_often() {
    let scratch = Scratch::new("allow-all");
    let line = r#"for n in $(seq 200); do printf 'commit refs/spare\ncommitter A <a@example.com> 1 +0000\ndata 0\n'; done |
            git fast-import --quiet && git rev-list refs/spare >../spare && touch ../trace || exit 2
        strace -f -qq -o ../trace -P main -P refs/heads/main -e trace=openat,openat2 -e inject=openat,openat2:signal=STOP \
            ../bin/git commit -q --allow-empty -m Ours &
        exec 3<../trace 4<../spare
        branch=.git/refs/heads/main
        while kill -0 $! 2>/dev/null; do
            read -r part <&3 || { line+=$part; sleep 0.01; continue; }
            if [[ $line$part =~ ^([0-9]+).*stopped\ by ]]; then
                # By a rename, since a thread that isn't stopped would take a half-written ref for a broken one.
                test -h $branch.lock || test -e $branch.lock || { read -r id <&4 && echo $id >../next && mv ../next $branch; }
                kill -CONT ${BASH_REMATCH[1]}
            fi
            line=
        done
        wait $!"#;
    scratch.real(line).fails(128, "the repository kept changing");
    assert!(!scratch.real("git log --all --format=%s").success().contains("Ours"));
}

#[test]
fn a_command_has_only_so_many_checks() {
    let scratch = Scratch::with_policy("default = 'allow'");
    let line = r#"printf '[[check]]\nname = "c%d"\ncommand = "false"\n' $(seq $n) >../policy.toml
        git commit --allow-empty -m Checked"#;
    let [within, beyond] = both_sides(&scratch, 64, line);
    within.fails(77, "the check 'c1'");
    beyond.fails(77, "65 runs of checks, and 64 is the most");
}

#[test]
fn a_result_is_cut_and_stands_for_a_time() {
    // Each run has another output. The margins are for a slow machine.
    for (exit, status, lasts, margin) in [(0, 0, 86_400, 600), (1, 77, 300, 120)] {
        let check = format!("[[check]]\nname = 'c'\ncommand = 'seq 1000; mktemp -u; exit {exit}'");
        let scratch = Scratch::with_policy(&format!("default = 'allow'\n{check}"));
        let output = || {
            scratch.run("git commit --allow-empty -m Checked").fails(status, "the check 'c'");
            scratch.audit().pop().unwrap()["checks"][0]["output"].as_str().unwrap().to_owned()
        };
        let first = output();
        assert_eq!(first.strip_prefix("[its start is left out]\n").map(str::len), (exit == 0).then_some(2048));
        age(&scratch, "checks", "ended", lasts - margin);
        assert_eq!(output(), first);
        age(&scratch, "checks", "ended", margin);
        assert_ne!(output(), first);
    }
}
