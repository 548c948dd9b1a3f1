//! `git check-attr`.

use std::io::Write;
use std::sync::Arc;

use bstr::{BStr, ByteSlice};
use gix_attributes::{NameRef, State, StateRef};

use super::records::{PathStyle, answer_each};
use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::index::Index;
use crate::git::objects::Kind;
use crate::git::quote::record_path;
use crate::git::verbs::{Route, Verb};
use crate::git::{Repo, attributes, paths, revision};

pub const VERB: Verb =
    Verb { name: "check-attr", grammar: Grammar::new(&["a,all cached stdin z source="]), route: |_| Route::Read(run) };

/// The attributes, and the paths.
fn split_operands(args: &Args) -> Result<(Vec<&BStr>, Vec<&BStr>)> {
    let mut names = args.operands();
    let count = match args.after_dashes {
        Some(_) => args.leading().len(),
        None if args.flag("all") => 0,
        None if args.flag("stdin") => names.len(),
        None => names.len().min(1),
    };
    let paths = names.split_off(count);
    if names.is_empty() != args.flag("all") {
        return Err(Error::usage("give either attributes or --all"));
    }
    if paths.is_empty() != args.flag("stdin") {
        return Err(Error::usage("give either paths or --stdin"));
    }
    match names.iter().find(|name| NameRef::try_from(**name).is_err()) {
        Some(name) => Err(failed!("{name}: not a valid attribute name").with_status(u8::MAX)),
        None => Ok((names, paths)),
    }
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let (names, paths) = split_operands(args)?;
    let attributes = match args.value("source") {
        Some(tree) => Arc::new(attributes::of_index(
            repo,
            &Index::from_tree(&repo.objects, revision::require(repo, tree, Kind::Tree)?)?,
        )?),
        None if args.flag("cached") => Arc::new(attributes::of_index(repo, &*repo.index()?)?),
        None => attributes::of(repo)?,
    };
    let style = PathStyle::new(repo, false, args.flag("z"))?;
    let between = if style.nul { "\0" } else { ": " };
    let answer = |typed: &[u8], out: &mut dyn Write| -> Result {
        let mut states = attributes.all(&paths::normalize(repo, typed)?)?;
        if !names.is_empty() {
            let state = |name: &BStr| states.iter().find(|(found, _)| found == name).map(|(_, state)| state.clone());
            states = names.iter().map(|name| (name.to_string(), state(name).unwrap_or(State::Unspecified))).collect();
        }
        for (name, state) in &states {
            let value = match state.as_ref() {
                StateRef::Set => b"set".as_bstr(),
                StateRef::Unset => b"unset".as_bstr(),
                StateRef::Unspecified => b"unspecified".as_bstr(),
                StateRef::Value(value) => value.as_bstr(),
            };
            put!(out, style.show(typed), between, name, between, value, style.end())?;
        }
        Ok(())
    };
    if args.flag("stdin") {
        answer_each(style.nul, out, |record, out| answer(&record_path(record, style.nul)?, out))?;
    }
    paths.into_iter().try_for_each(|path| answer(path, out)).map(|()| 0)
}
