//! Runs the repository's pre-commit or commit-msg hook, here in a cell's client and nowhere else.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use bstr::BString;

use super::{BrokerClient, in_cell, words};
use crate::base::bytes::as_path;
use crate::base::{Bytes, Context, Error, Result, text};
use crate::cell::{BrokerEndpoint, GitCopy};
use crate::cli::notice;
use crate::git::identity::Signature;
use crate::git::index::Index;
use crate::git::lfs::{self, Pointer};
use crate::git::objects::{Kind, Purpose, Spool};
use crate::git::operation::Operation;
use crate::git::plan::{ClientInput, Edit, HookCall, Selection};
use crate::git::planner::hooks::{edited, edits};
use crate::git::repo::COPY_VARIABLE;
use crate::git::{Invocation, Mode, Repo};
use crate::policy::checks::Hook;

/// A hook that edits files changes what `commit -a` would take, so its question comes once more.
const MAX_QUESTIONS: usize = 4;

struct Run<'a> {
    door: &'a BrokerEndpoint,
    repo: Repo,
    copy: GitCopy,
    call: &'a HookCall,
}

/// Fails if the hook does.
pub fn answer(door: &BrokerEndpoint, operation: &Operation, call: &HookCall) -> Result<Bytes> {
    let is_same_hook =
        |(asked, _): &&(ClientInput, Bytes)| matches!(asked, ClientInput::Hook(old) if old.hook == call.hook);
    let earlier: Vec<_> = operation.answers.iter().filter(is_same_hook).collect();
    if call.hook == Hook::PreCommit
        && let Some((_, answer)) = earlier.first()
    {
        let busy = || failed!("the files kept changing after the pre-commit hook").hint("run the command again");
        return (earlier.len() < MAX_QUESTIONS).then(|| answer.clone()).ok_or_else(busy);
    }
    let repo = operation.open()?;
    let run = Run { door, copy: GitCopy::of(&repo, door.scratch.path())?, repo, call };
    let refs = || run.copy.open().and_then(|copy| Ok((copy.refs(b"refs/")?, copy.head()?)));
    let (before, answer) = (refs()?, run.answer());
    if refs().is_ok_and(|after| after != before) {
        notice(&format!(
            "ztac: the {} hook left a stash or changed a ref, but only in its copy of the Git folder. \
             Until the cell ends, `{COPY_VARIABLE}={} git ...` works on that copy.\n",
            call.hook.name(),
            text::command(&[Bytes::of_path(&run.copy.keep())]),
        ));
    }
    answer
}

impl Run<'_> {
    fn answer(&self) -> Result<Bytes> {
        let before = self.prepare_index()?;
        if let Some((name, text)) = &self.call.message {
            let file = self.copy.file(name);
            fs::write(&file, &text.0)?;
            self.execute(Some(&file))?;
            return Ok(fs::read(&file).context(|| "cannot read what the commit-msg hook wrote")?.into());
        }
        let (outcome, copy) = (self.execute(None), self.copy.open()?);
        let Some(selection) = &self.call.selection else {
            // As in Git, what the hook staged stays staged even if it then fails.
            self.stage(&copy, &edits(&before, &*copy.index()?))?;
            return outcome.and(Ok(serde_json::to_vec(&None::<Selection>)?.into()));
        };
        outcome?;
        let after = Selection { committed: edits(&*self.repo.index()?, &*copy.index()?), ..selection.clone() };
        self.store(&copy, after.committed.iter().chain(after.staged.iter().flatten()))?;
        Ok(serde_json::to_vec(&after)?.into())
    }

    /// Gives the copy an index that holds what is to be committed, with fresh stat data.
    fn prepare_index(&self) -> Result<Index> {
        let all = self.call.selection.iter().flat_map(|selection| selection.committed.iter().cloned());
        // The broker has read these from the worktree, but stores nothing before the commit is allowed.
        let (unread, known): (Vec<Edit>, Vec<Edit>) = all.partition(|edit| self.lacks(edit).is_some());
        let (file, real) = (self.copy.file("index"), self.repo.location.index_path());
        fs::write(&file, edited(&self.repo, &known, &Index::default())?.to_bytes(self.repo.objects.hash)?)?;
        // An index's age says which of its stat data can be trusted.
        if let Ok(meta) = real.metadata() {
            fs::File::open(&file)?.set_modified(meta.modified()?)?;
        }
        let paths = bstr::concat(unread.iter().map(|edit| cat!(edit.path, "\0")));
        self.update_index(&self.copy.call, "--add --replace -q --refresh -z --stdin", paths.into())?;
        Ok(Index::clone(&*self.copy.open()?.index()?))
    }

    /// The blob of `edit`, if the repository doesn't have it.
    fn lacks(&self, edit: &Edit) -> Option<crate::git::ObjectId> {
        edit.new.filter(|(mode, id)| *mode != Mode::Submodule && !self.repo.objects.has(id.0)).map(|(_, id)| id.0)
    }

    fn update_index(&self, call: &Invocation, options: &str, input: BString) -> Result {
        let words = std::iter::once("update-index").chain(options.split(' ')).map(Bytes::from).collect();
        let call = Invocation { words, cwd: self.copy.call.cwd.clone(), ..call.clone() };
        let operation = Operation { answers: vec![(ClientInput::Stdin, input.into())], ..Operation::new(call) };
        match BrokerClient::Cell(self.door).carry_out(operation, &mut io::stderr())? {
            0 => Ok(()),
            status => Err(failed!("cannot stage files for the {} hook", self.call.hook.name()).with_status(status)),
        }
    }

    fn store<'a>(&self, copy: &Repo, edits: impl Iterator<Item = &'a Edit>) -> Result {
        let (spool, mut large) = (Spool::in_folder(self.door.scratch.path()), Vec::new());
        for (id, path) in edits.filter_map(|edit| Some((self.lacks(edit)?, &edit.path))).collect::<BTreeMap<_, _>>() {
            if let Some(pointer) = Pointer::in_blob(&copy.objects, id)?
                && lfs::has(copy, pointer)?
            {
                large.push((path.clone(), pointer));
            }
            spool.add(id, Kind::Blob, &copy.objects.blob(id)?, Purpose::Publish)?;
        }
        in_cell::store(self.door, &self.repo, &spool, &large)
    }

    /// Makes the hook's edits to the real index, as the agent could have.
    fn stage(&self, copy: &Repo, edits: &[Edit]) -> Result {
        if edits.is_empty() {
            return Ok(());
        }
        self.store(copy, edits.iter())?;
        let record = |edit: &Edit| {
            let (mode, id) = edit.new.map_or((0, copy.objects.null()), |(mode, id)| (mode.bits(), id.0));
            cat!(format!("{mode:o} {id}\t"), edit.path, "\0")
        };
        let mut call = self.copy.call.clone();
        call.env.retain(|name, _| name != COPY_VARIABLE && name != "GIT_INDEX_FILE");
        self.update_index(&call, "-z --index-info", bstr::concat(edits.iter().map(record)).into())
    }

    fn execute(&self, argument: Option<&Path>) -> Result {
        let name = self.call.hook.name();
        let hook = crate::git::hooks::installed_hook(&self.repo, name).ok_or_else(|| {
            fatal!("the {name} hook is out of this cell's reach")
                .hint("the operator can add its folder to `read` in the policy's [cell] table")
        })?;
        let start = |program: &Path, script: Option<&Path>| {
            let mut command = Command::new(program);
            command.args(script).args(argument).stdin(Stdio::null()).stdout(io::stderr());
            words::pass_on(&mut command, &self.copy.call);
            let author = Signature::parse(&self.call.author);
            let date = cat!("@", self.call.author.rsplit(|byte| *byte == b'>').next().unwrap_or_default().trim_ascii());
            let variables = [("NAME", &author.name), ("EMAIL", &author.email), ("DATE", &date)];
            command.envs(variables.map(|(part, value)| (format!("GIT_AUTHOR_{part}"), as_path(value))));
            command
                .env("GIT_PREFIX", as_path(&self.repo.prefix))
                .envs((!self.call.editing).then_some(("GIT_EDITOR", ":")));
            command.status()
        };
        let ended = match start(&hook, None) {
            // Like Git, take a file with no `#!` for a shell script.
            Err(why) if why.raw_os_error() == Some(libc::ENOEXEC) => start(Path::new("/bin/sh"), Some(&hook)),
            ended => ended,
        };
        match ended {
            Ok(ended) if ended.success() => Ok(()),
            Ok(ended) => Err(failed!("the {name} hook failed ({ended})").hint("nothing was committed")),
            Err(why) => Err(Error::failed(format!("cannot run '{}': {why}", hook.display()))
                .hint("its interpreter may be out of this cell's reach; see `read` in the policy's [cell] table")),
        }
    }
}
