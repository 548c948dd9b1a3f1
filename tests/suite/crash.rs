//! Interrupts apply at each of its write steps. The next command must leave all of it or none.
#![cfg(debug_assertions)]

mod objects;
mod pushes;
mod random;
mod recovery;
mod signals;

use std::cell::RefCell;
use std::collections::HashMap;
use std::process::Stdio;
use std::time::Instant;

use crate::parity::{Scene, difference};
use crate::scratch::{Git, Scratch};

/// Two branches between which a file and a folder swap, a link changes and a file goes.
const SCENE: &str = "
    git init -q && mkdir folder && echo a >folder/a && echo b >file && echo c >gone && echo d >edited && ln -s file link
    git add . && git commit -qm One && git switch -qc other && git rm -qr folder file gone link
    mkdir file && echo a >folder && echo b >file/b && echo D >edited && ln -s edited link
    git add . && git commit -qm Two && git switch -q main && git branch packed && git pack-refs --all && echo dirty >gone";

/// The repository, and any temporary file that is left in it.
fn picture(scratch: &Scratch) -> String {
    scratch.snapshot() + &scratch.real("find . -name '.ztac-*'").success()
}

/// The first write step at which a kill of `line` finds that `moment` has come. `moment` is a test for real Git's shell
/// that goes on holding once it does. Each try starts afresh, and runs `setup` first.
fn first_step(scene: &Scene, setup: &str, line: &str, moment: &str) -> usize {
    let steps: Vec<usize> = (1..128).collect();
    let is_too_early = |step: &usize| {
        scene.reset();
        scene.0.run(&format!("{setup}\nZTAC_TEST_FAULT=kill:{step} {line}"));
        scene.0.real(moment).status != 0
    };
    steps[steps.partition_point(is_too_early)]
}

/// Starts afresh, and leaves `line` killed as soon as `moment` has come.
#[track_caller]
fn kill_once(scene: &Scene, line: &str, moment: &str) {
    thread_local! {
        static STEPS: RefCell<HashMap<String, usize>> = RefCell::default();
    }
    let key = format!("{} {line} {moment}", scene.0.root.display());
    let step = STEPS.with_borrow_mut(|steps| *steps.entry(key).or_insert_with(|| first_step(scene, "", line, moment)));
    scene.reset();
    let run = scene.0.run(&format!("ZTAC_TEST_FAULT=kill:{step} {line}; exit $?"));
    assert_eq!(run.status, 137, "{line} ended before `{moment}` held: {run}");
}

struct Trial {
    scene: Scene,
    line: &'static str,
    before: String,
    after: String,
}

impl Trial {
    fn new(setup: &str, line: &'static str) -> Self {
        // The keys and the log are made beforehand, so that the steps are those of apply.
        let scene = Scene::new(&format!("{SCENE}\n{setup}"));
        scene.0.run("git branch first").success();
        // Each reset copies the repository. A label with no identity goes to whichever one is at its path.
        let label = scene.0.real("echo ../state/repositories/*/repository.json").success();
        let label = scene.0.path("repo").join(label);
        let mut fields: serde_json::Value = serde_json::from_slice(&std::fs::read(&label).unwrap()).unwrap();
        fields.as_object_mut().unwrap().remove("identity").unwrap();
        std::fs::write(label, fields.to_string()).unwrap();
        scene.0.run("rm -rf ../.start && mkdir ../.start && cp -a ../* ../.start/").success();
        scene.reset();
        let before = picture(&scene.0);
        scene.0.run(line).success();
        let after = picture(&scene.0);
        assert_ne!(before, after);
        Self { scene, line, before, after }
    }

    /// Whether the change is there once the next command has run. The log must agree.
    fn landed(&self, how: &str) -> bool {
        let scratch = &self.scene.0;
        scratch.run("git rev-parse HEAD").success();
        let now = picture(scratch);
        assert!(now == self.before || now == self.after, "{how} left half:\n{}", difference(&self.before, &now));
        let log = scratch.run("ztac audit log --json && ztac audit verify").success();
        let applied = log.matches("\"outcome\":\"applied\"").count() - 1;
        assert!(applied == usize::from(now == self.after) && !log.contains("\"outside\""), "{how}:\n{log}");
        now == self.after
    }

    fn interrupt_every_step(&self) {
        let mut outcomes = [0, 0];
        for step in 1.. {
            let mut finished = false;
            // A failure is transient at odd steps and lasts at even ones.
            for fault in ["kill", if step % 2 == 1 { "fail" } else { "full" }] {
                self.scene.reset();
                let how = format!("ZTAC_TEST_FAULT={fault}:{step} {}", self.line);
                let run = self.scene.0.run(&how);
                let landed = self.landed(&how);
                assert!(landed || run.status != 0, "{how} said that it succeeded");
                assert!(fault == "kill" || run.status == 0 || run.stderr.contains("No space left"), "{how}: {run}");
                outcomes[usize::from(landed)] += 1;
                finished |= fault == "kill" && run.status == 0;
            }
            if finished {
                break;
            }
        }
        assert!(outcomes[0] > 20 && outcomes[1] > 2, "{outcomes:?}");
    }
}

#[test]
fn a_commit_is_whole_or_absent() {
    Trial::new("", "git commit -qam Three").interrupt_every_step();
}

#[test]
fn a_forced_checkout_is_whole_or_absent() {
    Trial::new("", "git checkout -qfb new other").interrupt_every_step();
}

#[test]
fn a_rename_of_a_packed_branch_is_whole_or_absent() {
    Trial::new("git config branch.packed.remote origin", "git branch -m packed packed/renamed").interrupt_every_step();
}

#[test]
fn a_rename_in_ref_tables_is_whole_or_absent() {
    let setup = "rm -r .git/logs && git refs migrate --ref-format=reftable && git commit -q --allow-empty -m Logged";
    Trial::new(setup, "git branch -m renamed").interrupt_every_step();
}

#[test]
fn a_kill_at_any_moment_leaves_all_or_nothing() {
    let many = "mkdir many && for n in $(seq 150); do echo $n >many/$n; done";
    let trial = Trial::new(many, "exec git stash -qu");
    trial.scene.reset();
    let start = Instant::now();
    trial.scene.0.run(trial.line).success();
    let (duration, mut random) = (start.elapsed(), fastrand::Rng::with_seed(3));
    for _ in 0..25 {
        trial.scene.reset();
        let mut child = trial.scene.0.command(Git::Gateway, trial.line).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(duration.mul_f64(random.f64()));
        child.kill().unwrap();
        child.wait().unwrap();
        trial.landed("SIGKILL");
    }
}

#[test]
fn files_that_threads_share_out_are_written_all_or_not_at_all() {
    let many = "mkdir many && for n in $(seq 100); do echo $n >many/$n; done && git add many && sed -i s/$/x/ many/*";
    let trial = Trial::new(many, "git restore many");
    // Each file takes two steps to stage and one to rename.
    for how in ["fail:40", "full:120", "kill:190", "fail:260"] {
        trial.scene.reset();
        assert_ne!(trial.scene.0.run(&format!("ZTAC_TEST_FAULT={how} {}", trial.line)).status, 0, "{how}");
        assert!(!trial.landed(how), "{how}");
        assert_eq!(trial.scene.0.real("ls -A many | wc -l").success().trim(), "100", "{how}");
    }
}

#[test]
fn recovery_keeps_an_edit_made_since() {
    let trial = Trial::new("", "git checkout -qf other");
    let scratch = &trial.scene.0;
    let written = (1..200).any(|step| {
        trial.scene.reset();
        scratch.run(&format!("ZTAC_TEST_FAULT=kill:{step} {}", trial.line));
        scratch.run("cat edited").success() == "D"
    });
    assert!(written);
    assert_eq!(
        scratch.run("echo mine >edited && git branch --show-current && cat edited gone").success(),
        "main\nmine\ndirty"
    );
}

#[test]
fn an_interrupted_approval_happens_once() {
    let mut scene = Scene::new(SCENE);
    scene.0.policy = "review".into();
    let (scratch, line) = (&scene.0, "git commit -qam Three");
    scratch.request(line);
    // Each try takes up where the one before was killed, so recovery is interrupted too. A rollback can
    // leave a packed ref loose, and then the request is offered again.
    let tries = (1..200).map_while(|step| {
        let id = scratch.pending().pop()?["id"].as_str()?.to_owned();
        Some(scratch.run(&format!("ZTAC_TEST_FAULT=kill:{step} ztac approve {id}; exit $?")).status)
    });
    assert!(tries.filter(|status| *status == 137).count() > 10);
    scratch.run(&format!("{line} && ztac audit verify")).success();
    assert_eq!(scratch.real("git log --format=%s && git status -s && git fsck --no-dangling").success(), "Three\nOne");
    assert_eq!(scratch.audit().iter().filter(|record| record["outcome"] == "applied").count(), 1);
}

/// A file system of 256 KiB, in a namespace of the test's own, which the change doesn't fit in.
#[cfg(target_os = "linux")]
#[test]
fn a_really_full_disk_changes_nothing() {
    let scratch = Scratch::new("allow-all");
    scratch.real("rm -r .git/hooks && git switch -qc big && head -c 999999 /dev/zero >z && git rm -qr src && git add z && git commit -qm Big && git switch -q main").success();
    let script = "
        mkdir ../small && mount -t tmpfs -o size=256k none ../small && cp -a . ../small/repo && cd ../small/repo || exit 9
        look() { find . -type f ! -name index -exec cksum {} + | sort -k3; find . -type l; git ls-files -s; }
        before=$(look); git switch big; status=$?
        test \"$before\" = \"$(look)\" && ztac audit verify && exit $status";
    std::fs::write(scratch.path("full.sh"), script).unwrap();
    scratch.run("unshare --user --map-root-user --mount bash ../full.sh").fails(128, "free some disk space");
}
