//! The cover letter: a description, who wrote what, and the whole series' statistics.

use std::collections::HashSet;

use bstr::{BString, ByteSlice};

use super::series::Series;
use crate::base::Result;
use crate::git::diff::Show;
use crate::git::identity::{Role, Signature};
use crate::git::objects::Kind;
use crate::git::pretty::{Wrap, mail, split_message};
use crate::git::verbs::history::shortlog::Shortlog;
use crate::git::verbs::read_within;
use crate::git::{ObjectId, revision};

/// Two versions of one series are expected to be alike.
const CREATION_FACTOR: &str = "999";
/// With `auto`, a longer first paragraph is no subject.
const MAX_SUBJECT: usize = 100;

impl Series<'_> {
    pub(super) fn cover_letter(&self) -> Result<Vec<u8>> {
        let (printer, repo) = (&self.printer, self.printer.repo);
        let Some(newest) = self.entries.last() else { return Ok(Vec::new()) };
        let (mut shortlog, mut plain) = (Shortlog::default(), true);
        for entry in self.entries.iter().rev() {
            let commit = printer.load(entry)?;
            plain &= commit.to_bytes().is_ascii();
            shortlog.add(printer.mailmap()?.resolve(&commit.author).name, &split_message(&commit.message, " ").0);
        }
        let me = repo.identity(Role::Committer)?;
        let sender = printer.mail.sender.clone().map_or(me.clone(), |sender| Signature { time: me.time, ..sender });
        let mut out = Vec::new();
        put!(
            out,
            mail::envelope(if printer.mail.zero_id { repo.objects.null() } else { newest.id }),
            printer.mail.thread
        )?;
        put!(out, printer.letter(&sender, &self.description()?, !plain)?, "\n")?;
        shortlog.print(false, Some(Wrap { width: 72, first_indent: 2, indent: 4 }), &mut out)?;
        if let Some(origin) = self.origin() {
            let mut diff = self.settings.diff.clone();
            diff.show = Show { stat: true, summary: true, ..Show::default() };
            let changes =
                diff.trees(repo, repo.commit(origin)?.tree, repo.commit(newest.id)?.tree, &self.revisions.paths)?;
            diff.print(repo, &changes, b"", &mut out)?;
            out.push(b'\n');
        }
        self.compare_with_earlier(newest.id, &mut out)?;
        Ok(out)
    }

    /// `--interdiff` and `--range-diff`.
    fn compare_with_earlier(&self, newest: ObjectId, out: &mut Vec<u8>) -> Result {
        let (repo, args) = (self.printer.repo, self.args);
        let version = args.value("reroll-count").and_then(|count| count.to_string().parse::<u32>().ok());
        let against =
            version.filter(|count| *count > 0).map(|count| format!(" against v{}", count - 1)).unwrap_or_default();
        if let Some(earlier) = args.value("interdiff") {
            put!(out, "Interdiff", against, ":\n")?;
            let mut diff = self.settings.diff.clone();
            diff.show = Show { patch: true, ..Show::default() };
            let changes = diff.trees(
                repo,
                revision::require(repo, earlier, Kind::Tree)?,
                repo.commit(newest)?.tree,
                &Default::default(),
            )?;
            diff.print(repo, &changes, b"", out)?;
        }
        if let Some(earlier) = args.value("range-diff") {
            put!(out, "Range-diff", against, ":\n")?;
            let is_range = earlier.contains_str("..");
            let old = if is_range { earlier.into() } else { cat!(format!("{newest}.."), earlier) };
            let base = match self.origin() {
                Some(origin) => origin.to_string().into(),
                None if is_range => return Err(fatal!("failed to infer range-diff origin of current series")),
                None => earlier.to_owned(),
            };
            let factor = cat!("--creation-factor=", args.value("creation-factor").unwrap_or(CREATION_FACTOR.into()));
            read_within(
                repo,
                [cat!("range-diff"), "--no-color".into(), factor, old, cat!(base, format!("..{newest}"))],
                out,
            )?;
        }
        Ok(())
    }

    /// The one commit that the series is built on, if there is just one.
    fn origin(&self) -> Option<ObjectId> {
        let own: HashSet<ObjectId> = self.entries.iter().map(|entry| entry.id).collect();
        let mut outside = self.entries.iter().flat_map(|entry| &entry.parents).filter(|id| !own.contains(*id));
        outside.next().filter(|first| outside.all(|other| other == *first)).copied()
    }

    /// The subject and body, from the branch's description if it has one.
    fn description(&self) -> Result<BString> {
        const SUBJECT: &str = "*** SUBJECT HERE ***\n\n";
        let repo = self.printer.repo;
        let name = self
            .revisions
            .tips
            .iter()
            .find(|tip| !tip.hidden)
            .map_or(Ok(None), |tip| revision::expand_ref(repo, &tip.name))?;
        let full: BString = name.map(|name| repo.follow_ref(&name)).transpose()?.unwrap_or_default().0;
        let text = full
            .strip_prefix(b"refs/heads/")
            .and_then(|branch| repo.config.string(cat!("branch.", branch, ".description")));
        let text = self.description.as_ref().map(|text| text.as_bstr()).or(text);
        let mode = self.args.value("cover-from-description").or(repo.config.string("format.coverFromDescription"));
        match (mode.map_or(&b"default"[..], |mode| mode), text.filter(|text| !text.is_empty())) {
            (b"none", _) | (b"default" | b"message" | b"subject" | b"auto", None) => {
                Ok(cat!(SUBJECT, "*** BLURB HERE ***"))
            }
            (b"subject", Some(text)) => Ok(text.into()),
            (b"auto", Some(text)) if split_message(text, " ").0.len() <= MAX_SUBJECT => Ok(text.into()),
            (b"default" | b"message" | b"auto", Some(text)) => Ok(cat!(SUBJECT, text)),
            (other, _) => Err(fatal!("{}: invalid cover from description mode", other.as_bstr())),
        }
    }
}
