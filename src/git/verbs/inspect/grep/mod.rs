//! `git grep`.

mod context;
mod files;
mod options;
mod print;
mod query;
mod search;

use std::io::Write;

use bstr::{BStr, ByteSlice};

use self::files::{File, Selection};
use self::options::Options;
use self::query::{Query, Token, pattern_tokens};
use self::search::{Progress, Search};
use super::records::PathStyle;
use crate::base::{Result, status};
use crate::git::args::{Arg, Args, Grammar};
use crate::git::objects::Kind;
use crate::git::regex::{Dialect, Syntax};
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, paths, pathspec, revision, worktree};

pub const VERB: Verb = Verb {
    name: "grep",
    grammar: Grammar::new(&[
        "cached no-index untracked exclude-standard recurse-submodules r,recursive max-depth= textconv a,text I",
        "e= f= and or not all-match v,invert-match i,ignore-case w,word-regexp",
        "E,extended-regexp G,basic-regexp F,fixed-strings P,perl-regexp",
        "l,name-only,files-with-matches L,files-without-match c,count q,quiet m,max-count= o,only-matching",
        "n,line-number column h H full-name z,null color=? break heading threads=",
        "#,C,context= B,before-context= A,after-context= p,show-function W,function-context",
    ])
    .refusing(&[("O,open-files-in-pager=?", "it starts a program; use -l")]),
    route: |args| match args.flag("no-index") {
        true => Route::Anywhere(|call, args, out| run(&super::repo_or_empty(call)?, args, out)),
        false => Route::ReadAnywhere(run),
    },
};

/// Without their line feeds.
fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.lines_with_terminator().map(|line| line.strip_suffix(b"\n").unwrap_or(line)).collect()
}

/// The expression, and the words after it, among which `--` stays.
fn split_expression<'a>(repo: &Repo, args: &'a Args) -> Result<(Vec<Token>, Vec<&'a BStr>)> {
    let (mut tokens, mut words) = (Vec::new(), Vec::new());
    for item in &args.items {
        match item {
            Arg::Operand(word) if words.is_empty() && word == "(" => tokens.push(Token::Open),
            Arg::Operand(word) if words.is_empty() && word == ")" => tokens.push(Token::Close),
            Arg::Operand(word) => words.push(word.as_bstr()),
            Arg::Option { name, .. } if !words.is_empty() => {
                return Err(fatal!("option '{name}' must come before non-option arguments"));
            }
            Arg::Option { name: "and", .. } => tokens.push(Token::And),
            Arg::Option { name: "not", .. } => tokens.push(Token::Not),
            Arg::Option { name: "e", value: Some(pattern), .. } => tokens.extend(pattern_tokens(pattern)),
            Arg::Option { name: "f", value: Some(file), .. } => {
                let text = repo.call.input(file)?;
                tokens.extend(text.lines().filter(|line| !line.is_empty()).flat_map(pattern_tokens));
            }
            Arg::Option { .. } => {}
        }
    }
    if let Some(rest) = &args.after_dashes {
        // Before any pattern, `--` only ends the options.
        words.extend((!tokens.is_empty() || !words.is_empty()).then_some(b"--".as_bstr()));
        words.extend(rest.iter().map(|word| word.as_bstr()));
    }
    if tokens.is_empty() {
        let pattern = (!words.is_empty()).then(|| words.remove(0));
        tokens.extend(pattern_tokens(pattern.ok_or_else(|| fatal!("no pattern given"))?));
    }
    Ok((tokens, words))
}

/// Takes the revisions from the front of `words`, and leaves the paths.
fn take_revisions<'a>(repo: &Repo, words: &mut Vec<&'a BStr>, allowed: bool) -> Result<Vec<(&'a BStr, ObjectId)>> {
    let dashes = words.iter().position(|word| *word == "--");
    let mut revisions = Vec::new();
    for &word in &words[..dashes.unwrap_or(words.len())] {
        match (allowed.then(|| revision::resolve(repo, word)).transpose()?.flatten(), dashes) {
            (Some(_), None)
                if paths::normalize(repo, word)
                    .is_ok_and(|path| matches!(worktree::work_mode(repo, &path), Ok(Some(_)))) =>
            {
                return Err(fatal!("ambiguous argument '{word}': both revision and filename").hint(super::USE_DASHES));
            }
            (Some(id), _) => revisions.push((word, id)),
            (None, Some(_)) if allowed => return Err(fatal!("unable to resolve revision: {word}")),
            (None, Some(_)) => return Err(fatal!("--no-index and --untracked cannot be used with revisions")),
            (None, None) => break,
        }
    }
    words.drain(..dashes.map_or(revisions.len(), |dashes| dashes + 1));
    for word in words.iter().filter(|_| dashes.is_none()) {
        if !pathspec::could_be_path(repo, word)? {
            return Err(super::neither_revision_nor_path(word));
        }
    }
    Ok(revisions)
}

fn dialect(repo: &Repo, args: &Args) -> Result<Dialect> {
    let syntax = match args.last_of(&["extended-regexp", "basic-regexp", "fixed-strings", "perl-regexp"]) {
        Some("extended-regexp") => Syntax::Extended,
        Some("basic-regexp") => Syntax::Basic,
        Some("fixed-strings") => Syntax::Fixed,
        Some(_) => Syntax::Perl,
        None => Syntax::configured(&repo.config)?,
    };
    Ok(Dialect::new(&repo.call, syntax, args.flag("ignore-case")))
}

fn selection(repo: &Repo, args: &Args, paths: &[&BStr]) -> Result<Selection> {
    let depth = match args.options().rfind(|(name, ..)| matches!(*name, "recursive" | "max-depth")) {
        Some(("recursive", negated, _)) => negated.then_some(0),
        _ => args.number::<i64>("max-depth")?.and_then(|depth| depth.try_into().ok()),
    };
    let submodules =
        args.toggle("recurse-submodules").map_or_else(|| repo.config.bool_or("submodule.recurse", false), Ok)?;
    Ok(Selection { spec: super::paths_or_current_folder(repo, paths)?, depth, submodules })
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    args.exclusive(&["no-index", "untracked", "cached"])?;
    args.exclusive(&["untracked", "recurse-submodules"])?;
    let threads = match args.number("threads")?.or(repo.config.integer("grep.threads")?) {
        None | Some(0) => usize::MAX,
        Some(count) => count.try_into().map_err(|_| fatal!("invalid number of threads specified ({count})"))?,
    };
    let falls_back = !repo.exists() && repo.config.bool_or("grep.fallbackToNoIndex", false)?;
    let (no_index, cached) = (args.flag("no-index") || falls_back, args.flag("cached"));
    if !repo.exists() && !no_index {
        return Err(Repo::missing_for(&repo.call));
    }
    let on_disk = no_index || args.flag("untracked");
    if !on_disk && args.toggle("exclude-standard").is_some() {
        return Err(fatal!("--[no-]exclude-standard cannot be used for tracked contents"));
    }
    let (tokens, mut paths) = split_expression(repo, args)?;
    let revisions = take_revisions(repo, &mut paths, !on_disk)?;
    if cached && !revisions.is_empty() {
        return Err(fatal!("both --cached and trees are given"));
    }
    let full_names = args.toggle("full-name").map_or_else(|| repo.config.bool_or("grep.fullName", false), Ok)?;
    let search = Search {
        threads,
        repo,
        options: Options::read(repo, args)?,
        query: Query::new(&tokens, &dialect(repo, args)?, args.flag("word-regexp"))?,
        style: PathStyle::new(repo, !full_names, args.flag("null"))?,

        textconv: args.flag("textconv"),
    };
    let selection = selection(repo, args, &paths)?;
    let progress = &mut Progress { out: (!args.flag("quiet")).then_some(out), found: false, printed_lines: false };
    if search.options.max_count == 0 {
        return Ok(status::FAILED);
    } else if on_disk {
        let ignoring = args.toggle("exclude-standard").unwrap_or(!no_index);
        search.run(b"", repo, &selection.on_disk(repo, b"", ignoring, no_index)?, progress)?;
    } else if revisions.is_empty() {
        if !cached {
            repo.worktree()?;
        }
        selection.tracked(repo, b"", cached, &mut |owner, files| search.run(b"", owner, files, progress))?;
    }
    for (name, id) in revisions {
        match (repo.objects.peel(id, Some(Kind::Tree))?, repo.objects.peel(id, Some(Kind::Blob))?) {
            (Some(tree), _) => {
                selection.in_tree(repo, b"", tree, &mut |owner, files| {
                    search.run(&cat!(name, ":"), owner, files, progress)
                })?;
            }
            (None, None) => return Err(fatal!("bad object {name}")),
            (None, blob) => search.run(name, repo, &[File { path: "".into(), blob }], progress)?,
        }
    }
    Ok(if progress.found { 0 } else { status::FAILED })
}
