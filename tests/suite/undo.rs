//! Undo.

mod objects;
mod retention;

use crate::parity::{Scene, difference};
use crate::scratch::Scratch;

/// Drops every way back that Git itself offers.
const PRUNE: &str = "git for-each-ref --format='%(refname)' refs/heads refs/remotes | xargs git reflog expire --expire=now HEAD && git gc -q --prune=now";

#[test]
fn undo_restores_everything_even_after_a_prune() {
    let scene = Scene::named("edited");
    let scratch = &scene.0;
    for line in [
        "git reset -q --hard v0.1",
        "git checkout -q -- .",
        "git clean -qfdx",
        "git stash -qa",
        "git stash clear",
        "git branch -qD rival && git tag -d v0.1",
        "git commit -qa --amend -m Other",
        "git rm -qrf app notes && git add -A",
        "git checkout -qf rival && git rebase -q main; git rebase --abort",
        "git checkout -qf -b new/one && git branch -m new && git config branch.new.remote origin",
        "git worktree add -q ../linked && git worktree remove ../linked",
    ] {
        scene.reset();
        scratch.real("chmod 600 scratch.tmp").success();
        let before = scratch.work();
        scratch.run(line).success();
        assert_ne!(scratch.audit().len(), 0, "{line}");
        scratch.real(PRUNE).success();
        scratch.undo_all();
        let after = scratch.work();
        assert!(after == before, "{line}\n{}", difference(&before, &after));
        assert_eq!(scratch.real("ls -l scratch.tmp | cut -c1-10").success(), "-rw-------");
    }
}

#[test]
fn undoing_a_new_worktree_frees_its_name_and_can_be_undone() {
    let scratch = Scratch::new("allow-all");
    scratch.run("git worktree add -q ../linked").success();
    let log = scratch.real("git -C ../linked reflog").success();
    let said = scratch.run("ztac undo").success();
    assert_eq!(scratch.real("ls .git | grep -c worktrees; ls .. | grep -c linked; true").success(), "0\n0");
    scratch.run(said.rsplit(": ").next().unwrap()).success();
    assert_eq!(scratch.real("git -C ../linked reflog").success(), log);
}

#[test]
fn an_undo_is_recorded_and_can_be_undone() {
    let scratch = Scratch::new("review");
    let id = scratch.request("echo precious >a.txt && git reset --hard");
    scratch.run(&format!("ztac approve {id}")).success();
    let said = scratch.run("ztac undo && cat a.txt").success();
    let record = scratch.audit().pop().unwrap();
    let undo = record["id"].as_str().unwrap();
    assert_eq!(said, format!("Undid {id}: git reset --hard\nTo bring it back: ztac undo {undo}\nprecious"));
    assert_eq!(record["command"], serde_json::json!(["ztac", "undo", id]));
    scratch.run(&format!("ztac undo {id}")).fails(1, "undone already");
    assert_eq!(scratch.run(&format!("ztac undo {} >/dev/null && cat a.txt", &undo[..8])).success(), "one");
    assert_eq!(scratch.run("ztac undo >/dev/null && cat a.txt").success(), "precious");
    scratch.run("ztac undo").fails(1, "nothing to undo");
    scratch.run("ztac audit verify").success();
}

#[test]
fn undo_refuses_to_overwrite_later_work() {
    let cases = [
        ("echo edit >a.txt && git checkout a.txt", "echo later >a.txt", "the file a.txt"),
        ("git rm -q a.txt", "mkdir a.txt && echo later >a.txt/inner", "the file a.txt"),
        ("git commit -q --allow-empty -m One", "git commit -q --allow-empty -m Later", "refs/heads/main, which is now"),
        ("echo edit >a.txt && git add a.txt", "echo later >a.txt && git add a.txt", "what is staged for a.txt"),
        ("echo edit >a.txt && git stash -q", "echo later >src/b.txt && git stash -q", "refs/stash"),
        ("git branch topic", "git switch -q topic", "refs/heads/topic, which is now checked out"),
    ];
    for (change, later, named) in cases {
        let scratch = Scratch::new("allow-all");
        scratch.run(change).success();
        scratch.real(later).success();
        let before = scratch.snapshot();
        scratch.run("ztac undo").fails(1, named);
        assert_eq!(scratch.snapshot(), before);
    }
}

#[test]
fn an_earlier_change_is_undone_beside_later_work() {
    let scratch = Scratch::new("allow-all");
    scratch.run("echo mine >mine.txt && git clean -qf && echo later >>a.txt && git commit -qam Later").success();
    let id = scratch.audit()[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(
        scratch.run(&format!("ztac undo {id} >/dev/null && cat mine.txt && git log -1 --format=%s")).success(),
        "mine\nLater"
    );
}

#[test]
fn an_isolated_cells_change_is_not_the_last_one_at_home() {
    let scratch = Scratch::new("allow-all");
    scratch
        .run("echo mine >mine.txt && git clean -qf && ztac run --isolated -- git commit -q --allow-empty -m Theirs")
        .success();
    assert_eq!(scratch.run("ztac undo >/dev/null && cat mine.txt").success(), "mine");
}

#[test]
fn what_is_too_large_to_save_asks_first_and_says_so() {
    let scratch = Scratch::with_policy("default = 'allow'\nundo_bytes = 10_000");
    scratch.run("echo small >small && git clean -qf").success();
    let id = scratch.request("seq 9999 >large && git clean -qf");
    let shown = scratch.run(&format!("ztac show {id} && ztac approve {id}")).success();
    assert!(shown.contains("too large to save") && shown.contains("NOT POSSIBLE"), "{shown}");
    scratch.run("ztac undo").fails(1, "too large to save");
}

#[test]
fn of_many_files_only_those_that_head_has_nowhere_are_copied() {
    let scratch = Scratch::with_policy("default = 'allow'\nundo_bytes = 400000");
    let files = "mkdir old && for n in $(seq 100); do head -c 9000 /dev/urandom >old/$n; done";
    scratch.real(&format!("{files} && git add old && git commit -qm Many")).success();
    for (setup, line) in [("echo edit >>old/7", "git rm -qrf old"), ("git mv old new", "git reset -q --hard")] {
        scratch.real(&format!("git reset -q --hard && {setup}")).success();
        let before = scratch.work();
        scratch.run(&format!("{line} && ztac undo")).success();
        assert!(scratch.work() == before, "{line}");
    }
}

#[test]
fn retention_is_bounded_by_age_and_size() {
    for limit in ["undo_days = 0", "undo_bytes = 100"] {
        let scratch = Scratch::with_policy(&format!("default = 'allow'\n{limit}"));
        scratch
            .run("for n in 1 2 3; do echo $n >file$n && git clean -qf; done; ls ../state/repositories/*/undo >../kept")
            .success();
        assert_eq!(scratch.run("cat ../kept").success().lines().count(), 1);
        assert_eq!(scratch.run("ztac undo >/dev/null && ls file*").success(), "file3");
        scratch.run("ztac undo").fails(1, "nothing to undo");
    }
}

#[test]
fn folders_keep_their_permissions_through_undo_and_moves() {
    let scratch = Scratch::new("allow-all");
    let modes = |paths: &str| scratch.real(&format!("ls -ld {paths} | cut -c1-10 | xargs")).success();
    scratch.real("mkdir -p private/shared && echo key >private/shared/key && chmod 775 private/shared").success();
    scratch.real("chmod 700 private src && git worktree add -q ../linked && chmod 710 ../linked").success();
    for change in
        ["git clean -qfd", "git stash -qu", "git rm -qr src", "git mv src moved", "git worktree remove ../linked"]
    {
        scratch.run(&format!("umask 022 && {change} && ztac undo")).success();
        assert_eq!(
            modes("../linked private private/shared src"),
            "drwx--x--- drwx------ drwxrwxr-x drwx------",
            "{change}"
        );
    }
    scratch.run("umask 022 && git mv src moved && git worktree move ../linked ../elsewhere").success();
    assert_eq!(modes("../elsewhere moved"), "drwx--x--- drwx------");
}

#[test]
fn undo_says_when_it_enters_another_cells_work() {
    let scratch = Scratch::new("allow-all");
    scratch.run("ZTAC_CELL=a git branch a1 && ZTAC_CELL=b git branch b1 && ZTAC_CELL=b git branch b2").success();
    scratch.run("ztac undo").fails(0, "the work of the cell 'b'");
    assert_eq!(scratch.run("ztac undo").stderr, "");
    let before = scratch.snapshot();
    let trial = scratch.run("ztac undo --dry-run");
    trial.fails(0, "enters another cell's work: the last undo was in that of 'b', and this change is by 'a'");
    assert!(trial.text().starts_with("Would undo") && scratch.snapshot() == before, "{trial}");

    scratch.run("ZTAC_CELL=b git branch b3 && ztac undo --cell a && ztac undo --cell a").fails(1, "nothing to undo");
    assert_eq!(scratch.real("git branch --format='%(refname:short)' | xargs").success(), "b3 main");
}

#[test]
fn undo_says_when_it_takes_back_a_pushed_commit() {
    for (push, place) in
        [("git push -q origin main", "origin/main"), ("git push -q ../remote.git main:other", "refs/heads/other")]
    {
        let scratch = Scratch::new("allow-all");
        scratch
            .real("git init -q --bare ../remote.git && git remote add origin ../remote.git && git push -q origin main")
            .success();
        assert_eq!(scratch.run("git commit -q --allow-empty -m Out && ztac undo -n").stderr, "");
        let commit = scratch.run(&format!("{push} && git rev-parse HEAD")).success();
        scratch.run("ztac undo").fails(0, &format!("takes back commit {commit}, which was pushed to {place}"));
    }
}
