use std::ffi::OsString;
use std::io::{IsTerminal, Read, Write};
use std::os::unix::ffi::OsStrExt;

use super::snapshots::{Chosen, choose};
use crate::base::{Bytes, Result, text};
use crate::cli::diff_job::{Comparison, DiffJob};
use crate::cli::{notice, operator_policy};
use crate::git::jobs;
use crate::tools::snapshots::SnapshotName;

const UNKNOWN_SHOWN: usize = 20;

/// Show all that a running, kept or ended cell changed, committed or not
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ztac diff fixer
  ztac diff fixer --stat
  ztac diff fixer --from 1.2 --to 1.3 --name-status -- src")]
pub struct Args {
    /// The cell's name
    cell: String,
    /// Compare from this one of `ztac snapshots CELL`; by default the start of the cell's last run
    #[arg(long, value_name = "SNAPSHOT")]
    from: Option<SnapshotName>,
    /// Compare up to this one; by default its end, or for a running cell, now
    #[arg(long, value_name = "SNAPSHOT")]
    to: Option<SnapshotName>,
    /// Show the ignored files that were saved, too
    #[arg(long)]
    ignored: bool,
    /// Options of `git diff` and paths, after those above
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "DIFF OPTIONS")]
    words: Vec<OsString>,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<u8> {
    let named_run = [args.from, args.to].into_iter().flatten().find(|name| name.run.is_some());
    let Chosen { history, prefix } = choose(&args.cell, named_run)?;
    let mut words: Vec<Bytes> = args.words.iter().map(|word| word.as_bytes().into()).collect();
    // The parser has taken a `--` that came first.
    if words.first().is_some_and(|first| !first.starts_with(b"-")) {
        words.insert(0, "--".into());
    }
    let is_coloured = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && !words.iter().any(|word| word.0 == "--no-color" || word.0 == "--color=never");
    let mut rights = history.rights(&operator_policy(&history.run.store.home, None)?)?;
    for file in order_files(&words) {
        rights.allow_unless_secret(&history.run.location().top().join(file.path()));
    }
    let job = DiffJob { history: history.lent()?, from: args.from, to: args.to, ignored: args.ignored, prefix, words };
    let comparison = history.in_worker(rights, |line, drivers| {
        line.send_job("diff", &job)?;
        let comparison: Comparison = jobs::result(line, None, drivers)?;
        notice(&text::block(&comparison.warnings));
        let mut diff = line.bytes().take(comparison.length);
        if std::io::stdout().is_terminal() {
            let mut plain = Vec::new();
            diff.read_to_end(&mut plain)?;
            show_safely(&plain, is_coloured, out)?;
        } else {
            std::io::copy(&mut diff, out)?;
        }
        Ok(comparison)
    })?;
    out.flush()?;
    for path in comparison.unknown.iter().take(UNKNOWN_SHOWN) {
        notice(&format!("ztac: not shown, because a snapshot left it out: {}\n", text::line(path)));
    }
    if comparison.unknown.len() > UNKNOWN_SHOWN {
        notice(&format!("ztac: and {} more\n", comparison.unknown.len() - UNKNOWN_SHOWN));
    }
    if comparison.ignored > 0 {
        let ignored = text::count(comparison.ignored, "ignored file");
        notice(&format!("ztac: {ignored} changed too, which --ignored shows\n"));
    }
    Ok(comparison.status)
}

/// The files that `-O` names.
fn order_files(words: &[Bytes]) -> Vec<Bytes> {
    let attached = words.iter().filter_map(|word| word.strip_prefix(b"-O")).filter(|file| !file.is_empty());
    let detached = words.windows(2).filter(|pair| pair[0].0 == "-O").map(|pair| pair[1].clone());
    attached.map(Bytes::from).chain(detached).collect()
}

/// The cell wrote this text, so nothing in it may steer the terminal. The colours are added afterwards.
fn show_safely(diff: &[u8], is_coloured: bool, out: &mut dyn Write) -> Result {
    for line in text::block(diff).lines() {
        let colour = match line.as_bytes() {
            _ if !is_coloured => None,
            [b'd', b'i', b'f', b'f', b' ', ..] => Some(1),
            [b'@', ..] => Some(36),
            [b'+', ..] => Some(32),
            [b'-', ..] => Some(31),
            _ => None,
        };
        match colour {
            Some(colour) => writeln!(out, "\x1b[{colour}m{line}\x1b[m")?,
            None => writeln!(out, "{line}")?,
        }
    }
    Ok(())
}
