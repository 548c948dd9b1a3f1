//! Converts commits from the encoding that they declare to the one that the reader wants.

use std::sync::Arc;

use bstr::{BString, ByteSlice};
use gix_filter::encoding::{Encoding, convert};

use super::{Entry, Printer};
use crate::base::Result;
use crate::git::message::commit_encoding;
use crate::git::objects::Commit;
use crate::git::{ObjectId, Repo};

/// ISO-2022 text is ASCII but for its meaning, and has this before each run of other characters.
const ESCAPE: u8 = 0x1b;

/// As in Git, text that can't be converted stays as it is.
fn recode(text: &mut BString, from: Encoding, to: Encoding) {
    if let Ok(converted) = convert(text, from, to) {
        *text = converted.into();
    }
}

/// A commit whose message or author is to go into a new one, in the encoding of new commits.
pub fn commit_to_reuse(repo: &Repo, id: ObjectId) -> Result<Commit> {
    let mut commit = repo.commit(id)?;
    let labels = [commit.encoding.as_deref().map(Vec::as_slice), commit_encoding(repo).map(|label| &**label)];
    let is_plain = [&commit.message, &commit.author.name].iter().all(|text| text.is_ascii() && !text.contains(&ESCAPE));
    if is_plain || labels[0] == labels[1] {
        return Ok(commit);
    }
    let [from, to] = labels.map(|label| {
        let Some(label) = label else { return Ok(Encoding::Utf8) };
        Encoding::for_label(label).ok_or_else(|| {
            fatal!("the message of {id} needs the encoding '{}', which ztac-git doesn't know", label.as_bstr())
                .hint("use real Git for this commit")
        })
    });
    let (from, to) = (from?, to?);
    if from != to {
        [&mut commit.message, &mut commit.author.name].into_iter().for_each(|text| recode(text, from, to));
    }
    Ok(commit)
}

impl Printer<'_> {
    /// The commit, with its text in UTF-8.
    pub fn load(&self, entry: &Entry) -> Result<Arc<Commit>> {
        let mut commit = entry.commit.clone().map_or_else(|| self.repo.objects.commit(entry.id).map(Arc::new), Ok)?;
        // Git's own handling of a message ends at a NUL.
        if let Some(end) = commit.message.find_byte(0) {
            Arc::make_mut(&mut commit).message.truncate(end);
        }
        if commit.encoding.is_some() {
            self.decode(Arc::make_mut(&mut commit));
        }
        Ok(commit)
    }

    fn decode(&self, commit: &mut Commit) {
        let declared = commit.encoding.as_ref().filter(|_| self.options.encoding != "none");
        if let Some(from) = declared.and_then(|label| Encoding::for_label(label)) {
            for text in [&mut commit.message, &mut commit.author.name, &mut commit.committer.name] {
                recode(text, from, Encoding::Utf8);
            }
        }
    }

    /// From UTF-8 to the output's encoding.
    pub fn encode(&self, mut text: BString) -> BString {
        if let Some(to) = Encoding::for_label(&self.options.encoding).filter(|to| *to != Encoding::Utf8) {
            recode(&mut text, Encoding::Utf8, to);
        }
        text
    }
}
