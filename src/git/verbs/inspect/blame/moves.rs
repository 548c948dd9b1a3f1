//! `-M` and `-C`: lines that were moved within a file, or copied from another.

use std::ops::Range;
use std::rc::Rc;

use super::trace::{Line, Parent, Suspects, Tracer};
use super::version::Version;
use crate::base::Result;
use crate::git::args::Args;
use crate::git::diff::Side;
use crate::git::diff::lines::{self, Edit};

/// How far to look, and how many letters and digits a run of lines must have to count.
pub struct Reach {
    moved: Option<usize>,
    copied: usize,
    /// 1 looks in files that the commit changed, 2 in all files if it made this one, and 3 in all files always.
    copy_level: usize,
}

impl Reach {
    pub fn read(args: &Args) -> Self {
        let threshold = |name, usual| {
            let given = args.values(name).pop().and_then(|digits| digits.to_string().parse().ok());
            given.filter(|number| *number > 0).unwrap_or(usual)
        };
        let copy_level = args.count("C");
        let moved = (args.flag("M") || copy_level > 0).then(|| threshold("M", 20));
        Self { moved, copied: threshold("C", 40), copy_level }
    }
}

/// A part of a run of lines that a source has too.
struct Match<'a> {
    source: &'a Version,
    within: Range<usize>,
    at: usize,
    weight: usize,
}

impl Tracer<'_> {
    pub fn pass_on_moved(
        &self,
        version: &Version,
        parents: &[Parent],
        lines: &mut Vec<Line>,
        suspects: &mut Suspects,
    ) -> Result {
        let Some(moved) = self.reach.moved else { return Ok(()) };
        for parent in parents {
            self.pass_to_best(parent.version.as_slice(), moved, lines, suspects)?;
        }
        for parent in parents.iter().filter(|_| self.reach.copy_level > 0) {
            if self.weight(lines) >= self.reach.copied {
                self.pass_to_best(&self.copy_sources(version, parent)?, self.reach.copied, lines, suspects)?;
            }
        }
        Ok(())
    }

    fn copy_sources(&self, version: &Version, parent: &Parent) -> Result<Vec<Version>> {
        let (commit, own) = (Rc::new(self.repo.commit(parent.id)?), parent.version.as_ref().map(|own| &own.path));
        let files: Vec<Side> =
            if self.reach.copy_level > 2 || (self.reach.copy_level == 2 && own != Some(&version.path)) {
                self.repo
                    .objects
                    .flatten(commit.tree)?
                    .into_iter()
                    .map(|file| Side::new(file.name, file.mode, file.id))
                    .collect()
            } else {
                version.changes_from(self.repo, commit.tree)?.into_iter().filter_map(|change| change.old).collect()
            };
        let others = files.into_iter().filter(|file| file.mode.is_blob() && Some(&file.path) != own);
        Ok(others.map(|file| Version::of(parent.id, commit.clone(), file)).collect())
    }

    fn weight(&self, lines: &[Line]) -> usize {
        lines.iter().flat_map(|line| self.lines[line.number]).filter(|byte| byte.is_ascii_alphanumeric()).count()
    }

    /// Gives each run's weightiest match to its source, and tries again with what is left on either side.
    fn pass_to_best(
        &self,
        sources: &[Version],
        least: usize,
        lines: &mut Vec<Line>,
        suspects: &mut Suspects,
    ) -> Result {
        let mut all = std::mem::take(lines);
        all.sort_by_key(|line| line.number);
        let mut runs: Vec<&[Line]> = all.chunk_by(Line::runs_into).collect();
        loop {
            lines.extend(runs.extract_if(.., |run| self.weight(run) < least).flatten());
            if runs.is_empty() {
                return Ok(());
            }
            let best = self.best_matches(sources, &runs)?;
            for (run, found) in std::mem::take(&mut runs).into_iter().zip(best) {
                let Some(Match { source, within, at, .. }) = found.filter(|found| found.weight >= least) else {
                    lines.extend(run);
                    continue;
                };
                runs.extend([&run[..within.start], &run[within.end..]]);
                suspects.add(source, (at..).zip(&run[within]).map(|(at, line)| Line { at, ..*line }).collect(), None);
            }
        }
    }

    fn best_matches<'v>(&self, sources: &'v [Version], runs: &[&[Line]]) -> Result<Vec<Option<Match<'v>>>> {
        let mut best: Vec<Option<Match>> = runs.iter().map(|_| None).collect();
        let text = |run: &&[Line]| run.iter().flat_map(|line| self.lines[line.number]).copied().collect();
        let texts: Vec<Vec<u8>> = runs.iter().map(text).collect();
        for source in sources {
            let old = self.repo.objects.blob(source.blob)?;
            let old_end = lines::split(&old).len();
            for ((run, text), best) in runs.iter().zip(&texts).zip(&mut best) {
                let end = Edit { old: old_end..old_end, new: run.len()..run.len() };
                let (mut at, mut start) = (0, 0);
                for edit in self.edits(&old, text).into_iter().chain([end]) {
                    let within = start..edit.new.start;
                    let weight = self.weight(&run[within.clone()]);
                    if !within.is_empty() && best.as_ref().is_none_or(|best| weight >= best.weight) {
                        *best = Some(Match { source, within, at, weight });
                    }
                    (at, start) = (edit.old.end, edit.new.end);
                }
            }
        }
        Ok(best)
    }
}
