//! `update-ref`: other branches that follow their commits to the rebased ones.

use std::collections::{BTreeMap, HashMap};

use bstr::{BString, ByteSlice};

use super::Rebase;
use crate::base::Result;
use crate::git::message::Comments;
use crate::git::sequencer::SequencerDir;
use crate::git::sequencer::outcome::stop_with;
use crate::git::sequencer::todo::{Command, Line};
use crate::git::{ObjectId, Repo, worktrees};

const FILE: &str = "update-refs";

/// Each ref's value before the rebase and the one that it is to get. Null is none, or not yet known.
type Updates = BTreeMap<BString, [ObjectId; 2]>;

fn read(ledger: &SequencerDir) -> Result<Updates> {
    let lines: Vec<&[u8]> = ledger.text(FILE).unwrap_or_default().lines().collect();
    let update = |lines: &[&[u8]]| match lines {
        [name, old, new] => Some(((*name).into(), [ObjectId::from_hex(old).ok()?, ObjectId::from_hex(new).ok()?])),
        _ => None,
    };
    lines.chunks(3).map(|lines| update(lines).ok_or_else(|| ledger.damaged(FILE))).collect()
}

fn write(ledger: &mut SequencerDir, updates: &Updates) {
    ledger.take(FILE);
    updates.iter().for_each(|(name, [old, new])| ledger.append(FILE, &cat!(name, format!("\n{old}\n{new}\n"))));
}

/// Adds a line for each branch after the commit that it is at.
pub fn insert(repo: &Repo, lines: Vec<Line>) -> Result<Vec<Line>> {
    let (comments, current) = (Comments::of(&repo.config)?, repo.head()?.branch);
    let mut branches: HashMap<ObjectId, Vec<BString>> = HashMap::new();
    for (name, target) in
        repo.refs(b"refs/heads/")?.into_iter().rev().filter(|(name, _)| Some(name) != current.as_ref())
    {
        target.id().into_iter().for_each(|id| branches.entry(id).or_default().push(name.clone()));
    }
    let mut extended = Vec::new();
    for line in lines {
        let names = line.commit.and_then(|id| branches.remove(&id)).unwrap_or_default();
        extended.push(line);
        for name in names {
            extended.push(match worktrees::using(repo, &name, false)? {
                Some(worktree) => {
                    let remark = cat!(comments.prefix, " Ref ", name, " checked out at '", worktree.path, "'");
                    Line::new(Command::Comment, None, remark)
                }
                None => Line::new(Command::UpdateRef, None, name),
            });
            extended.push(Line::new(Command::Comment, None, ""));
        }
    }
    Ok(extended)
}

/// Makes the record agree with a list that is new or has been edited.
pub fn track(repo: &Repo, ledger: &mut SequencerDir, lines: &[Line]) -> Result {
    let mut known = read(ledger)?;
    let mut updates: Updates = known.extract_if(.., |_, [_, new]| !new.is_null()).collect();
    for name in lines.iter().filter(|line| line.command == Command::UpdateRef).map(|line| &line.rest) {
        let fresh = [repo.ref_id(name)?.unwrap_or(repo.objects.null()), repo.objects.null()];
        updates.entry(name.clone()).or_insert(known.remove(name).unwrap_or(fresh));
    }
    write(ledger, &updates);
    Ok(())
}

impl Rebase<'_> {
    pub(super) fn note_branch(&mut self, name: &BString) -> Result {
        let mut updates = read(&self.ledger)?;
        if let Some([_, new]) = updates.get_mut(name) {
            *new = self.head()?;
        }
        write(&mut self.ledger, &updates);
        Ok(())
    }

    pub(super) fn update_branches(&mut self) -> Result {
        for (name, [old, new]) in read(&self.ledger)?.into_iter().filter(|(_, [_, new])| !new.is_null()) {
            if self.planner.repo.ref_id(&name)? != Some(old).filter(|old| !old.is_null()) {
                stop_with(self.planner, &failed!("'{name}' has moved since the rebase began, so it was not updated"));
                continue;
            }
            self.planner.update_ref(&name, new, b"rewritten during rebase")?;
            if !self.settings.quiet {
                put!(self.planner.err, "Updated ", name, " with --update-refs\n")?;
            }
        }
        Ok(())
    }
}
