//! What undo data holds, and for how long.

use serde_json::Value;

use crate::cells::rig::Rig;
use crate::scratch::Scratch;

const CLEAN: &str = "echo precious >draft && git clean -qf";

fn kept(scratch: &Scratch) -> Vec<Value> {
    serde_json::from_str(&scratch.run("ztac undo --list --json").success()).unwrap()
}

/// The id of the oldest change that is kept.
fn oldest(scratch: &Scratch) -> String {
    kept(scratch).pop().unwrap()["id"].as_str().unwrap().to_owned()
}

/// Renames each change's folder with a `sed` script. All that retention goes by is in that name:
/// `ORDER_CLOCK_CLASS-ID-TIME-BYTES`.
fn rename_each(scratch: &Scratch, script: &str) {
    let rename = format!("new=$(sed -E '{script}' <<<$name); [ $new = $name ] || mv $name $new");
    scratch.real(&format!("cd ../state/repositories/*/undo && for name in *; do {rename}; done")).success();
}

/// Adds empty stand-ins for changes of a class, all later than those so far.
fn add_changes(scratch: &Scratch, class: &str, count: usize) {
    let folder = scratch.real("realpath ../state/repositories/*/undo").success();
    let now = scratch.real("date +%s").success();
    for number in 100..100 + count {
        std::fs::create_dir(format!("{folder}/{number:012}_0_{class}-{number:016x}-{now}-1")).unwrap();
    }
}

#[test]
fn an_only_copy_outlives_any_number_of_routine_changes() {
    for change in [
        CLEAN,
        "echo precious >a.txt && git reset -q --hard",
        "echo precious >a.txt && echo other | ztac file write a.txt",
        "git commit -q --amend -m Other",
        "git config --unset core.bare",
    ] {
        let scratch = Scratch::new("allow-all");
        scratch.run(change).success();
        let id = oldest(&scratch);
        scratch.run("echo 1 >other && git add other").success();
        add_changes(&scratch, "routine", 1000);
        scratch.run("echo 2 >other && git add other").success();
        assert_eq!(scratch.real("ls ../state/repositories/*/undo | wc -l").success().trim(), "1001", "{change}");
        scratch.run(&format!("ztac undo {id}")).success();
    }
}

#[test]
fn an_only_copy_outlives_large_routine_changes() {
    let scratch = Scratch::with_policy("default = 'allow'\nundo_bytes = 30_000");
    scratch.run(CLEAN).success();
    scratch.run("for n in 1 2 3 4 5; do head -c 15000 /dev/urandom >big && git add big || exit; done").success();
    assert!(kept(&scratch).len() < 4);
    assert_eq!(scratch.run(&format!("ztac undo {} >/dev/null && cat draft", oldest(&scratch))).success(), "precious");
}

#[test]
fn when_only_copies_fill_the_limit_the_next_one_asks() {
    let scratch = Scratch::with_policy("default = 'allow'\nundo_bytes = 30_000");
    let junk = "head -c 15000 /dev/urandom >junk && git clean -qf";
    scratch.run(&format!("{CLEAN} && {junk}")).success();
    let id = scratch.request(junk);
    assert!(scratch.run(&format!("ztac show {id}")).success().contains("ztac undo --drop"));
    scratch.run("git branch routine").success();

    let large = kept(&scratch)[1]["id"].as_str().unwrap().to_owned();
    scratch.run(&format!("ztac undo --drop {large} && git clean -qf junk")).success();
    assert!(scratch.audit().iter().any(|record| record["outcome"] == "undo-dropped" && record["command"][3] == large));
    assert_eq!(scratch.run(&format!("ztac undo {} >/dev/null && cat draft", oldest(&scratch))).success(), "precious");
}

#[test]
fn only_copies_have_a_count() {
    let scratch = Scratch::with_policy("default = 'allow'");
    scratch.run(CLEAN).success();
    add_changes(&scratch, "only", 19_998);
    scratch.run(CLEAN).success();
    scratch.request(CLEAN);
}

#[test]
fn an_only_copy_outlives_a_wrong_clock_and_not_a_month_of_use() {
    let scratch = Scratch::new("allow-all");
    scratch.run(&format!("{CLEAN} && git branch routine")).success();
    let id = oldest(&scratch);
    // As if the clock had been decades slow, or were decades fast now.
    rename_each(&scratch, "s/-[0-9]{10}-/-1000-/");
    scratch.run("git branch later").success();
    assert_eq!((kept(&scratch).len(), oldest(&scratch)), (2, id.clone()));

    rename_each(&scratch, "s/_[0-9]+_routine/_2600000_routine/");
    scratch.run("git branch latest").success();
    assert_ne!(oldest(&scratch), id);
}

#[test]
fn the_order_rests_on_neither_the_log_nor_the_clock() {
    let scratch = Scratch::new("allow-all");
    scratch.run("git branch one && git branch two && git branch three").success();
    rename_each(&scratch, "s/-[0-9]{10}-/-9000000000-/");
    scratch.run(&format!("mv ../state/repositories/*/{{audit.jsonl,checkpoint.json}} .. && {CLEAN}")).success();
    assert_eq!(
        scratch.run("ztac undo >/dev/null && cat draft && git branch --list three").success(),
        "precious\n  three"
    );
}

#[test]
fn what_a_commit_has_is_not_saved() {
    let scratch = Scratch::with_policy("default = 'allow'\nundo_bytes = 10_000");
    scratch.real("git branch small && head -c 50000 /dev/urandom >big && git add big && git commit -qm Big").success();
    for change in ["git switch -q small", "git rm -q big", "git mv big moved"] {
        let before = scratch.work();
        scratch.run(change).success();
        assert!(kept(&scratch)[0]["bytes"].as_u64().unwrap() < 10_000, "{change}");
        scratch.real("git gc -q --prune=now").success();
        scratch.run("ztac undo").success();
        assert_eq!(scratch.work(), before, "{change}");
    }
}

#[test]
fn a_cells_broker_notices_undo_data_that_another_process_adds() {
    let rig = Rig::new("allow-all", false);
    let cell = rig.start("", "git branch one; touch ready; until [ -e go ]; do sleep 0.05; done; git branch three");
    rig.until("test -e ready");
    rig.outside("git branch two && touch go").success();
    cell.finish().success();
    let orders = rig.outside("cd $ZTAC_HOME/repositories/*/undo && ls | cut -d_ -f1 | sed 's/^0*//'").success();
    assert_eq!(orders, "1\n2\n3");
}
