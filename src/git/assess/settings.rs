//! The effects of changing a config file, which is judged by its keys.

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BString, ByteSlice};

use crate::base::Result;
use crate::base::bytes::{as_path, of_path};
use crate::git::plan::FileChange;
use crate::git::remote::display_url;
use crate::git::repo::Area;
use crate::git::{Repo, config, programs, remotes};
use crate::policy::{Effect, Kind};

fn values(text: &[u8], name: &[u8]) -> Result<BTreeMap<BString, Vec<Option<BString>>>> {
    let mut values: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (key, value) in config::parse(text, as_path(name))? {
        values.entry(key).or_default().push(value);
    }
    Ok(values)
}

pub fn effects(repo: &Repo, file: &FileChange) -> Result<Vec<Effect>> {
    let old = repo.area(&file.area)?.map(|root| root.read(&file.path)).transpose()?.flatten().unwrap_or_default();
    let new = file.new.map_or(Ok(Vec::new()), |new| repo.objects.blob(new.id))?;
    let (old, new) = (values(&old, &file.path)?, values(&new, &file.path)?);
    let keys: BTreeSet<&BString> = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).collect();
    let effect = |key: &BString| {
        let program =
            new.get(key).into_iter().flatten().flatten().any(|value| programs::setting(key, value.as_bstr()).is_some());
        Effect { key: Some(key.clone()), program, ..Effect::new(Kind::Config) }
    };
    let mut effects: Vec<Effect> = keys.iter().copied().map(effect).collect();
    // An address in a remote's place is a remote of its own, to which the owner's next push would go.
    let is_remote = |name: &BString| {
        name == "." || remotes::list(repo).contains(&name.as_bstr()) || new.contains_key(&cat!("remote.", name, ".url"))
    };
    for key in keys
        .iter()
        .filter(|key| key.starts_with(b"branch.") && (key.ends_with(b".remote") || key.ends_with(b".pushremote")))
    {
        let addresses = new.get(*key).into_iter().flatten().flatten().filter(|name| !is_remote(name));
        let as_remote = |address: &BString| cat!("remote.", display_url(address), ".url");
        effects.extend(addresses.map(|address| Effect { key: Some(as_remote(address)), ..Effect::new(Kind::Config) }));
    }
    // A harmless key says nothing about a file that Git doesn't read as this repository's config.
    if file.area != Area::Git || (file.path.0 != "config" && file.path.0 != repo.git_path(b"config.worktree")) {
        let path = cat!(of_path(file.area.root(&repo.location)?), "/", file.path);
        effects.push(Effect { paths: vec![path], ..Effect::new(Kind::Administer) });
    } else if effects.is_empty() {
        effects.push(Effect::new(Kind::Config));
    }
    Ok(effects)
}
