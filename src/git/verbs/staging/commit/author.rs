//! Who is credited with a commit, and when.

use bstr::{BStr, ByteSlice};
use gix_date::Time;

use super::options::Options;
use crate::base::Result;
use crate::git::date::{self, Clock};
use crate::git::identity::{Role, Signature, tidy};
use crate::git::mailmap::Mailmap;
use crate::git::objects::Kind;
use crate::git::pretty::commit_to_reuse;
use crate::git::regex::{Dialect, Syntax};
use crate::git::{Repo, revision};

pub fn choose(repo: &Repo, options: &Options) -> Result<Signature> {
    let named = options.args.value("author").map(|text| named(repo, text)).transpose()?;
    let mut author = match &options.authored {
        Some(commit) => commit.author.clone(),
        None if named.is_some() => repo.partial_identity(Role::Author)?,
        None => repo.identity(Role::Author)?,
    };
    let person = named.as_ref().unwrap_or(&author);
    (author.name, author.email) = (tidy(&person.name), tidy(&person.email));
    if author.name.is_empty() {
        return Err(
            fatal!("empty ident name (for <{}>) not allowed", author.email).hint("give --author 'Name <email>'")
        );
    }
    if let Some(text) = options.args.value("date") {
        author.time = parse_date(repo, text)?;
    }
    Ok(author)
}

fn parse_date(repo: &Repo, text: &BStr) -> Result<Time> {
    let clock = Clock::of(&repo.call);
    let loose = || date::parse_loose(text, &clock).map(|seconds| Time::new(seconds, clock.offset_at(seconds)));
    date::parse_exact(text, &clock).or_else(loose).ok_or_else(|| fatal!("invalid date format: {text}"))
}

/// `Name <email>`, or else a pattern for the most recent author who matches it.
fn named(repo: &Repo, text: &BStr) -> Result<Signature> {
    if text.contains(&b'>') {
        let well_formed = text.split_once_str("<").is_some_and(|(_, rest)| rest.contains(&b'>'));
        return well_formed.then(|| Signature::parse(text)).ok_or_else(|| fatal!("malformed --author parameter"));
    }
    let (pattern, mailmap) = (Dialect::new(&repo.call, Syntax::Basic, true).compile(text)?, Mailmap::load(repo)?);
    let tips = repo.resolved_refs(b"refs/")?.into_iter().map(|(_, id)| id).chain(repo.head()?.id);
    let tips =
        tips.filter_map(|id| repo.objects.peel(id, Some(Kind::Commit)).transpose()).collect::<Result<Vec<_>>>()?;
    for id in revision::range(repo, &tips, &[])? {
        let author = mailmap.resolve(&commit_to_reuse(repo, id)?.author);
        if pattern.is_match(&author.person()) {
            return Ok(author);
        }
    }
    Err(fatal!("--author '{text}' is not 'Name <email>' and matches no existing author"))
}
