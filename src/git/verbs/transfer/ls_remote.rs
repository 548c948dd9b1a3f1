//! `git ls-remote`. It changes nothing, but goes to the broker, which alone can reach a remote.

use bstr::ByteSlice;
use gix_glob::wildmatch;

use super::NO_PROGRAM;
use crate::base::Result;
use crate::git::Repo;
use crate::git::args::{Args, Grammar};
use crate::git::planner::Planner;
use crate::git::remote::{self, Service};
use crate::git::verbs::refs::listing::{Item, Lister};
use crate::git::verbs::{Route, Verb};

pub const VERB: Verb = Verb {
    name: "ls-remote",
    grammar: Grammar::new(&["q,quiet t,tags h,b,heads,branches refs get-url exit-code symref sort="])
        .refusing(&[("exec,upload-pack=", NO_PROGRAM), ("o,server-option=", super::NO_SERVER_OPTIONS)]),
    route: |_| Route::Create(|call, _| Repo::here_or_nowhere(call), plan),
};

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let (repo, operands) = (&planner.repo, args.operands());
    let name = operands.first().map_or_else(|| remote::default_remote(repo), |name| Ok((*name).into()))?;
    let remote = remote::named(repo, &name, Service::Fetch)?;
    if operands.is_empty() && !remote.configured {
        return Err(fatal!("No remote configured to list refs from."));
    }
    if args.flag("get-url") {
        return Ok(put!(planner.out, remote.shown, "\n")?);
    }
    let offered = planner.remote_refs(&remote, Service::Fetch)?;
    if operands.is_empty() && !args.flag("quiet") {
        put!(planner.err, "From ", remote.shown, "\n")?;
    }
    let kinds: Vec<&str> = [("branches", "refs/heads/"), ("tags", "refs/tags/")]
        .into_iter()
        .filter(|(option, _)| args.flag(option))
        .map(|(_, start)| start)
        .collect();
    let patterns: Vec<_> = operands.iter().skip(1).map(|pattern| cat!("*/", pattern)).collect();
    let mut lines = Vec::new();
    for found in offered
        .refs
        .iter()
        .filter(|found| kinds.is_empty() || kinds.iter().any(|start| found.name.starts_with(start.as_bytes())))
    {
        let peeled = found.peeled.map(|id| (id, cat!(found.name, "^{}")));
        for (id, name) in std::iter::once((found.id, found.name.0.clone())).chain(peeled) {
            let matches = |pattern: &bstr::BString| {
                wildmatch(pattern.as_bstr(), cat!("/", name).as_bstr(), wildmatch::Mode::empty())
            };
            let plain = name.starts_with(b"refs/") && !name.ends_with(b"^{}");
            if (plain || !args.flag("refs")) && (patterns.is_empty() || patterns.iter().any(matches)) {
                lines.push(Item::new(name, id.0));
            }
        }
    }
    if args.flag("sort") {
        lines = Lister::new(&planner.repo, &lines).sort_as(lines, args.values("sort"), false)?;
    }
    for Item { name, id, .. } in lines {
        if let Some(branch) = offered.head.as_ref().filter(|_| name == "HEAD" && args.flag("symref")) {
            put!(planner.out, "ref: ", branch, "\tHEAD\n")?;
        }
        put!(planner.out, id.to_string(), "\t", name, "\n")?;
    }
    planner.status = if args.flag("exit-code") && planner.out.is_empty() { 2 } else { 0 };
    Ok(())
}
