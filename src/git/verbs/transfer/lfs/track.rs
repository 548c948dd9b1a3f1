//! `git lfs track` and `git lfs untrack`, which edit the current folder's `.gitattributes`.

use std::collections::BTreeSet;
use std::io::Write;

use bstr::{BString, ByteSlice};

use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::repo::Area;
use crate::git::verbs::{Route, Verb};
use crate::git::worktree::{self, Ignores};
use crate::git::{Mode, Repo, attributes};
use crate::sys::split_path;

const FILE: &[u8] = b".gitattributes";

pub const TRACK: Verb = Verb {
    name: "lfs track",
    grammar: Grammar::new(&["filename l,lockable not-lockable no-excluded"])
        .refusing(&[("d,dry-run v,verbose no-modify-attrs", "it only edits .gitattributes")]),
    route: |args| if args.operands().is_empty() { Route::Read(list) } else { Route::Plan(track) },
};
pub const UNTRACK: Verb = Verb { name: "lfs untrack", grammar: Grammar::new(&[]), route: |_| Route::Plan(untrack) };

/// The pattern of a line that has this attribute.
fn pattern_with<'a>(line: &'a [u8], attribute: &str) -> Option<&'a [u8]> {
    let mut words = line.fields_with(|c| c.is_ascii_whitespace());
    words.next().filter(|pattern| !pattern.starts_with(b"#") && words.any(|word| word == attribute.as_bytes()))
}

fn list(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let index = repo.index()?;
    let untracked = worktree::untracked(repo, &index, &Pathspec::default(), &Ignores::standard(repo)?, false)?;
    let paths = index.entries().iter().map(|entry| &entry.path.0).chain(untracked.iter().map(|found| &found.path));
    let paths: BTreeSet<_> =
        paths.filter(|path| split_path(path).1 == FILE).map(|path| (std::cmp::Reverse(path.len()), path)).collect();
    let mut files = vec![(&b""[..], &b".git/info/attributes"[..], repo.git_file("info/attributes")?)];
    for (_, path) in paths {
        let text = worktree::work_bytes(repo, path)?.filter(|(mode, _)| mode.is_regular()).map(|(_, text)| text);
        files.push((&path[..path.len() - FILE.len()], path, text));
    }
    let sections: [(&str, &[&str]); 2] =
        [("tracked", &["filter=lfs"]), ("excluded", &["-filter", "!filter", "-filter=lfs"])];
    for (title, attributes) in sections.into_iter().take(if args.flag("no-excluded") { 1 } else { 2 }) {
        writeln!(out, "Listing {title} patterns")?;
        for (folder, name, text) in &files {
            for line in text.iter().flat_map(|text| text.lines()) {
                let Some(pattern) = attributes.iter().find_map(|attribute| pattern_with(line, attribute)) else {
                    continue;
                };
                let lockable = pattern_with(line, "lockable").map_or("", |_| " [lockable]");
                put!(out, "    ", folder, pattern.strip_prefix(b"/").unwrap_or(pattern), lockable, " (", name, ")\n")?;
            }
        }
    }
    Ok(0)
}

/// `word` as a line of attributes has it. If `literal`, its wildcards are only characters.
fn spell(word: &[u8], literal: bool) -> Result<BString> {
    let word = word.strip_prefix(b"./").unwrap_or(word);
    if word.is_empty() || word.iter().any(u8::is_ascii_control) || word.starts_with(b"\"") || word.starts_with(b"!") {
        return Err(fatal!("'{}' can't be a pattern in .gitattributes", word.as_bstr()));
    }
    let spelt = word.iter().map(|byte| match byte {
        b' ' => "[[:space:]]".into(),
        b'#' => "\\#".into(),
        b'*' | b'?' | b'[' | b']' | b'\\' if literal => cat!("\\", [*byte]),
        _ => cat!([*byte]),
    });
    Ok(bstr::concat(spelt).into())
}

/// Lets `change` edit the file's lines, and adds what it says to the output.
fn edit(planner: &mut Planner, change: impl FnOnce(&mut Vec<BString>, &mut Vec<u8>) -> Result) -> Result {
    planner.repo.worktree()?;
    let path = cat!(planner.repo.prefix, FILE);
    let (mode, old) = worktree::work_bytes(&planner.repo, &path)?.unwrap_or((Mode::File, Vec::new()));
    if !mode.is_regular() {
        return Err(fatal!("'{path}' is a link, which Git doesn't follow").hint("make it a file"));
    }
    let before: Vec<BString> = old.lines().map(Into::into).collect();
    let mut lines = before.clone();
    change(&mut lines, &mut planner.out)?;
    if lines == before {
        return Ok(());
    }
    let end = if old.contains_str("\r\n") { "\r\n" } else { "\n" };
    planner.builds_on(&path);
    planner.set_bytes(&Area::Work, &path, mode, &bstr::concat(lines.iter().map(|line| cat!(line, end))))
}

fn track(planner: &mut Planner, args: &Args) -> Result {
    args.exclusive(&["lockable", "not-lockable"])?;
    let before = attributes::of(&planner.repo)?;
    edit(planner, |lines, out| {
        for word in args.operands() {
            let (pattern, shown) = (spell(word, args.flag("filename"))?, word.strip_prefix(b"./").unwrap_or(word));
            let known = lines.iter().position(|line| pattern_with(line, "filter=lfs") == Some(&pattern));
            let locks = known.is_some_and(|at| pattern_with(&lines[at], "lockable").is_some());
            let lockable = args.flag("lockable") || (locks && !args.flag("not-lockable"));
            let line = cat!(pattern, " filter=lfs diff=lfs merge=lfs -text", if lockable { " lockable" } else { "" });
            match known {
                Some(_) if locks == lockable => {
                    put!(out, "\"", shown, "\" already supported\n")?;
                    continue;
                }
                Some(at) => lines[at] = line,
                None => lines.push(line),
            }
            put!(out, "Tracking \"", shown, "\"\n")?;
        }
        Ok(())
    })?;
    let (repo, mut converted) = (&planner.repo, Vec::new());
    let (index, after) = (repo.index()?, attributes::of(repo)?);
    for entry in index.entries().iter().filter(|entry| entry.stage == 0 && entry.mode.is_regular()) {
        if worktree::is_lfs(repo, &after, &entry.path)? && !worktree::is_lfs(repo, &before, &entry.path)? {
            converted.push(entry.path.0.clone());
        }
    }
    if let Some(first) = converted.first() {
        let more = if converted.len() > 1 { format!(" and {} more", converted.len() - 1) } else { String::new() };
        put!(
            planner.err,
            "hint: Git has '",
            first,
            "'",
            more,
            " already; `git add --renormalize .` moves that to LFS\n"
        )?;
    }
    Ok(())
}

fn untrack(planner: &mut Planner, args: &Args) -> Result {
    if args.operands().is_empty() {
        return Err(Error::usage("usage: git lfs untrack <pattern>..."));
    }
    edit(planner, |lines, out| {
        for word in args.operands() {
            let (pattern, count) = (spell(word, false)?, lines.len());
            lines.retain(|line| pattern_with(line, "filter=lfs") != Some(&pattern));
            if lines.len() < count {
                put!(out, "Untracking \"", word.strip_prefix(b"./").unwrap_or(word), "\"\n")?;
            }
        }
        Ok(())
    })
}
