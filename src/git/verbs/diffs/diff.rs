//! `git diff`: compares commits, the index, the worktree, blobs or any two files.

use std::io::Write;

use bstr::{BString, ByteSlice};

use super::{diff_files, diff_index, no_index};
use crate::base::{Context, Error, Result};
use crate::git::args::{Arg, Args, Grammar};
use crate::git::diff::{self, Change, Options, Place, Side};
use crate::git::history::{Revisions, Tip};
use crate::git::objects::Kind;
use crate::git::pathspec::Pathspec;
use crate::git::repo::{COPY_OF, real_path};
use crate::git::verbs::{Route, Verb};
use crate::git::{Mode, ObjectId, Repo, paths, revision, status, worktree};

pub const VERB: Verb = Verb {
    name: "diff",
    grammar: Grammar::new(&[
        "output= staged,cached merge-base no-index combined-all-paths follow r i,regexp-ignore-case",
        diff_files::OPTIONS,
        diff::OPTIONS,
    ]),
    route: |_| Route::ReadAnywhere(run),
};

fn usage() -> Error {
    Error::usage("usage: git diff [--cached] [--merge-base] [<commit> [<commit>...]] [--] [<path>...]")
        .hint("it also takes <commit>...<commit>, <blob> <blob>, and --no-index <path> <path>")
}

/// A read writes no file, so that it needs nobody's leave. But lint-staged saves unstaged work with `--output`,
/// and discards that work even if this fails.
fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let Some(name) = args.value("output") else { return compare(repo, args, out) };
    let file = real_path(&repo.call.path(name));
    if repo.git_file(COPY_OF)?.is_none() || !file.starts_with(repo.location.git_dir.path()) {
        return Err(Error::usage("ztac-git supports '--output' only into a hook's copy of the Git folder")
            .hint("redirect standard output instead"));
    }
    let mut patch = Vec::new();
    let status = compare(repo, args, &mut patch)?;
    std::fs::write(&file, patch).context(|| format!("cannot write '{name}'")).map(|()| status)
}

fn compare(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let mut options = Options::porcelain(repo)?;
    options.read(repo, args)?;
    options.start_must_exist = true;
    options.show.patch |= options.show.is_unset();
    let operands = args.operands();
    let outside = operands.len() == 2 && operands.iter().any(|path| paths::normalize(repo, path).is_err());
    if args.flag("no-index") || outside || !repo.exists() {
        return no_index::compare(repo, &operands, options, out);
    }
    let Revisions { tips, paths, .. } = Revisions::parse(repo, args)?;
    super::follows(args, &paths)?;
    let is_range = |tip: &Tip| matches!(args.items.get(tip.place), Some(Arg::Operand(word)) if word.contains_str(".."));
    if tips.iter().any(|range| range.hidden && is_range(range) && tips.iter().any(|tip| tip.place != range.place)) {
        return Err(usage());
    }
    repo.objects.provide(tips.iter().map(|tip| tip.id))?;
    let is_blob = |tip: &Tip| matches!(repo.objects.peel(tip.id, Some(Kind::Blob)), Ok(Some(_)));
    let (cached, merge_base) = (args.flag("cached"), args.flag("merge-base"));
    let is_from_head = match tips.as_slice() {
        [] => true,
        [only] => !only.hidden && repo.ref_id("HEAD").is_ok_and(|head| head == Some(only.id)),
        _ => false,
    };
    let may_narrow = is_from_head && !merge_base && paths.is_empty() && options.relative.is_empty();
    let paths = if may_narrow { status::narrow(repo, &options)?.unwrap_or(paths) } else { paths };
    match tips.as_slice() {
        [] if cached => diff_index::compare(repo, args, repo.head_tree()?, &paths, options, out),
        [] if !merge_base => diff_files::compare(repo, args, &paths, options, out),
        _ if tips.iter().any(is_blob) && !cached && !merge_base => blobs(repo, &tips, &paths, options, out),
        [only] => diff_index::compare(repo, args, diff_index::base_tree(repo, args, only)?, &paths, options, out),
        [_, _, ..] if !cached => trees(repo, args, &tips, &paths, &options, out),
        _ => Err(usage()),
    }
}

pub(super) fn tree(repo: &Repo, id: ObjectId) -> Result<ObjectId> {
    repo.objects.peel(id, Some(Kind::Tree))?.ok_or_else(|| Error::usage(format!("{id} is not a tree or commit")))
}

/// The tree of the one merge base of two commits.
pub(super) fn merge_base(repo: &Repo, ids: [ObjectId; 2]) -> Result<ObjectId> {
    let commit =
        |id| repo.objects.peel(id, Some(Kind::Commit))?.ok_or_else(|| fatal!("--merge-base only works with commits"));
    match revision::merge_bases(repo, commit(ids[0])?, &[commit(ids[1])?])?.as_slice() {
        [base] => tree(repo, *base),
        [] => Err(fatal!("no merge base found")),
        _ => Err(fatal!("multiple merge bases found")),
    }
}

/// The old and the new commit or tree. There are none if `tips` are a merge and its parents.
fn ends(repo: &Repo, tips: &[Tip], from_base: bool) -> Result<Option<[ObjectId; 2]>> {
    let plain = tips.iter().all(|tip| !tip.hidden && !tip.left);
    Ok(Some(match tips {
        [one, other] if from_base && plain => [merge_base(repo, [one.id, other.id])?, other.id],
        _ if from_base => return Err(fatal!("--merge-base takes one or two commits, and no range")),
        [left, right] if left.left => return Err(fatal!("{}...{}: no merge base", left.name, right.name)),
        [base, .., left, right] if left.left && base.place == right.place => [base.id, right.id],
        _ if tips.iter().any(|tip| tip.left) => return Err(usage()),
        [new, old] if old.hidden => [old.id, new.id],
        [old, new] => [old.id, new.id],
        _ => return Ok(None),
    }))
}

fn trees(
    repo: &Repo,
    args: &Args,
    tips: &[Tip],
    spec: &Pathspec,
    options: &Options,
    out: &mut dyn Write,
) -> Result<u8> {
    if let Some([old, new]) = ends(repo, tips, args.flag("merge-base"))? {
        let changes = super::tree_changes(repo, args, options, [tree(repo, old)?, tree(repo, new)?], spec)?;
        return options.print(repo, &changes, b"", out);
    }
    // The first that isn't hidden is the merge.
    let mut trees = tips.iter().map(|tip| tree(repo, tip.id)).collect::<Result<Vec<_>>>()?;
    let merge = trees.remove(tips.iter().position(|tip| !tip.hidden).ok_or_else(usage)?);
    let mut combined = options.combined(repo, &trees, merge, spec, args.last_of(&["c", "cc"]) != Some("c"))?;
    combined.all_paths = args.flag("combined-all-paths");
    combined.print(repo, options, b"", out).map(|()| 0)
}

/// Two blobs, or a blob and a file.
fn blobs(repo: &Repo, tips: &[Tip], spec: &Pathspec, mut options: Options, out: &mut dyn Write) -> Result<u8> {
    let side = |tip: &Tip, unnamed: (BString, Mode)| {
        let (path, mode) =
            revision::locate(repo, &tip.name, None).ok().and_then(|named| named.entry).unwrap_or(unnamed);
        Ok::<_, Error>(Side::new(path, mode, repo.objects.peel(tip.id, Some(Kind::Blob))?.ok_or_else(usage)?))
    };
    let (old, new) = match (tips, spec.items.as_slice()) {
        ([old, new], []) => (side(old, (old.name.clone(), Mode::File))?, side(new, (new.name.clone(), Mode::File))?),
        ([old], [file]) => {
            let mode = worktree::work_mode(repo, &file.pattern)?.filter(|mode| mode.is_blob());
            let mode = mode.ok_or_else(|| fatal!("'{}' is not a regular file or symlink", file.pattern))?;
            options.suggest_prefixes("o/", "w/");
            let new = Side { place: Place::Worktree, ..Side::new(file.pattern.clone(), mode, repo.objects.null()) };
            (side(old, (file.pattern.clone(), mode))?, new)
        }
        _ => return Err(usage()),
    };
    let same = old.mode == new.mode && old.content(repo)? == new.content(repo)?;
    let changes = Vec::from_iter((!same).then(|| Change::new(Some(old), Some(new))));
    options.print(repo, &options.refine(repo, changes)?, b"", out)
}
