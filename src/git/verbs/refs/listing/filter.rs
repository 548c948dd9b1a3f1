//! Chooses refs by name, and by where they stand in history.

use std::collections::{HashMap, HashSet};

use bstr::{BStr, ByteSlice};
use gix_glob::wildmatch;
use gix_glob::wildmatch::Mode;

use super::Item;
use crate::base::{Error, Result};
use crate::git::args::Args;
use crate::git::objects::Kind;
use crate::git::repo::{Target, refs};
use crate::git::{ObjectId, Repo, revision};

/// As many tags of tags as are followed.
const MAX_TAG_DEPTH: usize = 1000;

pub struct Patterns<'a> {
    pub patterns: Vec<&'a BStr>,
    pub ignore_case: bool,
}

impl Patterns<'_> {
    fn glob(&self, pattern: &BStr, name: &[u8], mode: Mode) -> bool {
        wildmatch(pattern, name.as_bstr(), if self.ignore_case { mode | Mode::IGNORE_CASE } else { mode })
    }

    /// As `branch` and `tag` match: the name without the likes of `refs/heads/`. No pattern matches all.
    pub fn match_short(&self, name: &[u8]) -> bool {
        let short = name.splitn_str(3, "/").nth(2).unwrap_or(name);
        self.patterns.is_empty() || self.patterns.iter().any(|pattern| self.glob(pattern, short, Mode::empty()))
    }

    /// Whether any pattern matches the full name, or is a folder above it.
    pub fn match_full(&self, name: &[u8]) -> bool {
        self.patterns.iter().any(|pattern| {
            let rest = name.strip_prefix(pattern.as_bytes());
            rest.is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || pattern.ends_with(b"/"))
                || self.glob(pattern, name, Mode::NO_MATCH_SLASH_LITERAL)
        })
    }

    /// The deepest folder that holds every full name which could match.
    pub fn folder(&self) -> &[u8] {
        let first = self.patterns.first().filter(|_| !self.ignore_case).map_or(&b""[..], |first| first.as_bytes());
        let literal = &first[..first.find_byteset(b"*?[\\").unwrap_or(first.len())];
        let mut folders = literal.rfind_iter("/").map(|slash| &literal[..=slash]);
        let shared = folders.find(|folder| self.patterns.iter().all(|pattern| pattern.starts_with(folder)));
        shared.filter(|folder| folder.starts_with(b"refs/") && refs::is_valid(&cat!(folder, "x"))).unwrap_or(b"refs/")
    }
}

/// The refs in `folder` whose names are wanted, in order. Dangling ones are left out.
pub fn gather(repo: &Repo, folder: &[u8], wanted: impl Fn(&[u8]) -> bool) -> Result<Vec<Item>> {
    let found = repo.refs(folder)?.into_iter().filter(|(name, _)| wanted(name));
    let items = found.filter_map(|(name, target)| match target {
        Target::Id(id) => Some(Item::new(name, id)),
        Target::Symbolic(_) => {
            let (last, id) = repo.follow_ref(&name).ok()?;
            Some(Item { symref: Some(last), ..Item::new(name, id?) })
        }
    });
    Ok(items.collect())
}

/// The objects given to an option, for which HEAD stands in if it ends the command.
fn named(repo: &Repo, args: &Args, option: &str, kind: Option<Kind>) -> Result<Vec<ObjectId>> {
    let mut ids = Vec::new();
    for (_, negated, value) in args.options().filter(|(name, ..)| *name == option) {
        let spec = value.unwrap_or("HEAD".into());
        if negated {
            ids.clear();
            continue;
        }
        let refusal = if option.ends_with("merged") { Error::fatal } else { Error::usage };
        let id = revision::resolve(repo, spec)?.ok_or_else(|| refusal(format!("malformed object name {spec}")))?;
        let id = if kind.is_some() { repo.objects.peel(id, kind)? } else { Some(id) };
        ids.push(id.ok_or_else(|| Error::usage(format!("option '--{option}' must point to a commit")))?);
    }
    Ok(ids)
}

fn points_at(repo: &Repo, mut id: ObjectId, wanted: &[ObjectId]) -> Result<bool> {
    for _ in 0..MAX_TAG_DEPTH {
        if wanted.contains(&id) || !matches!(repo.objects.header(id)?, Some((Kind::Tag, _))) {
            break;
        }
        id = gix_object::TagRefIter::from_bytes(&repo.objects.read(id)?.1, repo.objects.hash).target_id()?;
    }
    Ok(wanted.contains(&id))
}

/// The commits, up to `tips`, that have any of `ancestors` in their history. One walk serves every tip.
fn descendants(repo: &Repo, tips: &[ObjectId], ancestors: &[ObjectId]) -> Result<HashSet<ObjectId>> {
    let mut found = HashSet::new();
    for ancestor in ancestors {
        let mut children: HashMap<ObjectId, Vec<ObjectId>> = HashMap::new();
        for id in revision::range(repo, tips, &[*ancestor])? {
            repo.commit(id)?.parents.into_iter().for_each(|parent| children.entry(parent).or_default().push(id));
        }
        let mut pending = vec![*ancestor];
        while let Some(id) = pending.pop() {
            found.insert(id);
            pending.extend(children.remove(&id).unwrap_or_default());
        }
    }
    Ok(found)
}

/// Applies `--points-at`, `--contains`, `--merged` and their opposites.
pub fn narrow(repo: &Repo, args: &Args, items: Vec<Item>) -> Result<Vec<Item>> {
    let targets = named(repo, args, "points-at", None)?;
    let mut tests = Vec::new();
    for option in ["contains", "no-contains", "merged", "no-merged"] {
        tests.extend(Some((option, named(repo, args, option, Some(Kind::Commit))?)).filter(|(_, ids)| !ids.is_empty()));
    }
    let mut kept = Vec::new();
    for item in items {
        let tip = if tests.is_empty() { Some(item.id) } else { repo.objects.peel(item.id, Some(Kind::Commit))? };
        if targets.is_empty() || points_at(repo, item.id, &targets)? {
            kept.extend(tip.map(|tip| (item, tip)));
        }
    }
    for (option, commits) in tests {
        let tips: Vec<ObjectId> = kept.iter().map(|(_, tip)| *tip).collect();
        let marked = match option {
            "merged" | "no-merged" => revision::range(repo, &tips, &commits)?.into_iter().collect(),
            _ => descendants(repo, &tips, &commits)?,
        };
        kept.retain(|(_, tip)| marked.contains(tip) == matches!(option, "contains" | "no-merged"));
    }
    Ok(kept.into_iter().map(|(item, _)| item).collect())
}
