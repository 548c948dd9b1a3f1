//! The file `author-script`, which keeps a commit's author across a stop. It is parsed, never run.

use bstr::{BString, ByteSlice};
use gix_date::Time;

use super::SequencerDir;
use crate::base::Result;
use crate::git::identity::Signature;
use crate::git::quote;

const FILE: &str = "author-script";
pub const VARIABLES: [&str; 3] = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"];

/// As `GIT_AUTHOR_DATE` takes it.
pub fn date(time: Time) -> BString {
    cat!("@", time.format_or_unix(gix_date::time::format::RAW))
}

impl SequencerDir {
    pub fn set_author(&mut self, author: &Signature) {
        self.set_author_fields([author.name.clone(), author.email.clone(), date(author.time)]);
    }

    /// The values of [`VARIABLES`].
    pub fn set_author_fields(&mut self, fields: [BString; 3]) {
        let lines = VARIABLES.into_iter().zip(fields).map(|(name, value)| cat!(name, "=", quote::shell(&value), "\n"));
        self.set(FILE, bstr::concat(lines));
    }

    pub fn author_fields(&self) -> Result<[BString; 3]> {
        let words = self.words(FILE)?;
        let values = words
            .iter()
            .zip(VARIABLES)
            .filter_map(|(word, name)| word.split_once_str("=").filter(|(key, _)| *key == name.as_bytes()));
        values.map(|(_, value)| value.into()).collect::<Vec<_>>().try_into().map_err(|_| self.damaged(FILE))
    }
}
