//! `git remote add`.

use bstr::ByteSlice;

use super::{check_new_name, fetch_refspec, key, tracking_folder};
use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::planner::Planner;
use crate::git::repo::Target;
use crate::git::verbs::refs::operands;
use crate::git::verbs::transfer::submodule::follow_with;
use crate::git::verbs::{Route, Verb};

pub const ADD: Verb = Verb {
    name: "remote add",
    grammar: Grammar::new(&["t,track= m,master= tags mirror=? f,fetch"]),
    route: |_| Route::Plan(plan),
};

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let [name, url] = operands(args, "NAME URL")?;
    let (mirrors_fetch, mirrors_push) = match args.value("mirror").map(|way| way.as_bytes()) {
        None => (args.flag("mirror"), args.flag("mirror")),
        Some(b"fetch") => (true, false),
        Some(b"push") => (false, true),
        Some(_) => return Err(Error::usage("--mirror takes 'fetch' or 'push'")),
    };
    let (mut branches, fetches) = (args.values("track"), mirrors_fetch || !mirrors_push);
    args.exclusive(&["mirror", "master"])?;
    if !fetches && !branches.is_empty() {
        return Err(fatal!("specifying branches to track makes sense only with fetch mirrors"));
    }
    check_new_name(&planner.repo, name)?;
    branches.extend((fetches && branches.is_empty()).then_some(b"*".as_bstr()));
    planner.edit_config(|config| {
        config.set(key(name, "url"), url)?;
        for branch in branches {
            config.add(key(name, "fetch"), fetch_refspec(name, branch, mirrors_fetch))?;
        }
        if mirrors_push {
            config.set(key(name, "mirror"), "true")?;
        }
        let tags = args.toggle("tags").map(|all| if all { "--tags" } else { "--no-tags" });
        tags.map_or(Ok(()), |tags| config.set(key(name, "tagOpt"), tags))
    })?;
    if args.flag("fetch") {
        put!(planner.out, "Updating ", name, "\n")?;
        let mut words = vec![cat!("fetch"), cat!(name)];
        if name.starts_with(b"-") {
            words.insert(1, "--".into());
        }
        follow_with(planner, words);
    }
    let (Some(branch), folder) = (args.value("master"), tracking_folder(name)) else { return Ok(()) };
    planner.repoint_ref(&cat!(folder, "HEAD"), Target::Symbolic(cat!(folder, branch).into()), b"remote add")
}
