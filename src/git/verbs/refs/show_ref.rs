//! `git show-ref`.

use std::io::Write;

use bstr::{BStr, ByteSlice};

use crate::base::{Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, revision};

const MISSING: u8 = 2;

pub const VERB: Verb = Verb {
    name: "show-ref",
    grammar: Grammar::new(&[
        "tags heads,branches exists verify head d,dereference s,hash=? abbrev=? q,quiet exclude-existing=?",
    ]),
    route: |_| Route::Read(run),
};

fn show(repo: &Repo, args: &Args, name: &[u8], id: ObjectId, out: &mut dyn Write) -> Result {
    if !repo.objects.has(id) {
        return Err(fatal!("bad ref {} ({id})", BStr::new(name)));
    }
    if args.flag("quiet") {
        return Ok(());
    }
    let digits = match args.number("hash")? {
        Some(0) => usize::MAX,
        Some(digits) => digits,
        None => super::digits(repo, args)?.unwrap_or(usize::MAX),
    };
    put!(
        out,
        revision::abbreviate_to(repo, id, digits)?,
        if args.flag("hash") { cat!("\n") } else { cat!(" ", name, "\n") }
    )?;
    if args.flag("dereference")
        && let Some(peeled) = repo.objects.peel(id, None)?.filter(|peeled| *peeled != id)
    {
        put!(out, revision::abbreviate_to(repo, peeled, digits)?, " ", name, "^{}\n")?;
    }
    Ok(())
}

fn exists(repo: &Repo, names: &[&BStr]) -> Result<u8> {
    let [name] = names else { return Err(fatal!("--exists requires exactly one reference")) };
    match repo.read_ref(name).map_err(|error| error.with_status(status::FAILED))? {
        Some(_) => Ok(0),
        None => Err(failed!("reference does not exist").with_status(MISSING)),
    }
}

fn verify(repo: &Repo, args: &Args, names: &[&BStr], out: &mut dyn Write) -> Result<u8> {
    if names.is_empty() {
        return Err(fatal!("--verify requires a reference"));
    }
    for name in names {
        match repo.ref_id(name)? {
            Some(id) => show(repo, args, name, id, out)?,
            None if args.flag("quiet") => return Ok(status::FAILED),
            None => return Err(fatal!("'{name}' - not a valid ref")),
        }
    }
    Ok(0)
}

/// Prints each line of standard input that ends with a ref which isn't here.
fn exclude_existing(repo: &Repo, start: &[u8], out: &mut dyn Write) -> Result<u8> {
    let known = repo.refs(b"refs/")?;
    for line in repo.call.input(b"-")?.lines().map(|line| line.strip_suffix(b"^{}").unwrap_or(line)) {
        let name = line.rsplit(u8::is_ascii_whitespace).next().unwrap_or(line).as_bstr();
        if !name.starts_with(start) || known.contains_key(name) {
            continue;
        } else if name.contains(&b'/') && gix_validate::reference::name_partial(name).is_ok() {
            put!(out, line, "\n")?;
        } else {
            writeln!(std::io::stderr(), "warning: ref '{}' ignored", crate::base::text::line(name))?;
        }
    }
    Ok(0)
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    args.exclusive(&["exclude-existing", "verify", "exists"])?;
    if args.flag("exclude-existing") {
        return exclude_existing(repo, args.value("exclude-existing").unwrap_or_default(), out);
    }
    let patterns = args.operands();
    if args.flag("exists") {
        return exists(repo, &patterns);
    }
    if args.flag("verify") {
        return verify(repo, args, &patterns, out);
    }
    let folders: &[&str] = match (args.flag("branches"), args.flag("tags")) {
        (false, false) => &["refs/"],
        (true, false) => &["refs/heads/"],
        (false, true) => &["refs/tags/"],
        (true, true) => &["refs/heads/", "refs/tags/"],
    };
    let matches = |name: &[u8]| {
        let mut rests = patterns.iter().filter_map(|pattern| name.strip_suffix::<[u8]>(pattern));
        patterns.is_empty() || rests.any(|rest| matches!(rest, [] | [.., b'/']))
    };
    let mut found = Vec::from_iter(repo.ref_id("HEAD")?.filter(|_| args.flag("head")).map(|id| ("HEAD".into(), id)));
    for folder in folders {
        found.extend(repo.resolved_refs(folder.as_bytes())?.into_iter().filter(|(name, _)| matches(name)));
    }
    found.iter().try_for_each(|(name, id)| show(repo, args, name, *id, out))?;
    Ok(if found.is_empty() { status::FAILED } else { 0 })
}
