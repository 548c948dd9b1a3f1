//! Writes the list for `--rebase-merges`: each side branch in turn, tied together by labels.

use std::collections::{HashMap, HashSet};

use bstr::{BString, ByteSlice};

use super::merges::NEW_ROOT;
use super::script::{Candidate, summary};
use crate::base::Result;
use crate::git::message::Comments;
use crate::git::sequencer::todo::{Command, Line, Reuse};
use crate::git::{ObjectId, Repo, revision};

const ONTO: &str = "onto";
/// A label is the name of a file, and of that file's lock.
const MAX_LABEL_BYTES: usize = 234;

/// The name of the branch that a merge's subject speaks of.
fn merged_branch(subject: &[u8]) -> &[u8] {
    let quoted = subject.strip_prefix(b"Merge ").and_then(|rest| rest.split_once_str("'")?.1.split_once_str("'"));
    let requested = || Some(subject.strip_prefix(b"Merge pull request ")?.split_once_str(" from ")?.1);
    quoted.map(|(name, _)| name).or_else(requested).unwrap_or(subject)
}

pub struct Outline<'a> {
    repo: &'a Repo,
    labels: HashMap<ObjectId, BString>,
    /// In lower case, for file systems that fold it.
    taken: HashSet<Vec<u8>>,
    cousins_move: bool,
    roots_move: bool,
}

impl<'a> Outline<'a> {
    pub fn new(repo: &'a Repo, base: Option<ObjectId>, cousins_move: bool, roots_move: bool) -> Self {
        let labels = base.map(|id| (id, ONTO.into())).into_iter().collect();
        Self { repo, labels, taken: HashSet::from([ONTO.into()]), cousins_move, roots_move }
    }

    /// The commit's label, which is made from `wish` if it has none. A commit that stays goes by its id.
    fn label(&mut self, id: ObjectId, wish: Option<&[u8]>) -> Result<BString> {
        if let Some(label) = self.labels.get(&id) {
            return Ok(label.clone());
        }
        let label = match wish {
            Some(wish) => self.free_label(id, wish)?,
            None => match revision::abbreviate(self.repo, id)? {
                short if self.taken.contains(short.as_bytes()) => id.to_string().into(),
                short => short.into(),
            },
        };
        self.taken.insert(label.to_ascii_lowercase());
        self.labels.insert(id, label.clone());
        Ok(label)
    }

    fn free_label(&self, id: ObjectId, wish: &[u8]) -> Result<BString> {
        let mut stem = String::new();
        for c in wish.chars() {
            if stem.len() + c.len_utf8() > MAX_LABEL_BYTES {
                break;
            } else if c.is_ascii_alphanumeric() || !c.is_ascii() {
                stem.push(c);
            } else if !stem.is_empty() && !stem.ends_with('-') {
                stem.push('-');
            }
        }
        if stem.is_empty() {
            stem = format!("rev-{}", revision::abbreviate(self.repo, id)?);
        }
        let is_free = |label: &String| {
            !self.taken.contains(label.to_ascii_lowercase().as_bytes()) && ObjectId::from_hex(label.as_bytes()).is_err()
        };
        let mut labels = std::iter::once(stem.clone()).chain((2_u64..).map(|number| format!("{stem}-{number}")));
        Ok(labels.find(is_free).unwrap_or_default().into())
    }

    /// Gives each merge its line, and returns the tips of the branches, HEAD's last.
    fn name_merges(&mut self, candidates: &mut [Candidate], rebased: &HashSet<ObjectId>) -> Result<Vec<ObjectId>> {
        let mut tips = Vec::new();
        for merge in candidates.iter_mut().filter(|candidate| candidate.parents.len() > 1) {
            let (subject, mut words) = (summary(self.repo, merge.id)?, Vec::new());
            for parent in &merge.parents[1..] {
                tips.extend(rebased.get(parent));
                words.push(self.label(*parent, rebased.contains(parent).then(|| merged_branch(&subject)))?);
            }
            let rest = cat!(bstr::join(" ", words), " # ", subject);
            merge.line = Some(Line { reuse: Some(Reuse::Verbatim), ..Line::new(Command::Merge, Some(merge.id), rest) });
        }
        tips.extend(candidates.last().map(|head| head.id));
        Ok(tips)
    }

    /// Where a branch that began at `base` now begins.
    fn reset(&mut self, base: Option<ObjectId>) -> Result<Line> {
        let target = match base {
            None if !self.roots_move => NEW_ROOT.into(),
            Some(id) if !self.cousins_move || self.labels.contains_key(&id) => match self.label(id, None)? {
                label if label == ONTO => label,
                label => cat!(label, " # ", summary(self.repo, id)?),
            },
            _ => ONTO.into(),
        };
        Ok(Line::new(Command::Reset, None, target))
    }

    pub fn lines(mut self, mut candidates: Vec<Candidate>) -> Result<Vec<Line>> {
        let rebased: HashSet<ObjectId> = candidates.iter().map(|candidate| candidate.id).collect();
        let tips = self.name_merges(&mut candidates, &rebased)?;
        let mut has_child = HashSet::new();
        for parent in candidates.iter().flat_map(|candidate| &candidate.parents) {
            if rebased.contains(parent) && !has_child.insert(*parent) {
                self.label(*parent, Some(b"branch-point"))?;
            }
        }
        let comments = Comments::of(&self.repo.config)?;
        let mut waiting: HashMap<ObjectId, Candidate> = candidates.into_iter().map(|each| (each.id, each)).collect();
        let mut lines = vec![Line::new(Command::Label, None, ONTO)];
        for tip in tips {
            let (mut branch, mut base) = (Vec::new(), Some(tip));
            while let Some(candidate) = base.and_then(|id| waiting.remove(&id)) {
                base = candidate.parents.first().copied();
                branch.push(candidate);
            }
            if branch.is_empty() {
                continue;
            }
            let title = self.labels.get(&tip).map(|label| cat!(comments.prefix, " Branch ", label));
            lines.extend(["".into()].into_iter().chain(title).map(|text| Line::new(Command::Comment, None, text)));
            lines.push(self.reset(base)?);
            for Candidate { id, line, .. } in branch.into_iter().rev() {
                lines.extend(line);
                lines.extend(self.labels.get(&id).map(|label| Line::new(Command::Label, None, label.clone())));
            }
        }
        Ok(lines)
    }
}
