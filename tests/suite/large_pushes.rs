//! Pushes of many commits, refs and versions.

use std::fmt::Write;

use serde_json::Value;

use crate::scratch::Scratch;

/// `main` has `count` commits, each of which changes `n`, and the second also `early`. `origin` is empty.
fn with_history(policy: &str, count: usize) -> Scratch {
    let (scratch, mut script) = (Scratch::with_policy(policy), String::new());
    for number in 1..=count {
        write!(script, "commit refs/heads/long\ncommitter A <a@example.com> {number} +0000\n").unwrap();
        write!(script, "data <<E\nChange {number}\nE\nM 644 inline n\ndata <<E\nrow {number}\nE\n").unwrap();
        if number == 2 {
            script += "M 644 inline early\ndata 0\n";
        }
    }
    std::fs::write(scratch.path("script"), script).unwrap();
    scratch.real("git fast-import --quiet <../script && git checkout -q -B main long").success();
    scratch.real("git init -q --bare ../origin.git && git remote add origin ../origin.git").success();
    scratch
}

#[test]
fn many_edits_of_a_large_file_go_as_deltas() {
    let scratch = Scratch::new("allow-all");
    let edits = "head -c 75000 /dev/urandom | base64 >lock && git add lock &&
        for n in $(seq 20); do sed -i \"${n}0s/.*/$n/\" lock && git commit -qam $n; done && git init -q --bare ../o.git";
    scratch.real(edits).success();
    scratch.run("git push -q ../o.git main").success();
    let size: usize = scratch.real("cat ../o.git/objects/pack/*.pack | wc -c").success().trim().parse().unwrap();
    assert!(size < 100_000, "{size} bytes");
    scratch.real("git -C ../o.git fsck --strict && git -C ../o.git show main:lock | cmp - lock").success();
}

#[test]
fn a_tree_that_comes_back_again_and_again_is_sent_whole() {
    let scratch = Scratch::new("allow-all");
    let history =
        "git init -q --bare ../o.git && git push -q ../o.git main && mkdir d && echo once >d/first && git add d &&
        git commit -qm First && for n in $(seq 12); do
            echo $n >d/passing && git add d && git commit -qm Add && git rm -q d/passing && git commit -qm Remove
        done";
    scratch.real(history).success();
    scratch.run("git push -q ../o.git main").success();
    assert_eq!(scratch.real("git -C ../o.git fsck --strict && git -C ../o.git show main:d/first").success(), "once");
}

#[test]
fn a_view_has_room_for_a_thousand_commits_and_show_goes_on() {
    let scratch = with_history("extends = 'review'", 1002);
    let view = |line: &str| {
        let id = scratch.request(line);
        let json: Value = serde_json::from_str(&scratch.run(&format!("ztac show --json {id}")).success()).unwrap();
        (json["view"].as_str().unwrap().to_owned(), id)
    };
    let (whole, _) = view("git push origin main~2:refs/heads/main");
    assert!(whole.contains("+row 1000\n") && !whole.contains("TOO LARGE"));
    let (cut, id) = view("git push origin main");
    assert!(cut.contains("TOO LARGE: 2 commits") && cut.contains("  and 2 more\n") && !cut.contains("+row 1001\n"));
    let shown = scratch.run(&format!("ztac show {id}")).success();
    assert_eq!(shown.matches("\n+row ").count(), 1002);
}

#[test]
fn new_refs_share_their_commits_only_up_to_a_limit() {
    let policy = "default = 'allow'\n[[rule]]\ndecision = 'deny'\nkind = 'push'\nref = 'refs/tags/*'\npath = 'early'";
    let scratch = with_history(policy, 1000);
    scratch.real("git tag v1 main~1 && git branch short main~1").success();
    scratch.run("git push origin short v1").fails(77, "denied");
    scratch.run("git push origin v1 main").fails(77, "denied");
    // As if the tag were pushed once the branch has arrived.
    scratch.run("git push -q origin main v1").success();
}

#[test]
fn deleting_all_refs_that_lead_to_a_commit_is_a_discard() {
    let scratch = with_history("default = 'allow'\n[[rule]]\ndecision = 'deny'\nkind = 'push'\ndiscards = true", 3);
    scratch.real("git push -q origin main~1:refs/heads/main main:refs/heads/one main:refs/heads/two").success();
    scratch.run("git push origin -d one two").fails(77, "denied");
    scratch.run("git push origin -d one").success();
}

#[test]
fn a_history_that_threads_share_out_is_searched_and_arrives_whole() {
    let scratch = with_history("extends = 'review'", 2100);
    let token = format!("ghp_{}", "aB3".repeat(12));
    let leak = format!("echo {token} >conf && git add conf && git commit -qm Leak && git rev-parse --short=12 HEAD");
    let leaked = scratch.real(&leak).success();
    scratch.real("git rm -q conf && git commit -qm Mend && git revert --no-edit HEAD >/dev/null").success();
    let id = scratch.request("git push -q origin main");
    let view = scratch.run(&format!("ztac show --json {id}")).success();
    assert!(view.contains(&format!("a GitHub token in conf, line 1, of commit {leaked}")), "{view:.2000}");

    scratch.run(&format!("ztac approve {id}")).success();
    assert_eq!(
        scratch.real("git -C ../origin.git fsck --strict --no-dangling 2>&1 | grep -v notice; true").success(),
        ""
    );
    assert_eq!(scratch.real("git -C ../origin.git rev-list --count main").success(), "2103");
    let record = scratch.run("cd ../origin.git && ztac audit log --json | tail -n 1").success();
    assert_eq!(serde_json::from_str::<Value>(&record).unwrap()["paths"], serde_json::json!(["conf", "early", "n"]));
}

#[test]
fn a_secret_counts_for_its_first_commit_whichever_way_the_packs_deltas_run() {
    let (token, mut script) = (format!("ghp_{}", "aB3".repeat(12)), String::new());
    for number in 1..=300 {
        write!(script, "commit refs/heads/long\ncommitter A <a@example.com> {number} +0000\ndata 0\n").unwrap();
        // With this many files, a tree is stored as a delta.
        write!(script, "M 644 inline file{}\ndata <<E\n{number}\nE\n", number % 20).unwrap();
        let conf = if [100, 200].contains(&number) { &token } else { "none" };
        write!(script, "M 644 inline conf\ndata <<E\n{conf}\nE\n").unwrap();
    }
    for repack in ["true", "git repack -qadf"] {
        let scratch = Scratch::new("review");
        std::fs::write(scratch.path("script"), &script).unwrap();
        scratch
            .real(&format!("git fast-import --quiet <../script && {repack} && git init -q --bare ../o.git"))
            .success();
        let first = scratch.real("git rev-parse --short=12 long~200").success();
        let id = scratch.request("git push -q ../o.git long");
        let view = scratch.run(&format!("ztac show --json {id}")).success();
        assert!(view.contains(&format!("a GitHub token in conf, line 1, of commit {first}")), "{view:.2000}");
        scratch.run(&format!("ztac approve {id}")).success();
        scratch.real("git -C ../o.git fsck --strict && git -C ../o.git cat-file -e long~299:file1").success();
    }
}

#[test]
fn a_pack_that_holds_more_than_is_pushed_is_not_sent_whole() {
    let scratch = with_history("extends = 'allow-all'", 300);
    scratch.run("git push -q origin main~1:refs/heads/main").success();
    let tip = scratch.real("git rev-parse main").success();
    scratch.real(&format!("git -C ../origin.git fsck --strict && ! git -C ../origin.git cat-file -e {tip}")).success();
}
