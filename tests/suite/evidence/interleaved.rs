//! Races that are too narrow to meet by chance: the gateway is stopped after each look at a file, and real Git acts.

use crate::remotes::with_upstream;
use crate::scratch::Scratch;

/// For N from 1, runs `prepare`, then `ours` until it has opened a file called `name` N times, then `theirs` and the rest
/// of `ours`, and then `check`. It ends once real Git is kept out by a lock, or `ours` no longer stops.
#[track_caller]
fn at_each_look(scratch: &Scratch, name: &str, [prepare, ours, theirs, check]: [&str; 4]) {
    let mut looks = 0;
    for n in 1.. {
        let line = format!(
            r#"n={n}; rm -f ../trace; {prepare} || exit 2
            strace -f -qq -o ../trace -P {name} -P refs/heads/{name} -e trace=openat,openat2 -e inject=openat,openat2:signal=STOP:when=$n ../bin/{ours} &
            until grep -qs 'stopped by' ../trace; do kill -0 $! || exit 3; sleep 0.01; done
            {theirs}; theirs=$?
            while kill -CONT $(awk '/stopped by/ {{print $1}}' ../trace) && kill -0 $!; do sleep 0.01; done
            wait $!; ours=$?
            test $theirs = 0 || exit 3
            {check}"#
        );
        match scratch.real(&line) {
            run if run.status == 3 => break,
            run => assert_eq!(run.status, 0, "at look {n}: {run}"),
        }
        looks += 1;
    }
    assert!(looks >= 2, "{looks}");
}

#[test]
fn a_commit_keeps_what_real_git_commits_while_it_is_planned() {
    let scratch = Scratch::new("allow-all");
    let theirs = "echo $n >theirs && git add theirs && git commit -qm Theirs$n";
    let check = r#"test "$ours $(git log -2 --format=%s | xargs) $(git show @:theirs)" = "0 Ours Theirs$n $n""#;
    at_each_look(&scratch, "main", ["true", "git commit -q --allow-empty -m Ours", theirs, check]);
    super::assert_main_is_all_on_record(&scratch, &scratch.audit());
}

#[test]
fn a_setting_keeps_what_real_git_sets_while_it_is_planned() {
    let scratch = Scratch::new("allow-all");
    let check = r#"test "$(git config our.key) $(git config their.key)" = "$n $n""#;
    at_each_look(&scratch, "config", ["true", "git config our.key $n", "git config their.key $n", check]);
}

#[test]
fn a_push_to_a_folder_keeps_what_real_git_pushes_meanwhile() {
    let scratch = with_upstream("extends = 'allow-all'");
    let prepare = "git push -qf origin @:refs/heads/topic && git commit -q --allow-empty -m Ours$n";
    let theirs = "git push -q ../server.git $(git commit-tree -p @~ -m Theirs @:):topic";
    let check = "test $ours != 0 && test $(git -C ../server.git log -1 --format=%s topic) = Theirs";
    at_each_look(&scratch, "topic", [prepare, "git push -q ../server.git @:topic", theirs, check]);
}
