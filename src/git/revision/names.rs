//! Short names for refs and objects, and the refs that a branch tracks.

use std::collections::HashSet;

use bstr::{BStr, BString, ByteSlice};

use crate::base::Result;
use crate::git::args::Args;
use crate::git::refspecs::{map_refspec, refspec_sides};
use crate::git::repo::get_or_try;
use crate::git::{ObjectId, Repo};

/// How a short name is tried, in order.
pub const RULES: [(&str, &str); 6] = [
    ("", ""),
    ("refs/", ""),
    ("refs/tags/", ""),
    ("refs/heads/", ""),
    ("refs/remotes/", ""),
    ("refs/remotes/", "/HEAD"),
];

fn shorten(name: &[u8], rivals: fn(usize, usize) -> bool, exists: impl Fn(&BString) -> bool) -> &BStr {
    let shortest = RULES.iter().enumerate().skip(1).rev().find_map(|(at, (start, end))| {
        let short = name.strip_prefix(start.as_bytes())?.strip_suffix(end.as_bytes())?;
        let mut others = RULES.iter().enumerate().filter(|(other, _)| rivals(at, *other));
        others.all(|(_, (start, end))| !exists(&cat!(start, short, end))).then_some(short)
    });
    shortest.unwrap_or(name).as_bstr()
}

/// Every ref that answers to a short name, best first, before any symbolic ref is followed.
pub fn meanings(repo: &Repo, short: &[u8]) -> impl Iterator<Item = Result<BString>> {
    let names = RULES.into_iter().map(move |(start, end)| cat!(start, short, end));
    names.filter_map(|name| repo.ref_id(&name).map(|id| id.map(|_| name)).transpose())
}

/// The full name that a short one means, before any symbolic ref is followed.
pub fn expand_ref(repo: &Repo, short: &[u8]) -> Result<Option<BString>> {
    meanings(repo, short).next().transpose()
}

/// The shortest name that no other ref answers to.
pub fn shorten_ref<'a>(repo: &Repo, name: &'a [u8]) -> &'a BStr {
    shorten(name, |own, other| other != own, |rival| may_exist(repo, rival))
}

/// As [`shorten_ref`], for many refs at a time. `known` has the name of everything under `refs/`.
pub fn shorten_ref_among<'a>(repo: &Repo, name: &'a [u8], known: &HashSet<BString>) -> &'a BStr {
    let exists = |rival: &BString| (!rival.starts_with(b"refs/") || known.contains(rival)) && may_exist(repo, rival);
    shorten(name, |own, other| other != own, exists)
}

/// The shortest name that means this ref, though others may answer to it too.
pub fn shorten_ref_loosely<'a>(repo: &Repo, name: &'a [u8]) -> &'a BStr {
    shorten(name, |own, other| other < own, |rival| may_exist(repo, rival))
}

fn may_exist(repo: &Repo, name: &[u8]) -> bool {
    !matches!(repo.ref_id(name), Ok(None))
}

/// The ref that stands here for a remote's ref.
pub fn tracking_ref(repo: &Repo, remote: &[u8], name: &[u8]) -> Option<BString> {
    repo.config.all(cat!("remote.", remote, ".fetch")).find_map(|entry| {
        let (from, to) = refspec_sides(entry.text())?;
        map_refspec(from, to, name)
    })
}

/// The full name of the upstream of a branch, given without `refs/heads/`. It may not exist.
pub fn upstream(repo: &Repo, branch: &[u8]) -> Option<BString> {
    let remote = repo.config.string(cat!("branch.", branch, ".remote"))?;
    let merge = repo.config.all(cat!("branch.", branch, ".merge")).next()?.text();
    if remote == "." { Some(merge.into()) } else { tracking_ref(repo, remote, merge) }
}

/// How many digits an abbreviation starts with.
pub fn abbreviation_length(repo: &Repo) -> Result<usize> {
    let full = repo.objects.hash.len_in_hex();
    let length = get_or_try(&repo.abbreviation, || match repo.config.string("core.abbrev") {
        Some(value) if !value.eq_ignore_ascii_case(b"auto") => match repo.config.integer("core.abbrev") {
            Ok(Some(length @ 4..)) => Ok((length as usize).min(full)),
            Err(_) if !repo.config.bool_or("core.abbrev", true)? => Ok(full),
            _ => Err(fatal!("core.abbrev is out of range: {value}")),
        },
        // Enough digits that two objects are unlikely to share them.
        _ => {
            let count = repo.objects.store().map_or(Ok(0), |store| store.packed_object_count())?;
            Ok((u64::BITS - count.leading_zeros()).div_ceil(2).max(7) as usize)
        }
    });
    length.copied()
}

/// How many digits `--abbrev[=N]` asks for, if it was given. `--no-abbrev` asks for 0.
pub fn asked_digits(repo: &Repo, args: &Args) -> Result<Option<usize>> {
    let chosen = |on| match args.number::<usize>("abbrev")? {
        None if on => abbreviation_length(repo),
        None | Some(0) => Ok(0),
        Some(digits) => Ok(digits.clamp(4, repo.objects.hash.len_in_hex())),
    };
    args.toggle("abbrev").map(chosen).transpose()
}

pub fn abbreviate(repo: &Repo, id: ObjectId) -> Result<String> {
    abbreviate_to(repo, id, abbreviation_length(repo)?)
}

/// At least `length` digits, and as many more as tell it from every other object.
pub fn abbreviate_to(repo: &Repo, id: ObjectId, length: usize) -> Result<String> {
    let mut length = length.clamp(4, id.kind().len_in_hex());
    while length < id.kind().len_in_hex() && repo.objects.shares_digits(id, length)? {
        length += 1;
    }
    Ok(id.to_hex_with_len(length).to_string())
}
