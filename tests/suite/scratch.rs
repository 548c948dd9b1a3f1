//! A scratch folder with its own home, state folder and `git` on PATH.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

/// Its full path. With a bare name and a changed PATH, each start would fork the whole test program.
static BASH: LazyLock<PathBuf> = LazyLock::new(|| {
    let folders = std::env::var_os("PATH").unwrap();
    std::env::split_paths(&folders).map(|folder| folder.join("bash")).find(|path| path.is_file()).unwrap()
});

/// Which program answers to `git`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Git {
    Real,
    Gateway,
}

pub struct Scratch {
    _folder: TempDir,
    pub root: PathBuf,
    /// `ZTAC_POLICY`.
    pub policy: String,
}

pub struct Run {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Run {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    /// Its trimmed output, once it has been seen to succeed.
    #[track_caller]
    pub fn success(&self) -> String {
        assert_eq!(self.status, 0, "{self}");
        self.text().trim_end().to_owned()
    }

    #[track_caller]
    pub fn fails(&self, status: i32, saying: &str) {
        assert!(self.status == status && self.stderr.contains(saying), "expected {status} and {saying:?}, got {self}");
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit {}\n--- stdout\n{}--- stderr\n{}", self.status, self.text(), self.stderr)
    }
}

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Cargo has a variable for it too, but the hyphen in that name doesn't survive a compiler wrapper that is a shell script.
pub fn gateway_program() -> PathBuf {
    Path::new(env!("CARGO_BIN_EXE_ztac")).with_file_name("ztac-git")
}

impl Scratch {
    /// Commands run in `repo/`, which is an empty folder so far. Clients don't wait for approval.
    pub fn empty(policy: &str) -> Self {
        let folder = tempfile::Builder::new().prefix("ztac-test-").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["repo", "home", "bin"] {
            std::fs::create_dir(root.join(name)).unwrap();
        }
        std::os::unix::fs::symlink(gateway_program(), root.join("bin/git")).unwrap();
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_ztac"), root.join("bin/ztac")).unwrap();
        std::fs::write(root.join("home/.gitconfig"), include_str!("../../fixtures/gitconfig")).unwrap();
        Self { _folder: folder, root, policy: policy.to_owned() }
    }

    /// A repository with one commit, of `a.txt`, `src/b.txt` and a `.gitignore` for `*.log`.
    pub fn new(policy: &str) -> Self {
        let scratch = Self::empty(policy);
        scratch
            .real("git init -q && mkdir src && echo one >a.txt && echo two >src/b.txt && echo '*.log' >.gitignore")
            .success();
        scratch.real("git add . && git commit -qm Start").success();
        scratch
    }

    /// As [`Self::new`], under an operator's policy file with this text.
    pub fn with_policy(text: &str) -> Self {
        let mut scratch = Self::new("");
        scratch.policy = scratch.path("policy.toml").display().to_string();
        std::fs::write(&scratch.policy, text).unwrap();
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// A shell line, with a fixed date and nothing of the tester's environment but PATH.
    pub fn command(&self, git: Git, line: &str) -> Command {
        let path = std::env::var("PATH").unwrap();
        let mut command = Command::new(&*BASH);
        command.args(["-c", line]).current_dir(self.path("repo")).stdin(Stdio::null()).env_clear();
        command.env("PATH", if git == Git::Gateway { format!("{}:{path}", self.path("bin").display()) } else { path });
        command.env("HOME", self.path("home")).env("ZTAC_HOME", self.path("state")).env("ZTAC_POLICY", &self.policy);
        command.envs([
            ("ZTAC_WAIT", "0"),
            ("TZ", "UTC"),
            ("LC_ALL", "C"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_EDITOR", "true"),
        ]);
        command.envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "1720000000 +0200")));
        command
    }

    pub fn with(&self, git: Git, line: &str) -> Run {
        let output = self.command(git, line).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        Run { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr }
    }

    /// Runs a shell line in which `git` is the gateway, and `ztac` is on PATH.
    pub fn run(&self, line: &str) -> Run {
        self.with(Git::Gateway, line)
    }

    /// Runs a shell line in which `git` is real Git.
    pub fn real(&self, line: &str) -> Run {
        self.with(Git::Real, line)
    }

    /// Runs a line that has to wait for approval, and gives its request's id.
    #[track_caller]
    pub fn request(&self, line: &str) -> String {
        let run = self.run(line);
        run.fails(75, "ztac: request ");
        run.stderr.split("ztac: request ").nth(1).unwrap()[..16].to_owned()
    }

    pub fn pending(&self) -> Vec<serde_json::Value> {
        serde_json::from_str(&self.run("ztac pending --json").success()).unwrap()
    }

    #[track_caller]
    pub fn undo_all(&self) {
        self.run("while ztac undo; do :; done; ztac undo").fails(1, "nothing to undo");
    }

    /// As [`Self::snapshot`], without reflogs other than the stash's, and without `ORIG_HEAD`.
    pub fn work(&self) -> String {
        let snapshot = self.snapshot().replace(self.root.to_str().unwrap(), "");
        let kept = |line: &&str| {
            line.starts_with("logs/refs/stash") || !(line.starts_with("logs/") || line.starts_with("ORIG_HEAD"))
        };
        snapshot.split_inclusive('\n').filter(kept).collect()
    }

    /// The audit log's records.
    pub fn audit(&self) -> Vec<serde_json::Value> {
        self.run("ztac audit log --json").success().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The repository as real Git and the file system have it.
    pub fn snapshot(&self) -> String {
        let run = self.real(include_str!("../../fixtures/parity/snapshot.sh"));
        run.stdout.split(|byte| *byte == b'\n').map(|line| format!("{}\n", line.escape_ascii())).collect()
    }
}
