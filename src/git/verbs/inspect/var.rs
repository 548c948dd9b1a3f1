//! `git var`.

use std::io::Write;
use std::path::PathBuf;

use bstr::{BString, ByteSlice};

use crate::base::bytes::of_path;
use crate::base::{Error, Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::config::{Config, global_files};
use crate::git::identity::Role;
use crate::git::planner::chosen_editor;
use crate::git::verbs::{Route, Verb};
use crate::git::{Invocation, Repo};

pub const VERB: Verb = Verb { name: "var", grammar: Grammar::new(&["l"]), route: |_| Route::Anywhere(run) };

/// A variable has no value, one, or several.
type Lookup = fn(&Repo) -> Result<Vec<BString>>;

const VARIABLES: [(&str, Lookup); 11] = [
    ("GIT_COMMITTER_IDENT", |repo| Ok(vec![repo.identity(Role::Committer)?.line()])),
    ("GIT_AUTHOR_IDENT", |repo| Ok(vec![repo.identity(Role::Author)?.line()])),
    ("GIT_EDITOR", |repo| Ok(chosen_editor(repo, false).into_iter().map(Into::into).collect())),
    ("GIT_SEQUENCE_EDITOR", |repo| Ok(chosen_editor(repo, true).into_iter().map(Into::into).collect())),
    ("GIT_PAGER", |repo| {
        let pager = repo.call.var("GIT_PAGER").or(repo.config.string("core.pager"));
        Ok(vec![pager.filter(|pager| !pager.is_empty()).unwrap_or("cat".into()).into()])
    }),
    ("GIT_DEFAULT_BRANCH", |repo| Ok(vec![repo.config.string("init.defaultBranch").unwrap_or("master".into()).into()])),
    ("GIT_SHELL_PATH", |_| Ok(vec!["/bin/sh".into()])),
    ("GIT_ATTR_SYSTEM", |repo| system_file(repo, "GIT_ATTR_NOSYSTEM", "/etc/gitattributes".into())),
    ("GIT_ATTR_GLOBAL", |repo| {
        Ok(names(repo.config.path("core.attributesFile").or_else(|| Config::user_file(&repo.call, "attributes"))))
    }),
    ("GIT_CONFIG_SYSTEM", |repo| {
        let file = repo.call.var("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".into());
        system_file(repo, "GIT_CONFIG_NOSYSTEM", file.into())
    }),
    ("GIT_CONFIG_GLOBAL", |repo| Ok(names(global_files(&repo.call)))),
];

fn names(files: impl IntoIterator<Item = PathBuf>) -> Vec<BString> {
    files.into_iter().map(|file| of_path(&file).into()).collect()
}

fn system_file(repo: &Repo, unless: &str, file: BString) -> Result<Vec<BString>> {
    Ok(Vec::from_iter((repo.call.var_flag(unless)? != Some(true)).then_some(file)))
}

fn run(call: &Invocation, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let repo = super::repo_or_empty(call)?;
    let wanted = match (args.flag("l"), args.operands().as_slice()) {
        (true, []) => return list(&repo, out).map(|()| 0),
        (false, [wanted]) => VARIABLES.iter().find(|(name, _)| name.as_bytes() == wanted.as_bytes()),
        _ => None,
    };
    let (_, lookup) = wanted.ok_or_else(|| Error::usage("give -l, or one of the variables that it lists"))?;
    let values = lookup(&repo)?;
    values.iter().try_for_each(|value| put!(out, value, "\n"))?;
    Ok(if values.is_empty() { status::FAILED } else { 0 })
}

fn list(repo: &Repo, out: &mut dyn Write) -> Result {
    for entry in &repo.config.entries {
        put!(out, entry.key, if entry.value.is_some() { "=" } else { "" }, entry.text(), "\n")?;
    }
    for (name, lookup) in VARIABLES {
        lookup(repo).unwrap_or_default().iter().try_for_each(|value| put!(out, name, "=", value, "\n"))?;
    }
    Ok(())
}
