//! Finds secrets in the commits that a plan makes or sends, and keeps them out of what a person is shown.

use std::collections::HashSet;

use bstr::{BString, ByteSlice};

use super::changed::{Changed, FileKind, is_env_file};
use crate::base::Result;
use crate::base::secrets::matches;
use crate::git::diff::{self, Side};
use crate::git::lfs::{self, Pointer};
use crate::git::objects::packed::sort_for_reading;
use crate::git::pathspec::Pathspec;
use crate::git::{ObjectId, Repo};

const MAX_SCANNED_BYTES: u64 = 64 << 20;

fn read(repo: &Repo, blob: ObjectId) -> Result<Vec<u8>> {
    if repo.objects.header(blob)?.is_some_and(|(_, size)| size > MAX_SCANNED_BYTES) {
        return Ok(Vec::new());
    }
    let data = repo.objects.blob(blob)?;
    let pointer = Pointer::parse(&data).filter(|pointer| pointer.size <= MAX_SCANNED_BYTES);
    Ok(pointer.map_or(Ok(None), |pointer| lfs::bytes(repo, pointer))?.unwrap_or(data))
}

/// One line for each secret that one of `commits` adds, even if a later one takes it away. They are newest first, and
/// the lines oldest first. `changed` is what they change.
pub(super) fn find(repo: &Repo, commits: &[ObjectId], changed: &Changed) -> Result<Vec<BString>> {
    let matching = matching_blobs(repo, changed)?;
    let mut suspects: HashSet<ObjectId> = changed.telling_messages.iter().copied().collect();
    for ((blob, kind), commit) in &changed.files {
        if *kind == FileKind::Environment || matching.contains(blob) {
            suspects.insert(*commit);
        }
    }
    // A file counts for the oldest commit that has it.
    let (mut findings, mut seen) = (Vec::new(), HashSet::new());
    for id in commits.iter().rev().filter(|id| suspects.contains(*id)) {
        let (commit, place) = (repo.commit(*id)?, cat!(" of commit ", id.to_hex_with_len(12).to_string()));
        findings.extend(matches(&commit.message)?.into_iter().map(|(name, _)| cat!(name, " in the message", place)));
        let parents = commit.parents.iter().map(|parent| Ok(repo.commit(*parent)?.tree)).collect::<Result<Vec<_>>>()?;
        let before = parents.first().copied().unwrap_or(repo.objects.empty_tree());
        for change in diff::trees(&repo.objects, before, commit.tree, &Pathspec::default())? {
            let Some(new) = change.new.filter(|new| new.mode.is_regular()) else { continue };
            let is_env = is_env_file(&new.path);
            if (is_env || matching.contains(&new.id)) && seen.insert((new.id, is_env)) {
                findings.extend(added_in(repo, &new, &parents)?.into_iter().map(|what| cat!(what, place)));
            }
        }
    }
    Ok(findings)
}

/// Those of the new files in which something has a secret's shape.
fn matching_blobs(repo: &Repo, changed: &Changed) -> Result<HashSet<ObjectId>> {
    let regular = changed.files.keys().filter(|(_, kind)| *kind != FileKind::Other);
    let mut blobs: Vec<ObjectId> = regular.map(|(blob, _)| *blob).collect();
    sort_for_reading(&repo.objects, &mut blobs);
    let search = |repo: &Repo, blobs: &[ObjectId]| -> Result<Vec<ObjectId>> {
        let mut matching = Vec::new();
        for blob in blobs {
            if !matches(&read(repo, *blob)?)?.is_empty() {
                matching.push(*blob);
            }
        }
        Ok(matching)
    };
    let mut matching = HashSet::new();
    for run in repo.share_out(&blobs, search)? {
        matching.extend(run?);
    }
    Ok(matching)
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
