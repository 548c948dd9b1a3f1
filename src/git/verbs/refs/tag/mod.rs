//! `git tag`.

mod create;

use std::io::Write;

use super::listing::{self, Atom, Format, Lister, Patterns, Quoting, Side, align};
use crate::base::{Error, Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::planner::Planner;
use crate::git::pretty::Columns;
use crate::git::sequencer::stop_with;
use crate::git::verbs::{Route, Verb};
use crate::git::{Repo, color, revision};

/// The columns that a name fills when its message follows it.
const NAME_WIDTH: usize = 15;

pub const VERB: Verb = Verb {
    name: "tag",
    grammar: Grammar::new(&[
        listing::OPTIONS,
        "l,list n=? column=? i,ignore-case d,delete v,verify",
        "a,annotate s,sign m,message= F,file= trailer= e,edit cleanup= f,force create-reflog",
    ])
    .refusing(&[("u,local-user=", "the policy names the key; use -s")]),
    route,
};

fn route(args: &Args) -> Route {
    let any = |names: &[&str]| names.iter().any(|name| args.flag(name));
    let lists = any(&["list", "n", "contains", "no-contains", "merged", "no-merged", "points-at"]);
    let creates = any(&["annotate", "sign", "message", "file", "trailer", "edit", "force"]);
    if args.flag("verify") && !lists && !creates && !args.flag("delete") {
        return Route::Read(verify);
    }
    match (args.flag("delete"), lists || args.operands().is_empty(), creates) {
        _ if args.flag("verify") => Route::Read(|_, _, _| Err(Error::usage("--verify goes with --format alone"))),
        (true, _, false) if !lists => Route::Plan(delete),
        (true, _, false) => Route::Read(|_, _, _| Err(fatal!("options for listing do not go with --delete"))),
        (false, true, false) => Route::Read(list),
        (false, false, _) => Route::Plan(create::plan),
        _ => Route::Read(|_, _, _| Err(Error::usage("'git tag' lists, deletes or makes a named tag, one at a time"))),
    }
}

fn list(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    args.exclusive(&["column", "n"])?;
    let lines = args.number("n")?.unwrap_or(usize::from(args.flag("n")));
    let colored = color::wanted(&repo.call, &repo.config, args, "color.ui")?;
    let format = args.value("format").map(|text| Format::parse(repo, text, colored, Quoting::None));
    let format = format.transpose().map_err(|why| why.with_status(status::FATAL))?;
    let patterns = Patterns { patterns: args.operands(), ignore_case: args.flag("ignore-case") };
    let items = listing::narrow(repo, args, listing::gather(repo, b"refs/tags/", |name| patterns.match_short(name))?)?;
    let lister = Lister::new(repo, &items);
    let items = lister.sort(items, args, Some("tag.sort"))?;
    let columns = Columns::wanted(repo, args, "tag", 2)?.filter(|_| !args.flag("n"));
    listing::print(items, args, columns, out, |item| match &format {
        Some(format) => format.line(&lister, item),
        None if lines == 0 => lister.text(item, &Atom::plain_name()),
        None => {
            let name = align(&lister.text(item, &Atom::plain_name())?, NAME_WIDTH, Side::Left);
            Ok(cat!(name, " ", lister.text(item, &Atom::first_lines(lines))?))
        }
    })
}

fn verify(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let format = args.value("format").map_or(cat!("--verbose"), |format| cat!("--format=", format));
    let names = args.operands().into_iter().map(|name| cat!("refs/tags/", name));
    crate::git::verbs::read_within(repo, [cat!("verify-tag"), format].into_iter().chain(names), out)
}

fn delete(planner: &mut Planner, args: &Args) -> Result {
    for name in args.operands() {
        let full = cat!("refs/tags/", name);
        let Some(id) = planner.repo.ref_id(&full)? else {
            stop_with(planner, &failed!("tag '{name}' not found."));
            continue;
        };
        planner.delete_ref(&full)?;
        put!(planner.out, "Deleted tag '", name, "' (was ", revision::abbreviate(&planner.repo, id)?, ")\n")?;
    }
    Ok(())
}
