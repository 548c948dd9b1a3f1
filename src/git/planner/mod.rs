//! What a verb plans with. It edits a draft, which every read through `repo` then sees, and proposes that as
//! a plan. It writes nothing, and has no say in what its plan means.

mod answers;
mod files;
mod finish;
pub mod hooks;
mod lfs;
pub mod moves;
pub mod promised;
pub mod protected;
pub mod put_back;
mod refs;
mod remote;
pub mod reverse;
mod settings;
mod signing;
pub mod stash_list;
pub mod transports;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bstr::{BStr, BString, ByteSlice};

pub use answers::Answers;

use self::lfs::Placeholder;
use super::assess::Trust;
use crate::audit::Made;
use crate::base::{Bytes, Error, Result};
use crate::git::index::Index;
use crate::git::operation::Operation;
use crate::git::plan::{ClientInput, FollowUpCommand, Hints, Id, Packing};
use crate::git::remote::push::Push;
use crate::git::remote::{Answer, Remote, RemoteRequest};
use crate::git::repo::{Area, Content, Draft, Target};
use crate::git::signer::Signer;
use crate::git::{ObjectId, Repo};
use crate::policy::checks::Hook;

/// If the verb returns an error, its output is still printed and its draft is dropped. A result that
/// changes something and yet fails, such as a conflict, sets `status` and returns `Ok`.
pub struct Planner {
    pub repo: Repo,
    pub out: Vec<u8>,
    /// It is escaped before it reaches a terminal.
    pub err: Vec<u8>,
    pub status: u8,
    pub sequel: Option<FollowUpCommand>,
    /// Lines for the person who reviews the request.
    pub notes: Vec<BString>,
    /// Each commit that was written, for the audit record.
    pub made: Vec<Made>,
    answers: Vec<(ClientInput, Bytes)>,
    question: Option<ClientInput>,
    remote_answers: Vec<Answer>,
    trust: Vec<(Bytes, Trust)>,
    query: Option<RemoteRequest>,
    failures: Vec<(Option<Bytes>, Error)>,
    /// The remote that was last read from, which is where LFS objects are looked for.
    source: Option<Remote>,
    placeholders: BTreeMap<(Area, BString), Placeholder>,
    pub push: Option<Push>,
    pub packing: Packing,
    /// `--rerere-autoupdate`.
    pub stages_reused: Option<bool>,
    pub signer: Option<Signer>,
    /// Plans `git commit` with these arguments, for a verb's `--continue`. Whoever runs the verb supplies it.
    pub commit_verb: fn(&mut Self, &[BString]) -> Result,
    /// The hooks that the caller may be asked to run, and those that it says it has.
    hooks: Vec<Hook>,
    hooks_run: Vec<Hook>,
    hooks_told: Vec<String>,
    /// What each thing was when the draft first changed it.
    old_refs: BTreeMap<BString, Option<Target>>,
    old_files: BTreeMap<(Area, BString), Option<Content>>,
    old_index: Option<Arc<Index>>,
    /// The index is to drop its record of resolved conflicts, even if no entry changes.
    forgets_resolved: bool,
    /// Files whose folders go too, if that leaves them empty.
    pruned: BTreeSet<(Area, BString)>,
    configs: BTreeSet<(Area, BString)>,
    hints: Hints,
}

/// A point in planning to come back to.
pub struct Mark(Draft, Arc<Index>);

impl Planner {
    pub fn new(repo: Repo, answers: Vec<(ClientInput, Bytes)>) -> Self {
        Self {
            repo,
            out: Vec::new(),
            err: Vec::new(),
            status: 0,
            sequel: None,
            notes: Vec::new(),
            made: Vec::new(),
            answers,
            question: None,
            remote_answers: Vec::new(),
            trust: Vec::new(),
            query: None,
            failures: Vec::new(),
            source: None,
            placeholders: BTreeMap::new(),
            push: None,
            packing: Packing::default(),
            stages_reused: None,
            signer: None,
            commit_verb: |_, _| Err(fatal!("no verb can be run here")),
            hooks: Vec::new(),
            hooks_run: Vec::new(),
            hooks_told: Vec::new(),
            old_refs: BTreeMap::new(),
            old_files: BTreeMap::new(),
            old_index: None,
            forgets_resolved: false,
            pruned: BTreeSet::new(),
            configs: BTreeSet::new(),
            hints: Hints::default(),
        }
    }

    /// With all that the operation has been answered so far. `hooks_told` are the skipped hooks that its caller knows of.
    pub fn for_operation(repo: Repo, operation: &Operation, hooks_told: Vec<String>) -> Self {
        let context = operation.context.clone();
        Self {
            remote_answers: context.remote,
            failures: context.failures,
            trust: context.trust,
            signer: context.signer,
            hooks: context.hooks,
            hooks_told,
            ..Self::new(repo, operation.answers.clone())
        }
    }

    pub fn forgo_hooks(&mut self) {
        self.hooks.clear();
    }

    /// The caller's answer. The first time, this fails, and the verb is run again once there is one.
    pub fn ask(&mut self, question: ClientInput) -> Result<Vec<u8>> {
        if let Some((_, answer)) = self.answers.iter().find(|(asked, _)| *asked == question) {
            return Ok(answer.to_vec());
        }
        self.question.get_or_insert(question);
        Err(fatal!("the caller has yet to answer"))
    }

    /// A file named on the command line, or for `-`, standard input.
    pub fn input(&mut self, name: &[u8]) -> Result<Vec<u8>> {
        self.ask(if name == b"-" {
            ClientInput::Stdin
        } else {
            ClientInput::File(Bytes::of_path(&self.repo.call.path(name)))
        })
    }

    /// `text` after the caller has edited it. `name` is Git's name for the file, such as `COMMIT_EDITMSG`.
    pub fn edit(&mut self, name: &str, text: &[u8]) -> Result<Vec<u8>> {
        let editor = chosen_editor(&self.repo, name == "git-rebase-todo")?;
        if editor == ":" || editor == "true" {
            return Ok(text.to_vec());
        }
        self.ask(ClientInput::Edit { editor: editor.into(), name: name.to_owned(), text: text.into() })
    }

    pub fn set_index(&mut self, index: Index) -> Result {
        if self.old_index.is_none() {
            self.old_index = Some(self.repo.index()?);
        }
        self.repo.index = Arc::new(index).into();
        self.repo.attributes.take();
        Ok(())
    }

    pub fn edit_index(&mut self, edit: impl FnOnce(&mut Index)) -> Result {
        let mut index = Index::clone(&*self.repo.index()?);
        edit(&mut index);
        self.set_index(index)
    }

    pub fn forget_resolved(&mut self) -> Result {
        self.forgets_resolved |= !self.repo.index()?.resolved.is_empty();
        self.edit_index(|index| index.resolved.clear())
    }

    /// Says that a stash's files have been merged into the worktree, so that they don't go with it.
    pub fn has_applied(&mut self, stash: ObjectId) {
        self.hints.applied_stashes.push(Id(stash));
    }

    pub fn mark(&self) -> Result<Mark> {
        Ok(Mark(self.repo.draft.clone(), self.repo.index()?))
    }

    /// As [`Self::rewind`] to the start of a dry run, and every new object goes too.
    pub fn abandon(&mut self, mark: Mark) {
        self.rewind(mark);
        (self.repo.objects.spool, self.repo.objects.packs) = Default::default();
    }

    /// Drops what was drafted since `mark`.
    pub fn rewind(&mut self, mark: Mark) {
        (self.repo.draft, self.repo.index) = (mark.0, mark.1.into());
        self.repo.attributes.take();
    }
}

/// The editor that the caller chose. One that the repository names is never seen here.
pub fn chosen_editor(repo: &Repo, for_todo: bool) -> Result<&BStr> {
    let own = repo.call.var("GIT_SEQUENCE_EDITOR").or(repo.config.string("sequence.editor")).filter(|_| for_todo);
    let capable = repo.call.var("TERM").is_some_and(|term| term != "dumb");
    let editor = own.or(repo.call.var("GIT_EDITOR")).or(repo.config.string("core.editor"));
    let editor = editor.or(repo.call.var("VISUAL").filter(|_| capable)).or(repo.call.var("EDITOR"));
    editor.or(capable.then_some(b"vi".as_bstr())).ok_or_else(|| {
        Error::failed("the terminal is dumb, but EDITOR is unset")
            .hint("give the message with -m or -F, or set GIT_EDITOR")
    })
}
