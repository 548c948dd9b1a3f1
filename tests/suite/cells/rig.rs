//! A scratch repository that belongs to one user, and ways to run things in and beside its cells.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::scratch::{Git, Run, Scratch, project};

const NOBODY: u32 = 65534;

pub struct Rig {
    pub scratch: Scratch,
    /// Whether commands drop from root to an ordinary user.
    pub drops: bool,
}

pub fn each_user(policy: &str, test: impl Fn(&Rig)) {
    test(&Rig::new(policy, false));
    if rustix::process::geteuid().is_root() {
        test(&Rig::new(policy, true));
    }
}

fn finish(output: std::process::Output) -> Run {
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    Run { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr }
}

/// A shell line that is still running. It is killed if the test ends first.
pub struct Background(Option<Child>);

impl Background {
    pub fn id(&self) -> u32 {
        self.0.as_ref().unwrap().id()
    }

    pub fn finish(mut self) -> Run {
        finish(self.0.take().unwrap().wait_with_output().unwrap())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

impl Rig {
    pub fn new(policy: &str, drops: bool) -> Self {
        let scratch = Scratch::new(policy);
        if drops {
            scratch.real(&format!("chown -hR {NOBODY}:{NOBODY} ..")).success();
        }
        // Real files, so that they run for any user and inside a cell too.
        let call = env!("CARGO_BIN_EXE_ztac-call");
        let install = format!(
            "cd ../bin && for name in ztac git; do from=$(readlink $name); rm $name; ln \"$from\" . || cp \"$from\" .; done \
             && ln -s ztac-git git && {{ ln '{call}' . || cp '{call}' .; }} && cp '{}'/*.py . && chmod a+r *.py",
            project("fixtures/cells").display()
        );
        scratch.real(&install).success();
        Self { scratch, drops }
    }

    /// `$ROOT` is the scratch folder, and `$SCRIPT` is `script`.
    fn command(&self, line: &str, script: &str) -> Command {
        let mut command = self.scratch.command(Git::Gateway, line);
        let root = self.scratch.root.display().to_string();
        command.env("ROOT", &root).env("SCRIPT", script.replace("$ROOT", &root));
        command.env("PATH", format!("{root}/bin:/usr/bin:/bin:/usr/local/bin"));
        if self.drops {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// Runs a shell line as the owner, with no cell.
    pub fn outside(&self, line: &str) -> Run {
        finish(self.command(line, "").output().unwrap())
    }

    pub fn inside(&self, script: &str) -> Run {
        self.cell("--name one", script)
    }

    pub fn cell(&self, options: &str, script: &str) -> Run {
        self.start(options, script).finish()
    }

    pub fn start(&self, options: &str, script: &str) -> Background {
        self.spawn(&format!("exec ztac run {options} -- bash -c \"$SCRIPT\""), script)
    }

    pub fn spawn(&self, line: &str, script: &str) -> Background {
        Background(Some(self.command(line, script).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    /// Writes the operator's policy, and gives the option that chooses it.
    pub fn policy(&self, text: &str) -> String {
        let (path, root) = (self.scratch.path("policy.toml"), self.scratch.root.display().to_string());
        std::fs::write(&path, format!("extends = '{}'\n{}", self.scratch.policy, text.replace("$ROOT", &root)))
            .unwrap();
        format!("--policy {}", path.display())
    }

    /// Checks that each probe fails in a cell, and then that the very same one succeeds outside.
    #[track_caller]
    pub fn only_outside(&self, options: &str, probes: &[&str]) {
        self.only_outside_after("", options, probes);
    }

    /// `prelude` prepares the owner's shell for both runs.
    #[track_caller]
    pub fn only_outside_after(&self, prelude: &str, options: &str, probes: &[&str]) {
        let script: String = probes.iter().map(|probe| format!("({probe}\n) >&2 && echo yes || echo no\n")).collect();
        for (place, start, wanted) in
            [("in a cell", format!("ztac run {options} --"), "no"), ("outside", "".into(), "yes")]
        {
            let run = self.spawn(&format!("{prelude}\n{start} bash -c \"$SCRIPT\""), &script).finish();
            let answers = run.success();
            assert_eq!(answers.lines().count(), probes.len(), "{run}");
            let wrong: Vec<_> = probes.iter().zip(answers.lines()).filter(|(_, answer)| *answer != wanted).collect();
            assert!(wrong.is_empty(), "{place}, dropped {}: {wrong:#?}\n{run}", self.drops);
        }
    }

    #[track_caller]
    pub fn until(&self, line: &str) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while self.outside(line).status != 0 {
            assert!(Instant::now() < deadline, "this never came true: {line}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    pub fn json(&self, line: &str) -> Vec<serde_json::Value> {
        serde_json::from_str(&self.outside(line).success()).unwrap()
    }

    /// The id of a cell's waiting request.
    pub fn pending(&self, cell: &str) -> String {
        let requests = self.json("ztac pending --json");
        requests.iter().find(|request| request["cell"] == cell).unwrap()["id"].as_str().unwrap().to_owned()
    }

    pub fn approve(&self, cell: &str) {
        self.outside(&format!("ztac approve {}", self.pending(cell))).success();
    }

    pub fn audit(&self) -> Vec<serde_json::Value> {
        self.outside("ztac audit log --json")
            .success()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// What real Git says.
    #[track_caller]
    pub fn git(&self, words: &str) -> String {
        self.outside(&format!("/usr/bin/git {words}")).success()
    }
}
