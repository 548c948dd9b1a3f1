//! `git remote rename` and `git remote remove`, with the refs and settings that mention the remote.

use bstr::{BStr, BString, ByteSlice};

use super::{check_new_name, key, require, tracking_folder};
use crate::base::Result;
use crate::git::args::{Args, Grammar};
use crate::git::planner::Planner;
use crate::git::repo::Target;
use crate::git::verbs::refs::{carry_ref, operands};
use crate::git::verbs::{Route, Verb};
use crate::git::{Repo, remotes};

pub const RENAME: Verb =
    Verb { name: "remote rename", grammar: Grammar::new(&["progress"]), route: |_| Route::Plan(rename) };
pub const REMOVE: Verb = Verb { name: "remote remove", grammar: Grammar::new(&[]), route: |_| Route::Plan(remove) };
pub const RM: Verb = Verb { name: "remote rm", ..REMOVE };

/// The keys of the repository's settings whose value is this remote.
fn mentions(repo: &Repo, remote: &BStr) -> Vec<BString> {
    let own = repo.config.entries.iter().filter(|entry| entry.scope.is_repository() && entry.text() == remote);
    let keys = own.filter_map(|entry| match entry.parts() {
        (section, Some(_), name) if section == "branch" && name == "remote" => Some(entry.key.clone()),
        (section, Some(branch), name) if section == "branch" && name == "pushremote" => {
            Some(cat!("branch.", branch, ".pushRemote"))
        }
        _ => (entry.key == "remote.pushdefault").then(|| "remote.pushDefault".into()),
    });
    keys.collect()
}

fn remove(planner: &mut Planner, args: &Args) -> Result {
    let ([name], repo) = (operands(args, "NAME")?, &planner.repo);
    require_for_change(repo, name)?;
    let others: Vec<&BStr> = remotes::list(repo).into_iter().filter(|other| *other != name).collect();
    let mut doomed: Vec<BString> = repo.refs(b"refs/remotes/")?.into_keys().collect();
    doomed.retain(|local| {
        remotes::source(repo, name, local).is_some()
            && others.iter().all(|other| remotes::source(repo, other, local).is_none())
    });
    let keys = mentions(repo, name);
    let merges = keys.iter().filter_map(|key| Some(cat!(key.strip_suffix(b".remote")?, ".merge"))).collect();
    doomed.iter().try_for_each(|local| planner.delete_ref(local))?;
    planner.edit_config(|config| {
        config.unset_each(&[keys, merges].concat())?;
        config.remove_section(&cat!("remote.", name)).map(drop)
    })
}

fn rename(planner: &mut Planner, args: &Args) -> Result {
    let ([old, new], repo) = (operands(args, "OLD NEW")?, &planner.repo);
    require_for_change(repo, old)?;
    check_new_name(repo, new)?;
    let (from, to) = (tracking_folder(old), tracking_folder(new));
    let refspecs = remotes::values(repo, old, "fetch");
    let moved: Vec<_> = refspecs.iter().map(|spec| spec.replacen(cat!(":", from), cat!(":", to), 1)).collect();
    let (refs_move, keys) = (refspecs != moved, mentions(repo, old));
    planner.edit_config(|config| {
        if !config.rename_section(&cat!("remote.", old), &cat!("remote.", new))? {
            return Err(failed!("the remote '{old}' is described in an included file, and cannot be renamed"));
        }
        config.unset(key(new, "fetch"))?;
        moved.iter().try_for_each(|refspec| config.add(key(new, "fetch"), refspec))?;
        config.change_each(&keys, new)
    })?;
    if refs_move { move_refs(planner, &from, &to) } else { Ok(()) }
}

fn move_refs(planner: &mut Planner, from: &[u8], to: &[u8]) -> Result {
    let renamed = |name: &BString| name.strip_prefix(from).map_or(name.clone(), |rest| cat!(to, rest));
    let mut refs = Vec::from_iter(planner.repo.refs(from)?);
    // A symbolic ref is logged with its value, so what it leads to must be there first.
    refs.sort_by_key(|(_, target)| target.id().is_none());
    for (old, target) in refs {
        let new = renamed(&old);
        let message = cat!("remote: renamed ", old, " to ", new);
        match target {
            Target::Id(_) => carry_ref(planner, &old, &new, false, &message)?,
            Target::Symbolic(branch) => {
                planner.delete_ref(&old)?;
                planner.repoint_ref(&new, Target::Symbolic(renamed(&branch).into()), &message)?;
            }
        }
    }
    Ok(())
}

/// These two subcommands put a colon in the error.
fn require_for_change(repo: &Repo, name: &BStr) -> Result {
    require(repo, name).map_err(|error| failed!("No such remote: '{name}'").with_status(error.status()))
}
