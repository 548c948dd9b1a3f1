//! `git check-ignore`.

use std::io::Write;

use bstr::{BString, ByteSlice};

use super::records::{PathStyle, answer_each};
use crate::base::Result;
use crate::base::bytes::of_path;
use crate::git::args::{Args, Grammar};
use crate::git::index::Index;
use crate::git::quote::record_path;
use crate::git::verbs::{Route, Verb};
use crate::git::worktree::{self, Ignores, Rule};
use crate::git::{Mode, Repo, paths, pathspec};

pub const VERB: Verb = Verb {
    name: "check-ignore",
    grammar: Grammar::new(&["q,quiet v,verbose stdin z n,non-matching no-index"]),
    route: |_| Route::Read(run),
};

fn check(args: &Args) -> Result {
    args.exclusive(&["quiet", "verbose"])?;
    Err(match (args.flag("stdin"), args.operands().len()) {
        (true, 1..) => fatal!("cannot specify pathnames with --stdin"),
        (false, _) if args.flag("z") => fatal!("-z only makes sense with --stdin"),
        (false, 0) => fatal!("no path specified"),
        (_, 2..) if args.flag("quiet") => fatal!("--quiet is only valid with a single pathname"),
        _ if args.flag("non-matching") && !args.flag("verbose") => {
            fatal!("--non-matching is only valid with --verbose")
        }
        _ => return Ok(()),
    })
}

/// The path from the top, once it has been seen to lie in this worktree proper.
fn locate(repo: &Repo, index: &Index, typed: &[u8]) -> Result<BString> {
    if typed.is_empty() {
        return Err(pathspec::empty_word());
    }
    let path = typed
        .strip_prefix(b":/")
        .map_or_else(|| paths::normalize(repo, typed), |path| paths::normalize_from(repo, b"", path))?;
    for folder in path.find_iter("/").map(|slash| &path[..slash]) {
        if worktree::work_mode(repo, folder)? == Some(Mode::Link) {
            return Err(fatal!("pathspec '{}' is beyond a symbolic link", typed.as_bstr()));
        }
        if folder.len() + 1 < path.len() && index.get(folder).is_some_and(|entry| entry.mode == Mode::Submodule) {
            return Err(fatal!("pathspec '{}' is in submodule '{}'", typed.as_bstr(), folder.as_bstr()));
        }
    }
    Ok(path)
}

fn rule(repo: &Repo, index: &Index, ignores: &Ignores, path: &[u8]) -> Result<Option<Rule>> {
    let (path, slash) = path.strip_suffix(b"/").map_or((path, false), |folder| (folder, true));
    if path.is_empty() || !index.stages(path).is_empty() || index.has_below(path) {
        return Ok(None);
    }
    ignores.rule(path, slash || worktree::work_mode(repo, path)? == Some(Mode::Tree))
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    check(args)?;
    let index = if args.flag("no-index") { Default::default() } else { repo.index()? };
    let (ignores, style) = (Ignores::standard(repo)?, PathStyle::new(repo, false, args.flag("z"))?);
    let (verbose, every_path, quiet) = (args.flag("verbose"), args.flag("non-matching"), args.flag("quiet"));
    let (colon, tab) = if style.nul { ("\0", "\0") } else { (":", "\t") };
    let mut any = false;
    let mut answer = |typed: &[u8], path: &[u8], out: &mut dyn Write| -> Result {
        let rule = rule(repo, &index, &ignores, path)?.filter(|rule| verbose || !rule.pattern.is_negative());
        any |= rule.is_some();
        match rule {
            Some(Rule { pattern, source, line }) if verbose => {
                let source = style.show(source.as_deref().map(of_path).unwrap_or_default());
                put!(out, source, colon, line.to_string(), colon, spell(&pattern), tab)?;
            }
            Some(_) if !quiet => {}
            None if every_path => put!(out, colon, colon, tab)?,
            _ => return Ok(()),
        }
        Ok(put!(out, style.show(typed), style.end())?)
    };
    if args.flag("stdin") {
        answer_each(style.nul, out, |record, out| {
            let typed = record_path(record, style.nul)?;
            answer(&typed, &locate(repo, &index, &typed)?, out)
        })?;
    }
    let paths: Vec<BString> = args.operands().iter().map(|typed| locate(repo, &index, typed)).collect::<Result<_>>()?;
    args.operands().iter().zip(paths).try_for_each(|(typed, path)| answer(typed, &path, out))?;
    Ok(u8::from(!any))
}

/// A pattern as it stands in its file.
fn spell(pattern: &gix_glob::Pattern) -> BString {
    use gix_glob::pattern::Mode;
    let mark = |mode, text| if pattern.mode.contains(mode) { text } else { "" };
    // These two can begin a pattern only behind a backslash, which parsing has dropped.
    let escaped =
        !pattern.mode.intersects(Mode::NEGATIVE | Mode::ABSOLUTE) && matches!(pattern.text[..], [b'!' | b'#', ..]);
    let start = cat!(if escaped { "\\" } else { "" }, mark(Mode::NEGATIVE, "!"), mark(Mode::ABSOLUTE, "/"));
    cat!(start, pattern.text, mark(Mode::MUST_BE_DIR, "/"))
}
