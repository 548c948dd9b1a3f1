//! The message that a merge commit, or a squash, is offered.

use bstr::{BString, ByteSlice};

use super::heads::Head;
use super::request::Request;
use crate::base::Result;
use crate::git::message::Comments;
use crate::git::pretty::{self, Format, Printer, commit_to_reuse};
use crate::git::{ObjectId, Repo, revision};

/// Each kind of ref that the title gathers, as one and as several.
const KINDS: [(&str, &str); 4] = [
    ("branch ", "branches "),
    ("remote-tracking branch ", "remote-tracking branches "),
    ("tag ", "tags "),
    ("commit ", "commits "),
];

/// What was merged from one repository.
#[derive(Default)]
struct Source<'a> {
    place: &'a [u8],
    has_head: bool,
    names: [Vec<&'a [u8]>; KINDS.len()],
}

/// The place in [`KINDS`] of `branch 'topic'`, and `'topic'`.
fn classify(what: &[u8]) -> (usize, &[u8]) {
    let known = KINDS[..3].iter().enumerate().find_map(|(at, (one, _))| Some((at, what.strip_prefix(one.as_bytes())?)));
    known.unwrap_or((3, what))
}

impl Source<'_> {
    fn phrase(&self) -> BString {
        let listed = |(names, (one, several)): (&Vec<&[u8]>, (&str, &str))| match names.split_last()? {
            (only, []) => Some(cat!(one, only)),
            (last, rest) => Some(cat!(several, bstr::join(", ", rest), " and ", last)),
        };
        let lists: Vec<BString> = self.names.iter().zip(KINDS).filter_map(listed).collect();
        if lists.is_empty() {
            return self.place.into();
        }
        let place = if self.place == b"." { "".into() } else { cat!(" of ", self.place) };
        cat!(if self.has_head { "HEAD, " } else { "" }, bstr::join(", ", lists), place)
    }
}

/// Whether the title leaves out that the merge went into this branch.
fn goes_without_saying(repo: &Repo, branch: &[u8]) -> bool {
    let patterns: Vec<_> = repo.config.all("merge.suppressDest").map(|entry| entry.text()).collect();
    if patterns.is_empty() {
        return branch == b"master" || branch == b"main";
    }
    let mode = gix_glob::wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
    let mut current = patterns.into_iter().rev().take_while(|pattern| !pattern.is_empty());
    current.any(|pattern| gix_glob::wildmatch(pattern, branch.as_bstr(), mode))
}

fn title(repo: &Repo, request: &Request, heads: &[Head]) -> Result<BString> {
    let mut sources: Vec<Source> = Vec::new();
    for head in heads {
        let (what, place) =
            head.origin.split_once_str(" of ").map_or((None, &head.origin[..]), |(what, place)| (Some(what), place));
        let at = sources.iter().position(|source| source.place == place).unwrap_or_else(|| {
            sources.push(Source { place, ..Source::default() });
            sources.len() - 1
        });
        match what.map(classify) {
            Some((kind, name)) => sources[at].names[kind].push(name),
            None => sources[at].has_head = true,
        }
    }
    let branch = request.into_name.clone().unwrap_or(repo.head()?.short_branch().unwrap_or("HEAD".into()).into());
    let into = if goes_without_saying(repo, &branch) { "".into() } else { cat!(" into ", branch) };
    Ok(cat!("Merge ", bstr::join("; ", sources.iter().map(Source::phrase)), into))
}

/// What heads a merged branch's own part of the message.
fn caption(head: &Head) -> BString {
    let Some((what, place)) = head.origin.split_once_str(" of ") else { return head.origin.clone() };
    let name = if what.starts_with(b"tag ") { what } else { classify(what).1 };
    if place != b"." {
        return cat!(name, " of ", place);
    }
    name.strip_prefix(b"'").and_then(|name| name.strip_suffix(b"'")).unwrap_or(name).into()
}

fn whole_lines(text: &[u8]) -> BString {
    cat!(text, if text.is_empty() || text.ends_with(b"\n") { "" } else { "\n" })
}

fn tag_messages(repo: &Repo, heads: &[Head]) -> Result<BString> {
    let tags: Vec<_> =
        heads.iter().filter_map(|head| Some((head, whole_lines(head.tag.as_ref()?.parts().0)))).collect();
    let comments = Comments::of(&repo.config)?;
    let captioned = |(head, text): &(&Head, BString)| cat!("\n", comments.comment(caption(head)), text);
    Ok(match tags.as_slice() {
        [] => "".into(),
        [(_, text)] => cat!(if text.is_empty() { "" } else { "\n" }, text),
        _ => cat!("\n", bstr::concat(tags.iter().map(captioned))),
    })
}

fn shortlog(repo: &Repo, base: ObjectId, head: &Head, limit: usize) -> Result<BString> {
    let mut subjects = Vec::new();
    for id in revision::range(repo, &[head.id], &[base])? {
        let commit = commit_to_reuse(repo, id)?;
        let subject = Some(commit.subject().trim_start().into()).filter(|subject: &BString| !subject.is_empty());
        subjects.extend((commit.parents.len() < 2).then(|| subject.unwrap_or_else(|| id.to_string().into())));
    }
    let (count, more) =
        if subjects.len() > limit { (format!(" ({} commits)", subjects.len()), "  ...\n") } else { Default::default() };
    let described = head.origin.starts_with(b"branch ") && repo.config.bool_or("merge.branchdesc", false)?;
    let description = repo.config.string(cat!("branch.", caption(head), ".description")).filter(|_| described);
    let description = description.unwrap_or_default().lines().map(|line| cat!("  : ", line, "\n"));
    let lines = description.chain(subjects.iter().take(limit).map(|subject| cat!("  ", subject, "\n")));
    Ok(cat!("\n* ", caption(head), ":", count, "\n", bstr::concat(lines), more))
}

/// It doesn't end in a line break, unless the caller's own did.
pub fn for_merge(repo: &Repo, request: &Request, base: ObjectId, heads: &[Head]) -> Result<BString> {
    let start = match &request.message {
        Some(message) if request.log == 0 => return Ok(message.clone()),
        Some(message) => message.clone(),
        None => title(repo, request, heads)?,
    };
    let mut message = cat!(whole_lines(&start), tag_messages(repo, heads)?);
    for head in heads.iter().filter(|_| request.log > 0) {
        message.extend(shortlog(repo, base, head, request.log)?.iter());
    }
    message.pop();
    Ok(message)
}

pub fn for_squash(repo: &Repo, base: ObjectId, heads: &[Head]) -> Result<BString> {
    let printer = Printer::new(repo, pretty::Options::new(Format::Medium))?;
    let mut message = BString::from("Squashed commit of the following:\n");
    for id in revision::range(repo, &heads.iter().map(|head| head.id).collect::<Vec<_>>(), &[base])? {
        message.extend(cat!("\ncommit ", id.to_string(), "\n", printer.commit(id)?).iter());
    }
    Ok(message)
}
