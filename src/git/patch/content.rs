//! A file's content after its patch: by hunks, by a binary body, or by a three-way merge.

use bstr::{BString, ByteSlice};

use super::text::Text;
use super::{Action, FilePatch, Options, Whitespace};
use crate::base::Result;
use crate::git::diff::whitespace::Rule;
use crate::git::merge::{self, Labels};
use crate::git::objects::Kind;
use crate::git::{Mode, ObjectId, Repo, revision};

#[derive(Default)]
pub(super) struct Patched {
    pub data: Vec<u8>,
    /// The hunks that didn't fit, as they stand in the patch.
    pub rejected: Vec<BString>,
    /// The base, ours and theirs, if merging them left conflicts.
    pub conflict: Option<[Option<Vec<u8>>; 3]>,
    /// The white space errors that it adds.
    pub faults: Vec<BString>,
}

impl FilePatch<'_> {
    pub(super) fn apply_to(&self, repo: &Repo, old: &[u8], options: &Options) -> Result<Patched> {
        if self.is_binary {
            return Ok(Patched { data: self.binary_result(repo, old)?, ..Patched::default() });
        }
        let mut rule = Rule::for_path(repo, &self.new_path)?;
        rule.cr_at_eol |= self.expects_crlf();
        let (mut text, mut patched) = (Text::new(old, options, rule), Patched::default());
        for hunk in &self.hunks {
            match text.apply(hunk) {
                true => {}
                false if options.reject => patched.rejected.push(hunk.source.into()),
                false => {
                    return Err(failed!(
                        "patch failed: {}:{}\n{0}: patch does not apply",
                        self.old_path,
                        hunk.old_start
                    ));
                }
            }
        }
        if options.whitespace != Whitespace::Allow {
            for (_, line) in self.lines().filter(|(sign, _)| *sign == b'+') {
                let found = rule.examine(line).describe();
                patched.faults.extend(
                    (!found.is_empty())
                        .then(|| cat!(self.new_path, ": ", found, ".\n+", line.trim_end_with(|c| c == '\n'))),
                );
            }
            patched.faults.extend(text.gained_blank_ending.then(|| cat!(self.new_path, ": new blank line at EOF.")));
        }
        Ok(Patched { data: text.into_bytes(), ..patched })
    }

    fn binary_result(&self, repo: &Repo, old: &[u8]) -> Result<Vec<u8>> {
        let (objects, path) = (&repo.objects, &self.new_path);
        let whole = |digits: &[u8]| ObjectId::from_hex(digits).ok().filter(|id| id.kind() == objects.hash);
        let Some((old_id, new_id)) = whole(self.old_id).zip(whole(self.new_id)) else {
            return Err(failed!("cannot apply binary patch to '{path}' without full index line")
                .hint("make the patch with `git diff --binary`"));
        };
        if if self.action == Action::Create { !old.is_empty() } else { objects.id_of(Kind::Blob, old)? != old_id } {
            return Err(failed!("the patch applies to '{path}' ({old_id}), which does not match the current contents"));
        }
        match &self.bodies[0] {
            _ if new_id.is_null() => Ok(Vec::new()),
            _ if objects.has(new_id) => objects.blob(new_id),
            None => Err(failed!("missing binary patch data for '{path}'")),
            Some(body) => match body.apply_to(old) {
                Some(new) if objects.id_of(Kind::Blob, &new)? == new_id => Ok(new),
                _ => Err(failed!("binary patch to '{path}' does not give the result that it names")),
            },
        }
    }

    /// The blob that the patch was made from, if the repository has it.
    pub(super) fn base(&self, repo: &Repo) -> Option<ObjectId> {
        let digits = Some(self.old_id).filter(|digits| digits.iter().all(u8::is_ascii_hexdigit))?;
        revision::resolve_as(repo, digits, Kind::Blob).ok().flatten()
    }

    /// Applies the patch to its own base, and merges the result with `ours`. `None` if that can't be done.
    pub(super) fn merge_with(&self, repo: &Repo, ours: &[u8], options: &Options) -> Result<Option<Patched>> {
        let mergeable = self.action != Action::Delete
            && (self.is_binary || !self.hunks.is_empty())
            && ![self.old_mode, self.new_mode].contains(&Some(Mode::Submodule));
        let Some(merging) = options.three_way.as_ref().filter(|_| mergeable) else { return Ok(None) };
        let base = match self.base(repo) {
            _ if self.action == Action::Create => None,
            Some(id) => Some(repo.objects.blob(id)?),
            None => return Ok(None),
        };
        let before = base.as_deref().unwrap_or_default();
        let Ok(theirs) = self.apply_to(repo, before, options) else { return Ok(None) };
        if ours == before || ours == theirs.data {
            return Ok(Some(theirs));
        }
        let merged = merge::file(
            repo,
            &self.new_path,
            [before, ours, &theirs.data],
            &Labels::new("base", "ours", "theirs"),
            merging,
        )?;
        let conflict = (!merged.clean).then(|| [base, Some(ours.to_vec()), Some(theirs.data)]);
        Ok(Some(Patched { data: merged.data, conflict, ..theirs }))
    }
}
