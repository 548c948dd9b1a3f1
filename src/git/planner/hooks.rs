//! The repository's own pre-commit and commit-msg hooks, as questions that a cell's client answers.
//!
//! An answer is the cell's word, like a message or a staged file: it decides what is asked for, never what is allowed.

use bstr::BString;

use super::Planner;
use crate::base::{Context, Hasher, Result};
use crate::git::identity::Signature;
use crate::git::index::{self, Entry, Index};
use crate::git::plan::{ClientInput, Edit, HookCall, Id, Selection, check_path};
use crate::git::{Mode, Repo};
use crate::policy::checks::Hook;

/// What turns `old` into `new`. Conflicts and paths that are only meant to be added count as absent.
pub fn edits(old: &Index, new: &Index) -> Vec<Edit> {
    let value = |stages: &[Entry]| {
        let entry = stages.first().filter(|entry| entry.stage == 0 && !entry.flags.intent_to_add);
        entry.map(|entry| (entry.mode, Id(entry.id)))
    };
    let changed = index::pair(old, new).filter(|(old, new)| value(old) != value(new) || new.is_empty());
    changed
        .filter_map(|(old, new)| Some(Edit { path: old.first().or(new.first())?.path.clone(), new: value(new) }))
        .collect()
}

/// `repo`'s index with `edits`. An entry that `fresh` has too keeps its stat data and flags.
pub fn edited(repo: &Repo, edits: &[Edit], fresh: &Index) -> Result<Index> {
    let (mut index, mut added) = (Index::clone(&*repo.index()?), Vec::new());
    for Edit { path, new } in edits {
        let Some((mode, Id(id))) = *new else { continue };
        check_path(path, mode)?;
        if mode != Mode::Submodule
            && !(mode.is_blob() && repo.objects.header(id)?.is_some_and(|(kind, _)| kind.is_blob()))
        {
            return Err(fatal!("a hook staged '{path}' as {id}, and there is no such blob"));
        }
        let same = fresh.get(path).filter(|entry| (entry.mode, entry.id) == (mode, id) && !entry.flags.intent_to_add);
        added.push(same.cloned().unwrap_or_else(|| Entry::new(path.0.clone(), mode, id)));
    }
    index.remove(edits.iter().filter(|edit| edit.new.is_none()).map(|edit| edit.path.0.clone()));
    index.add(added);
    Ok(index)
}

impl Selection {
    pub fn of(repo: &Repo, committed: &Index, staged: Option<&Index>) -> Result<Self> {
        let (index, mut base) = (repo.index()?, Hasher::new("ztac-git selection 1"));
        base.field(repo.head_tree()?.as_slice());
        for entry in index.entries() {
            base.field(&entry.path)
                .field(entry.id.as_slice())
                .field([entry.stage])
                .field(entry.mode.bits().to_be_bytes());
        }
        let staged = staged.map(|staged| edits(&index, staged));
        Ok(Self { base: base.finish(), committed: edits(&index, committed), staged })
    }
}

/// Whether the policy has the caller run `hook`, and the repository has it.
pub fn has_hook(planner: &Planner, hook: Hook) -> bool {
    planner.hooks.contains(&hook) && crate::git::hooks::installed_hook(&planner.repo, hook.name()).is_some()
}

/// Whether the caller sees the index and refs that this plan does, as a pre-commit hook must.
pub fn is_untouched(planner: &Planner) -> bool {
    planner.old_index.is_none() && planner.old_refs.is_empty()
}

fn run_hook(planner: &mut Planner, call: HookCall) -> Result<Vec<u8>> {
    let hook = call.hook;
    let answer = planner.ask(ClientInput::Hook(Box::new(call)))?;
    planner.hooks_run.push(hook);
    Ok(answer)
}

/// Gives `selection` as the hook left it. With none, the caller has staged what the hook did.
pub fn pre_commit(
    planner: &mut Planner,
    author: &Signature,
    editing: bool,
    selection: Option<Selection>,
) -> Result<Option<Selection>> {
    let base = selection.as_ref().map(|selection| selection.base);
    let call = HookCall { hook: Hook::PreCommit, author: author.line().into(), editing, selection, message: None };
    let answer = run_hook(planner, call)?;
    let after: Option<Selection> = serde_json::from_slice(&answer).context(|| "the hook's answer is malformed")?;
    if after.as_ref().map(|selection| selection.base) != base {
        return Err(failed!("the index or HEAD changed while the pre-commit hook ran").hint("run the command again"));
    }
    Ok(after)
}

/// `text`, from the file `name`, as the hook left it.
pub fn commit_msg(
    planner: &mut Planner,
    author: &Signature,
    editing: bool,
    selection: Option<Selection>,
    (name, text): (&str, BString),
) -> Result<BString> {
    let message = Some((name.to_owned(), text.into()));
    run_hook(planner, HookCall { hook: Hook::CommitMsg, author: author.line().into(), editing, selection, message })
        .map(Into::into)
}
