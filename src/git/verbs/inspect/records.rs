//! Questions read from standard input, and paths written in answer, one to a line or ended by NUL.

use std::io::{BufRead, BufReader, Write};

use bstr::BString;

use crate::base::{Context, Result};
use crate::git::{Repo, quote};

pub fn terminator(nul: bool) -> u8 {
    if nul { b'\0' } else { b'\n' }
}

/// Answers each record of standard input. The caller may be waiting for an answer before it asks
/// again, so what has been written is flushed before any read that could block.
pub fn answer_each(nul: bool, out: &mut dyn Write, mut answer: impl FnMut(&[u8], &mut dyn Write) -> Result) -> Result {
    let (mut input, mut record, end) = (BufReader::new(std::io::stdin().lock()), Vec::new(), terminator(nul));
    loop {
        if !input.buffer().contains(&end) {
            out.flush()?;
        }
        record.clear();
        if input.read_until(end, &mut record).context(|| "could not read standard input")? == 0 {
            return Ok(());
        }
        let whole_line = record.strip_suffix(b"\r\n").filter(|_| !nul);
        answer(whole_line.or(record.strip_suffix(&[end])).unwrap_or(&record), out)?;
    }
}

/// How a verb prints paths.
#[derive(Clone, Copy)]
pub struct PathStyle<'a> {
    /// They are shown as seen from this folder.
    pub prefix: &'a [u8],
    /// Records end in NUL, and so need no quotes.
    pub nul: bool,
    quote_high: bool,
}

impl<'a> PathStyle<'a> {
    pub fn new(repo: &'a Repo, relative: bool, nul: bool) -> Result<Self> {
        let quote_high = repo.config.bool_or("core.quotePath", true)?;
        Ok(Self { prefix: if relative { &repo.prefix } else { b"" }, nul, quote_high })
    }

    pub fn with_nul(self, nul: bool) -> Self {
        Self { nul, ..self }
    }

    pub fn show(&self, path: &[u8]) -> BString {
        let path = if self.prefix.is_empty() { path.into() } else { quote::relative(path, self.prefix) };
        if self.nul { path } else { quote::path(&path, self.quote_high) }
    }

    pub fn end(&self) -> [u8; 1] {
        [terminator(self.nul)]
    }
}
