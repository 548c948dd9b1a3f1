//! Pathspecs from `--pathspec-from-file`.

use bstr::{BStr, BString, ByteSlice};

use super::planner::Planner;
use crate::base::Result;
use crate::git::args::Args;
use crate::git::pathspec::Pathspec;
use crate::git::quote;

impl Pathspec {
    /// For the grammar of a verb that calls [`Planner::pathspec_words`].
    pub const FILE_OPTIONS: &str = "pathspec-from-file= pathspec-file-nul";
}

/// The pathspecs in the file that the options name, or with no file, those that were `typed`.
pub fn pathspec_words(planner: &mut Planner, args: &Args, typed: &[&BStr]) -> Result<Vec<BString>> {
    let nul = args.flag("pathspec-file-nul");
    let Some(file) = args.value("pathspec-from-file") else {
        if nul {
            return Err(fatal!("the option '--pathspec-file-nul' requires '--pathspec-from-file'"));
        }
        return Ok(typed.iter().copied().map(Into::into).collect());
    };
    if !typed.is_empty() {
        return Err(fatal!("'--pathspec-from-file' and pathspec arguments cannot be used together"));
    }
    let text = planner.input(file)?;
    if nul {
        let words = text.split_inclusive(|byte| *byte == 0);
        return Ok(words.map(|word| word.strip_suffix(b"\0").unwrap_or(word).into()).collect());
    }
    let unquote = |line: &[u8]| match quote::unquote(line) {
        Some((word, _)) => Ok(word),
        None if line.starts_with(b"\"") => Err(fatal!("line is badly quoted: {}", line.as_bstr())),
        None => Ok(line.into()),
    };
    text.lines().map(unquote).collect()
}
