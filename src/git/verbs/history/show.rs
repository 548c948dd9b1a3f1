//! `git show`.

use std::collections::HashSet;
use std::io::Write;

use bstr::ByteSlice;

use super::log::{GRAMMAR, Request};
use crate::base::Result;
use crate::git::args::Args;
use crate::git::history::{Log, Merges, Revisions, Selection, Tip, Walk};
use crate::git::identity::Signature;
use crate::git::objects::Kind;
use crate::git::pretty::{Format, Printer};
use crate::git::verbs::{Route, Verb};
use crate::git::{Mode, ObjectId, Repo, diff};

pub const VERB: Verb = Verb { name: "show", grammar: GRAMMAR, route: |_| Route::Read(run) };

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let mut request = Request::read(repo, args, Selection { no_walk: true, ..Selection::default() }, Merges::Dense)?;
    request.settings.diff.show.patch |= request.settings.diff.show.is_unset();
    request.settings.diffs = true;
    if !request.selection.no_walk {
        return request.print(out);
    }
    let out = &mut diff::Prefixed::new(out, std::mem::take(&mut request.settings.diff.line_prefix));
    let Request { revisions, selection, settings, printer } = &request;
    let (mut log, mut shown) = (Log::new(printer, settings, &revisions.paths), HashSet::new());
    let mut one = Revisions::default();
    one.paths = revisions.paths.clone();
    for tip in &revisions.tips {
        let (mut id, end) = (tip.id, repo.objects.peel(tip.id, None)?);
        while end.is_some_and(|end| end != id) {
            put!(out, if std::mem::replace(&mut log.started, true) { "\n" } else { "" })?;
            id = show_tag(printer, id, out)?;
        }
        repo.objects.provide([id])?;
        match repo.objects.header(id)?.map(|(kind, _)| kind) {
            Some(Kind::Commit) if !shown.insert(id) => {}
            Some(Kind::Commit) => {
                one.tips = vec![Tip { id, ..tip.clone() }];
                log.run(Walk::new(printer, &one, selection.clone())?, out)?;
            }
            Some(Kind::Tree) => {
                put!(out, if std::mem::replace(&mut log.started, true) { "\n" } else { "" })?;
                put!(out, printer.paint(printer.options.color, cat!("tree ", tip.name)), "\n\n")?;
                for entry in repo.objects.tree(id)? {
                    put!(out, entry.name, if entry.mode == Mode::Tree { "/\n" } else { "\n" })?;
                }
            }
            _ => repo.objects.copy_blob(id, out)?,
        }
    }
    Ok(log.status)
}

/// Gives what the tag points at.
fn show_tag(printer: &Printer, id: ObjectId, out: &mut dyn Write) -> Result<ObjectId> {
    let objects = &printer.repo.objects;
    let data = objects.read_as(Kind::Tag, id)?;
    let (headers, message) = data.split_at(data.find("\n\n").map_or(data.len(), |end| end + 1));
    let header = |name: &[u8]| headers.lines().find_map(|line| line.strip_prefix(name));
    put!(out, printer.paint(printer.options.color, cat!("tag ", header(b"tag ").unwrap_or_default())), "\n")?;
    if let Some(tagger) = header(b"tagger ").filter(|_| printer.options.format != Format::Oneline) {
        put!(out, printer.person_lines("Tagger", &Signature::parse(tagger), &[])?)?;
    }
    put!(out, message)?;
    Ok(gix_object::TagRefIter::from_bytes(&data, objects.hash).target_id()?)
}
