//! Plants every entry of `hooks-disabled/`, and sees that none is started.

use crate::scratch::Scratch;

const HOOKS: &str = include_str!("../../hooks-disabled/hooks.tsv");
const SETTINGS: &str = include_str!("../../hooks-disabled/settings.tsv");

/// Touches every verb that would start one. `plain/` has no attributes.
const WORK: &str = "
    git status; git diff; git diff HEAD --stat; git log -p; git show; git blame a.txt; git grep one; git rev-parse HEAD
    git add .; git add plain; git commit -m One; git mv plain/c plain/d; git commit --amend; git rm -q plain/d; git reset --hard
    git stash; git stash pop; git switch -c other HEAD~; git cherry-pick main; git revert --no-edit HEAD; git tag -a -m Tag tag
    git merge --no-edit main; git rebase -i main; git format-patch -1 --stdout | git am; git checkout main; git clean -fd
    git branch -v; git worktree add ../linked; git submodule status; git var -l; git planted; true";

fn rows(table: &'static str) -> impl Iterator<Item = Vec<&'static str>> {
    table.lines().filter(|line| !line.starts_with('#')).map(|line| line.split('\t').collect())
}

/// A key and value of the kind that a row describes.
fn instance(row: &[&str], program: &str) -> (String, String) {
    let key = row[0]
        .replace("*::*", "ext::x")
        .replace(".*.", ".planted.")
        .replace("sendemail.*", "sendemail.")
        .replace('*', "planted");
    let value = match row[1] {
        "!*" => format!("!{program}"),
        "*::*" => format!("ext::{program}"),
        _ => program.to_owned(),
    };
    (key, value)
}

fn planted() -> Scratch {
    let scratch = Scratch::new("allow-all");
    let program = scratch.path("planted").display().to_string();
    std::fs::write(&program, format!("#!/bin/sh\necho \"$0\" >>'{}'\n", scratch.path("ran").display())).unwrap();
    let mut script =
        format!("set -e; chmod +x {program}; mkdir plain; echo c >plain/c; git init -q sub; echo in >sub/a.txt\n");
    script += "git -C sub add .; git -C sub commit -qm Inner; git add sub 2>&1; git commit -qm Second; echo ONE | tee a.txt sub/a.txt\n";
    for git_dir in [".git", "sub/.git"] {
        script += &format!("echo '*.txt filter=planted diff=planted merge=planted' >{git_dir}/info/attributes\n");
        script.extend(rows(HOOKS).map(|row| format!("cp {program} {git_dir}/hooks/{}\n", row[0])));
        // Its include would be a script and no config, and a strategy must be a name.
        for (key, value) in rows(SETTINGS).map(|row| instance(&row, &program)) {
            let value = match key.as_str() {
                "core.hookspath" => format!("$PWD/{git_dir}/hooks"),
                _ if key.starts_with("include") => "/dev/null".to_owned(),
                _ if key.starts_with("protocol") => "always".to_owned(),
                _ => value,
            };
            script += &format!("git config -f {git_dir}/config '{key}' \"{value}\"\n");
        }
    }
    scratch.real(&script).success();
    scratch
}

#[test]
fn nothing_planted_is_run() {
    let scratch = planted();
    let run = scratch.run(&format!("unset GIT_EDITOR; export EDITOR=true; {WORK}"));
    assert!(!scratch.path("ran").exists(), "{}", std::fs::read_to_string(scratch.path("ran")).unwrap());
    for notice in
        ["the pre-commit hook was not run", "the reference-transaction hook was not run", "needs the filter 'planted'"]
    {
        assert!(run.stderr.contains(notice), "no {notice:?} in {run}");
    }
    assert!(scratch.audit().len() > 3);
    // The same plants do go off under real Git.
    scratch.real("git status");
    assert!(scratch.path("ran").exists());
}

#[test]
fn every_setting_in_the_table_is_denied() {
    let scratch = Scratch::new("autonomous");
    for row in rows(SETTINGS) {
        let (key, value) = instance(&row, "/bin/program");
        scratch.run(&format!("git config '{key}' '{value}'")).fails(77, "no-programs");
    }
    scratch.request("git config core.fsmonitor false");
    scratch.request("git config remote.six.url 'https://[2001:db8::1]/x'");
}

#[cfg(target_os = "linux")]
#[test]
fn the_only_execve_is_the_programs_own() {
    let scratch = planted();
    scratch.real("rm .git/info/attributes sub/.git/info/attributes").success();
    let trace =
        "trace() { strace -f -qq -e trace=execve,execveat -e signal=none -A -o ../trace \"$@\"; echo >>../calls; }
        git() { trace \"$(type -P git)\" \"$@\"; }";
    let approve = "ZTAC_POLICY=review git commit --allow-empty -m Two; trace ztac approve $(ztac pending | cut -c1-16); trace ztac undo";
    scratch.run(&format!("{trace}\n{}\n{approve}", WORK.replace(" | git am", ""))).success();
    let (calls, trace) = (scratch.run("cat ../calls").stdout.len(), scratch.run("cat ../trace").success());
    let own = scratch.path("bin").display().to_string();
    // `ztac` starts itself again as its key holder, and for `undo` as its worker too.
    let is = |helper: &str, line: &str| line.contains(&format!(r#"("/proc/self/exe", ["ztac", "{helper}"]"#));
    let (workers, others): (Vec<_>, Vec<_>) = trace.lines().partition(|line| is("__worker", line));
    let (holders, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|line| is("__keys", line));
    assert!(calls > 25 && others.iter().all(|line| line.contains(&format!("execve(\"{own}/"))), "{trace}");
    assert_eq!((others.len(), workers.len(), holders.len()), (calls, 1, 2));
}
