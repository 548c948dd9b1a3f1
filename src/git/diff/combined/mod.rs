//! Combined diffs: how a merge's result, or a file in conflict, differs from all its parents at once.

mod table;

use std::collections::HashMap;
use std::io::Write;

use bstr::BString;

use self::table::{Parents, Table};
use super::drivers::starts_name;
use super::lines::is_space;
use super::print::{Printer, split_ending};
use super::{Abbrev, Change, Folders, Options, Place, Side};
use crate::base::Result;
use crate::git::index::Index;
use crate::git::pathspec::Pathspec;
use crate::git::worktree::{self, Difference};
use crate::git::{ObjectId, Repo};

const MAX_HEADING: usize = 40;

/// The files that differ from every parent.
pub struct Combined {
    /// For each file, its change from each parent.
    files: Vec<Vec<Change>>,
    /// Statistics are those against the first parent.
    from_first: Vec<Change>,
    /// Leave out hunks in which the result simply takes one side.
    dense: bool,
    /// The results are the worktree's files.
    in_worktree: bool,
    /// `--combined-all-paths`: name each file as each parent has it too.
    pub all_paths: bool,
}

impl Options {
    pub fn combined(
        &self,
        repo: &Repo,
        parents: &[ObjectId],
        tree: ObjectId,
        spec: &Pathspec,
        dense: bool,
    ) -> Result<Combined> {
        if parents.len() > Parents::BITS as usize {
            return Err(fatal!("cannot combine the diffs of more than {} parents", Parents::BITS));
        }
        let deep = Self { folders: self.folders.max(Folders::Entered), ..self.clone() };
        let mut diffs = parents.iter().map(|parent| deep.trees(repo, *parent, tree, spec));
        let from_first = diffs.next().transpose()?.unwrap_or_default();
        let mut files: Vec<Vec<Change>> = from_first.iter().map(|change| vec![change.clone()]).collect();
        for changes in diffs {
            let mut by_path: HashMap<BString, Change> =
                changes?.into_iter().map(|change| (change.path().into(), change)).collect();
            files.retain_mut(|file| {
                by_path.remove(&BString::from(file[0].path())).map(|change| file.push(change)).is_some()
            });
        }
        Ok(Combined { files, from_first, dense, in_worktree: false, all_paths: false })
    }
}

impl Combined {
    /// The worktree's files against both sides of their conflicts.
    pub fn of_conflicts(repo: &Repo, index: &Index, spec: &Pathspec, dense: bool) -> Result<Self> {
        let mut files = Vec::new();
        for stages in index.paths() {
            let [.., ours, theirs] = stages else { continue };
            if ours.stage != 2 || !spec.matches_entry(&ours.path, ours.mode) {
                continue;
            }
            let mode = match worktree::local_change(repo, index, ours)? {
                Some(Difference::Missing) => None,
                Some(Difference::Changed(mode)) => Some(mode),
                _ => Some(ours.mode),
            };
            let result = mode.map(|mode| Side {
                place: Place::Worktree,
                ..Side::new(ours.path.0.clone(), mode, repo.objects.null())
            });
            let sides = [ours, theirs].map(|entry| Side::new(entry.path.0.clone(), entry.mode, entry.id));
            files.push(sides.map(|side| Change::new(Some(side), result.clone())).into());
        }
        Ok(Self { files, from_first: Vec::new(), dense, in_worktree: true, all_paths: false })
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn paths(&self) -> impl Iterator<Item = &[u8]> {
        self.files.iter().map(|file| file[0].path())
    }

    pub fn print(&self, repo: &Repo, options: &Options, prefix: &[u8], out: &mut dyn Write) -> Result {
        let (mut printer, show) = (Printer::new(repo, options, prefix, out)?, options.show);
        if !self.from_first.is_empty() {
            printer.statistics(&self.from_first)?;
        }
        if show.lists() {
            self.files.iter().try_for_each(|file| self.list(&mut printer, file))?;
        }
        if show.patch && !self.is_empty() && !(self.in_worktree && show.lists()) {
            if show.lists() || show.has_statistics() {
                printer.end_record()?;
            }
            self.files.iter().try_for_each(|file| self.patch(&mut printer, file))?;
        }
        Ok(())
    }

    fn list(&self, printer: &mut Printer, file: &[Change]) -> Result {
        if printer.options.show.raw {
            printer.raw_sides(&sides(file))?;
        }
        let mut fields: Vec<BString> = Vec::new();
        fields.extend(
            (!printer.options.show.name_only).then(|| file.iter().map(Change::letter).collect::<Vec<_>>().into()),
        );
        fields.extend(file.iter().filter(|_| self.all_paths).map(|change| printer.field(change.old_path())));
        fields.push(printer.field(file[0].path()));
        let record = bstr::join(printer.separator(), fields);
        put!(printer.out, record)?;
        printer.end_record()
    }

    fn patch(&self, printer: &mut Printer, file: &[Change]) -> Result {
        let (mut contents, mut binary) = (Vec::new(), false);
        for side in sides(file) {
            let content = side.map_or(Ok(Vec::new()), |side| side.content(printer.repo))?;
            binary |= side.map_or(Ok(false), |side| printer.drivers.is_binary(side, &content))?;
            contents.push(content);
        }
        if binary {
            self.header(printer, file)?;
            return Ok(put!(printer.unprefixed(), "Binary files differ\n")?);
        }
        let (result, options) = (contents.pop().unwrap_or_default(), printer.options);
        let table = Table::new(&contents, &result, options, self.dense);

        if !self.in_worktree && !changes_mode(file) && table.hunks().is_empty() {
            return Ok(());
        }
        self.header(printer, file)?;
        let [old, new] = options.prefixes();
        let name = |printer: &Printer, prefix: &[u8], path: Option<&[u8]>| {
            path.map_or("/dev/null".into(), |path| printer.quoted(&cat!(prefix, path)))
        };
        if self.all_paths {
            for change in file {
                printer.meta(cat!("--- ", name(printer, old, change.old.as_ref().map(|side| side.path.as_slice()))))?;
            }
        } else {
            printer.meta(cat!(
                "--- ",
                name(printer, old, file.iter().any(|change| change.old.is_some()).then_some(file[0].path()))
            ))?;
        }
        printer.meta(cat!("+++ ", name(printer, new, file[0].new.as_ref().map(|_| file[0].path()))))?;
        if self.in_worktree && file[0].new.is_none() { Ok(()) } else { hunks(printer, &table) }
    }

    fn header(&self, printer: &mut Printer, file: &[Change]) -> Result {
        printer
            .meta(cat!(if self.dense { "diff --cc " } else { "diff --combined " }, printer.quoted(file[0].path())))?;
        let abbrev = if printer.options.full_index { Abbrev::Off } else { Abbrev::Usual };
        let id = |side: &Option<Side>| {
            printer.abbreviated(side.as_ref().map_or(printer.repo.objects.null(), |side| side.id), abbrev)
        };
        let parents = file.iter().map(|change| id(&change.old)).collect::<Result<Vec<_>>>()?;
        printer.meta(format!("index {}..{}", parents.join(","), id(&file[0].new)?))?;
        let modes = file.iter().map(|change| format!("{:06o}", change.modes()[0].map_or(0, |mode| mode.bits())));
        let modes = modes.collect::<Vec<_>>().join(",");
        match file[0].modes()[1] {
            _ if !changes_mode(file) => Ok(()),
            None => printer.meta(format!("deleted file mode {modes}")),
            Some(mode) if file.iter().all(|change| change.old.is_none()) => {
                printer.meta(format!("new file mode {mode}"))
            }
            Some(mode) => {
                let line = format!("mode {modes}..{mode}{}\n", printer.palette.reset);
                Ok(put!(printer.unprefixed(), line)?)
            }
        }
    }
}

/// Each parent's side, and then the result's.
fn sides(file: &[Change]) -> Vec<Option<&Side>> {
    file.iter().map(|change| change.old.as_ref()).chain([file[0].new.as_ref()]).collect()
}

fn changes_mode(file: &[Change]) -> bool {
    file.iter().any(|change| change.modes()[0] != change.modes()[1])
}

fn hunks(printer: &mut Printer, table: &Table) -> Result {
    let (palette, bare, mut above) = (&printer.palette, printer.options.context == 0, 0);
    let columns = |parents: Parents, sign| {
        (0..table.parents).map(|at| if parents >> at & 1 == 1 { sign } else { b' ' }).collect::<Vec<u8>>()
    };
    for hunk in table.hunks() {
        put!(printer.out, palette.range, table.header(&hunk, bare))?;
        let mut passed = table.rows[above..hunk.start].iter().rev().filter_map(|row| row.text);
        let heading = passed.find(|line| starts_name(line));
        let heading = heading.map_or(&b""[..], |line| &line[..line.len().min(MAX_HEADING)]);
        // Git leaves out the heading's last character.
        if let Some(last @ 1..) = heading.iter().rposition(|byte| !is_space(*byte)) {
            put!(
                printer.out,
                palette.reset,
                palette.line.context,
                " ",
                palette.reset,
                palette.heading,
                &heading[..last]
            )?;
        }
        put!(printer.out, palette.reset, "\n")?;
        above = hunk.end;
        for row in &table.rows[hunk] {
            let lost = row.lost.iter().filter(|_| !row.is_lead_in).map(|(line, parents)| (*line, *parents, b'-'));
            let own = row.text.filter(|_| !bare || row.new_to != 0);
            for (line, parents, sign) in
                lost.chain(own.map(|line| (line, row.new_to, if row.new_to == 0 { b' ' } else { b'+' })))
            {
                let (text, ending) = split_ending(line);
                put!(printer.out, palette.line.get(sign), columns(parents, sign), text, palette.reset, ending)?;
            }
        }
    }
    Ok(())
}
