//! `log -L`: follows ranges of lines back through history.

mod print;
mod ranges;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use bstr::{BStr, BString, ByteSlice};

pub use ranges::chosen_lines;

use super::commits::Key;
use super::{Revisions, Walk};
use crate::base::Result;
use crate::git::diff::lines::{self, Edit, Rules};
use crate::git::diff::{self, Detect};
use crate::git::objects::Kind;
use crate::git::pathspec::Pathspec;
use crate::git::{ObjectId, Repo, paths};

/// For each file, ranges of its lines, from 0, that are in order and apart.
type Ranges = BTreeMap<BString, Vec<Range<usize>>>;

/// The lines to follow, as a commit has them.
#[derive(Clone)]
pub struct Lines {
    start: ObjectId,
    ranges: Ranges,
    renames: Detect,
}

/// What a commit did to the followed lines of one file.
pub struct Excerpt {
    old: Option<(BString, ObjectId)>,
    new: (BString, ObjectId),
    ranges: Vec<Range<usize>>,
    edits: Vec<Edit>,
}

fn add(ranges: &mut Ranges, path: &BString, more: impl IntoIterator<Item = Range<usize>>) {
    let mut all = ranges.remove(path).unwrap_or_default();
    all.extend(more.into_iter().filter(|range| !range.is_empty()));
    all.sort_by_key(|range| range.start);
    all.dedup_by(|next, last| {
        let joins = next.start <= last.end;
        last.end = if joins { last.end.max(next.end) } else { last.end };
        joins
    });
    ranges.extend((!all.is_empty()).then(|| (path.clone(), all)));
}

fn touches(edit: &Edit, range: &Range<usize>) -> bool {
    edit.new.start < range.end && range.start < edit.new.end
}

/// Where `range` was before `edits`. An edit that it reaches into counts whole.
fn earlier(range: &Range<usize>, edits: &[Edit]) -> Range<usize> {
    let place = |line: usize| match edits[..edits.partition_point(|edit| edit.new.start <= line)].last() {
        Some(edit) if line < edit.new.end => edit.old.clone(),
        Some(edit) => edit.old.end + line - edit.new.end..edit.old.end + line - edit.new.end + 1,
        None => line..line + 1,
    };
    place(range.start).start..place(range.end - 1).end
}

/// Splits `RANGE:FILE`. A colon within `/…/`, or after a backslash, is part of the range.
fn split(spec: &BStr) -> Option<(&BStr, &BStr)> {
    let by_name = spec.starts_with(b":") || spec.starts_with(b"^:");
    let (mut in_pattern, mut escaped) = (false, false);
    let from = if by_name { spec.find_byte(b':')? + 1 } else { 0 };
    let length = spec[from..].iter().position(|byte| {
        let plain = !std::mem::take(&mut escaped);
        escaped = plain && *byte == b'\\';
        in_pattern ^= plain && !by_name && *byte == b'/';
        plain && !in_pattern && *byte == b':'
    })?;
    Some((&spec[..from + length], &spec[from + length + 1..]))
}

impl Lines {
    pub fn read(repo: &Repo, specs: &[&BStr], revisions: &Revisions, renames: Detect) -> Result<Self> {
        let tips: Vec<_> = revisions.tips.iter().filter(|tip| !tip.hidden).collect();
        let ([tip], true) = (tips.as_slice(), revisions.paths.is_empty()) else {
            return Err(fatal!("-L takes exactly one commit to start from, and no pathspec"));
        };
        let start =
            repo.objects.peel(tip.id, Some(Kind::Commit))?.ok_or_else(|| fatal!("{} is no commit", tip.name))?;
        let mut by_file: BTreeMap<BString, Vec<&BStr>> = BTreeMap::new();
        for spec in specs {
            let (range, file) = split(spec).ok_or_else(|| fatal!("-L takes 'START,END:FILE' or ':FUNCTION:FILE'"))?;
            by_file.entry(paths::normalize(repo, file)?).or_default().push(range);
        }
        let (tree, mut ranges) = (repo.commit(start)?.tree, Ranges::new());
        for (path, specs) in by_file {
            let text = repo
                .objects
                .blob(file(repo, tree, &path)?.ok_or_else(|| fatal!("there is no file {path} in the commit"))?)?;
            let chosen = chosen_lines(repo, &path, &lines::split(&text), &specs)?;
            add(&mut ranges, &path, chosen.into_iter().map(|line| line..line + 1));
        }
        Ok(Self { start, ranges, renames })
    }

    /// The ranges as the tree `old` has them, and the files in which they differ.
    fn step(&self, repo: &Repo, ranges: &Ranges, [old, new]: [ObjectId; 2]) -> Result<(Ranges, Vec<Excerpt>)> {
        let (mut before, mut excerpts) = (Ranges::new(), Vec::new());
        for (path, ranges) in ranges {
            let Some(id) = file(repo, new, path)? else { continue };
            let source = match file(repo, old, path)? {
                Some(old_id) => Some((path.clone(), old_id)),
                None => self.renamed_from(repo, [old, new], path)?,
            };
            let mut edits = Vec::new();
            if source.as_ref().is_none_or(|(_, old_id)| *old_id != id) {
                let old_text = source.as_ref().map(|(_, id)| repo.objects.blob(*id)).transpose()?.unwrap_or_default();
                let new_text = repo.objects.blob(id)?;
                let (old_text, new_text) = lines::without_shared_tail(&old_text, &new_text);
                let rules = Rules { indent_heuristic: false, ..Rules::default() };
                edits = lines::edits(&lines::split(old_text), &lines::split(new_text), &rules);
            }
            if let Some((old_path, _)) = &source {
                add(&mut before, old_path, ranges.iter().map(|range| earlier(range, &edits)));
            }
            if edits.iter().any(|edit| ranges.iter().any(|range| touches(edit, range))) {
                excerpts.push(Excerpt { old: source, new: (path.clone(), id), ranges: ranges.clone(), edits });
            }
        }
        Ok((before, excerpts))
    }

    fn renamed_from(
        &self,
        repo: &Repo,
        [old, new]: [ObjectId; 2],
        path: &BString,
    ) -> Result<Option<(BString, ObjectId)>> {
        let mut options = diff::Options::default();
        options.renames = self.renames;
        let mut changes = diff::trees(&repo.objects, old, new, &Pathspec::default())?;
        changes.retain(|change| change.new.is_none() || change.path() == *path);
        let found = options.refine(repo, changes)?.into_iter().find(|change| change.path() == *path);
        Ok(found.and_then(|change| change.old).map(|side| (side.path, side.id)))
    }
}

fn file(repo: &Repo, tree: ObjectId, path: &[u8]) -> Result<Option<ObjectId>> {
    Ok(repo.objects.lookup(tree, path)?.filter(|(mode, _)| mode.is_blob()).map(|(_, id)| id))
}

impl Walk<'_> {
    /// Leaves to be shown only the commits of `list` that change the lines. Children come first in it.
    pub(super) fn trace(&mut self, lines: &Lines, list: &[Key]) -> Result {
        let mut waiting = HashMap::from([(self.commits.key(lines.start), lines.ranges.clone())]);
        for &key in list {
            let changes = match waiting.remove(&key) {
                Some(ranges) => self.pass_back(lines, key, &ranges, &mut waiting)?,
                None => false,
            };
            let state = &mut self.commits[key].is;
            (state.unchanged, state.done) = (!changes, state.done || !changes);
        }
        Ok(())
    }

    /// Hands the ranges on to the commit's parents, and tells whether it changed them.
    fn pass_back(
        &mut self,
        lines: &Lines,
        key: Key,
        ranges: &Ranges,
        waiting: &mut HashMap<Key, Ranges>,
    ) -> Result<bool> {
        let (id, tree) = (self.commits[key].id, self.commits[key].tree);
        let mut steps = Vec::new();
        for parent in self.commits.parents(key, self.selection.first_parent) {
            self.commits.load(parent)?;
            steps.push((Some(parent), lines.step(self.repo, ranges, [self.commits[parent].tree, tree])?));
        }
        if steps.is_empty() {
            steps.push((None, lines.step(self.repo, ranges, [self.repo.objects.empty_tree(), tree])?));
        }
        // A parent that has the lines as they are explains them alone.
        let same = steps.iter().position(|(_, (_, excerpts))| excerpts.is_empty());
        if let Some(at) = same {
            steps = vec![steps.swap_remove(at)];
            self.commits[key].parents = steps[0].0.into_iter().collect();
        }
        let ordinary = same.is_none() && steps.len() == 1;
        for (parent, (before, excerpts)) in steps {
            for (parent, (path, ranges)) in parent.into_iter().cycle().zip(before) {
                add(waiting.entry(parent).or_default(), &path, ranges);
            }
            self.excerpts.extend(ordinary.then_some((id, excerpts)));
        }
        Ok(same.is_none())
    }
}
