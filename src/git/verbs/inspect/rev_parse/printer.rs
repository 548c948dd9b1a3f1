//! Prints the words that `rev-parse` lets through, in the form that its options ask for.

use std::io::Write;

use bstr::{BStr, BString};

use crate::base::Result;
use crate::git::{ObjectId, Repo, quote, revision};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Naming {
    #[default]
    Id,
    AsTyped,
    Full,
    Short,
    LooselyShort,
}

pub struct Revision {
    pub id: ObjectId,
    /// A merge base has none.
    pub name: Option<BString>,
    pub excluded: bool,
}

impl Revision {
    pub fn new(id: ObjectId, name: impl AsRef<[u8]>, excluded: bool) -> Self {
        Self { id, name: Some(name.as_ref().into()), excluded }
    }
}

/// The sorts of word that are left out.
#[derive(Default)]
pub struct Hidden {
    /// Revisions, and the options of `rev-list`.
    pub revisions: bool,
    /// Everything that isn't for `rev-list`.
    pub others: bool,
    pub options: bool,
    pub operands: bool,
}

pub struct Printer<'a> {
    pub repo: &'a Repo,
    pub out: &'a mut dyn Write,
    pub hidden: Hidden,
    pub naming: Naming,
    pub digits: Option<usize>,
    pub for_shell: bool,
    pub inverted: bool,
    /// Stands in if no revision is given.
    pub default: Option<&'a BStr>,
}

impl Printer<'_> {
    pub fn word(&mut self, word: &[u8]) -> Result {
        Ok(if self.for_shell { put!(self.out, quote::shell(word), " ") } else { put!(self.out, word, "\n") }?)
    }

    pub fn revision(&mut self, revision: &Revision) -> Result {
        if self.hidden.revisions {
            return Ok(());
        }
        self.default = None;
        let text = match (&revision.name, self.naming, self.digits) {
            (None, _, None) | (_, Naming::Id, None) => Some(revision.id.to_string().into()),
            (None, _, Some(digits)) | (_, Naming::Id, Some(digits)) => {
                Some(revision::abbreviate_to(self.repo, revision.id, digits)?.into())
            }
            (Some(name), Naming::AsTyped, _) => Some(name.clone()),
            (Some(name), ..) => self.ref_name(name)?,
        };
        let Some(text) = text else { return Ok(()) };
        if revision.excluded != self.inverted {
            self.out.write_all(b"^")?;
        }
        self.word(&text)
    }

    /// The ref that `name` means, unless it means none or several.
    fn ref_name(&self, name: &[u8]) -> Result<Option<BString>> {
        let repo = self.repo;
        let wary = repo.config.bool_or("core.warnAmbiguousRefs", true)?;
        let meanings: Vec<BString> = revision::meanings(repo, &revision::substitute(repo, name)?)
            .take(1 + usize::from(wary))
            .collect::<Result<_>>()?;
        let [only] = meanings.as_slice() else { return Ok(None) };
        let full = repo.follow_ref(only)?.0;
        Ok(Some(match self.naming {
            Naming::Short => revision::shorten_ref(repo, &full).into(),
            Naming::LooselyShort => revision::shorten_ref_loosely(repo, &full).into(),
            _ => full,
        }))
    }

    /// Prints the default revision if it is still due, and says whether it was.
    pub fn default_revision(&mut self) -> Result<bool> {
        let Some(name) = self.default.take() else { return Ok(false) };
        let Some(id) = revision::resolve(self.repo, name)? else { return Ok(false) };
        self.revision(&Revision::new(id, name, false)).map(|()| true)
    }

    /// Says whether paths are printed at all.
    pub fn path(&mut self, path: &[u8]) -> Result<bool> {
        self.default_revision()?;
        let shown = !self.hidden.operands && !self.hidden.others;
        if shown {
            self.word(path)?;
        }
        Ok(shown)
    }

    pub fn option(&mut self, word: &[u8], for_rev_list: bool) -> Result {
        let hidden = self.hidden.options || if for_rev_list { self.hidden.revisions } else { self.hidden.others };
        if hidden { Ok(()) } else { self.word(word) }
    }
}
