//! A commit's name from the nearest tag that it descends from.

use std::collections::HashMap;

use bstr::{BStr, BString, ByteSlice};
use gix_glob::wildmatch;
use gix_revision::describe as search;

use super::names;
use crate::base::Result;
use crate::git::args::{Args, Grammar};
use crate::git::config::parse_bool;
use crate::git::objects::Kind;
use crate::git::{ObjectId, Repo};

const MAX_CANDIDATES: usize = 27;

/// The sorts of ref that can lend their names, from the least preferred.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Landmark {
    AnyRef,
    Tag,
    AnnotatedTag,
}

pub struct DescribeOptions<'a> {
    /// The least that will do.
    least: Landmark,
    matching: Vec<&'a BStr>,
    excluding: Vec<&'a BStr>,
    /// With none, the tag's name stands alone.
    pub digits: usize,
    long: bool,
    first_parent: bool,
    /// With none, only a ref on the commit itself will do.
    pub candidates: usize,
}

impl<'a> DescribeOptions<'a> {
    pub const GRAMMAR: &'static str = "all tags long first-parent abbrev=? exact-match candidates= match= exclude=";

    /// The option that a setting of `%(describe:…)` stands for.
    pub fn word(setting: &[u8]) -> Option<BString> {
        match setting.split_once_str("=").unwrap_or((setting, b"true")) {
            (b"tags", on) => {
                Some(if parse_bool("tags", Some(on.as_bstr())).ok()? { "--tags" } else { "--no-tags" }.into())
            }
            (b"abbrev" | b"match" | b"exclude", _) if setting.contains(&b'=') => Some(cat!("--", setting)),
            _ => None,
        }
    }

    pub fn read(repo: &Repo, args: &'a Args) -> Result<Self> {
        let digits = names::asked_digits(repo, args)?.map_or_else(|| names::abbreviation_length(repo), Ok)?;
        if args.flag("long") && digits == 0 {
            return Err(fatal!("options '--long' and '--abbrev=0' cannot be used together"));
        }
        Ok(Self {
            least: match (args.flag("all"), args.flag("tags")) {
                (true, _) => Landmark::AnyRef,
                (false, true) => Landmark::Tag,
                (false, false) => Landmark::AnnotatedTag,
            },
            matching: args.values("match"),
            excluding: args.values("exclude"),
            digits,
            long: args.flag("long"),
            first_parent: args.flag("first-parent"),
            candidates: match args.last_of(&["exact-match", "candidates"]) {
                Some("exact-match") => 0,
                _ => args.number("candidates")?.unwrap_or(10),
            },
        })
    }

    fn admits(&self, name: &[u8]) -> bool {
        let short =
            ["refs/tags/", "refs/heads/", "refs/remotes/"].iter().find_map(|start| name.strip_prefix(start.as_bytes()));
        let Some(short) = short else { return self.matching.is_empty() && self.excluding.is_empty() };
        let fits = |pattern: &&BStr| wildmatch(pattern, short.as_bstr(), wildmatch::Mode::empty());
        !self.excluding.iter().any(fits) && (self.matching.is_empty() || self.matching.iter().any(fits))
    }
}

/// What an annotated tag says of itself.
pub struct TagFacts {
    pub name: BString,
    pub time: i64,
    pub target: ObjectId,
}

/// What `git describe` with these options prints for a commit, if anything.
pub fn describe_with(repo: &Repo, options: &[BString], commit: ObjectId) -> Result<Option<BString>> {
    let args = Grammar::new(&[DescribeOptions::GRAMMAR]).parse("describe", options)?;
    Describer::new(repo, DescribeOptions::read(repo, &args)?)?.describe(commit)
}

/// `None` unless `id` is a tag object.
pub fn tag_facts(repo: &Repo, id: ObjectId) -> Result<Option<TagFacts>> {
    let Some((Kind::Tag, _)) = repo.objects.header(id)? else { return Ok(None) };
    let data = repo.objects.read(id)?.1;
    let tag = gix_object::TagRef::from_bytes(&data, repo.objects.hash)?;
    let time = tag.tagger.map_or(0, |tagger| crate::git::identity::Signature::parse(tagger).time.seconds);
    Ok(Some(TagFacts { name: tag.name.into(), time, target: tag.target() }))
}

struct Name {
    text: BString,
    /// Its sort, and for an annotated tag its date. The greater wins.
    rank: (Landmark, i64),
    /// The tag object's own name isn't that of its ref, so alone it would not resolve.
    misnamed: bool,
}

pub struct Describer<'a> {
    repo: &'a Repo,
    options: DescribeOptions<'a>,
    names: HashMap<ObjectId, Name>,
    /// Whether any ref passed the patterns, even one of a kind that can't be used.
    pub found_refs: bool,
}

impl<'a> Describer<'a> {
    pub fn new(repo: &'a Repo, options: DescribeOptions<'a>) -> Result<Self> {
        let (folder, kept) = if options.least == Landmark::AnyRef { ("refs/", "tags/") } else { ("refs/tags/", "") };
        let mut names: HashMap<ObjectId, Name> = HashMap::new();
        let mut found_refs = false;
        for (full, id) in repo.resolved_refs(folder.as_bytes())?.into_iter().filter(|(name, _)| options.admits(name)) {
            found_refs = true;
            let short = &full[folder.len()..];
            let plain = if full.starts_with(b"refs/tags/") { Landmark::Tag } else { Landmark::AnyRef };
            let (name, target) = match tag_facts(repo, id)? {
                Some(tag) => {
                    let text = cat!(kept, tag.name);
                    let name = Name { misnamed: text != short, text, rank: (Landmark::AnnotatedTag, tag.time) };
                    (name, repo.objects.peel(tag.target, None)?)
                }
                None => (Name { text: short.into(), rank: (plain, 0), misnamed: false }, Some(id)),
            };
            let better = |target: &ObjectId| names.get(target).is_none_or(|known| known.rank < name.rank);
            if let Some(target) = target.filter(|target| name.rank.0 >= options.least && better(target)) {
                names.insert(target, name);
            }
        }
        Ok(Self { repo, options, names, found_refs })
    }

    /// `None` if no ref will do.
    pub fn describe(&self, commit: ObjectId) -> Result<Option<BString>> {
        let Some((name, distance)) = self.nearest(commit)? else { return Ok(None) };
        let DescribeOptions { digits, long, .. } = self.options;
        if !name.misnamed && !long && (digits == 0 || self.names.contains_key(&commit)) {
            return Ok(Some(name.text.clone()));
        }
        let id = if digits == 0 { commit.to_string() } else { names::abbreviate_to(self.repo, commit, digits)? };
        Ok(Some(cat!(name.text, format!("-{distance}-g{id}"))))
    }

    fn nearest(&self, commit: ObjectId) -> Result<Option<(&Name, u32)>> {
        let exact = self.names.get(&commit).map(|name| (name, 0));
        if exact.is_some() || self.options.candidates == 0 || self.names.is_empty() {
            return Ok(exact);
        }
        let options = search::Options {
            // Each commit goes by its id, since two tags may call themselves the same.
            name_by_oid: self.names.keys().map(|id| (*id, id.as_slice().as_bstr().into())).collect(),
            max_candidates: self.options.candidates.min(MAX_CANDIDATES),
            fallback_to_oid: false,
            first_parent: self.options.first_parent,
        };
        let found = gix_revision::describe(&commit, &mut gix_revwalk::Graph::new(&self.repo.objects, None), options)?;
        Ok(found
            .and_then(|found| Some((self.names.get(&ObjectId::try_from(found.name?.as_bytes()).ok()?)?, found.depth))))
    }
}
