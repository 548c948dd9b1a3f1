//! `git commit`.

mod author;
mod content;
mod hooks;
mod message;
mod options;
mod template;

use std::sync::Arc;

use bstr::{BString, ByteSlice};

use self::content::Content;
use self::options::Options;
use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::history::independent_commits;
use crate::git::identity::Role;
use crate::git::message::{Announce, Signing, announce_commit, made_from, write_commit};
use crate::git::objects::{Commit, Kind};
use crate::git::pathspec::Pathspec;
use crate::git::pathspec_file::pathspec_words;
use crate::git::planner::Planner;
use crate::git::sequencer::reflog_action;
use crate::git::status::{self, Concluding, Status};
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, checkout, notes, revision, stash};

pub const VERB: Verb = Verb {
    name: "commit",
    grammar: Grammar::new(&[
        "m,message= F,file= c,reedit-message= C,reuse-message= fixup= squash= t,template= e,edit cleanup= status",
        "s,signoff trailer= author= date= reset-author a,all i,include o,only amend allow-empty allow-empty-message",
        "p,patch q,quiet dry-run short branch porcelain",
        "n,no-verify no-post-rewrite",
        status::OPTIONS,
        Signing::OPTIONS,
        Pathspec::FILE_OPTIONS,
    ])
    .refusing(&[("interactive", "it has no menus; use --patch, with the answers on standard input")]),
    route: |_| Route::Plan(plan),
};

/// Runs `git commit` with these arguments, for a verb's `--continue`.
pub fn commit_with<T: AsRef<[u8]>>(planner: &mut Planner, words: &[T]) -> Result {
    plan(planner, &VERB.grammar.parse(VERB.name, words)?)
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    planner.repo.worktree()?;
    let mut paths = pathspec_words(planner, args, &args.operands())?;
    if args.flag("patch") {
        args.exclusive(&["include", "only", "all", "patch"])?;
        args.exclusive(&["dry-run", "patch"])?;
        crate::git::patch::Picking::STAGE.run(planner, &std::mem::take(&mut paths))?;
    }
    let options = Options::read(&planner.repo, args, &paths)?;
    let content = Content::prepare(&planner.repo, &options, &paths)?;
    if options.dry_run {
        planner.status = u8::from(!show_status(planner, &options, &content)?);
        return Ok(());
    }
    refuse_conflicts(planner, &content)?;
    let repo = &planner.repo;
    let (head, parents) = (repo.head()?, parents(repo, &options)?);
    let (committer, author) = (repo.identity(Role::Committer)?, author::choose(repo, &options)?);
    let content = hooks::pre_commit(planner, &options, &author, content)?;
    let repo = &planner.repo;
    let tree = content.committed.write_tree(&repo.objects)?;
    let before = repo.tree_or_empty(parents.first().copied())?;
    if tree == before && !options.allow_empty && parents.len() < 2 && options.concluding != Concluding::Merge {
        show_status(planner, &options, &content)?;
        return Err(nothing_to_commit(&options));
    }
    Signing::from_args(args).signer(planner)?;
    let mut commit = Commit::new(tree, parents, author, committer, BString::default());
    commit.extra_headers = options.amended.as_ref().map(|old| old.extra_headers.clone()).unwrap_or_default();
    commit.message = message::compose(planner, &options, &content, &commit)?;
    let action = reflog_action(planner, usual_action(&options, head.id.is_none()));
    let entry = cat!(action, ": ", commit.message.lines().next().unwrap_or_default());
    let id = write_commit(planner, commit, Signing::from_args(args))?;
    made_from(planner, sources(&planner.repo, &options)?);
    planner.update_ref(b"HEAD", id, &entry)?;
    planner.set_index(Arc::unwrap_or_clone(content.staged))?;
    crate::git::rerere::run(planner)?;
    if !args.flag("quiet") {
        announce_commit(planner, id, Announce { root: head.id.is_none(), date: options.shows_date() })?;
    }
    if let Some(old) = head.id.filter(|_| options.amended.is_some() && !args.flag("no-post-rewrite")) {
        notes::follow(planner, "amend", &[(old, id)])?;
    }
    conclude(planner)
}

/// Gives whether there is anything to commit.
fn show_status(planner: &mut Planner, options: &Options, content: &Content) -> Result<bool> {
    let status = Status::collect(&planner.repo, &content.committed, &Pathspec::default(), &options.status)?;
    status.print(&planner.repo, &options.status, &mut planner.out)?;
    status.is_committable(&planner.repo)
}

fn nothing_to_commit(options: &Options) -> Error {
    match options.concluding {
        _ if options.amended.is_some() => failed!("amending would leave the commit empty")
            .hint("repeat with --allow-empty, or remove the commit with `git reset HEAD^`"),
        Concluding::CherryPick(_) => failed!("the cherry-pick is now empty")
            .hint("commit it with --allow-empty, or leave it out with `git cherry-pick --skip`"),
        Concluding::RebasePick(_) => failed!("the commit that was picked is now empty")
            .hint("commit it with --allow-empty, or leave it out with `git rebase --skip`"),
        Concluding::Nothing | Concluding::Merge => Error::silent(),
    }
}

fn refuse_conflicts(planner: &mut Planner, content: &Content) -> Result {
    if !content.committed.has_conflicts() {
        return Ok(());
    }
    for stages in content.committed.paths().filter(|stages| stages[0].stage != 0) {
        put!(planner.out, "U\t", stages[0].path, "\n")?;
    }
    Err(checkout::unmerged_files("Committing"))
}

fn parents(repo: &Repo, options: &Options) -> Result<Vec<ObjectId>> {
    if let Some(amended) = &options.amended {
        return Ok(amended.parents.clone());
    }
    let mut parents = Vec::from_iter(repo.head()?.id);
    if options.concluding != Concluding::Merge || parents.is_empty() {
        return Ok(parents);
    }
    for line in repo.git_file("MERGE_HEAD")?.unwrap_or_default().lines() {
        parents.push(
            revision::resolve_as(repo, line, Kind::Commit)?
                .ok_or_else(|| fatal!("corrupt MERGE_HEAD file ({})", line.as_bstr()))?,
        );
    }
    if repo.git_file("MERGE_MODE")?.is_some_and(|mode| mode == b"no-ff") {
        return Ok(parents);
    }
    independent_commits(repo, &parents)
}

/// The commit that is amended, and the one whose pick had stopped.
fn sources(repo: &Repo, options: &Options) -> Result<Vec<ObjectId>> {
    let mut sources = Vec::from_iter(repo.head()?.id.filter(|_| options.amended.is_some()));
    sources.extend(repo.ref_id("CHERRY_PICK_HEAD")?);
    // A further commit where a rebase has stopped to amend is new work.
    if repo.git_file("rebase-merge/onto")?.is_some()
        && (options.amended.is_some() || repo.git_file("rebase-merge/amend")?.is_none())
    {
        sources.extend(repo.ref_id("REBASE_HEAD")?);
    }
    Ok(sources)
}

fn usual_action(options: &Options, initial: bool) -> &'static str {
    match options.concluding {
        _ if initial => "commit (initial)",
        _ if options.amended.is_some() => "commit (amend)",
        Concluding::Merge => "commit (merge)",
        Concluding::CherryPick(_) => "commit (cherry-pick)",
        Concluding::RebasePick(_) => "commit (rebase)",
        Concluding::Nothing => "commit",
    }
}

/// Forgets the merge or pick that the commit ends, and brings back what a merge had stashed.
fn conclude(planner: &mut Planner) -> Result {
    let autostash = planner.repo.ref_id("MERGE_AUTOSTASH")?;
    if autostash.is_some() {
        planner.set_ref(b"MERGE_AUTOSTASH", None)?;
    }
    checkout::clear_progress(planner)?;
    autostash.map_or(Ok(()), |id| stash::apply_autostash(planner, id))
}
