//! Merges several heads, one after another. Like Git's octopus, it follows no rename.

use std::io::Write;

use bstr::{BString, ByteSlice};

use super::{Merged, Options, over_bases};
use crate::base::Result;
use crate::git::{ObjectId, Repo, revision};

/// The exit status of a merge that its strategy can't handle.
pub const UNHANDLED: u8 = 2;

/// Only the last of `heads` may conflict. Progress goes to `out`.
pub fn octopus(
    repo: &Repo,
    head: ObjectId,
    heads: &[(ObjectId, BString)],
    options: &Options,
    out: &mut dyn Write,
) -> Result<Merged> {
    let options = Options { renames: false, ..options.clone() };
    let (mut joined, mut merged) = (vec![head], Merged::clean(repo.commit(head)?.tree));
    for (id, name) in heads {
        if !merged.clean {
            put!(out, "Automated merge did not work.\nShould not be doing an octopus.\n")?;
            return Err(failed!("an octopus merge cannot go on after a conflict")
                .hint("merge the branches one at a time")
                .with_status(UNHANDLED));
        }
        let (bases, tree) = (revision::merge_bases(repo, *id, &joined)?, repo.commit(*id)?.tree);
        if bases.is_empty() {
            return Err(failed!("unable to find a common commit with {name}").with_status(UNHANDLED));
        } else if bases.contains(id) {
            put!(out, "Already up to date with ", name, "\n")?;
        } else if joined.len() == 1 && bases == joined {
            put!(out, "Fast-forwarding to: ", name, "\n")?;
            (joined, merged) = (vec![*id], Merged::clean(tree));
        } else {
            put!(out, "Trying simple merge with ", name, "\n")?;
            merged = over_bases(repo, &bases, [merged.tree, tree], [b"HEAD", name], &options)?;
            let messages = std::mem::take(&mut merged.messages);
            if !messages.is_empty() {
                put!(out, "Simple merge did not work, trying automatic merge.\n")?;
            }
            let mut files = messages.lines_with_terminator().filter(|line| line.starts_with(b"Auto-merging "));
            files.try_for_each(|line| out.write_all(line))?;
            joined.push(*id);
        }
    }
    Ok(merged)
}
