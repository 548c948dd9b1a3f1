//! `git notes`. Its subcommand may follow `--ref`, so one grammar serves them all.

mod copy;
mod write;

use std::io::Write;

use bstr::{BStr, BString};

use crate::base::{Error, Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::notes::{self, NoteTree};
use crate::git::planner::Planner;
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, revision};

pub const VERB: Verb = Verb {
    name: "notes",
    grammar: Grammar::new(&[
        "ref= f,force m,message= F,file= c,reedit-message= C,reuse-message= allow-empty separator=? stripspace",
        "stdin for-rewrite= ignore-missing n,dry-run v,verbose",
    ])
    .refusing(&[("s,strategy= commit abort", NO_MERGE)]),
    route: |args| match split(args) {
        (b"list" | b"show" | b"get-ref", _) => Route::Read(read),
        _ => Route::Plan(plan),
    },
};

const NO_MERGE: &str = "notes refs are not merged";
const WRITING: [&str; 7] =
    ["message", "file", "reedit-message", "reuse-message", "allow-empty", "separator", "stripspace"];

/// The subcommand and its operands.
fn split(args: &Args) -> (&[u8], Vec<&BStr>) {
    let operands = args.operands();
    match operands.split_first() {
        Some((action, rest)) => (*action, rest.to_vec()),
        None => (b"list", Vec::new()),
    }
}

/// Refuses an option that belongs to another subcommand.
fn check_options(args: &Args, action: &[u8]) -> Result {
    let belongs = |name: &str| match action {
        _ if name == "ref" => true,
        b"add" => name == "force" || WRITING.contains(&name),
        b"append" | b"edit" => WRITING.contains(&name),
        b"copy" => matches!(name, "force" | "stdin" | "for-rewrite"),
        b"remove" => matches!(name, "ignore-missing" | "stdin"),
        b"prune" => matches!(name, "dry-run" | "verbose"),
        _ => false,
    };
    match args.options().find(|(name, ..)| !belongs(name)) {
        Some((name, ..)) => Err(Error::usage(format!("unknown option `{name}'"))),
        None => Ok(()),
    }
}

fn ref_name(repo: &Repo, args: &Args) -> BString {
    args.value("ref").map_or_else(|| notes::default_ref(repo).into(), |typed| notes::full_name(typed))
}

fn open(repo: &Repo, args: &Args) -> Result<NoteTree> {
    let name = ref_name(repo, args);
    if !name.starts_with(b"refs/notes/") {
        return Err(fatal!("refusing to {} notes in {name} (outside of refs/notes/)", BStr::new(split(args).0)));
    }
    NoteTree::load(repo, &name)
}

fn object(repo: &Repo, name: &[u8]) -> Result<ObjectId> {
    revision::resolve(repo, name)?.ok_or_else(|| fatal!("failed to resolve '{}' as a valid ref.", BStr::new(name)))
}

/// The one object that is named, or else HEAD.
fn sole_object(repo: &Repo, names: &[&BStr]) -> Result<ObjectId> {
    match names {
        [] => object(repo, b"HEAD"),
        [name] => object(repo, name),
        _ => Err(Error::usage("too many arguments")),
    }
}

fn read(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let (action, names) = split(args);
    check_options(args, action)?;
    if action == b"get-ref" {
        put!(out, ref_name(repo, args), "\n")?;
        return Ok(0);
    }
    let tree = open(repo, args)?;
    if action == b"list" && names.is_empty() {
        tree.notes.iter().try_for_each(|(object, note)| writeln!(out, "{note} {object}"))?;
        return Ok(0);
    }
    let object = sole_object(repo, &names)?;
    let note = tree.notes.get(&object).ok_or_else(|| failed!("no note found for object {object}."))?;
    if action == b"list" {
        writeln!(out, "{note}")?;
    } else {
        repo.objects.copy_blob(*note, out)?;
    }
    Ok(0)
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let (action, names) = split(args);
    let run = match action {
        b"add" | b"append" | b"edit" => write::plan,
        b"copy" => copy::plan,
        b"remove" => remove,
        b"prune" => prune,
        b"merge" => return Err(Error::usage(format!("ztac-git does not support 'git notes merge': {NO_MERGE}"))),
        _ => return Err(Error::usage(format!("unknown subcommand: `{}'", BStr::new(action)))),
    };
    check_options(args, action)?;
    let tree = open(&planner.repo, args)?;
    run(planner, args, tree, &names)
}

fn remove(planner: &mut Planner, args: &Args, mut tree: NoteTree, names: &[&BStr]) -> Result {
    let mut names: Vec<BString> = names.iter().map(|name| (*name).into()).collect();
    if args.flag("stdin") {
        names.extend(bstr::ByteSlice::lines(planner.input(b"-")?.as_slice()).map(BString::from));
    } else if names.is_empty() {
        names.push("HEAD".into());
    }
    let before = tree.notes.len();
    for name in names {
        let object = object(&planner.repo, &name).map_err(|error| error.with_status(status::FAILED))?;
        if tree.notes.remove(&object).is_some() {
            put!(planner.err, "Removing note for object ", name, "\n")?;
            continue;
        }
        put!(planner.err, "Object ", name, " has no note\n")?;
        if !args.flag("ignore-missing") {
            return Err(Error::silent());
        }
    }
    if tree.notes.len() == before { Ok(()) } else { tree.commit(planner, "Notes removed by 'git notes remove'") }
}

/// Removes the notes of objects that no longer exist.
fn prune(planner: &mut Planner, args: &Args, mut tree: NoteTree, names: &[&BStr]) -> Result {
    if !names.is_empty() {
        return Err(Error::usage("too many arguments"));
    }
    let gone: Vec<ObjectId> = tree.notes.keys().rev().copied().filter(|id| !planner.repo.objects.has(*id)).collect();
    for id in &gone {
        tree.notes.remove(id);
        if args.flag("verbose") || args.flag("dry-run") {
            writeln!(planner.out, "{id}")?;
        }
    }
    if gone.is_empty() || args.flag("dry-run") {
        return Ok(());
    }
    tree.commit(planner, "Notes removed by 'git notes prune'")
}
