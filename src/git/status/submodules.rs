//! The lists of commits that `status.submoduleSummary` asks for.

use std::collections::HashSet;

use bstr::BString;

use super::Status;
use super::writer::StatusWriter;
use crate::base::Result;
use crate::git::diff::{Change, Side};
use crate::git::objects::Commit;
use crate::git::submodule::{Ignore, Modules};
use crate::git::{Mode, ObjectId, Repo, revision};

const DIGITS: usize = 7;

/// How many commits to list for each submodule.
fn limit(repo: &Repo) -> Result<usize> {
    match repo.config.integer("status.submoduleSummary") {
        Ok(count) => Ok(count.unwrap_or(0).try_into().unwrap_or(usize::MAX)),
        Err(_) => Ok(if repo.config.bool_or("status.submoduleSummary", false)? { usize::MAX } else { 0 }),
    }
}

pub fn print(status: &Status, pen: &mut StatusWriter) -> Result {
    let (repo, limit) = (pen.repo, limit(pen.repo)?);
    if limit == 0 || pen.options.submodules == Some(Ignore::All) {
        return Ok(());
    }
    let modules = Modules::load(repo)?;
    // Git has nothing to say of what is staged when a first commit is amended.
    let compared = status.base.is_some() || !pen.options.amends();
    let staged: Vec<&Change> =
        status.items.values().filter_map(|item| item.staged.as_ref().filter(|_| compared)).collect();
    let moved = status.items.values().filter(|item| item.moved).filter_map(|item| item.unstaged.as_ref()).collect();
    for (title, changes) in
        [("Submodule changes to be committed:", staged), ("Submodules changed but not updated:", moved)]
    {
        let mut text = BString::default();
        for change in changes.into_iter().filter(|change| change.similarity().is_none()) {
            let is_submodule =
                [&change.old, &change.new].into_iter().flatten().all(|side| side.mode == Mode::Submodule);
            if is_submodule && (change.old.is_none() || modules.ignore(repo, change.path())? != Some(Ignore::All)) {
                text.extend(summary(repo, change, pen.path(change.path()), limit)?.iter());
            }
        }
        if !text.is_empty() {
            let text = cat!(title, "\n\n", text);
            pen.out
                .write_all(&pen.options.comments.as_ref().map(|comments| comments.comment(&text)).unwrap_or(text))?;
        }
    }
    Ok(())
}

/// The commits from `tip` down its first parents, as far as `other` doesn't have them.
fn own_commits(repo: &Repo, tip: Option<ObjectId>, other: Option<ObjectId>) -> Result<Vec<Commit>> {
    let own: HashSet<ObjectId> = revision::range(repo, tip.as_slice(), other.as_slice())?.into_iter().collect();
    let (mut commits, mut next) = (Vec::new(), tip);
    while let Some(id) = next.filter(|id| own.contains(id) && commits.len() < own.len()) {
        next = commits.push_mut(repo.commit(id)?).parents.first().copied();
    }
    Ok(commits)
}

/// `path` is the submodule's as it is shown.
pub fn summary(repo: &Repo, change: &Change, path: BString, limit: usize) -> Result<BString> {
    let inner = repo.nested(change.path())?;
    let head = inner.as_ref().map(Repo::head).transpose()?.and_then(|head| head.id);
    let id = |side: &Option<Side>| side.as_ref().and_then(|side| if side.id.is_null() { head } else { Some(side.id) });
    let (old, new) = (id(&change.old), id(&change.new));
    let short = |id: Option<ObjectId>| id.unwrap_or(repo.objects.null()).to_hex_with_len(DIGITS).to_string();
    let heading = cat!("* ", path, " ", short(old), "...", short(new));
    let inner = match inner {
        _ if new.is_none() => return Ok(cat!(heading, ":\n\n")),
        None => return Ok(BString::default()),
        Some(inner) => inner,
    };
    let missing: Vec<String> =
        old.into_iter().chain(new).filter(|id| !inner.objects.has(*id)).map(|id| id.to_string()).collect();
    if !missing.is_empty() {
        let noun = if missing.len() == 1 { "commit" } else { "commits" };
        return Ok(cat!(heading, ":\n  Warn: ", path, " doesn't contain ", noun, " ", missing.join(" and "), "\n\n"));
    }
    let mut commits: Vec<(&str, Commit)> =
        own_commits(&inner, old, new)?.into_iter().map(|commit| ("<", commit)).collect();
    commits.extend(own_commits(&inner, new, old)?.into_iter().map(|commit| (">", commit)));
    commits.sort_by_key(|(_, commit)| std::cmp::Reverse(commit.committer.time.seconds));
    let shown = commits.iter().take(if old.is_none() { 1 } else { limit });
    let lines = bstr::concat(shown.map(|(side, commit)| cat!("  ", side, " ", commit.subject(), "\n")));
    Ok(cat!(heading, format!(" ({}):\n", commits.len()), lines, "\n"))
}
