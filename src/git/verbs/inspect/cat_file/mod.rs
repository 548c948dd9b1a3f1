//! `git cat-file`.

mod batch;
mod links;

pub(super) use batch::all_objects;

use std::io::Write;

use bstr::{BStr, ByteSlice};

use super::ls_tree::print_tree;
use crate::base::{Error, Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::mailmap::Mailmap;
use crate::git::objects::Kind;
use crate::git::verbs::{Route, Verb};
use crate::git::{Mode, ObjectId, Repo, attributes, revision, worktree};

pub const VERB: Verb = Verb {
    name: "cat-file",
    grammar: Grammar::new(&[
        "e p t s textconv filters path= batch=? batch-check=? batch-command=? batch-all-objects buffer unordered z Z",
        "mailmap,use-mailmap follow-symlinks",
    ])
    .refusing(&[("allow-unknown-type", "an object of an unknown type counts as corrupt")]),
    route: |_| Route::Read(run),
};

const QUERIES: [&str; 6] = ["e", "p", "t", "s", "textconv", "filters"];
const BATCHES: [&str; 3] = ["batch", "batch-check", "batch-command"];

fn only_one(args: &Args, names: &[&'static str]) -> Result<Option<&'static str>> {
    args.exclusive(names).map_err(|error| error.with_status(status::USAGE))?;
    Ok(args.last_of(names))
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let (query, operands) = (only_one(args, &QUERIES)?, args.operands());
    let converts = matches!(query, Some("textconv" | "filters"));
    if args.flag("path") && !converts {
        return Err(Error::usage("--path needs --filters or --textconv"));
    }
    match (only_one(args, &BATCHES)?, query, operands.as_slice()) {
        (Some(mode), _, []) if converts || query.is_none() => batch::run(repo, args, mode, query, out).map(|()| 0),
        (Some(_), ..) => {
            Err(Error::usage("a batch reads its names from standard input, and takes no -e, -p, -t or -s"))
        }
        _ if ["batch-all-objects", "buffer", "follow-symlinks", "z", "Z"].iter().any(|name| args.flag(name)) => {
            Err(Error::usage("--batch-all-objects, --buffer, --follow-symlinks, -z and -Z need a batch mode"))
        }
        (None, Some(query), [name]) => answer(repo, args, query, name, out),
        (None, None, [kind, name]) => {
            let kind = Kind::from_bytes(kind).map_err(|_| fatal!("invalid object type \"{kind}\""))?;
            let named = revision::locate(repo, name, Some(kind)).map_err(|miss| miss.explain(name))?;
            provide(repo, named.id)?;
            let id = repo.objects.peel(named.id, Some(kind))?.ok_or_else(|| fatal!("git cat-file {name}: bad file"))?;
            out.write_all(&content(repo, args, id)?)?;
            Ok(0)
        }
        _ => Err(Error::usage("give a type or one of -e, -p, -t and -s, and then one object")),
    }
}

/// Fetches what a partial clone lacks. Any id can be typed, so one that the remote lacks too is merely missing.
fn provide(repo: &Repo, id: crate::git::ObjectId) -> Result {
    match repo.objects.provide([id]) {
        Err(error) if !repo.objects.unpromised([id])?.contains(&id) => Err(error),
        _ => Ok(()),
    }
}

fn mailmap(repo: &Repo, args: &Args) -> Result<Option<Mailmap>> {
    args.flag("use-mailmap").then(|| Mailmap::load(repo)).transpose()
}

fn names_people(kind: Kind) -> bool {
    matches!(kind, Kind::Commit | Kind::Tag)
}

fn content(repo: &Repo, args: &Args, id: ObjectId) -> Result<Vec<u8>> {
    let (kind, data) = repo.objects.read(id)?;
    Ok(match mailmap(repo, args)? {
        Some(mailmap) if names_people(kind) => mailmap.apply_to_headers(&data),
        _ => data,
    })
}

fn answer(repo: &Repo, args: &Args, query: &str, name: &BStr, out: &mut dyn Write) -> Result<u8> {
    let named = revision::locate(repo, name, None).map_err(|miss| miss.explain(name))?;
    provide(repo, named.id)?;
    let Some((kind, size)) = repo.objects.header(named.id)? else {
        return match query {
            "e" => Ok(status::FAILED),
            "t" | "s" => Err(fatal!("git cat-file: could not get object info")),
            _ => Err(fatal!("Not a valid object name {name}")),
        };
    };
    let entry = named.entry.as_ref().map(|(path, mode)| (path.as_bstr(), *mode));
    match (query, kind) {
        ("e", _) => {}
        ("t", _) => writeln!(out, "{kind}")?,
        ("s", _) if names_people(kind) => writeln!(out, "{}", content(repo, args, named.id)?.len())?,
        ("s", _) => writeln!(out, "{size}")?,
        ("textconv" | "filters", _) => match args.value("path").map(|path| (path, Mode::File)).or(entry) {
            None => return Err(fatal!("--{query} needs REVISION:PATH or --path, not just '{name}'")),
            Some((path, mode)) if mode.is_regular() && kind == Kind::Blob => {
                out.write_all(&converted(repo, query, path, named.id)?)?;
            }
            Some(_) => out.write_all(&repo.objects.read(named.id)?.1)?,
        },
        (_, Kind::Tree) => print_tree(repo, named.id, out)?,
        _ => out.write_all(&content(repo, args, named.id)?)?,
    }
    Ok(0)
}

/// A blob after `--filters` or `--textconv`.
fn converted(repo: &Repo, conversion: &str, path: &[u8], id: ObjectId) -> Result<Vec<u8>> {
    let (attributes, data) = (attributes::of(repo)?, repo.objects.blob(id)?);
    if conversion == "filters" {
        return worktree::to_worktree(repo, &attributes, path, data);
    }
    super::refuse_text_conversion(repo, path)?;
    Ok(data)
}
