//! Finds secrets in the commits that a plan makes or sends, and keeps them out of what a person is shown.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use bstr::{BString, ByteSlice};

use crate::base::Result;
use crate::base::secrets::matches;
use crate::git::diff::Side;
use crate::git::lfs::Pointer;
use crate::git::pathspec::Pathspec;
use crate::git::{ObjectId, Repo, diff};
use crate::sys::split_path;

const MAX_SCANNED_BYTES: u64 = 64 << 20;

fn is_env_file(path: &[u8]) -> bool {
    let name = split_path(path).1.to_ascii_lowercase();
    let is_example =
        ["example", "sample", "template", "dist", "defaults"].iter().any(|ending| name.ends_with(ending.as_bytes()));
    (name == b".env" || name.starts_with(b".env.")) && !is_example
}

/// A place in a commit that may hold a secret.
enum Suspect {
    /// With the kind of secret.
    Message(BString),
    /// With the trees of the commit's parents.
    File(Side, Vec<ObjectId>),
}

fn read(repo: &Repo, blob: ObjectId) -> Result<Vec<u8>> {
    if repo.objects.header(blob)?.is_some_and(|(_, size)| size > MAX_SCANNED_BYTES) {
        return Ok(Vec::new());
    }
    let data = repo.objects.blob(blob)?;
    let pointer = Pointer::parse(&data).filter(|pointer| pointer.size <= MAX_SCANNED_BYTES);
    Ok(pointer.map_or(Ok(None), |pointer| repo.lfs_bytes(pointer))?.unwrap_or(data))
}

/// One line for each secret that one of `commits` adds, even if a later one takes it away. They are newest first, and
/// the lines oldest first. `changed` is told each path that a commit changes.
pub fn find(repo: &Repo, commits: &[ObjectId], changed: &mut dyn FnMut(&[u8]) -> Result) -> Result<Vec<BString>> {
    // Packs are quickest to read from the newest commit back, but a file counts for the oldest commit that has it.
    let (mut by_commit, mut has_match) = (Vec::new(), HashMap::new());
    for &id in commits {
        let suspects = suspects_in(repo, id, &mut has_match, changed)?;
        if !suspects.is_empty() {
            by_commit.push((id, suspects));
        }
    }
    let (mut findings, mut seen) = (Vec::new(), HashSet::new());
    for (id, suspects) in by_commit.into_iter().rev() {
        let place = cat!(" of commit ", id.to_hex_with_len(12).to_string());
        for suspect in suspects {
            match suspect {
                Suspect::Message(name) => findings.push(cat!(name, " in the message", place)),
                Suspect::File(new, parents) if seen.insert((new.id, is_env_file(&new.path))) => {
                    findings.extend(added_in(repo, &new, &parents)?.into_iter().map(|what| cat!(what, place)));
                }
                Suspect::File(..) => {}
            }
        }
    }
    Ok(findings)
}

/// `has_match` remembers the blobs that have been searched.
fn suspects_in(
    repo: &Repo,
    id: ObjectId,
    has_match: &mut HashMap<ObjectId, bool>,
    changed: &mut dyn FnMut(&[u8]) -> Result,
) -> Result<Vec<Suspect>> {
    let (objects, commit) = (&repo.objects, repo.commit(id)?);
    let in_message = matches(&commit.message)?.into_iter().map(|(name, _)| Suspect::Message(cat!(name)));
    let mut suspects = Vec::from_iter(in_message);
    let parents = commit.parents.iter().map(|parent| Ok(repo.commit(*parent)?.tree)).collect::<Result<Vec<_>>>()?;
    let before = parents.first().copied().unwrap_or(objects.empty_tree());
    for change in diff::trees(objects, before, commit.tree, &Pathspec::default())? {
        changed(change.path())?;
        let Some(new) = change.new.filter(|new| new.mode.is_regular()) else { continue };
        let is_suspect = match has_match.entry(new.id) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(unknown) => *unknown.insert(!matches(&read(repo, new.id)?)?.is_empty()),
        };
        if is_suspect || is_env_file(&new.path) {
            suspects.push(Suspect::File(new, parents.clone()));
        }
    }
    Ok(suspects)
}

/// The secrets in the file `new` that it has in none of the trees `parents`.
fn added_in(repo: &Repo, new: &Side, parents: &[ObjectId]) -> Result<Vec<BString>> {
    let earlier = parents.iter().filter_map(|tree| repo.objects.lookup(*tree, &new.path).transpose());
    let earlier = earlier.filter(|entry| !matches!(entry, Ok((mode, _)) if !mode.is_regular()));
    let earlier = earlier.map(|entry| read(repo, entry?.1)).collect::<Result<Vec<_>>>()?;
    let (content, mut findings) = (read(repo, new.id)?, Vec::new());
    if is_env_file(&new.path) && !earlier.contains(&content) {
        findings.push(cat!("an environment file, ", new.path, ","));
    }
    let mut found = matches(&content)?;
    found.retain(|(_, range)| earlier.iter().all(|old| !old.contains_str(&content[range.clone()])));
    let (mut line, mut counted) = (1, 0);
    for (name, range) in found {
        line += content[counted..range.start].find_iter("\n").count();
        counted = range.start;
        findings.push(cat!(name, " in ", new.path, format!(", line {line},")));
    }
    Ok(findings)
}

/// The content of the file at `path`, without its values if it is an environment file. A value that a
/// shell would do more with than assign stays.
pub fn hide_values(path: &[u8], content: Vec<u8>) -> Vec<u8> {
    if !is_env_file(path) {
        return content;
    }
    let hide = |line: &[u8]| match line.split_once_str("=") {
        Some((name, value))
            if !value.trim_ascii().is_empty() && value.trim_ascii().find_byteset(b"`(;&|<> \t").is_none() =>
        {
            // Enough to show that a value changed, and too little to find it by.
            cat!(name, "=<HIDDEN: a value, ", &blake3::hash(value).to_hex()[..2], ">\n")
        }
        _ => line.into(),
    };
    bstr::concat(content.lines_with_terminator().map(hide))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_command_in_a_file_of_secrets_is_not_hidden() {
        assert_eq!(super::hide_values(b".env", b"A=$(curl x)\n".to_vec()), b"A=$(curl x)\n");
    }
}
