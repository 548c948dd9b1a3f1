//! `git lfs ls-files`.

use std::io::Write;

use bstr::ByteSlice;
use serde::Serialize;

use super::{PATHS, pointers};
use crate::base::{Digest, Error, Result};
use crate::git::Repo;
use crate::git::args::{Args, Grammar};
use crate::git::lfs::{self, Pointer, Selection};
use crate::git::verbs::{Route, Verb};

pub const VERB: Verb = Verb {
    name: "lfs ls-files",
    grammar: Grammar::new(&[PATHS, "l,long s,size n,name-only json"])
        .refusing(&[("a,all deleted", "only the index or one revision is listed"), ("d,debug", "use --json")]),
    route: |_| Route::Read(run),
};

#[derive(Serialize)]
struct Listed {
    name: String,
    size: u64,
    checkout: bool,
    downloaded: bool,
    oid_type: &'static str,
    oid: Digest,
    version: &'static str,
}

/// In powers of a thousand, with a decimal below ten.
fn human(size: u64) -> String {
    let power = size.checked_ilog(1000).unwrap_or(0).min(5);
    let (value, unit) =
        (size as f64 / 1000_f64.powi(power as i32), ["B", "KB", "MB", "GB", "TB", "PB"][power as usize]);
    let value = (value * 10.0).round() / 10.0;
    format!("{value:.*} {unit}", usize::from(power > 0 && value < 10.0))
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let (operands, selection) = (args.operands(), Selection::new(args.value("include"), args.value("exclude")));
    if operands.len() > 1 {
        return Err(Error::usage("usage: git lfs ls-files [<options>] [<revision>]"));
    }
    let mut files = Vec::new();
    for (entry, pointer) in pointers(repo, operands.first().map(|name| name.as_bytes()), |path| selection.has(path))? {
        let Pointer { oid, size } = pointer;
        let meta = repo.worktree().map_or(Ok(None), |worktree| worktree.meta(&entry.path))?;
        let checkout = meta.is_some_and(|meta| meta.size == size);
        if args.flag("json") {
            let (name, downloaded) = (entry.path.to_string(), lfs::has(repo, pointer)?);
            files.push(Listed { name, size, checkout, downloaded, oid_type: "sha256", oid, version: Pointer::VERSION });
            continue;
        }
        if !args.flag("name-only") {
            let digits = if args.flag("long") { 64 } else { 10 };
            write!(out, "{:.digits$} {} ", oid.to_string(), if checkout { '*' } else { '-' })?;
        }
        put!(out, entry.path, if args.flag("size") { format!(" ({})\n", human(size)) } else { "\n".into() })?;
    }
    if args.flag("json") {
        let listing = std::collections::BTreeMap::from([("files", files)]);
        let style = serde_json::ser::PrettyFormatter::with_indent(b" ");
        listing.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, style))?;
        writeln!(out)?;
    }
    Ok(0)
}
