//! The tool that writes or removes one file. Its plan is a repository's, so it has a journal and can be undone.

use std::sync::Arc;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::roots::{Found, Roots, check_size};
use crate::approval::Authorized;
use crate::base::{Bytes, Digest, Result};
use crate::broker::{
    Assessment, CallContext, Caller, Comparison, Executed, Execution, Folders, Intent, Job, Taint, Tool,
};
use crate::git::objects::Spool;
use crate::git::operation::Operation;
use crate::git::plan::{Changes, FileChange, Planned, Proposed};
use crate::git::repo::Content;
use crate::git::worktree::Hashing;
use crate::git::{Mode, Repo, assess};
use crate::model::Reply;
use crate::policy::{Effect, Kind, Place};
use crate::sys::FileKind;
use crate::tools::made_from::MadeFrom;
use crate::tools::repository::RepoPlan;
use crate::tools::repository::results::{self, PostApplyState};

pub struct Editor;

#[derive(Clone, Serialize, Deserialize)]
pub struct Edit {
    pub from: MadeFrom,
    /// Absolute.
    pub path: Bytes,
    /// With none, the file is removed.
    pub content: Option<Bytes>,
}

pub struct ProposedEdit {
    /// Its spool has the new content.
    repo: Repo,
    found: Found,
    files: Vec<FileChange>,
}

impl Editor {
    fn operation(&self, context: &CallContext, call: &Edit) -> Operation {
        Operation::new(call.from.invocation(context, &self.command(call)))
    }
}

impl Tool for Editor {
    const NAME: Option<&'static str> = Some("edit");
    type Call = Edit;
    type Proposed = ProposedEdit;
    type Plan = RepoPlan;

    fn command(&self, call: &Edit) -> Vec<Bytes> {
        let verb = if call.content.is_some() { "write" } else { "remove" };
        vec!["ztac".into(), "file".into(), verb.into(), call.path.clone()]
    }

    fn plan(&self, job: &Job<'_>, call: &Edit) -> Result<ProposedEdit> {
        let mut repo = Repo::open(&self.operation(job.context, call).call, job.context.location.clone())?;
        repo.objects.spool = Arc::new(Spool::in_folder(&job.store.folder));
        let (roots, path) = (Roots::of(job.policy, job.context, &job.store.home), &call.path);
        let Some(content) = &call.content else {
            let found = roots.for_removing(path)?;
            return Ok(ProposedEdit { files: vec![remove(&repo, &found, path)?], repo, found });
        };
        check_size(content.len(), path)?;
        let found = roots.for_writing(path)?;
        Ok(ProposedEdit { files: write(&repo, &found, path, content)?, repo, found })
    }

    /// An edit is judged as one, and not as a Git command that discards work.
    fn assess(&self, job: &Job<'_>, call: &Edit, edit: ProposedEdit) -> Result<Assessment<RepoPlan>> {
        let ProposedEdit { repo, found, files } = edit;
        if files.is_empty() {
            return Ok(Assessment::Nothing(Reply::default()));
        }
        let operation = self.operation(job.context, call);
        let proposed = Proposed::of(Changes { files, ..Changes::default() }, repo.objects.hash);
        let assessed = assess::assess(&operation.basis(&repo.location), proposed, repo.objects.spool.clone())?;
        let Planned::Ready(mut prepared) = assessed else {
            return Err(failed!("this partial clone lacks an object that the edit is judged by")
                .hint("run `git diff HEAD`, which fetches it, and try again"));
        };
        let mut effect = found.effect(Kind::FileWrite, call.content.as_ref().map_or(0, |content| content.len()));
        let sink = Place::Path(found.whole.clone());
        for label in Taint::of(&job.store.home, job.cell).labels()? {
            if call.content.is_some() && !job.policy.lets_reach(&label, &sink, job.context.location.top()) {
                let note =
                    format!("DECLASSIFIES: data labelled '{}' may reach '{}'", label.label, found.whole.display());
                prepared.plan.review.notes.push(note.into());
                effect.declassifies = true;
            }
        }
        prepared.plan.review.effects = vec![effect.describe().into()];
        prepared.plan.review.lost_files.clear();
        prepared.effects = vec![Effect { displaces: prepared.plan.displaced.bytes, ..effect }];
        RepoPlan::assess(job, operation, *prepared)
    }

    fn execute(&self, execution: Execution<'_>, intent: Authorized<Intent<Edit, RepoPlan>>) -> Result<Executed> {
        let operation = intent.proposal.plan.operation.clone();
        RepoPlan::apply(execution, intent, operation, None)
    }

    fn key(&self, cell: &str, context: &CallContext, call: &Edit) -> Result<Digest> {
        call.from.key(cell, context, &self.command(call), call.content.clone())
    }

    fn folders(&self, caller: &Caller, context: &CallContext) -> Folders {
        Roots::of(&caller.policy, context, &caller.home).into_folders()
    }

    fn compare(&self, job: &Job<'_>, retry: &Edit, left: Value) -> Result<Comparison> {
        let left: PostApplyState = serde_json::from_value(left)?;
        match left.compare(job.store, &self.operation(job.context, retry), &job.context.location)? {
            results::Comparison::Same => Ok(Comparison::Same),
            results::Comparison::Different | results::Comparison::Needs(_) => Ok(Comparison::Different),
        }
    }

    fn after_loading(&self, context: &CallContext, call: &Edit, plan: &mut RepoPlan) {
        plan.operation = self.operation(context, call);
    }
}

fn change(found: &Found, path: &[u8], old: Option<Content>, new: Option<Content>) -> FileChange {
    FileChange { area: found.area.clone(), path: path.into(), old, new, blob: None, config: false }
}

/// What is there now, which the plan is bound to.
fn present(repo: &Repo, found: &Found, path: &Bytes) -> Result<Option<Content>> {
    if found.root()?.meta(&found.inside)?.is_some_and(|meta| meta.kind == FileKind::Special) {
        return Err(failed!("'{path}' is a device, pipe or socket"));
    }
    repo.on_disk(&found.area, &found.inside, Hashing::Only)
}

/// Each missing folder is in the plan too, so that undo takes it away again.
fn write(repo: &Repo, found: &Found, path: &Bytes, content: &[u8]) -> Result<Vec<FileChange>> {
    let mut files = Vec::new();
    for folder in found.inside.find_iter("/").map(|end| &found.inside[..end]) {
        match found.root()?.meta(folder)?.map(|meta| meta.kind) {
            Some(FileKind::Folder) => {}
            None => files.push(change(found, folder, None, Some(Content::new(Mode::Tree, repo.objects.null())))),
            Some(_) => {
                return Err(fatal!("cannot write below '{}': it is a file or a link, not a folder", folder.as_bstr())
                    .hint("move it away"));
            }
        }
    }
    let old = present(repo, found, path)?;
    if old.is_some_and(|old| !old.mode.is_regular()) {
        return Err(failed!("'{path}' is not a regular file").hint("remove it first"));
    }
    let id = repo.objects.hold(content)?;
    // The file keeps its permissions.
    let new = Some(old.map_or(Content::new(Mode::File, id), |old| Content { id, ..old }));
    if !Content::same(old, new) {
        files.push(change(found, &found.inside, old, new));
    }
    Ok(files)
}

fn remove(repo: &Repo, found: &Found, path: &Bytes) -> Result<FileChange> {
    let old = present(repo, found, path)?.ok_or_else(|| failed!("there is no file '{path}'"))?;
    if let Some(folder) = found.root()?.folder(&found.inside)?
        && !folder.list()?.is_empty()
    {
        return Err(failed!("the folder '{path}' is not empty").hint("remove what it holds first"));
    }
    Ok(change(found, &found.inside, Some(old), None))
}
