//! Moves the local refs of a fetch, and writes `FETCH_HEAD`.

use bstr::{BString, ByteSlice};

use super::mapping::{Listing, Mapping};
use crate::base::Result;
use crate::git::objects::Kind;
use crate::git::planner::Planner;
use crate::git::remote::Remote;
use crate::git::revision;

const KINDS: [(&str, &str); 3] =
    [("refs/heads/", "branch"), ("refs/tags/", "tag"), ("refs/remotes/", "remote-tracking branch")];

fn kind_and_name(name: &[u8]) -> (&'static str, &[u8]) {
    KINDS.iter().find_map(|(start, kind)| Some((*kind, name.strip_prefix(start.as_bytes())?))).unwrap_or(("", name))
}

/// The remote's address as `FETCH_HEAD` and a merge's message give it.
pub fn source(remote: &Remote) -> BString {
    let shown = match remote.shown.split_once_str("@") {
        Some((user, rest)) if !user.contains(&b'/') && rest.contains(&b':') => rest.into(),
        Some((start, rest)) if start.starts_with(b"ssh://") => cat!("ssh://", rest),
        _ => remote.shown.clone(),
    };
    let shown = shown.trim_end_with(|c| c == '/');
    shown.strip_suffix(b".git").filter(|rest| rest.len() > 1).unwrap_or(shown).replace("\n", "\\n").into()
}

/// `branch 'main' of URL`.
pub fn describe(name: &[u8], remote: &Remote) -> BString {
    match kind_and_name(name) {
        (_, b"HEAD") => source(remote),
        (kind, name) => cat!(kind, if kind.is_empty() { "'" } else { " '" }, name, "' of ", source(remote)),
    }
}

pub fn fetch_head(planner: &Planner, remote: &Remote, mappings: &[Mapping]) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    for mapping in mappings.iter().filter(|mapping| mapping.listing != Listing::Unlisted) {
        let merges = mapping.listing == Listing::ForMerge
            && planner.repo.objects.peel(mapping.id, Some(Kind::Commit))?.is_some();
        let mark = if merges { "" } else { "not-for-merge" };
        lines.push((!merges, cat!(mapping.id.to_string(), "\t", mark, "\t", describe(&mapping.name, remote), "\n")));
    }
    lines.sort_by_key(|(later, _)| *later);
    Ok(bstr::concat(lines.into_iter().map(|(_, line)| line)))
}

/// One line of the account that a fetch gives.
pub fn row(flag: char, summary: &str, from: &[u8], to: &[u8], note: &str) -> BString {
    let from = kind_and_name(from).1;
    let padding = " ".repeat(10_usize.saturating_sub(from.len()));
    let note = if note.is_empty() { String::new() } else { format!("  ({note})") };
    cat!(format!(" {flag} {summary:<17} "), from, padding, " -> ", kind_and_name(to).1, note, "\n")
}

/// Moves one ref, unless Git wouldn't. Gives its flag and its line.
pub fn update(planner: &mut Planner, mapping: &Mapping, force: bool, action: &[u8]) -> Result<(char, BString)> {
    let (name, new) = (mapping.name.as_slice(), mapping.id);
    let Some(local) = &mapping.local else {
        let kind = Some(kind_and_name(name).0).filter(|kind| !kind.is_empty());
        return Ok(('*', row('*', kind.unwrap_or("branch"), name, b"FETCH_HEAD", "")));
    };
    let (repo, force) = (&planner.repo, force || mapping.force);
    let commit = |id| repo.objects.peel(id, Some(Kind::Commit));
    let old = repo.ref_id(local)?;
    let range = |dots| {
        Ok::<_, crate::base::Error>(format!(
            "{}{dots}{}",
            revision::abbreviate(repo, old.unwrap_or(new))?,
            revision::abbreviate(repo, new)?
        ))
    };
    let (flag, summary, note, why) = match (old.map(commit).transpose()?.flatten(), commit(new)?) {
        _ if old == Some(new) => ('=', "[up to date]".into(), "", ""),
        _ if old.is_some() && local.starts_with(b"refs/tags/") && force => {
            ('t', "[tag update]".into(), "", "updating tag")
        }
        _ if old.is_some() && local.starts_with(b"refs/tags/") => {
            ('!', "[rejected]".into(), "would clobber existing tag", "")
        }
        (Some(old), Some(new)) if revision::is_ancestor(repo, old, new)? => (' ', range("..")?, "", "fast-forward"),
        (Some(_), Some(_)) if force => ('+', range("...")?, "forced update", "forced-update"),
        (Some(_), Some(_)) => ('!', "[rejected]".into(), "non-fast-forward", ""),
        _ if name.starts_with(b"refs/tags/") => ('*', "[new tag]".into(), "", "storing tag"),
        _ if name.starts_with(b"refs/heads/") => ('*', "[new branch]".into(), "", "storing head"),
        _ => ('*', "[new ref]".into(), "", "storing ref"),
    };
    if !why.is_empty()
        && let Err(error) = planner.update_ref(local, new, &cat!(action, ": ", why))
    {
        return Ok(('!', row('!', &summary, name, local, &format!("{error}; `git fetch --prune` may help"))));
    }
    Ok((flag, row(flag, &summary, name, local, note)))
}
