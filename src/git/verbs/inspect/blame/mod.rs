//! `git blame` and `git annotate`.

mod likeness;
mod listing;
mod moves;
mod porcelain;
mod report;
mod trace;
mod version;

use std::collections::HashSet;
use std::io::Write;

use bstr::{BStr, BString, ByteSlice};
use gix_date::Time;

use self::moves::Reach;
use self::report::Report;
use self::trace::{Limits, Tracer};
use self::version::Version;
use super::rev_parse::ranges::several;
use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::{ObjectId, Repo, paths, revision, worktree};

use crate::git::date::{self, Clock};
use crate::git::diff::lines::{self, Algorithm, Rules, Spaces};
use crate::git::history::chosen_lines;
use crate::git::identity::Signature;
use crate::git::objects::{Commit, Kind};
use crate::git::verbs::{Route, Verb};

const GRAMMAR: Grammar = Grammar::new(&[
    "L= w M=? C=? minimal indent-heuristic follow first-parent after,since= ignore-rev= ignore-revs-file= contents=",
    "p,porcelain line-porcelain incremental c b root l t s e,show-email f,show-name n,show-number abbrev=? date=",
    "color-lines color-by-age textconv progress",
])
.refusing(&[
    ("reverse", "lines are only traced backwards; try `git log -S`"),
    ("S=", "history can't be replaced from a file"),
    ("show-stats score-debug", "the search keeps no statistics"),
    ("encoding=", "names are shown in UTF-8"),
]);

pub const VERB: Verb = Verb {
    name: "blame",
    grammar: GRAMMAR,
    route: |_| Route::Read(|repo, args, out| run(repo, args, args.flag("c"), out)),
};
pub const ANNOTATE: Verb =
    Verb { name: "annotate", grammar: GRAMMAR, route: |_| Route::Read(|repo, args, out| run(repo, args, true, out)) };

/// The file, which may stand before or after a revision, and the revisions.
fn split_operands<'a>(repo: &Repo, args: &'a Args) -> Result<(&'a BStr, Vec<&'a BStr>)> {
    let mut words = args.leading();
    let file = match (args.after_dashes.as_deref(), words.as_slice()) {
        (Some([file]), _) => Some(file.as_bstr()),
        (Some([file, revision]), []) => return Ok((file.as_bstr(), vec![revision.as_bstr()])),
        (Some(_), _) => None,
        (None, [_, last]) if revision::resolve(repo, last)?.is_some() => Some(words.remove(0)),
        (None, _) => words.pop(),
    };
    Ok((file.ok_or_else(|| Error::usage("give one file: git blame [REVISION] [--] FILE"))?, words))
}

/// The commit to start from, if one was named, and those whose history is left out.
fn bounds(repo: &Repo, words: Vec<&BStr>) -> Result<(Option<ObjectId>, Vec<ObjectId>)> {
    let mut tips = Vec::new();
    for word in words {
        match (several(repo, word)?, word.strip_prefix(b"^")) {
            (Some(found), _) => tips.extend(found.into_iter().map(|one| (one.id, one.excluded))),
            (None, negated) => {
                tips.push((revision::require(repo, negated.unwrap_or(word), Kind::Commit)?, negated.is_some()))
            }
        }
    }
    let (mut start, mut hidden) = (None, Vec::new());
    for (id, excluded) in tips {
        let commit = repo.objects.peel(id, Some(Kind::Commit))?.ok_or_else(|| fatal!("{id} is not a commit"))?;
        if excluded {
            hidden.push(commit);
        } else if start.replace(commit).is_some() {
            return Err(fatal!("more than one commit to dig from"));
        }
    }
    Ok((start, hidden))
}

/// The file as it is in the worktree or in `--contents`, in a commit that is made up for it.
fn uncommitted(repo: &Repo, args: &Args, path: &BString, base: ObjectId) -> Result<(Version, Vec<u8>)> {
    let mut parents = vec![base];
    parents.extend(repo.git_file("MERGE_HEAD")?.unwrap_or_default().lines().flat_map(ObjectId::from_hex));
    let mut known = !repo.index()?.stages(path).is_empty();
    for parent in &parents {
        known |= Version::find(repo, *parent, path, None)?.is_some();
    }
    if !known {
        return Err(fatal!("no such path '{path}' in HEAD"));
    }
    let (person, source, text) = match args.value("contents") {
        Some(file) => {
            let text = worktree::to_git(repo, path, repo.call.input(file)?, false)?;
            (
                "External file (--contents) <external.file>",
                if file == "-" { "standard input".into() } else { file },
                text,
            )
        }
        None => {
            let text = worktree::work_blob(repo, path)?
                .ok_or_else(|| fatal!("cannot read '{path}': there is no such file"))?;
            ("Not Committed Yet <not.committed.yet>", path.as_bstr(), text)
        }
    };
    let now = Time::new(repo.call.now, Clock::of(&repo.call).offset_at(repo.call.now));
    let who = Signature { time: now, ..Signature::parse(person.as_bytes()) };
    let commit =
        Commit::new(repo.objects.null(), parents, who.clone(), who, cat!("Version of ", path, " from ", source));
    Ok((Version::uncommitted(repo, commit, path, &text)?, text))
}

fn ignored_commits(repo: &Repo, args: &Args) -> Result<HashSet<ObjectId>> {
    let configured = repo.config.all("blame.ignoreRevsFile").map(|entry| entry.text());
    let configured =
        configured.filter(|_| args.options().all(|(name, negated, _)| name != "ignore-revs-file" || !negated));
    let files: Vec<&BStr> = configured.chain(args.values("ignore-revs-file")).collect();
    let mut ignored = HashSet::new();
    // An empty name drops the files before it.
    for file in files.into_iter().rev().take_while(|file| !file.is_empty()) {
        let text = repo.call.read_file(&repo.location.top().join(repo.config.expand(file)))?;
        let text = text.ok_or_else(|| fatal!("could not open the list of commits to ignore: {file}"))?;
        let entries = text.lines().filter_map(|line| line.split_str("#").next()).map(<[u8]>::trim_ascii);
        for (nth, digits) in (1..).zip(entries).filter(|(_, digits)| !digits.is_empty()) {
            let id = ObjectId::from_hex(digits).map_err(|_| fatal!("line {nth} of {file} is not a whole id"))?;
            ignored.extend(repo.objects.peel(id, Some(Kind::Commit))?);
        }
    }
    for name in args.values("ignore-rev") {
        ignored.insert(revision::require(repo, name, Kind::Commit)?);
    }
    Ok(ignored)
}

fn rules(repo: &Repo, args: &Args) -> Result<Rules> {
    Ok(Rules {
        algorithm: if args.flag("minimal") { Algorithm::Minimal } else { Algorithm::Myers },
        spaces: if args.flag("w") { Spaces::IgnoreAll } else { Spaces::Exact },
        indent_heuristic: args.toggle("indent-heuristic").unwrap_or(repo.config.bool_or("diff.indentHeuristic", true)?),
        ..Rules::default()
    })
}

fn run(repo: &Repo, args: &Args, annotate: bool, out: &mut dyn Write) -> Result<u8> {
    let (file, revisions) = split_operands(repo, args)?;
    let (path, (named, hidden)) = (paths::normalize(repo, file)?, bounds(repo, revisions)?);
    if args.toggle("textconv") != Some(false) {
        super::refuse_text_conversion(repo, &path)?;
    }
    let base = named.map_or_else(|| revision::require(repo, b"HEAD", Kind::Commit), Ok)?;
    let (start, text) = if args.flag("contents") || (named.is_none() && repo.worktree().is_ok()) {
        uncommitted(repo, args, &path, base)?
    } else {
        let found = Version::find(repo, base, &path, None)?.ok_or_else(|| fatal!("no such path '{path}' in {base}"))?;
        let text = repo.objects.blob(found.blob)?;
        (found, text)
    };
    let lines = lines::split(&text);
    let limits = Limits {
        within: (!hidden.is_empty())
            .then(|| revision::range(repo, &[base], &hidden).map(HashSet::from_iter))
            .transpose()?,
        since: args.value("since").map(|text| date::parse_or_now(text, &repo.call)),
        root_is_boundary: !args.toggle("root").unwrap_or(repo.config.bool_or("blame.showRoot", false)?),
        first_parent: args.flag("first-parent"),
        follow_renames: args.toggle("follow") != Some(false),
        ignored: ignored_commits(repo, args)?,
    };
    let tracer =
        Tracer { repo, limits, rules: rules(repo, args)?, reach: Reach::read(args), text: &text, lines: &lines };
    let findings = tracer.trace(start, chosen_lines(repo, &path, &lines, &args.values("L"))?)?;
    let report = Report::new(repo, &findings, &lines)?;
    if args.flag("incremental") {
        porcelain::print_incremental(&report, out)?;
    } else if args.flag("porcelain") || args.flag("line-porcelain") {
        porcelain::print(&report, args.flag("line-porcelain"), out)?;
    } else {
        listing::print(&report, args, &path, annotate, out)?;
    }
    Ok(0)
}
