//! The worker's part of `ztac diff`, which reads all that a cell wrote.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::{Bytes, Result};
use crate::git::diff;
use crate::git::jobs::Said;
use crate::git::verbs::{self, Route};
use crate::tools::snapshots::{LentHistory, SnapshotName};
use crate::worker::inside;

/// The comparison of two snapshots, in the form that a worker is sent.
#[derive(Serialize, Deserialize)]
pub struct DiffJob {
    pub history: LentHistory,
    pub from: Option<SnapshotName>,
    pub to: Option<SnapshotName>,
    pub ignored: bool,
    pub prefix: Bytes,
    /// Options and paths.
    pub words: Vec<Bytes>,
}

/// What a worker says before the diff itself.
#[derive(Serialize, Deserialize)]
pub struct Comparison {
    pub status: u8,
    pub length: u64,
    pub warnings: String,
    /// How many ignored files differ.
    pub ignored: usize,
    /// The paths that differ, and that a snapshot has left out.
    pub unknown: Vec<Bytes>,
}

impl DiffJob {
    /// In the worker.
    pub fn serve(self, scratch: &Path) -> Result {
        let mut file = tempfile::tempfile_in(scratch)?;
        match self.compare(scratch, &file) {
            Ok(comparison) => inside::send_with(&Said::Done(comparison), |out| {
                file.rewind()?;
                Ok(std::io::copy(&mut file, out).map(drop)?)
            }),
            Err(error) => inside::send(&Said::<()>::Failed(error)),
        }
    }

    fn compare(self, scratch: &Path, file: &File) -> Result<Comparison> {
        let history = self.history.open(scratch)?;
        let old = self.from.map_or(Ok(history.start()), |name| history.snapshot(name))?;
        let new = self.to.map_or(Ok(&history.last), |name| history.snapshot(name))?;
        let mut trees = history.compare(old, new, self.ignored)?;
        let mut words: Vec<Bytes> = vec!["diff".into(), trees.old.to_string().into(), trees.new.to_string().into()];
        words.extend(self.words);
        let (verb, options) = verbs::parse(&words)?;
        let Route::ReadAnywhere(compare) = (verb.route)(&options) else {
            return Err(fatal!("`git diff` is not a read"));
        };
        trees.repo.prefix = self.prefix.0;
        trees.repo.call.terminal = false;
        let mut out = BufWriter::new(file);
        let (status, warnings) = diff::holding_warnings(|| compare(&trees.repo, &options, &mut out));
        out.flush()?;
        let unknown = trees.unknown.into_iter().map(Bytes).collect();
        Ok(Comparison { status: status?, length: file.metadata()?.len(), warnings, ignored: trees.ignored, unknown })
    }
}
