//! Reads the notes that are attached to commits.

use bstr::{BString, ByteSlice};
use gix_glob::wildmatch;

use crate::base::Result;
use crate::git::args::Args;
use crate::git::config::{Entry, parse_bool};
use crate::git::notes::{self, NoteTree, USUAL_REF};
use crate::git::{ObjectId, Repo};

/// Which refs' notes to show.
#[derive(Clone, Default)]
pub struct Choice {
    /// Whether the configured refs count. Unless that is said, they do when no other is named.
    standard: Option<bool>,
    named: Vec<BString>,
}

impl Choice {
    pub(super) fn read(args: &Args, usual: bool, settings: &[&Entry]) -> Option<Self> {
        let (mut choice, mut on, mut usual) = (Self::default(), None, usual);
        let configured =
            settings.iter().map(|entry| match parse_bool("", entry.value.as_ref().map(|value| value.as_bstr())) {
                Ok(on) => ("notes", !on, None),
                Err(_) => ("notes", false, Some(entry.text())),
            });
        for (name, negated, value) in configured.chain(args.options()) {
            match (name, value) {
                ("notes" | "show-notes", _) if negated => (choice, on) = (Self::default(), Some(false)),
                ("notes" | "show-notes", None) => (choice.standard, on) = (Some(true), Some(true)),
                ("notes" | "show-notes", Some(reference)) => {
                    choice.named.push(notes::full_name(reference));
                    choice.standard = choice.standard.or((name == "show-notes").then_some(true));
                    on = Some(true);
                }
                ("standard-notes", _) if negated => choice.standard = Some(false),
                ("standard-notes", _) => (choice.standard, on) = (Some(true), on.or(Some(false))),
                ("show-notes-by-default", _) => usual = true,
                _ => {}
            }
        }
        on.unwrap_or(usual).then_some(choice)
    }
}

pub struct Notes(Vec<NoteTree>);

impl Notes {
    pub(super) fn load(repo: &Repo, choice: &Choice) -> Result<Self> {
        let mut patterns: Vec<&[u8]> = Vec::new();
        if choice.standard.unwrap_or(choice.named.is_empty()) {
            patterns.push(notes::default_ref(repo));
            match repo.call.var("GIT_NOTES_DISPLAY_REF") {
                Some(list) => patterns.extend(list.split_str(":")),
                None => patterns.extend(repo.config.all("notes.displayRef").map(|entry| entry.text().as_bytes())),
            }
        }
        let mut notes = Self(Vec::new());
        for pattern in patterns.into_iter().chain(choice.named.iter().map(|name| name.as_slice())) {
            let refs = match pattern.find_byteset("*?[") {
                Some(_) => repo.resolved_refs(b"refs/")?,
                None => repo.ref_id(pattern)?.map(|id| (pattern.into(), id)).into_iter().collect(),
            };
            for (name, _) in refs {
                let is_new = notes.0.iter().all(|known| known.name != name);
                if is_new && wildmatch(pattern.as_bstr(), name.as_bstr(), wildmatch::Mode::empty()) {
                    notes.0.push(NoteTree::load(repo, &name)?);
                }
            }
        }
        Ok(notes)
    }

    pub(super) fn show(&self, repo: &Repo, id: ObjectId, bare: bool) -> Result<BString> {
        let mut out = BString::default();
        for NoteTree { name, notes, .. } in &self.0 {
            let Some(blob) = notes.get(&id) else { continue };
            let short = name.strip_prefix(b"refs/").unwrap_or(name);
            if !bare && name == USUAL_REF {
                put!(out, "\nNotes:\n")?;
            } else if !bare {
                put!(out, "\nNotes (", short.strip_prefix(b"notes/").unwrap_or(short), "):\n")?;
            }
            for line in repo.objects.blob(*blob)?.lines_with_terminator() {
                put!(out, if bare { "" } else { "    " }, line.strip_suffix(b"\n").unwrap_or(line), "\n")?;
            }
        }
        Ok(out)
    }
}
