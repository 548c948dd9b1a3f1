//! `git checkout-index`.

use bstr::{BString, ByteSlice};

use super::operands::records;
use crate::base::bytes::{as_path, of_path};
use crate::base::{Bytes, Digest, Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::index::Entry;
use crate::git::planner::Planner;
use crate::git::quote::{self, record_path};
use crate::git::repo::{Area, real_path};
use crate::git::verbs::{Route, Verb};
use crate::git::worktree::{self, Hashing};
use crate::git::{Mode, attributes, checkout, paths};

pub const VERB: Verb = Verb {
    name: "checkout-index",
    grammar: Grammar::new(&[
        "a,all f,force u,index q,quiet n,no-create prefix= stage= stdin z ignore-skip-worktree-bits temp",
    ]),
    route: |_| Route::Plan(plan),
};

fn complain(planner: &mut Planner, args: &Args, path: &[u8], what: &str) -> Result {
    planner.status = status::FAILED;
    Ok(if args.flag("quiet") { Ok(()) } else { put!(planner.err, path, " ", what, "\n") }?)
}

fn takes_all_stages(args: &Args) -> bool {
    args.value("stage").is_some_and(|stage| stage == "all")
}

fn choose(planner: &mut Planner, args: &Args) -> Result<Vec<Entry>> {
    let wanted = match args.value("stage").map(|stage| stage.as_bytes()) {
        None => 0..=0,
        Some([digit @ b'1'..=b'3']) => digit - b'0'..=digit - b'0',
        Some(b"all") => 1..=3,
        Some(_) => return Err(fatal!("stage should be between 1 and 3 or all")),
    };
    let mut names: Vec<BString> = args.operands().into_iter().map(Into::into).collect();
    if [args.flag("all"), args.flag("stdin"), !names.is_empty()].iter().filter(|given| **given).count() > 1 {
        return Err(fatal!("don't mix '--all', '--stdin' and explicit filenames"));
    } else if args.flag("stdin") {
        let (text, nul) = (planner.input(b"-")?, args.flag("z"));
        names = records(&text, nul).map(|record| record_path(record, nul)).collect::<Result<_>>()?;
    }
    let index = planner.repo.index()?;
    let fits = |entry: &&Entry| {
        wanted.contains(&entry.stage) && (!entry.flags.skip_worktree || args.flag("ignore-skip-worktree-bits"))
    };
    if args.flag("all") {
        return Ok(index.starting_with(&planner.repo.prefix).iter().filter(fits).cloned().collect());
    }
    let mut chosen = Vec::new();
    for name in names {
        let stages = index.stages(&paths::normalize(&planner.repo, &name)?);
        match (stages.iter().find(fits), stages.first()) {
            (Some(_), _) => chosen.extend(stages.iter().filter(fits).cloned()),
            (None, None) => complain(planner, args, &name, "is not in the cache")?,
            (None, Some(_)) if takes_all_stages(args) => {}
            (None, Some(_)) if !wanted.contains(&0) => complain(planner, args, &name, "does not exist at that stage")?,
            (None, Some(first)) if first.stage != 0 => complain(planner, args, &name, "is unmerged")?,
            (None, Some(_)) => complain(planner, args, &name, "has skip-worktree enabled")?,
        }
    }
    Ok(chosen)
}

/// Whether to write a file, given what is in its place.
fn may_write(planner: &mut Planner, args: &Args, path: &[u8], occupied: bool) -> Result<bool> {
    if occupied && !args.flag("force") {
        return complain(planner, args, path, "already exists, no checkout").map(|()| false);
    }
    Ok(occupied || !args.flag("no-create"))
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    planner.repo.worktree()?;
    let chosen = choose(planner, args)?;
    match args.toggle("temp") {
        Some(false) if takes_all_stages(args) => {
            return Err(fatal!("options '--stage=all' and '--no-temp' cannot be used together"));
        }
        on if on == Some(true) || takes_all_stages(args) => return to_temporaries(planner, args, &chosen),
        _ => {}
    }
    if let Some(prefix) = args.value("prefix").filter(|prefix| !prefix.is_empty()) {
        return export(planner, args, prefix, &chosen);
    }
    let mut files = Vec::new();
    for entry in checkout::stale(&planner.repo, &chosen)? {
        let occupied = checkout::is_occupied(&planner.repo, &entry.path)?;
        if may_write(planner, args, &entry.path, occupied)? {
            files.push(entry);
        }
    }
    checkout::write_files(planner, &files)
}

/// Writes the files with `prefix` before their names, which may lead out of the worktree.
fn export(planner: &mut Planner, args: &Args, prefix: &[u8], entries: &[Entry]) -> Result {
    let (folder, start) = prefix.split_at(prefix.rfind_byte(b'/').map_or(0, |slash| slash + 1));
    let (top, attributes) = (planner.repo.location.top(), attributes::of(&planner.repo)?);
    let folder = real_path(&top.join(as_path(folder)));
    let (area, start) = match folder.strip_prefix(top).map(of_path) {
        Ok(inside) => (Area::Work, cat!(inside, if inside.is_empty() { "" } else { "/" }, start)),
        Err(_) => (Area::Folder(Bytes::of_path(&folder)), start.into()),
    };
    for entry in entries {
        let (repo, path) = (&planner.repo, cat!(start, entry.path));
        if area.root(&repo.location)?.join(as_path(&path)).starts_with(repo.location.common_dir.path()) {
            return Err(fatal!("invalid path '{path}': it lies in the Git folder"));
        }
        let occupied = repo.on_disk(&area, &path, Hashing::Only)?.is_some();
        if !may_write(planner, args, &path, occupied)? {
            continue;
        } else if entry.mode == Mode::Submodule {
            planner.make_folder(&area, &path)?;
            continue;
        }
        let blob = planner.repo.objects.blob(entry.id)?;
        let data = if entry.mode == Mode::Link {
            blob
        } else {
            planner.file_for(&attributes, &entry.path, blob, (&area, &path))?
        };
        planner.set_bytes(&area, &path, entry.mode, &data)?;
    }
    Ok(())
}

/// Writes an entry to a free name at the worktree's top, and gives that. A link's target becomes a plain file.
fn to_temporary(planner: &mut Planner, entry: &Entry) -> Result<BString> {
    let kind = match entry.mode {
        Mode::Submodule => return Err(fatal!("cannot create temporary submodule {}", entry.path)),
        Mode::Link => "link",
        _ => "file",
    };
    // Planning again has to give the same name.
    let mut digest = Digest::of(cat!(entry.path, [entry.stage]));
    let name = loop {
        let name = cat!(".merge_", kind, "_", &digest.short()[..6]);
        if worktree::work_mode(&planner.repo, &name)?.is_none() {
            break name;
        }
        digest = Digest::of(digest.0);
    };
    let mut data = planner.repo.objects.blob(entry.id)?;
    if entry.mode.is_regular() {
        data = planner.file_for(&*attributes::of(&planner.repo)?, &entry.path, data, (&Area::Work, &name))?;
    }
    planner.set_bytes(&Area::Work, &name, Mode::File, &data)?;
    Ok(name)
}

/// `--temp`: lists the temporary names of each path's stages, and then the path.
fn to_temporaries(planner: &mut Planner, args: &Args, entries: &[Entry]) -> Result {
    let high = planner.repo.config.bool_or("core.quotePath", true)?;
    for stages in entries.chunk_by(|one, next| one.path == next.path && one.stage < next.stage) {
        let mut names = vec![BString::from("."); if takes_all_stages(args) { 3 } else { 1 }];
        for entry in stages {
            let column = if takes_all_stages(args) { entry.stage - 1 } else { 0 };
            names[usize::from(column)] = to_temporary(planner, entry)?;
        }
        let path = quote::relative(&stages[0].path, &planner.repo.prefix);
        let ending = if args.flag("z") { cat!(path, "\0") } else { cat!(quote::path(&path, high), "\n") };
        put!(planner.out, bstr::join(" ", names), "\t", ending)?;
    }
    Ok(())
}
