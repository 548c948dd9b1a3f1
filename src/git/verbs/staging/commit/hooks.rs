//! Where `git commit` has the caller run the repository's hooks.

use std::sync::Arc;

use bstr::BString;

use super::content::Content;
use super::options::{Options, Selection};
use crate::base::Result;
use crate::git::identity::Signature;
use crate::git::plan;
use crate::git::planner::{Planner, hooks};
use crate::policy::checks::Hook;

fn is_due(planner: &Planner, options: &Options, hook: Hook) -> bool {
    !options.args.flag("no-verify") && hooks::has_hook(planner, hook)
}

/// `content` as the hook leaves it.
pub fn pre_commit(planner: &mut Planner, options: &Options, author: &Signature, content: Content) -> Result<Content> {
    if !is_due(planner, options, Hook::PreCommit) || !hooks::is_untouched(planner) {
        return Ok(content);
    }
    // The message's file is read first, so that a retry is known for one before any hook runs again.
    options.args.value("file").map(|file| planner.input(file)).transpose()?;
    let staged = (options.selection == Selection::Only).then_some(&*content.staged);
    let selects = options.selection != Selection::Staged;
    let selection = selects.then(|| plan::Selection::of(&planner.repo, &content.committed, staged)).transpose()?;
    let Some(after) = hooks::pre_commit(planner, author, options.edit, selection)? else { return Ok(content) };
    let edited = |edits: &[plan::Edit]| hooks::edited(&planner.repo, edits, &content.staged).map(Arc::new);
    let committed = edited(&after.committed)?;
    Ok(Content { staged: after.staged.as_deref().map_or(Ok(committed.clone()), edited)?, committed })
}

/// The text of the message's file as the hook leaves it.
pub fn commit_msg(
    planner: &mut Planner,
    options: &Options,
    author: &Signature,
    content: &Content,
    file: (&str, BString),
) -> Result<BString> {
    if !is_due(planner, options, Hook::CommitMsg) {
        return Ok(file.1);
    }
    let selects = options.selection != Selection::Staged;
    let selection = selects.then(|| plan::Selection::of(&planner.repo, &content.committed, None)).transpose()?;
    hooks::commit_msg(planner, author, options.edit, selection, file)
}
