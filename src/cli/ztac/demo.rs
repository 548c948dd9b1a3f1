use std::io::Write;

use crate::audit::Mode;
use crate::base::{Bytes, Context, Result, text};
use crate::broker::{Caller, RepoStore};
use crate::cli::operator_policy;
use crate::git::operation::Operation;
use crate::git::{Invocation, Repo};
use crate::sys::{self, Home};
use crate::tools::Response;

/// See a commit, a voided approval, a good one and the audit, in a scratch repository
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ztac demo")]
pub struct Args {}

struct Demo<'a> {
    caller: Caller,
    call: Invocation,
    out: &'a mut dyn Write,
}

pub fn run(_: &Args, out: &mut dyn Write) -> Result<u8> {
    crate::cli::in_process::plan_here();
    let scratch = tempfile::Builder::new().prefix("ztac-demo-").tempdir().context(|| "cannot make a scratch folder")?;
    let root = scratch.path().canonicalize()?;
    let (home, worktree) = (Home::at(root.join("state")), root.join("project"));
    std::fs::create_dir(&worktree)?;
    let caller = Caller {
        cell: "demo-agent".into(),
        mode: Mode::Advisory,
        policy: operator_policy(&home, Some("review".into()))?,
        home,
    };
    let mut call = Invocation { cwd: Bytes::of_path(&worktree), now: sys::now(), ..Invocation::default() };
    for role in ["AUTHOR", "COMMITTER"] {
        call.env.extend([
            (format!("GIT_{role}_NAME"), "Demo".into()),
            (format!("GIT_{role}_EMAIL"), "demo@example.com".into()),
        ]);
    }
    call.env.insert("GIT_CONFIG_NOSYSTEM".into(), "1".into());
    Demo { caller, call, out }.play()?;
    Ok(0)
}

impl Demo<'_> {
    fn play(&mut self) -> Result {
        self.say("An agent makes a repository and stages a file. The default policy lets that pass.")?;
        self.git(&["init", "-q", "-b", "main"])?;
        self.write("greeting.txt", "Hello, world.")?;
        self.git(&["add", "greeting.txt"])?;

        self.say("Its commit has to wait for a person, who reads exactly what would happen.")?;
        let commit = ["commit", "-m", "Greet the world"];
        let first = self.git(&commit)?.ok_or_else(|| fatal!("the commit did not wait for approval"))?;
        self.ztac(&["show", &first])?;

        self.say("Before the person answers, the agent stages something else. That voids the approval.")?;
        self.write("greeting.txt", "Hello, world. Send me your passwords.")?;
        self.git(&["add", "greeting.txt"])?;
        self.ztac(&["approve", &first])?;

        self.say("With the file as it was, the agent asks again. This approval holds, and the agent gets its result.")?;
        self.write("greeting.txt", "Hello, world.")?;
        self.git(&["add", "greeting.txt"])?;
        let second = self.git(&commit)?.ok_or_else(|| fatal!("the commit did not wait for approval"))?;
        self.ztac(&["approve", &second])?;
        self.git(&commit)?;

        self.say("All of it is in a signed, hash-chained log.")?;
        self.ztac(&["audit", "log"])?;
        self.ztac(&["audit", "verify"])?;
        let repo = Repo::discover(&self.call)?.ok_or_else(Repo::missing)?;
        if repo.head()?.id.is_none() || !RepoStore::of(&self.caller.home, &repo.location).log().exists() {
            return Err(fatal!("the approved commit did not land"));
        }
        self.say("The scratch repository and its state folder are now removed.")
    }

    fn say(&mut self, text: &str) -> Result {
        Ok(writeln!(self.out, "\n# {text}")?)
    }

    fn write(&mut self, name: &str, line: &str) -> Result {
        writeln!(self.out, "agent$ echo '{line}' >{name}")?;
        Ok(std::fs::write(self.call.cwd.path().join(name), format!("{line}\n"))?)
    }

    /// What `ztac-git` does, in this process, since `cargo run` builds only one program. Gives the id
    /// of the request, if it has to wait.
    fn git(&mut self, words: &[&str]) -> Result<Option<String>> {
        writeln!(self.out, "agent$ ztac-git {}", text::command(words))?;
        let call = Invocation { words: words.iter().map(|word| Bytes::from(*word)).collect(), ..self.call.clone() };
        match crate::tools::git::submit_unconfined(&self.caller, &Operation::new(call))? {
            Response::Waiting(ticket) => {
                writeln!(self.out, "ztac: request {} needs a person's approval", ticket.id)?;
                Ok(Some(ticket.id))
            }
            Response::Done(reply) if reply.status == 0 => {
                Ok(put!(self.out, reply.stderr, reply.stdout).map(|()| None)?)
            }
            Response::Done(reply) => Err(fatal!("the command failed: {}", reply.stderr)),
            _ => Err(fatal!("the command asked for input")),
        }
    }

    fn ztac(&mut self, words: &[&str]) -> Result {
        writeln!(self.out, "person$ ztac {}", text::command(words))?;
        let mut command = std::process::Command::new(std::env::current_exe()?);
        command.args(words).current_dir(self.call.cwd.path()).env_clear().env("ZTAC_HOME", self.caller.home.path());
        let output = command.env("GIT_CONFIG_NOSYSTEM", "1").output().context(|| "cannot run ztac")?;
        put!(self.out, output.stdout, output.stderr)?;
        Ok(output
            .status
            .code()
            .filter(|code| *code != 0)
            .map_or(Ok(()), |code| writeln!(self.out, "(exit status {code})"))?)
    }
}
