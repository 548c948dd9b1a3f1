//! The stash list, which is the log of `refs/stash`.

use bstr::{BStr, BString, ByteSlice};

use super::{REF, Stash};
use crate::base::Result;
use crate::git::planner::Planner;
use crate::git::repo::Target;
use crate::git::{Repo, revision};

/// A stash as a command names it.
pub struct Named {
    pub name: BString,
    pub stash: Stash,
}

impl Named {
    /// At most one word: a revision, or a place in the list. With none, the latest stash.
    pub fn find(repo: &Repo, words: &[&BStr]) -> Result<Self> {
        let name = match words {
            [] if repo.ref_id(REF)?.is_none() => return Err(failed!("No stash entries found.")),
            [] => cat!(REF, "@{0}"),
            [word] if word.iter().all(u8::is_ascii_digit) => cat!(REF, "@{", word, "}"),
            [word] => (*word).into(),
            _ => return Err(failed!("Too many revisions specified")),
        };
        let id = revision::resolve(repo, &name)?.ok_or_else(|| failed!("{name} is not a valid reference"))?;
        Ok(Self { name, stash: Stash::read(repo, repo.objects.peel(id, None)?.unwrap_or(id))? })
    }

    /// How far down the list it is, if it was named by that.
    pub fn place(&self, repo: &Repo) -> Result<Option<usize>> {
        let Some((list, place)) = self.name.strip_suffix(b"}").and_then(|name| name.split_once_str("@{")) else {
            return Ok(None);
        };
        let listed = revision::expand_ref(repo, list)?.is_some_and(|full| full == REF);
        Ok(place.to_str().ok().and_then(|place| place.parse().ok()).filter(|_| listed))
    }

    pub fn require_place(&self, repo: &Repo) -> Result<usize> {
        self.place(repo)?
            .ok_or_else(|| failed!("'{}' is not a stash reference", self.name).hint("name it as stash@{N}"))
    }

    /// Takes it off the list.
    pub fn drop(&self, planner: &mut Planner, quiet: bool) -> Result {
        let (place, mut log) = (self.require_place(&planner.repo)?, planner.repo.reflog(REF)?.unwrap_or_default());
        let at = (0..log.len()).nth_back(place).ok_or_else(|| failed!("{}: Could not drop stash entry", self.name))?;
        log.remove(at);
        let mut previous = planner.repo.objects.null();
        for entry in &mut log {
            entry.old = std::mem::replace(&mut previous, entry.new);
        }
        if log.is_empty() {
            planner.delete_ref(REF)?;
        } else {
            planner.set_ref(REF, Some(Target::Id(previous)))?;
            planner.set_reflog(REF, &log)?;
        }
        if !quiet {
            put!(planner.out, "Dropped ", self.name, format!(" ({})\n", self.stash.id))?;
        }
        Ok(())
    }
}
