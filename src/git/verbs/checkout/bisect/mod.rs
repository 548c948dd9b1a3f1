//! `git bisect`. Its subcommands are read here, because a user's own terms are subcommands too.

mod advance;
mod choose;
mod run;
mod state;

use std::io::Write;

use bstr::{BString, ByteSlice};

use super::legacy;
use crate::base::{Error, Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::objects::Kind;
use crate::git::planner::Planner;
use crate::git::repo::Target;
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, revision};
use advance::{Stage, advance};
use state::Terms;

pub const VERB: Verb =
    Verb { name: "bisect", grammar: Grammar { verbatim: true, ..Grammar::new(&[]) }, route: |_| Route::Plan(plan) };
pub const LOG: Verb = Verb { name: "bisect log", grammar: Grammar::new(&[]), route: |_| Route::Read(log) };
pub const TERMS: Verb = Verb {
    name: "bisect terms",
    grammar: Grammar::new(&["term-old,term-good term-new,term-bad"]),
    route: |_| Route::Read(terms),
};
const START: Grammar = Grammar::new(&["no-checkout first-parent term-old,term-good= term-new,term-bad="]);

fn log(repo: &Repo, _: &Args, out: &mut dyn Write) -> Result<u8> {
    out.write_all(&repo.git_file(state::LOG)?.ok_or_else(|| failed!("We are not bisecting."))?)?;
    Ok(0)
}

fn terms(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let Terms { bad, good } = Terms::stored(repo)?.ok_or_else(|| failed!("no terms defined"))?;
    match args.last_of(&["term-good", "term-bad"]) {
        Some(option) => put!(out, if option == "term-good" { good } else { bad }, "\n")?,
        None => put!(out, "Your current terms are ", good, " for the old state\nand ", bad, " for the new state.\n")?,
    }
    Ok(0)
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let words: Vec<BString> = args.operands().into_iter().map(Into::into).collect();
    let (command, rest) = words.split_first().ok_or_else(|| Error::usage("git bisect needs a subcommand"))?;
    match (command.as_bytes(), rest) {
        (b"start", _) => start(planner, rest),
        (b"reset", [] | [_]) => reset(planner, rest.first()),
        (b"replay", [file]) => replay(planner, file),
        (b"next", []) => {
            require_started(&planner.repo)?;
            advance(planner, &Terms::stored(&planner.repo)?.unwrap_or_default()).map(drop)
        }
        (b"reset" | b"replay" | b"next", _) => Err(failed!("wrong number of operands for 'git bisect {command}'")),
        (b"run", _) => run::start(planner, rest),
        (b"resume", _) => run::resume(planner, rest),
        (b"visualize" | b"view", _) => {
            Err(Error::usage("ztac-git starts no viewer")
                .hint("git log refs/bisect/bad --not --glob='refs/bisect/good-*'"))
        }
        (term, _) => judge(planner, term, rest).map(drop),
    }
}

fn require_started(repo: &Repo) -> Result {
    repo.git_file(state::START)?.map(drop).ok_or_else(|| failed!("You need to start by \"git bisect start\""))
}

/// The commit under test.
fn current(repo: &Repo) -> Result<ObjectId> {
    repo.ref_id(state::HEAD)?.or(repo.head()?.id).ok_or_else(|| failed!("bad HEAD - I need a HEAD"))
}

/// The branch or commit at which the bisection began.
fn origin(repo: &Repo) -> Result<Option<BString>> {
    Ok(repo.git_file(state::START)?.map(|text| BString::from(text.trim_ascii_end())).filter(|name| !name.is_empty()))
}

fn go_back(planner: &mut Planner, place: &[u8]) -> Result {
    legacy::run(planner, &[b"--ignore-other-worktrees", b"--end-of-options", place, b"--"])
        .map_err(|error| error.with_status(status::FAILED).hint("try `git bisect reset <commit>`"))
}

/// Goes back to where the bisection began, or to `place`, and forgets it.
fn reset(planner: &mut Planner, place: Option<&BString>) -> Result {
    if let Some(place) = place.or(origin(&planner.repo)?.as_ref())
        && planner.repo.ref_id(state::HEAD)?.is_none()
    {
        go_back(planner, place)?;
    }
    state::clear(planner)
}

fn start(planner: &mut Planner, words: &[BString]) -> Result {
    let args = START.parse("bisect start", words).map_err(|error| error.with_status(status::FAILED))?;
    let (repo, mut commits) = (&planner.repo, Vec::new());
    for word in args.leading() {
        match revision::resolve_as(repo, word, Kind::Commit)? {
            Some(commit) => commits.push(commit),
            None if args.after_dashes.is_some() => {
                return Err(fatal!("'{word}' does not appear to be a valid revision"));
            }
            None => break,
        }
    }
    let dashes = args.after_dashes.is_some().then(|| BString::from("--"));
    let named = args.operands().into_iter().skip(commits.len()).map(BString::from);
    let paths: Vec<BString> = dashes.into_iter().chain(named).collect();
    let checks_out = !args.flag("no-checkout") && repo.location.work_dir.is_some();
    let origin = match (origin(repo)?, repo.head()?.short_branch()) {
        (Some(origin), _) if checks_out => go_back(planner, &origin).map(|()| origin)?,
        (Some(origin), _) => origin,
        (None, Some(branch)) => current(repo).map(|_| BString::from(branch))?,
        (None, None) => current(repo)?.to_string().into(),
    };
    state::clear(planner)?;
    planner.write_git_file(state::START, cat!(origin, "\n"))?;
    planner.write_git_file(state::NAMES, cat!(state::quote_words(&paths), "\n"))?;
    if args.flag("first-parent") {
        planner.write_git_file(state::FIRST_PARENT, "\n")?;
    }
    if !checks_out {
        planner.set_ref(state::HEAD, Some(Target::Id(revision::require(&planner.repo, &origin, Kind::Commit)?)))?;
    }
    let term = |option, usual: &str| args.value(option).map_or(usual.into(), BString::from);
    let terms = Terms { bad: term("term-bad", "bad"), good: term("term-good", "good") };
    if !commits.is_empty() || args.flag("term-bad") || args.flag("term-good") {
        terms.store(planner)?;
    }
    for (at, commit) in commits.into_iter().enumerate() {
        state::record(planner, &terms, if at == 0 { &terms.bad } else { &terms.good }, commit)?;
    }
    state::log(planner, cat!("git bisect start", state::quote_words(words)))?;
    if advance(planner, &terms)? == Stage::Stuck { state::clear(planner) } else { Ok(()) }
}

/// The commits that operands name. Only `skip` takes ranges.
fn commits(repo: &Repo, words: &[BString], ranges: bool) -> Result<Vec<ObjectId>> {
    let commit = |word: &[u8]| {
        let found = revision::resolve_as(repo, if word.is_empty() { b"HEAD" } else { word }, Kind::Commit)?;
        found.ok_or_else(|| failed!("Bad rev input: {}", word.as_bstr()))
    };
    let mut commits = Vec::new();
    for word in words {
        match word.split_once_str("..").filter(|_| ranges) {
            Some((from, to)) => commits.extend(revision::range(repo, &[commit(to)?], &[commit(from)?])?),
            None => commits.push(commit(word)?),
        }
    }
    if words.is_empty() { Ok(vec![current(repo)?]) } else { Ok(commits) }
}

fn mark(planner: &mut Planner, term: &[u8], words: &[BString]) -> Result<Terms> {
    let terms = Terms::containing(planner, term)?;
    require_started(&planner.repo)?;
    if terms.bad == term && words.len() > 1 {
        return Err(failed!("'git bisect {}' can take only one argument.", terms.bad));
    }
    for id in commits(&planner.repo, words, term == b"skip")? {
        state::record(planner, &terms, term, id)?;
        state::log(planner, cat!("git bisect ", term, format!(" {id}")))?;
        if planner.repo.ref_id(state::EXPECTED)?.is_some_and(|expected| expected != id) {
            planner.remove_git_file(state::ANCESTORS_OK)?;
            planner.set_ref(state::EXPECTED, None)?;
        }
    }
    Ok(terms)
}

fn judge(planner: &mut Planner, term: &[u8], words: &[BString]) -> Result<Stage> {
    let terms = mark(planner, term, words)?;
    advance(planner, &terms)
}

fn replay(planner: &mut Planner, file: &[u8]) -> Result {
    let text = planner.input(file)?;
    reset(planner, None)?;
    for line in text.lines().map(<[u8]>::trim_ascii) {
        let Some(rest) = line.strip_prefix(b"git bisect ").or(line.strip_prefix(b"git-bisect ")) else { continue };
        match state::unquote_words(rest)?.split_first() {
            Some((command, words)) if command == "start" => start(planner, words)?,
            Some((term, words)) => drop(mark(planner, term, words)?),
            None => {}
        }
    }
    require_started(&planner.repo)?;
    advance(planner, &Terms::stored(&planner.repo)?.unwrap_or_default()).map(drop)
}
