//! The mailmap: the names and addresses by which people want to be known.

use std::collections::HashMap;

use bstr::{BString, ByteSlice};

use super::identity::Signature;
use super::{Repo, revision, worktree};
use crate::base::Result;
use crate::base::bytes::of_path;
use crate::git::paths;

#[derive(Default)]
struct Proper {
    name: Option<BString>,
    email: Option<BString>,
}

/// By the address in the commit, and the name too if an entry gives one. Both are in lower case.
#[derive(Default)]
pub struct Mailmap(HashMap<(Vec<u8>, Option<Vec<u8>>), Proper>);

impl Mailmap {
    /// From `.mailmap`, `mailmap.blob` and `mailmap.file`, of which the last wins.
    pub fn load(repo: &Repo) -> Result<Self> {
        let mut map = Self::default();
        let bare = repo.location.work_dir.is_none();
        if !bare && let Some((_, text)) = worktree::work_bytes(repo, b".mailmap")?.filter(|(mode, _)| mode.is_regular())
        {
            map.add(&text);
        }
        let blob = repo.config.string("mailmap.blob").or(bare.then_some(b"HEAD:.mailmap".as_bstr()));
        if let Some(text) = blob.and_then(|name| repo.objects.blob(revision::resolve(repo, name).ok()??).ok()) {
            map.add(&text);
        }
        if let (Some(entry), Some(path)) = (repo.config.entry("mailmap.file"), repo.config.path("mailmap.file")) {
            // The repository's own config may not point outside the worktree.
            let text = if !entry.scope.is_repository() {
                repo.call.read_file(&repo.location.top().join(path)).ok().flatten()
            } else if let Some(inside) = paths::normalize_from(repo, b"", of_path(&path)).ok().filter(|_| !bare) {
                worktree::work_bytes(repo, &inside)?.map(|(_, text)| text)
            } else {
                return Err(fatal!("the repository's mailmap.file lies outside its worktree")
                    .hint("name it in the global config or with -c, or pass --no-mailmap"));
            };
            map.add(&text.unwrap_or_default());
        }
        Ok(map)
    }

    pub fn add(&mut self, text: &[u8]) {
        for entry in gix_mailmap::parse_ignore_errors(text) {
            let key = (entry.old_email().to_ascii_lowercase(), entry.old_name().map(|name| name.to_ascii_lowercase()));
            let proper = self.0.entry(key).or_default();
            proper.name = entry.new_name().map(Into::into).or(proper.name.take());
            proper.email = entry.new_email().map(Into::into).or(proper.email.take());
        }
    }

    /// A commit or tag as it is stored, with each person's proper name.
    pub fn apply_to_headers(&self, object: &[u8]) -> Vec<u8> {
        let (headers, message) = object.split_at(object.find("\n\n").unwrap_or(object.len()));
        let lines = headers.split_str("\n").map(|line| match (line.split_once_str(" "), line.rfind_byte(b'>')) {
            (Some((role @ (b"author" | b"committer" | b"tagger"), who)), Some(end)) => {
                let stored = Signature::parse(who);
                let proper = self.resolve(&stored);
                if proper == stored { line.into() } else { cat!(role, " ", proper.person(), &line[end + 1..]) }
            }
            _ => line.into(),
        });
        cat!(bstr::join("\n", lines), message).into()
    }

    pub fn resolve(&self, who: &Signature) -> Signature {
        let find = |name| self.0.get(&(who.email.to_ascii_lowercase(), name));
        let proper = (!self.0.is_empty()).then(|| find(Some(who.name.to_ascii_lowercase())).or_else(|| find(None)));
        let Some(proper) = proper.flatten() else { return who.clone() };
        Signature {
            name: proper.name.as_ref().unwrap_or(&who.name).clone(),
            email: proper.email.as_ref().unwrap_or(&who.email).clone(),
            time: who.time,
        }
    }
}
