//! `--check`: white space errors and conflict markers that a change brings in.

use bstr::ByteSlice;

use super::Printer;
use crate::base::Result;
use crate::git::attributes;
use crate::git::diff::Change;
use crate::git::diff::lines::{self, Rules, is_space};
use crate::git::diff::whitespace::{Rule, new_blank_ending};

fn is_conflict_marker(line: &[u8], size: usize) -> bool {
    let Some((marker, [next, ..])) = line.split_at_checked(size) else { return false };
    is_space(*next) && b"<=>|".iter().any(|sign| marker.iter().all(|byte| byte == sign))
}

impl Printer<'_> {
    /// Whether anything was found.
    pub(super) fn check(&mut self, change: &Change) -> Result<bool> {
        let Some(side) = change.new.as_ref().filter(|_| !change.is_unmerged() && !change.is_tree()) else {
            return Ok(false);
        };
        let [old, new] = change.contents(self.repo)?;
        if self.drivers.is_binary(side, &new)? {
            return Ok(false);
        }
        let (name, rule) = (self.shown(&side.path), Rule::for_path(self.repo, &side.attribute_path(self.repo))?);
        let size = attributes::of(self.repo)?.get(&side.attribute_path(self.repo), "conflict-marker-size")?;
        let size = size
            .as_ref()
            .as_bstr()
            .and_then(|size| size.to_str().ok()?.parse().ok())
            .filter(|size| *size > 0)
            .unwrap_or(7);
        let place = |line: usize| cat!(name, format!(":{}: ", line + 1));
        let (new_lines, mut faulty) = (lines::split(&new), false);
        let edits =
            lines::edits(&lines::split(&old), &new_lines, &Rules { indent_heuristic: false, ..Rules::default() });
        for number in edits.into_iter().flat_map(|edit| edit.new) {
            let line = cat!(new_lines[number].strip_suffix(b"\n").unwrap_or(new_lines[number]), "\n");
            if is_conflict_marker(&line, size) {
                put!(self.out, place(number), "leftover conflict marker\n")?;
                faulty = true;
            }
            let findings = rule.examine(&line);
            if !findings.faults.is_empty() {
                put!(self.out, place(number), findings.describe(), ".\n")?;
                put!(self.out, self.palette.highlighted(&self.palette.line.new, b'+', &line, &findings))?;
                faulty = true;
            }
        }
        if let Some((_, first)) = new_blank_ending(&old, &new).filter(|_| rule.blank_at_eof) {
            put!(self.out, place(first), "new blank line at EOF.\n")?;
            faulty = true;
        }
        Ok(faulty)
    }
}
