//! The session of `rebase --apply`, whose e-mails only name commits.

use bstr::{BString, ByteSlice};

use super::{MESSAGE, Session, signed_off};
use crate::base::Result;
use crate::git::message::without_leading_blanks;
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::pretty::{commit_to_reuse, mail};
use crate::git::repo::Target;
use crate::git::{ObjectId, Repo, diff};

/// The file that marks such a session.
pub const REBASING: &str = "rebasing";
/// The commit that is being applied.
const ORIGINAL: &str = "original-commit";
/// Each old commit, with the one that stands for it.
pub const REWRITTEN: &str = "rewritten";

pub fn mail_for(repo: &Repo, id: ObjectId) -> Result<BString> {
    Ok(cat!(mail::envelope(id), "Subject: ", repo.commit(id)?.subject(), "\n"))
}

impl Session {
    pub(super) fn is_rebasing(&self) -> bool {
        self.ledger.has(REBASING)
    }

    /// Notes the author, message and patch of the commit that an e-mail names.
    pub(super) fn read_commit(&mut self, planner: &mut Planner, name: &str) -> Result {
        let digits = self.ledger.text(name).and_then(|mail| mail.strip_prefix(b"From ")?.fields().next());
        let id = digits.and_then(|digits| ObjectId::from_hex(digits).ok()).ok_or_else(|| self.ledger.damaged(name))?;
        let repo = &planner.repo;
        let commit = commit_to_reuse(repo, id)?;
        let (mut options, mut patch) = (diff::Options::plumbing(repo)?, Vec::new());
        (options.show.patch, options.binary, options.full_index) = (true, true, true);
        let base = repo.tree_or_empty(commit.parents.first().copied())?;
        options.print(repo, &options.trees(repo, base, commit.tree, &Pathspec::default())?, b"", &mut patch)?;
        let message = without_leading_blanks(&commit.message);
        self.ledger.set(MESSAGE, if self.is_on("sign") { signed_off(repo, message)? } else { message.into() });
        self.ledger.set_author(&commit.author);
        self.ledger.set("patch", patch);
        self.ledger.set_line(ORIGINAL, id);
        planner.set_ref(b"REBASE_HEAD", Some(Target::Id(id)))
    }

    pub(super) fn original(&self) -> Result<Option<ObjectId>> {
        self.ledger.id(ORIGINAL)
    }

    /// Notes that HEAD stands for the commit that was being applied, if there is one.
    pub(super) fn note_rewritten(&mut self, planner: &mut Planner) -> Result {
        let Some((old, new)) = self.original()?.zip(planner.repo.head()?.id) else { return Ok(()) };
        self.ledger.append(REWRITTEN, format!("{old} {new}\n").as_bytes());
        self.ledger.take(ORIGINAL);
        planner.set_ref(b"REBASE_HEAD", None)
    }
}
