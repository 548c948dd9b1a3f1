//! In a cell, `git status` and `git diff` ask the broker's watcher where to look. They must say just what a full scan says.
#![cfg(target_os = "linux")]

use crate::cells::rig::{Rig, each_user};

/// `same` compares with a scan, `how` tells whether a status was one, and `received` is what the broker told it. With
/// a fourth stream open, the command runs in the process that is traced.
const HELPERS: &str = r#"
same() {
    watched=$(git ${verb:-status} "$@" 2>&1; echo "exit $?") scanned=$(git -c core.fsmonitor=false ${verb:-status} "$@" 2>&1; echo "exit $?")
    [ "$watched" = "$scanned" ] || { printf 'after: %s\nwith: %s\n%s\n--- a scan says\n%s\n' "$step" "$*" "$watched" "$scanned"; exit 1; }
}
trace() { strace -f -s 100000 -o /tmp/trace git ${verb:-status} >/dev/null 2>&1 9</dev/null; cat /tmp/trace; }
how() { if trace | grep -q 'stat.*"calm.txt"'; then echo scanned; else echo watched; fi; }
received() { trace | sed -n 's/.*recvfrom([0-9]*, "\(.*\)", [0-9]*, 0, NULL.*/\1/p' | tr -d '\n'; }
old() { touch -hd 2020-01-01 "$@"; }
"#;

const FOLDERS: [&str; 7] = [".", "a", "a/b", "a/b/c", "a.b", "d", "new"];
const NAMES: [&str; 6] = ["one", "two", "x.log", "b", "c", "d"];
const STEPS: usize = 60;

/// The files are old, since the watcher vouches for none that is as new as the index.
fn fill(rig: &Rig) {
    rig.outside(
        "mkdir -p a/b/c a.b d calm && echo calm >calm/calm.txt && ln -s one a/link \
         && for folder in . a a/b a/b/c a.b d; do echo 1 >$folder/one; echo 2 >$folder/two; done \
         && find . -name .git -prune -o -exec touch -hd 2020-01-01 {} + \
         && /usr/bin/git add -A && /usr/bin/git commit -qm Fill",
    )
    .success();
}

fn random_step(random: &mut fastrand::Rng) -> String {
    let [folder, other_folder] = [(); 2].map(|()| FOLDERS[random.usize(..FOLDERS.len())]);
    let [path, other] = [folder, other_folder].map(|folder| format!("{folder}/{}", NAMES[random.usize(..NAMES.len())]));
    let (tracked, text) = (format!("{folder}/{}", NAMES[random.usize(..2)]), random.u8(..10));
    let rule = ["one", "b/", "!x.log", "*", "/c", "!two", "new/", "*.log"][random.usize(..8)];
    match random.u8(..22) {
        0 | 1 => format!("echo {text} >{tracked}; old {tracked}"),
        2 => format!("mkdir -p {folder}; echo {text} >>{path}; old {path}"),
        3 => format!("mkdir -p {path}/deep; echo {text} >{path}/deep/one; old {path}/deep/one"),
        4 => format!("rm -rf {path}"),
        5 => format!("rm {tracked}"),
        6 => format!("mv {tracked} {other}"),
        7 => format!("mv -T {folder} {other_folder}"),
        8 => format!("mv {folder} away; mv {other_folder} {folder}; mv away {other_folder}"),
        9 => format!("mv {folder} away; git status; echo {text} >away/one; mv away {folder}"),
        10 => format!("chmod +x {tracked}"),
        11 => format!("rm -rf {path}; ln -s ../{other_folder} {path}; old {path}"),
        12 | 13 => format!("echo '{rule}' >>{folder}/.gitignore"),
        14 => format!("rm {folder}/.gitignore"),
        15 => format!("git add -A {folder}"),
        16 => format!("git rm -rq --cached {path} || git add -N {path}"),
        17 => "git add -A; git commit -m Step".into(),
        18 => "git reset -q HEAD^ || git reset -q".into(),
        19 => format!("git checkout HEAD -- {folder}"),
        20 => format!("git update-index --assume-unchanged {tracked}; echo {text} >{tracked}"),
        _ => format!("echo {text} >{folder}/part; old {folder}/part; mv {folder}/part {tracked}"),
    }
}

#[test]
fn a_watched_status_or_diff_is_a_full_scan_under_random_edits() {
    let forms = ["", "-s", "--porcelain=v2 -uall", "-s --ignored", "-s -uall --ignored", "-s --ignored=matching"];
    let diffs = ["", "HEAD", "--cached", "HEAD --stat --summary -C", "--raw"];
    each_user("allow-all", |rig| {
        fill(rig);
        let seed = std::env::var("WATCHED_SEED").map_or(10, |seed| seed.parse().unwrap()) + u64::from(rig.drops);
        // It has to be in the first commit too, which a step may go back to.
        rig.outside("/usr/bin/git reset -q --soft HEAD^ && /usr/bin/git commit -q --amend -m Fill").success();
        let (mut random, mut script) = (fastrand::Rng::with_seed(seed), format!("{HELPERS} how\n"));
        for step in 0..STEPS {
            let steps: Vec<String> = (0..random.usize(1..4)).map(|_| random_step(&mut random)).collect();
            let form = forms[random.usize(..forms.len())];
            script += &format!("step=\"{}\"; eval \"$step\" >/dev/null 2>&1; same {form}\n", steps.join("; "));
            script += &format!("verb=diff same {}\n", diffs[step % diffs.len()]);
        }
        assert_eq!(rig.inside(&(script + "how; verb=diff how")).success(), "watched\nwatched\nwatched", "seed {seed}");
    });
}

#[test]
fn changes_that_are_easy_to_miss_are_seen() {
    each_user("allow-all", |rig| {
        fill(rig);
        rig.outside("mkdir spare && ln d/one spare/name && /usr/bin/git add d").success();
        let script = r#"
            how
            echo 9 >spare/name
            python3 -c 'import mmap; f = open("a/one", "r+b"); mmap.mmap(f.fileno(), 0)[0] = 55'
            cp -a a.b copy && rm -r a.b && mv copy a.b && git status >/dev/null && echo 8 >a.b/two
            git status -s; git config --global core.fsmonitor false; how"#;
        let said = rig.inside(&format!("{HELPERS}{script}")).success();
        assert_eq!(said, "watched\n M a.b/two\n M a/one\n M d/one\n?? spare/\nscanned");
    });
}

#[test]
fn a_change_whose_event_was_lost_is_seen() {
    each_user("allow-all", |rig| {
        fill(rig);
        // The kernel merges an event only with the one before it.
        let script = r#"
            touch p.log q.log; how
            python3 -c 'import os
for _ in range(int(open("/proc/sys/fs/inotify/max_queued_events").read())): os.utime("p.log"); os.utime("q.log")'
            echo 9 >a/b/c/one; git status -s; echo 9 >d/two; git status -s; how"#;
        let said = rig.inside(&format!("{HELPERS}{script}")).success();
        assert_eq!(said, "watched\n M a/b/c/one\n M a/b/c/one\n M d/two\nwatched");
    });
}

#[test]
fn with_too_few_watches_a_status_scans() {
    each_user("allow-all", |rig| {
        fill(rig);
        // A user namespace has a limit of its own, so the machine's stays as it is.
        let line =
            "unshare -Ur bash -c 'echo 3 >/proc/sys/user/max_inotify_watches && ztac run -- bash -c \"$SCRIPT\"'";
        let said = rig.spawn(line, &format!("{HELPERS} how; echo 9 >a/b/c/one; git status -s; how")).finish().success();
        assert_eq!(said, "scanned\n M a/b/c/one\nscanned");
    });
}

#[test]
fn the_watcher_names_nothing_that_the_cell_may_not_list() {
    each_user("allow-all", |rig| {
        rig.outside("mkdir private closed && touch {private,closed}/{known,secret-name} in-sight").success();
        rig.git("add closed/known");
        // Root's broker could read another user's folder, and root's cell can't.
        rig.outside("chmod 0 closed && if [ $(id -u) = 0 ]; then chown 12345 closed; fi").success();
        let script = format!("{HELPERS} touch ready; until [ -e go ]; do sleep 0.05; done; received");
        let cell = rig.start(&rig.policy("[cell]\nhide = ['private']"), &script);
        rig.until("test -e ready");
        rig.outside("/usr/bin/git add -f private/known && touch go").success();
        let told = cell.finish().success();
        rig.outside("chmod 700 closed").success();
        assert!(["in-sight", "private/known", "closed/known"].iter().all(|name| told.contains(name)), "{told}");
        assert!(!told.contains("secret-name"), "{told}");
    });
}

#[test]
fn where_case_is_ignored_only_a_name_in_another_case_makes_a_status_scan() {
    let rig = Rig::new("allow-all", false);
    fill(&rig);
    rig.git("config core.ignoreCase true");
    let script =
        "echo 9 >a/one; touch d/new; same -s; how; mv a/b a/B; touch a/B/new; same -s; how; mv a/B a/b; same -s; how";
    assert_eq!(rig.inside(&format!("{HELPERS}{script}")).success(), "watched\nscanned\nwatched");
}
