//! `git remote` by itself, and `git remote get-url`.

use std::io::Write;

use bstr::BStr;

use super::{key, require};
use crate::base::{Bytes, Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::verbs::refs::operands;
use crate::git::verbs::{self, Route, Verb};
use crate::git::{Repo, remotes};

pub const VERB: Verb = Verb {
    name: "remote",
    grammar: Grammar { options_first: true, ..Grammar::new(&["v,verbose"]) },
    route: |args| match subcommand(args) {
        Ok((Route::Plan(_), _)) => Route::Plan(|planner, args| match subcommand(args)? {
            (Route::Plan(plan), args) => plan(planner, &args),
            _ => Err(fatal!("a listing changes nothing")),
        }),
        _ => Route::Read(run),
    },
};

pub const GET_URL: Verb =
    Verb { name: "remote get-url", grammar: Grammar::new(&["push all"]), route: |_| Route::Read(get_url) };

/// The subcommand that follows `-v`, which only a listing has any use for.
fn subcommand(args: &Args) -> Result<(Route, Args)> {
    let words: Vec<Bytes> =
        std::iter::once("remote".into()).chain(args.operands().into_iter().map(Into::into)).collect();
    match (verbs::parse(&words)?, words.get(1).map(|word| word.as_slice())) {
        ((verb, _), word) if verb.name == "remote" => {
            Err(Error::usage(format!("unknown subcommand: {}", BStr::new(word.unwrap_or_default()))))
        }
        ((verb, args), _) => Ok(((verb.route)(&args), args)),
    }
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    if args.operands().is_empty() || args.operands() == ["show"] {
        return list(repo, args.flag("verbose"), out);
    }
    match subcommand(args)? {
        (Route::Read(read), args) => read(repo, &args, out),
        _ => Err(fatal!("a change must go through the broker")),
    }
}

pub fn list(repo: &Repo, verbose: bool, out: &mut dyn Write) -> Result<u8> {
    let mut names = remotes::list(repo);
    names.sort();
    for name in names {
        if !verbose {
            put!(out, name, "\n")?;
            continue;
        }
        let has = |setting| !remotes::written_urls(repo, name, setting).is_empty();
        let filter = repo.config.string(key(name, "partialCloneFilter")).map(|filter| cat!(" [", filter, "]"));
        let fetch = remotes::urls(repo, name, false).into_iter().next().filter(|_| has("url"));
        let fetch = fetch.map(|url| cat!(url, " (fetch)", filter.unwrap_or_default()));
        put!(out, name, "\t", fetch.unwrap_or_default(), "\n")?;
        for url in remotes::urls(repo, name, true).iter().filter(|_| has("url") || has("pushurl")) {
            put!(out, name, "\t", url, " (push)\n")?;
        }
    }
    Ok(0)
}

fn get_url(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let [name] = operands(args, "NAME")?;
    require(repo, name)?;
    let urls = remotes::urls(repo, name, args.flag("push"));
    urls.iter().take(if args.flag("all") { usize::MAX } else { 1 }).try_for_each(|url| put!(out, url, "\n"))?;
    Ok(0)
}
