//! `git check-ref-format`.

use std::io::Write;

use bstr::ByteSlice;

use crate::base::{Error, Result, status};
use crate::git::Invocation;
use crate::git::args::{Args, Grammar};
use crate::git::branch::valid_branch_name;
use crate::git::verbs::{Route, Verb};

pub const VERB: Verb = Verb {
    name: "check-ref-format",
    grammar: Grammar::new(&["print,normalize allow-onelevel refspec-pattern branch="]),
    route: |_| Route::Anywhere(run),
};

fn run(call: &Invocation, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let mut name = match (args.value("branch"), args.operands().as_slice()) {
        (None, [name]) => name.to_vec(),
        (Some(typed), []) if args.items.len() == 1 => {
            let name = valid_branch_name(&super::repo_or_empty(call)?, typed)?;
            put!(out, name.strip_prefix(b"refs/heads/").filter(|_| name != typed).unwrap_or(&name), "\n")?;
            return Ok(0);
        }
        _ => return Err(Error::usage("give one name, or --branch and one name")),
    };
    if args.flag("normalize") {
        name.dedup_by(|one, other| (*one, *other) == (b'/', b'/'));
        name.drain(..usize::from(name.starts_with(b"/")));
    }
    let plain = name.replacen("*", "x", usize::from(args.flag("refspec-pattern")));
    let deep_enough = args.flag("allow-onelevel") || name.contains(&b'/');
    if !deep_enough || name == b"@" || gix_validate::reference::name_partial(plain.as_bstr()).is_err() {
        return Ok(status::FAILED);
    }
    if args.flag("normalize") {
        put!(out, name, "\n")?;
    }
    Ok(0)
}
