//! `git archive`.

mod tar;
mod zip;

use std::io::Write;

use bstr::{BStr, BString, ByteSlice};
use flate2::Compression;
use flate2::write::GzEncoder;
use gix_attributes::State;

use self::tar::Tar;
use self::zip::Zip;
use crate::base::bytes::folders;
use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::date::parse_or_now;
use crate::git::index::{Entry, Index};
use crate::git::objects::Kind;
use crate::git::planner::Planner;
use crate::git::verbs::{Route, Verb, output_place};
use crate::git::worktree::{self, Attributes};
use crate::git::{Mode, ObjectId, Repo, attributes, pretty, revision};

pub const VERB: Verb = Verb {
    name: "archive",
    grammar: Grammar::new(&["format= prefix= worktree-attributes mtime= #,level= o,output= l,list"]).refusing(&[
        ("remote= exec=", "only this repository can be archived"),
        ("add-file= add-virtual-file=", "add to the archive afterwards with tar"),
        ("v,verbose", "list the archive with tar"),
    ]),
    route: |args| match args.flag("list") {
        true => {
            Route::Anywhere(|_, _, out| Ok(FORMATS.iter().try_for_each(|name| writeln!(out, "{name}")).map(|()| 0)?))
        }
        false if args.flag("output") => Route::Plan(write_file),
        false => Route::Read(run),
    },
};

const FORMATS: [&str; 4] = ["tar", "tgz", "tar.gz", "zip"];

/// Takes a member's path, mode, id and content.
type Add<'a> = &'a mut dyn FnMut(&[u8], Mode, ObjectId, &[u8]) -> Result;

struct Export<'a> {
    repo: &'a Repo,
    tree: ObjectId,
    commit: Option<ObjectId>,
    files: Vec<&'a Entry>,
    attributes: &'a Attributes,
    /// What each path in the archive begins with.
    start: &'a BStr,
    time: u64,
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let by_name =
        FORMATS.into_iter().find(|ending| args.value("output").is_some_and(|file| file.ends_with(&cat!(".", ending))));
    let format = args.value("format").unwrap_or(by_name.unwrap_or("tar").into());
    if !FORMATS.iter().any(|known| format == known) {
        return Err(fatal!("Unknown archive format '{format}'").hint("`git archive --list` names them"));
    }
    let level = match args.number("level")? {
        None => Compression::default(),
        Some(level @ 0..=9) if format != "tar" => Compression::new(level),
        Some(level) => return Err(fatal!("Argument not supported for format '{format}': -{level}")),
    };
    let operands = args.operands();
    let (name, paths) = operands.split_first().ok_or_else(|| Error::usage("which tree? Try `git archive HEAD`"))?;
    revision::resolve_preferring(repo, name, Some(Kind::Tree))?
        .ok_or_else(|| fatal!("not a valid object name: {name}"))?;
    let (tree, commit) = (revision::require(repo, name, Kind::Tree)?, revision::resolve_as(repo, name, Kind::Commit)?);
    let index = Index::from_tree(&repo.objects, tree)?;
    let attributes = if args.flag("worktree-attributes") {
        attributes::of(repo)?
    } else {
        attributes::of_index(repo, &index)?.into()
    };
    let time = match (args.value("mtime"), commit) {
        (Some(text), _) => parse_or_now(text, &repo.call),
        (None, Some(commit)) => repo.commit(commit)?.committer.time.seconds,
        (None, None) => repo.call.now,
    };
    let (files, start) = (select(repo, &index, paths)?, args.value("prefix").unwrap_or_default());
    let time = time.try_into().unwrap_or(0).min(tar::MAX_NUMBER);
    let export = Export { repo, tree, commit, files, attributes: &attributes, start, time };
    repo.objects.provide(export.files.iter().filter(|entry| entry.mode.is_blob()).map(|entry| entry.id))?;
    if format == "tar" {
        export.write_tar(out)?;
    } else if format == "zip" {
        let mut zip = Zip::new(out, level, time, &repo.call.time_zone());
        export.each(&mut |path, mode, _, data| zip.add(path, mode, data))?;
        zip.finish(commit)?;
    } else {
        let mut compressed = GzEncoder::new(out, level);
        export.write_tar(&mut compressed)?;
        compressed.finish()?;
    }
    Ok(0)
}

fn write_file(planner: &mut Planner, args: &Args) -> Result {
    let (area, path) = output_place(&planner.repo, args.value("output").unwrap_or_default())?;
    let mut bytes = Vec::new();
    run(&planner.repo, args, &mut bytes)?;
    planner.set_bytes(&area, &path, Mode::File, &bytes)
}

fn select<'a>(repo: &Repo, index: &'a Index, paths: &[&BStr]) -> Result<Vec<&'a Entry>> {
    let spec = super::paths_or_current_folder(repo, paths)?;
    let files: Vec<&Entry> =
        index.entries().iter().filter(|entry| spec.matches_entry(&entry.path, entry.mode)).collect();
    if let Some(outside) = files.iter().find(|entry| !entry.path.starts_with(&repo.prefix)) {
        return Err(fatal!("'{}' is outside the current folder", outside.path));
    }
    match spec.unmatched(index.entries().iter().map(|entry| entry.path.as_slice())).first() {
        Some(item) => Err(fatal!("pathspec '{}' did not match any files", item.original)),
        None => Ok(files),
    }
}

impl Export<'_> {
    fn umask(&self) -> Result<u32> {
        let Some(text) = self.repo.config.string("tar.umask") else { return Ok(0o002) };
        u32::from_str_radix(&text.to_str_lossy(), 8)
            .map_err(|_| fatal!("tar.umask must be an octal number, not '{text}'"))
    }

    fn has(&self, path: &[u8], attribute: &str) -> Result<bool> {
        Ok(self.attributes.get(path, attribute)? == State::Set)
    }

    fn archived_name(&self, path: &[u8]) -> BString {
        cat!(self.start, path.strip_prefix(self.repo.prefix.as_slice()).unwrap_or(path))
    }

    fn write_tar(&self, out: &mut dyn Write) -> Result {
        let mut tar = Tar::new(out, self.time, self.umask()?);
        self.commit.map_or(Ok(()), |commit| tar.label(commit))?;
        self.each(&mut |path, mode, id, data| Ok(tar.add(path, mode, id, data)?))?;
        Ok(tar.finish()?)
    }

    fn each(&self, add: Add) -> Result {
        if self.start.ends_with(b"/") {
            add(&cat!(self.start.trim_end_with(|c| c == '/'), "/"), Mode::Tree, self.tree, b"")?;
        }
        let mut previous: &[u8] = &self.repo.prefix;
        for entry in &self.files {
            let folders: Vec<&[u8]> = folders(&entry.path).collect();
            if folders
                .iter()
                .try_fold(false, |any, folder| Ok::<_, Error>(any || self.has(folder, "export-ignore")?))?
            {
                continue;
            }
            for folder in folders.into_iter().filter(|folder| !previous.starts_with(folder)) {
                let id = self.repo.objects.lookup(self.tree, folder)?.map_or(self.tree, |(_, id)| id);
                add(&self.archived_name(folder), Mode::Tree, id, b"")?;
            }
            previous = &entry.path;
            let path = cat!(entry.path, if entry.mode == Mode::Submodule { "/" } else { "" });
            if !self.has(&path, "export-ignore")? {
                add(&self.archived_name(&path), entry.mode, entry.id, &self.content(entry)?)?;
            }
        }
        Ok(())
    }

    fn content(&self, entry: &Entry) -> Result<Vec<u8>> {
        let data = if entry.mode.is_blob() { self.repo.objects.blob(entry.id)? } else { Vec::new() };
        if !entry.mode.is_regular() {
            return Ok(data);
        }
        let data = worktree::to_worktree(self.repo, self.attributes, &entry.path, data)?;
        let (Some(commit), true) = (self.commit, self.has(&entry.path, "export-subst")?) else { return Ok(data) };
        let (mut filled, mut rest) = (Vec::new(), data.as_slice());
        while let Some((before, marked)) = rest.split_once_str("$Format:")
            && let Some((format, after)) = marked.split_once_str("$")
        {
            put!(filled, before, pretty::format_commit(self.repo, commit, format)?)?;
            rest = after;
        }
        Ok([&filled, rest].concat())
    }
}
