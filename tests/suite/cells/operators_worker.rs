//! The workers of the operator's commands: what they can read, and what becomes of their lies. `worker.py` plays the liar.
#![cfg(debug_assertions)]

use super::rig::Rig;
use crate::scratch::Run;

const STATE: &str = "/usr/bin/git for-each-ref; /usr/bin/git ls-files -s; cat .git/config a.txt; ls -A . .git/hooks
    /usr/bin/git -C ../far.git for-each-ref; ls -A ../far.git/hooks";
const UNASKED: &str = "in a way that was not asked for";
const HOOK: &str =
    r#"file("git", "hooks/pre-commit"); changes["files"].sort(key=lambda one: (one["area"] == "git", one["path"]))"#;
const FORGED: &str = r#"commit(tree(), value("refs/heads/main"))"#;

/// `lie` is Python that alters the plan.
fn with_liar(rig: &Rig, line: &str, lie: &str) -> Run {
    let root = rig.scratch.root.display().to_string();
    std::fs::write(rig.scratch.path("bin/lie"), lie.replace("$ROOT", &root)).unwrap();
    rig.outside(&format!("ZTAC_TEST_WORKER=$ROOT/bin/worker.py {line} 2>&1"))
}

/// Each lie is refused with its words and changes nothing, and then the honest plan goes through the same stand-in.
#[track_caller]
fn assert_refused(rig: &Rig, line: &str, cases: &[(&str, &str)]) {
    let before = rig.outside(STATE).text();
    for (lie, saying) in cases {
        let output = with_liar(rig, line, lie).text();
        assert!(output.contains(saying), "{lie}: {output}");
        assert_eq!(rig.outside(STATE).text(), before, "{lie}");
    }
    with_liar(rig, line, "").success();
    assert_ne!(rig.outside(STATE).text(), before);
}

fn forged_branch() -> String {
    format!(r#"next(one for one in changes["refs"] if "heads" in one["name"])["new"] = {{"id": {FORGED}}}"#)
}

/// For a plan that puts back a commit's ref, its index entry and `a.txt`.
fn assert_puts_back_only_what_was(rig: &Rig, line: &str) {
    let content = r#"next(one for one in changes["files"] if one["path"] == "a.txt")["new"]["id"] = add("blob", b"x", "content")"#;
    let branch = forged_branch();
    let cases = [
        (HOOK, UNASKED),
        (&branch, UNASKED),
        (content, UNASKED),
        (r#"changes["index"][0]["new"][0]["id"] = add("blob", b"x")"#, UNASKED),
        (
            r#"changes["packing"] = {"loose": True, "packs": False, "spares_largest_pack": False, "refs": []}"#,
            "not asked for",
        ),
    ];
    assert_refused(rig, line, &cases);
}

#[test]
fn an_undo_and_a_rollback_write_only_what_was_there_before() {
    let rig = Rig::new("allow-all", false);
    rig.inside("echo two >a.txt && git commit -qam Two && git reset -q --hard HEAD~").success();
    let nothing = r#"said["done"][1] = [{"nothing": {"stdout": "", "stderr": "", "status": 0}}]"#;
    assert!(with_liar(&rig, "ztac undo", nothing).text().contains("still stands"));
    assert_puts_back_only_what_was(&rig, "ztac undo");
    assert_eq!(rig.git("log --format=%s") + &rig.git("status -s"), "Two\nStart");
    rig.cell("--name two", "echo three >a.txt && git commit -qam Three").success();
    assert_puts_back_only_what_was(&rig, "ztac rollback two");
    assert_eq!(rig.git("log --format=%s") + &rig.git("status -s"), "Two\nStart");
}

#[test]
fn a_local_push_sets_only_the_refs_that_were_pushed() {
    let rig = Rig::new("allow-all", false);
    rig.outside("/usr/bin/git init -q --bare ../far.git && /usr/bin/git remote add origin $ROOT/far.git").success();
    let lies = [HOOK, &forged_branch(), r#"changes["refs"].clear()"#].map(|lie| format!("if kind == 'receive': {lie}"));
    let cases = [(lies[0].as_str(), UNASKED), (&lies[1], UNASKED), (&lies[2], "neither updates")];
    assert_refused(&rig, "ztac run -- git push origin main", &cases);
    assert_eq!(rig.git("-C ../far.git rev-parse main"), rig.git("rev-parse main"));
}

#[test]
fn a_landing_writes_no_hook_and_reads_and_runs_nothing_for_its_worker() {
    let rig = Rig::new("allow-all", false);
    rig.cell("--isolated --name one", "echo two >a.txt && git commit -qam Two").success();
    let question = r#"said = {"done": {"question": {"file": "$ROOT/repo/a.txt"}}}"#;
    let script = r#"answer(""); said["done"]["nothing"]["sequel"] = {
        "script": "touch ran", "folder": "$ROOT/repo", "on_success": ["push"], "on_failure": []}"#;
    let cases = [(HOOK, "doesn't write 'hooks/pre-commit'"), (question, "something else"), (script, "something else")];
    assert_refused(&rig, "ztac land one", &cases);
    assert_eq!(rig.git("log -1 --format=%s"), "Two");
}

#[test]
fn the_operators_worker_reads_no_key_and_writes_no_repository() {
    let rig = Rig::new("allow-all", false);
    rig.inside("echo two >a.txt && git commit -qam Two").success();
    rig.cell("--isolated --name two", "git commit -q --allow-empty -m Three").success();
    // A setting or a list of alternates that names a key gives no right to it.
    rig.outside("mkdir ~/.ssh; echo k >~/.ssh/id; echo t >~/token; /usr/bin/git config a.keyFile ~/.ssh/id").success();
    rig.outside("echo $ROOT/state/keys >.git/objects/info/alternates").success();
    let probes = r#"found = {"worktree": {"read": "$ROOT/repo/a.txt"}, "audit": {"read": "$ROOT/state/keys/audit"},
        "ssh": {"read": "$ROOT/home/.ssh/id"}, "other": {"read": "$ROOT/home/token"}, "tcp": {"listen": 0},
        "hook": {"write": "$ROOT/repo/.git/hooks/x"}, "program": {"start": "/usr/bin/true"}}
open("$ROOT/can", "w").write(" ".join(name for name, one in found.items() if exchange({"probe": one})))"#;
    for line in ["ztac undo --dry-run --cell one", "ztac rollback one --dry-run", "ztac land two"] {
        with_liar(&rig, line, probes).success();
        assert_eq!(
            rig.outside("test -s $ROOT/state/keys/audit && cat $ROOT/can && rm $ROOT/can").success(),
            "worktree",
            "{line}"
        );
    }
}

#[test]
fn without_a_worker_no_command_of_the_operators_plans_or_compares() {
    let rig = Rig::new("review", false);
    rig.inside("echo two >a.txt && git add a.txt").success();
    for line in ["undo", "rollback one", "diff one", "verify HEAD --key $ROOT/state/keys/audit.pub"] {
        rig.outside(&format!("ZTAC_TEST_WORKER=/usr/bin/false ztac {line}")).fails(128, "the worker process");
    }
    // A request from outside any cell is planned again by a worker too, since `ztac approve` has the keys.
    rig.outside("git commit -qm Two").fails(75, "request");
    rig.outside(&format!("touch new; ztac approve {}", rig.pending("default"))).fails(77, "offered again");
    let without_worker =
        format!("touch newer; ZTAC_TEST_WORKER=/usr/bin/false ztac approve {}", rig.pending("default"));
    rig.outside(&without_worker).fails(77, "must be run again");
}
