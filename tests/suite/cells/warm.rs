//! In a cell, a warm process runs most commands for `ztac-call`. Nothing but the time may show that.

use super::rig::{Rig, each_user};

/// `place` says which process opened the repository for a command: the caller's own, or a warm one.
const HELPERS: &str = r#"
place() { strace -f -o /tmp/trace "$@" >/dev/null 2>&1; if grep -q '\.git/HEAD' /tmp/trace; then echo own; else echo warm; fi; }
"#;

fn inside(rig: &Rig, options: &str, script: &str) -> String {
    rig.cell(options, &format!("{HELPERS}{script}")).success()
}

#[test]
fn a_warm_process_has_the_callers_folder_variables_streams_and_umask() {
    each_user("allow-all", |rig| {
        let script = r#"place git status; cd src; git rev-parse --show-prefix
            GIT_AUTHOR_NAME='A B' GIT_AUTHOR_DATE='1600000000 +0000' GIT_AUTHOR_EMAIL= git var GIT_AUTHOR_IDENT
            for zone in UTC Asia/Tokyo; do TZ=$zone git log -1 --date=format-local:%z --format=%ad; done
            echo x | git hash-object /dev/stdin; git nonsense 2>&1 >/dev/null | head -c 4; echo " ${PIPESTATUS[0]}"
            (umask 077; git init -q /tmp/own); stat -c %a /tmp/own/.git/HEAD
            echo more >>b.txt; place git commit -am More; git log -1 --format=%s"#;
        let blob = "587be6b4c3f93f93c489c0111bba5596147a26cb";
        let expected = format!("warm\nsrc/\nA B <> 1600000000 +0000\n+0000\n+0900\n{blob}\nerro 1\n600\nwarm\nMore");
        assert_eq!(inside(rig, "", script), expected);
    });
}

#[test]
fn what_needs_the_callers_own_process_is_handed_back() {
    let script = r#"place git status 9</dev/null; git hash-object <(echo x)
        git config --global alias.mine '!echo $$'; (echo $BASHPID; exec git mine) | uniq -c | awk '{print $1}'
        echo more >>a.txt; (export GIT_EDITOR="echo from \$PPID >"; echo from $BASHPID; exec git commit -qa) >/tmp/said
        [ "$(cat /tmp/said)" = "$(git log -1 --format=%s)" ] && echo editor
        (echo $BASHPID; exec git rebase -q -x 'echo $PPID' HEAD^) 2>/dev/null | uniq -c | awk '{print $1}'
        echo Piped | git commit -q --allow-empty -F -; git log -1 --format=%s"#;
    let expected = "own\n587be6b4c3f93f93c489c0111bba5596147a26cb\n2\neditor\n2\nPiped";
    assert_eq!(inside(&Rig::new("allow-all", false), "", script), expected);
}

#[test]
fn a_command_leaves_nothing_for_the_next_and_ends_with_its_caller_and_many_run_at_once() {
    let script = r#"mkfifo /tmp/in /tmp/out
        yes | head -c 4000 | git cat-file --batch >/dev/full 2>&1; git hash-object --stdin </dev/null
        for signal in TERM KILL; do
            git cat-file --batch-check </tmp/in >/tmp/out & caller=$!
            exec 7>/tmp/in 8</tmp/out; echo HEAD >&7; read -r _ kind _ <&8; git rev-parse --git-dir 7>&- 8<&-
            kill -$signal $caller; wait $caller 2>/dev/null; echo $kind $?; cat <&8; exec 7>&- 8<&-
        done
        for _ in $(seq 20); do git rev-parse --git-dir & done | uniq -c | awk '{print $1}'"#;
    assert_eq!(
        inside(&Rig::new("allow-all", false), "", script),
        "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391\n.git\ncommit 143\n.git\ncommit 137\n20"
    );
}

#[test]
fn a_warm_process_has_no_more_rights_than_its_cell() {
    each_user("allow-all", |rig| {
        rig.outside("echo secret >../outside; echo secret >.env").success();
        let script = "place git hash-object a.txt; for file in $ROOT/outside .env; do git hash-object $file 2>/dev/null || echo no; done
            grep -hE '^(CapEff|NoNewPrivs|Seccomp):' /proc/$$/status /proc/$(pgrep -fo '[c]ell-warm')/status | sort -u | wc -l";
        assert_eq!(inside(rig, "", script), "warm\nno\nno\n3");
    });
}

#[test]
fn a_cell_with_low_limits_or_without_the_small_program_runs_each_command_itself() {
    let rig = Rig::new("allow-all", false);
    assert_eq!(inside(&rig, &rig.policy("[cell]\nprocesses = 100"), "place git status"), "own");
    rig.outside("rm ../bin/ztac-call").success();
    assert_eq!(inside(&rig, "", "place git status"), "own");
}
