//! Picks a series' commits, and makes a letter of each.

use bstr::{BString, ByteSlice};

use super::attachment::Attachment;
use super::options::{self, Options, chosen};
use crate::base::Result;
use crate::git::args::{Arg, Args};
use crate::git::config::parse_bool;
use crate::git::diff::{self, Show};
use crate::git::history::{self, Log, Revisions, Selection, Settings, Tip, Walk};
use crate::git::identity::Role;
use crate::git::objects::Kind;
use crate::git::pathspec::Pathspec;
use crate::git::pretty::{self, Entry, Format, Printer};
use crate::git::{ObjectId, Repo, revision};

const STAT_WIDTH: usize = 72;

pub struct Letter {
    pub file_name: BString,
    /// Empty for a commit with none of the changes that were searched for.
    pub text: Vec<u8>,
    pub is_patch: bool,
}

pub struct Series<'a> {
    pub(super) args: &'a Args,
    pub(super) options: Options,
    pub(super) printer: Printer<'a>,
    pub(super) settings: Settings,
    pub(super) revisions: Revisions,
    /// Oldest first.
    pub(super) entries: Vec<Entry>,
    /// The messages that the next letter answers, of which the last is the nearest.
    references: Vec<BString>,
    /// From `--description-file`.
    pub description: Option<Vec<u8>>,
}

/// `--quiet` and `--no-binary` are this verb's own, whatever they mean to a diff.
fn diff_options(repo: &Repo, args: &Args) -> Result<diff::Options> {
    let (mut diff, mut rest) = (diff::Options::porcelain(repo)?, args.clone());
    rest.items.retain(|item| !matches!(item, Arg::Option { name: "quiet", .. }));
    let bare = repo.config.bool_or("format.noprefix", false)?;
    diff.set_prefixes(if bare { "" } else { "a/" }, if bare { "" } else { "b/" });
    (diff.color, diff.stat) = (false, diff::StatLayout { width: Some(STAT_WIDTH), ..Default::default() });
    diff.read(repo, &rest)?;
    if diff.show.name_only || diff.show.name_status || diff.show.check {
        return Err(fatal!("--name-only, --name-status and --check make no sense in a patch"));
    }
    if !args.flag("no-stat") && (Show { patch: false, ..diff.show }).is_unset() {
        (diff.show.stat, diff.show.summary) = (true, true);
    }
    (diff.show.patch, diff.show.nothing) = (true, false);
    diff.binary |= !diff.text && !args.flag("no-binary");
    Ok(diff)
}

impl<'a> Series<'a> {
    pub fn read(repo: &'a Repo, args: &'a Args, signature_file: Option<Vec<u8>>) -> Result<Self> {
        let mut revisions = Revisions::parse_around(repo, args, &[super::OWN])?.or_head(repo)?;
        let mut selection = Selection { max_parents: Some(1), ..Selection::default() }.read(repo, args, &revisions)?;
        selection.reverse = !selection.reverse;
        // A lone revision is where the series starts from, unless it is counted or goes back to the root.
        if let [since] = &mut revisions.tips[..]
            && selection.max_count.is_none()
            && !args.flag("root")
        {
            since.hidden = true;
            revisions.tips.push(Tip::new(revision::require(repo, b"HEAD", Kind::Commit)?, b"HEAD", false));
        }
        let format = if repo.config.bool_or("format.mboxrd", false)? && args.flag("stdout") {
            Format::Mboxrd
        } else {
            Format::Email
        };
        let mut shown = pretty::Options::new(format).read(repo, args)?;
        if !shown.format.is_mail() {
            return Err(fatal!("a patch's --pretty format is 'email' or 'mboxrd'"));
        }
        shown.read_notes(args, false, &repo.config.all("format.notes").collect::<Vec<_>>());
        let mut printer = Printer::new(repo, shown)?;
        printer.mail = options::headers(repo, args)?;
        let mut entries = Walk::new(&printer, &revisions, selection)?.collect()?;
        if args.flag("ignore-if-in-upstream") {
            drop_applied(repo, &revisions, &mut entries)?;
        }
        let mut settings = Settings::new(diff_options(repo, args)?);
        (settings.show_unchanged, settings.full_diff) =
            (args.flag("always") || !settings.diff.selects(), args.flag("full-diff"));
        let answered = args.value("in-reply-to").map(|id| id.trim_with(|c| c.is_whitespace() || c == '<' || c == '>'));
        let (options, references) =
            (Options::read(repo, args, signature_file)?, answered.map(BString::from).into_iter().collect());
        Ok(Self { args, options, printer, settings, revisions, entries, references, description: None })
    }

    pub fn each(&mut self, deliver: &mut dyn FnMut(Letter) -> Result) -> Result {
        let Some(count) = Some(self.entries.len()).filter(|count| *count > 0) else { return Ok(()) };
        let cover = self.options.cover_letter.unwrap_or(count > 1)
            || (count > 1
                && self.args.toggle("cover-letter").is_none()
                && (self.args.flag("interdiff") || self.args.flag("range-diff")));
        let last = self.options.numbered.unwrap_or(count > 1 || cover).then_some(self.options.first_number + count - 1);
        if !cover && (self.args.flag("interdiff") || self.args.flag("range-diff")) {
            return Err(fatal!("--interdiff and --range-diff go in a cover letter").hint("give --cover-letter"));
        } else if self.args.flag("creation-factor") && !self.args.flag("range-diff") {
            return Err(fatal!("the option '--creation-factor' requires '--range-diff'"));
        }
        let mut bases = self.bases()?;
        if cover {
            self.address(0, last, "cover", true)?;
            let text = cat!(self.cover_letter()?, std::mem::take(&mut bases), self.signature()).into();
            deliver(Letter { file_name: self.options.file_name(0, b"cover-letter"), text, is_patch: false })?;
        }
        let attachment = Attachment::read(&self.printer.repo.config, self.args);
        self.printer.mail.multipart = attachment.as_ref().map(Attachment::opening);
        for at in 0..count {
            let number = self.options.first_number + at;
            self.address(number, last, &self.entries[at].id.to_string(), self.references.is_empty())?;
            let (entry, mut text) = (&self.entries[at], Vec::new());
            let file_name = self.options.file_name(number, &self.printer.load(entry)?.message);
            if let Some(attachment) = &attachment {
                self.settings.diff.before_patch = attachment.before_patch(&file_name);
            }
            if Log::new(&self.printer, &self.settings, &self.revisions.paths).show(entry, &mut text)? {
                let ending = attachment.as_ref().map_or_else(|| self.signature(), Attachment::closing);
                put!(text, std::mem::take(&mut bases), ending)?;
            }
            deliver(Letter { file_name, text, is_patch: true })?;
        }
        Ok(())
    }

    /// For standard error, once all is done.
    pub fn progress(&self) -> String {
        match self.entries.len() {
            count @ 1.. if self.args.flag("progress") => format!("Generating patches: 100% ({count}/{count}), done.\n"),
            _ => String::new(),
        }
    }

    /// Sets the next letter's number and its place in the thread. Later letters answer one that `leads`.
    fn address(&mut self, number: usize, last: Option<usize>, seed: &str, leads: bool) -> Result {
        let (repo, mail) = (self.printer.repo, &mut self.printer.mail);
        (mail.tag, mail.thread) = (self.options.tag(number, last), BString::default());
        let sender = self.options.deep_thread.map(|_| repo.identity(Role::Committer)).transpose()?;
        let own = sender.map(|who| cat!(format!("{seed}.{}.git.", repo.call.now), who.email));
        if let Some(own) = &own {
            put!(mail.thread, "Message-ID: <", own, ">\n")?;
        }
        if let Some(nearest) = self.references.last() {
            put!(
                mail.thread,
                "In-Reply-To: <",
                nearest,
                ">\nReferences: <",
                bstr::join(">\n\t<", &self.references),
                ">\n"
            )?;
        }
        self.references.extend(own.filter(|_| leads || self.options.deep_thread == Some(true)));
        Ok(())
    }

    fn signature(&self) -> BString {
        match self.options.signature.as_slice() {
            [] => BString::default(),
            text => cat!("-- \n", text.strip_suffix(b"\n").unwrap_or(text), "\n\n"),
        }
    }

    /// `base-commit:`, and the patches that lie between that and the series.
    fn bases(&self) -> Result<BString> {
        let repo = self.printer.repo;
        let Some(name) = chosen(repo, self.args, "base", "format.useAutoBase") else { return Ok(BString::default()) };
        let optional = name.eq_ignore_ascii_case(b"whenAble");
        let base = match parse_bool("", Some(name)).ok().filter(|_| self.args.value("base").is_none()) {
            Some(false) => return Ok(BString::default()),
            None if name != "auto" && !optional => Some(revision::require(repo, name, Kind::Commit)?),
            _ => revision::require(repo, b"@{upstream}", Kind::Commit)
                .and_then(|id| revision::merge_bases(repo, id, &[self.entries[0].id]))
                .ok()
                .and_then(|bases| bases.first().copied()),
        };
        let own: Vec<ObjectId> = self.entries.iter().map(|entry| entry.id).collect();
        let below = |base: &ObjectId| {
            !own.contains(base) && own.iter().all(|id| matches!(revision::is_ancestor(repo, *base, *id), Ok(true)))
        };
        let Some(base) = base.filter(below) else {
            let error =
                fatal!("base commit should be the ancestor of revision list").hint("name one with --base=COMMIT");
            return if optional { Ok(BString::default()) } else { Err(error) };
        };
        let mut text = format!("\nbase-commit: {base}\n");
        for id in revision::range(repo, &own, &[base])?.into_iter().rev().filter(|id| !own.contains(id)) {
            let commit = repo.commit(id)?;
            if let [parent] = commit.parents[..] {
                let patch = diff::patch_id(repo, repo.commit(parent)?.tree, commit.tree, &Pathspec::default())?;
                text += &format!("prerequisite-patch-id: {patch}\n");
            }
        }
        Ok(text.into())
    }
}

fn drop_applied(repo: &Repo, revisions: &Revisions, entries: &mut Vec<Entry>) -> Result {
    let commit = |hidden| {
        let tip = revisions.tips.iter().find(|tip| tip.hidden == hidden).filter(|_| revisions.tips.len() == 2);
        let commit = tip.map_or(Ok(None), |tip| repo.objects.peel(tip.id, Some(Kind::Commit)))?;
        commit.ok_or_else(|| fatal!("--ignore-if-in-upstream needs exactly one range"))
    };
    let own: Vec<ObjectId> = entries.iter().map(|entry| entry.id).collect();
    let applied = history::copies(
        repo,
        [&own, &revision::range(repo, &[commit(true)?], &[commit(false)?])?],
        &Pathspec::default(),
    )?;
    entries.retain(|entry| !applied.contains(&entry.id));
    Ok(())
}
