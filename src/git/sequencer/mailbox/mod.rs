//! Applies e-mails as commits, keeping its place in Git's `rebase-apply` folder.

mod commits;
mod fallback;
mod letter;
mod mime;

use bstr::{BString, ByteSlice};

pub use commits::{REBASING, REWRITTEN, mail_for};
pub use letter::{Keep, QuotedCr};
pub use mime::{looks_like_mail, split};

use super::replay::first_line;
use super::{SequencerDir, staged_paths};
use crate::base::{Error, Result, status};
use crate::git::args::Grammar;
use crate::git::identity::{self, Role, Signature};
use crate::git::message::{Signing, made_from, trailers, write_commit};
use crate::git::objects::Commit;
use crate::git::patch::{self, Target};
use crate::git::planner::{Answers, Planner};
use crate::git::sequencer::outcome::{reflog_action, stop_with};
use crate::git::{Repo, checkout, repo};
use letter::{Letter, Reading};

pub const FOLDER: &str = "rebase-apply";
const MESSAGE: &str = "final-commit";
/// Where HEAD was left. If it has moved since, an abort leaves it alone.
const LAST_HEAD: &str = "abort-safety";
const KEEP_CODES: [(Keep, &str); 3] = [(Keep::Nothing, "f"), (Keep::OtherBrackets, "b"), (Keep::Everything, "t")];

/// The options that outlast a stop.
pub struct Settings {
    pub three_way: bool,
    pub quiet: bool,
    pub sign_off: bool,
    pub keep: Keep,
    pub scissors: bool,
    pub message_id: bool,
    pub quoted_cr: QuotedCr,
    /// Words of [`patch::OPTIONS`].
    pub apply_options: Vec<BString>,
}

/// The options that hold for one command.
pub struct Manner {
    pub empty: super::Empty,
    pub committer_date_is_author_date: bool,
    pub ignore_date: bool,
    pub signing: Signing,
    /// Ask about each e-mail, with these answers.
    pub answers: Option<Answers>,
    /// What to advise at a stop, in place of the usual.
    pub advice: Option<String>,
}

pub struct Session {
    pub(super) ledger: SequencerDir,
    pub manner: Manner,
}

/// The e-mail at which `git am` stopped, or only its patch.
pub fn current(repo: &Repo, only_patch: bool) -> Result<BString> {
    let ledger = SequencerDir::read(repo, FOLDER)?.ok_or_else(nothing_in_progress)?;
    let name = if only_patch { "patch".into() } else { mail_name(number(&ledger, "next")?) };
    ledger.text(&name).map(Into::into).ok_or_else(|| ledger.damaged(&name))
}

fn in_progress(repo: &Repo) -> Result<Option<SequencerDir>> {
    match SequencerDir::read(repo, FOLDER)? {
        Some(ledger) if ledger.has(REBASING) => {
            Err(fatal!("a rebase is in progress").hint("go on with `git rebase --continue`, --skip or --abort"))
        }
        ledger => Ok(ledger),
    }
}

fn nothing_in_progress() -> Error {
    fatal!("Resolve operation not in progress, we are not resuming.").hint("`git am` is not in progress")
}

fn number(ledger: &SequencerDir, name: &str) -> Result<u32> {
    ledger.line(name).and_then(|digits| digits.to_str().ok()?.parse().ok()).ok_or_else(|| ledger.damaged(name))
}

fn signed_off(repo: &Repo, message: &[u8]) -> Result<BString> {
    Ok(trailers::Rules::of(&repo.config)?.sign_off(message, &repo.identity(Role::Committer)?.person()))
}

fn mail_name(number: u32) -> String {
    format!("{number:04}")
}

impl Session {
    pub fn begin(planner: &mut Planner, mails: Vec<BString>, settings: &Settings, manner: Manner) -> Result<Self> {
        let mut ledger = SequencerDir::new(FOLDER);
        ledger.set("applying", "");
        planner.set_ref(b"REBASE_HEAD", None)?;
        planner.set_ref(b"ORIG_HEAD", planner.repo.head()?.id.map(repo::Target::Id))?;
        Ok(Self::fill(ledger, mails, settings, manner))
    }

    /// A new session in `ledger`, which says whose it is.
    pub fn fill(ledger: SequencerDir, mails: Vec<BString>, settings: &Settings, manner: Manner) -> Self {
        let mut session = Self { ledger, manner };
        session.ledger.set_line("next", 1);
        session.ledger.set_line("last", mails.len());
        (1..).zip(mails).for_each(|(number, mail)| session.ledger.set(&mail_name(number), mail));
        let Settings { three_way, quiet, sign_off, scissors, message_id, .. } = *settings;
        let switches = [
            ("threeway", three_way),
            ("quiet", quiet),
            ("sign", sign_off),
            ("scissors", scissors),
            ("messageid", message_id),
        ];
        switches.into_iter().chain([("utf8", true)]).for_each(|(name, on)| session.switch(name, on));
        KEEP_CODES
            .iter()
            .filter(|(keep, _)| *keep == settings.keep)
            .for_each(|(_, code)| session.ledger.set_line("keep", code));
        session.ledger.set_words("apply-opt", &settings.apply_options);
        session.ledger.set_line("quoted-cr", settings.quoted_cr.name());
        session
    }

    /// Fails if an earlier one is unfinished.
    pub fn require_idle(repo: &Repo) -> Result {
        in_progress(repo)?.map_or(Ok(()), |_| {
            Err(fatal!("an earlier `git am` is unfinished")
                .hint("finish it with --continue, --skip, --abort or --quit"))
        })
    }

    pub fn open(repo: &Repo, manner: Manner) -> Result<Self> {
        Ok(Self { ledger: in_progress(repo)?.ok_or_else(nothing_in_progress)?, manner })
    }

    /// Sets `threeway`, `quiet` or `sign`, as Git's files call them.
    pub fn switch(&mut self, name: &str, on: bool) {
        self.ledger.set_line(name, if on { "t" } else { "f" });
    }

    /// Turning it on also signs the message at which the session stopped.
    pub fn set_sign_off(&mut self, repo: &Repo, on: bool) -> Result {
        if let Some(message) = self.ledger.text(MESSAGE).filter(|_| on && !self.is_on("sign")) {
            let signed = signed_off(repo, message)?;
            self.ledger.set(MESSAGE, signed);
        }
        self.switch("sign", on);
        Ok(())
    }

    fn is_on(&self, name: &str) -> bool {
        self.ledger.line(name).is_some_and(|code| code == "t")
    }

    fn say(&self, planner: &mut Planner, text: impl AsRef<[u8]>) -> Result {
        if !self.is_on("quiet") {
            put!(planner.out, text, "\n")?;
        }
        Ok(())
    }

    fn subject(&self) -> BString {
        first_line(self.ledger.text(MESSAGE).unwrap_or_default()).into()
    }

    fn advance(&mut self, planner: &mut Planner) -> Result {
        self.note_rewritten(planner)?;
        self.ledger.remove(&[MESSAGE, "author-script"]);
        self.ledger.set_line("next", number(&self.ledger, "next")?.saturating_add(1));
        self.note_head(&planner.repo)
    }

    fn note_head(&mut self, repo: &Repo) -> Result {
        self.ledger.set_line(LAST_HEAD, repo.head()?.id.map(|id| id.to_string()).unwrap_or_default());
        Ok(())
    }

    /// Applies the e-mails that are left.
    pub fn run(mut self, planner: &mut Planner) -> Result {
        self.ledger.take("dirtyindex");
        if !self.ledger.has(LAST_HEAD) {
            self.note_head(&planner.repo)?;
        }
        let staged = staged_paths(&planner.repo, planner.repo.head_tree()?)?;
        if !staged.is_empty() {
            checkout::report_conflicts(planner)?;
            self.switch("dirtyindex", true);
            stop_with(
                planner,
                &fatal!("Dirty index: cannot apply patches (dirty: {})", bstr::join(" ", staged).as_bstr()),
            );
            return self.ledger.save(planner);
        }
        for current in number(&self.ledger, "next")?..=number(&self.ledger, "last")? {
            if let Err(error) = self.apply(planner, &mail_name(current)) {
                stop_with(planner, &error.with_status(status::FATAL).hint(self.advice()));
                return self.ledger.save(planner);
            }
            self.advance(planner)?;
        }
        // A rebase has yet to move its branch.
        if self.is_rebasing() { self.ledger.save(planner) } else { self.ledger.discard(planner) }
    }

    fn advice(&self) -> String {
        let verb = if self.is_rebasing() { "rebase" } else { "am" };
        self.manner.advice.clone().unwrap_or(format!(
            "when you have put this right, run `git {verb} --continue`\n`git {verb} --skip` leaves this patch out, \
            and `git {verb} --abort` goes back to the start\n`git am --show-current-patch=diff` shows it",
        ))
    }

    /// `--interactive`: whether the caller wants the e-mail applied.
    fn is_wanted(&mut self, planner: &mut Planner) -> Result<bool> {
        const RULE: &str = "--------------------------\n";
        while let Some(answers) = &mut self.manner.answers {
            let message = self.ledger.text(MESSAGE).unwrap_or_default();
            put!(planner.out, "Commit Body is:\n", RULE, message, RULE)?;
            put!(planner.out, "Apply? [y]es/[n]o/[e]dit/[v]iew patch/[a]ccept all: ")?;
            let answer = answers.next()?.ok_or_else(|| fatal!("unable to read from stdin; aborting"))?;
            match answer.first().map(u8::to_ascii_lowercase) {
                Some(b'y') => break,
                Some(b'n') => return Ok(false),
                Some(b'a') => self.manner.answers = None,
                Some(b'e') => {
                    let edited = planner.edit(MESSAGE, message)?;
                    self.ledger.set(MESSAGE, edited);
                }
                Some(b'v') => put!(planner.out, self.ledger.text("patch").unwrap_or_default())?,
                _ => {}
            }
        }
        Ok(true)
    }

    /// Notes the e-mail's author, message and patch, where a person can change them during a stop.
    fn read_mail(&mut self, planner: &mut Planner, name: &str) -> Result {
        let keep = KEEP_CODES.iter().find(|(_, code)| self.ledger.line("keep").is_some_and(|found| found == code));
        let keep = keep.map_or(Keep::Nothing, |(keep, _)| *keep);
        let quoted_cr = self.ledger.line("quoted-cr").filter(|name| !name.is_empty());
        let quoted_cr = quoted_cr.map_or(Ok(QuotedCr::Warn), |name| QuotedCr::parse(name.as_bstr()))?;
        let reading =
            Reading { keep, scissors: self.is_on("scissors"), message_id: self.is_on("messageid"), quoted_cr };
        let mut letter = Letter::read(self.ledger.text(name).ok_or_else(|| self.ledger.damaged(name))?, reading)?;
        if letter.has_crlf && quoted_cr == QuotedCr::Warn {
            put!(planner.err, "warning: quoted CRLF detected\n")?;
        }
        if self.is_on("sign") {
            letter.message = signed_off(&planner.repo, &letter.message)?;
        }
        self.ledger.set_author_fields([letter.name, letter.email, letter.date]);
        self.ledger.set(MESSAGE, letter.message);
        self.ledger.set("patch", letter.patch);
        Ok(())
    }

    fn apply(&mut self, planner: &mut Planner, name: &str) -> Result {
        if !self.ledger.has(MESSAGE) {
            if self.is_rebasing() { self.read_commit(planner, name)? } else { self.read_mail(planner, name)? }
        }
        if !self.is_wanted(planner)? {
            return Ok(());
        }
        let (subject, text) = (self.subject(), self.ledger.text("patch").unwrap_or_default());
        match self.manner.empty {
            _ if !text.is_empty() => {}
            super::Empty::Drop => return self.say(planner, cat!("Skipping: ", subject)),
            super::Empty::Keep => {
                return self
                    .say(planner, cat!("Creating an empty commit: ", subject))
                    .and_then(|()| self.commit(planner));
            }
            super::Empty::Stop => {
                put!(planner.out, "Patch is empty.\n")?;
                return Err(failed!("the e-mail holds no patch; `git am --allow-empty` commits it all the same"));
            }
        }
        self.say(planner, cat!("Applying: ", subject))?;
        match self.patch(planner, text) {
            Ok(true) => self.commit(planner),
            Ok(false) => self.say(planner, "No changes -- Patch already applied."),
            Err(error) => {
                put!(planner.out, "Patch failed at ", name, " ", subject, "\n")?;
                Err(error)
            }
        }
    }

    /// Gives whether there is something to commit.
    fn patch(&self, planner: &mut Planner, text: &[u8]) -> Result<bool> {
        let args = Grammar::new(&[patch::OPTIONS]).parse("am", &self.ledger.words("apply-opt")?)?;
        let mut options = patch::Options::read(&planner.repo, &args)?;
        (options.target, options.prefix) = (Target::Both, BString::default());
        let (patches, mark) = (patch::parse(text, &options)?, planner.mark()?);
        let error = match patch::apply(planner, &patches, &options) {
            Ok(true) => return Ok(true),
            Ok(false) => return Err(failed!("some hunks were rejected")),
            Err(error) => error,
        };
        planner.rewind(mark);
        if self.is_on("threeway") { self.merge(planner, &patches, &options) } else { Err(error) }
    }

    fn commit(&self, planner: &mut Planner) -> Result {
        let (repo, [name, email, date]) = (&planner.repo, self.ledger.author_fields()?);
        let time = if self.manner.ignore_date || date.is_empty() {
            identity::now(&repo.call)
        } else {
            identity::parse_date(&repo.call, date.as_bstr())?
        };
        let author = Signature { name: identity::tidy(&name), email: identity::tidy(&email), time };
        if author.name.is_empty() {
            return Err(fatal!("the e-mail names no author"));
        }
        let mut committer = repo.identity(Role::Committer)?;
        if self.manner.committer_date_is_author_date {
            committer.time = time;
        }
        let (tree, message) = (repo.index()?.write_tree(&repo.objects)?, self.ledger.text(MESSAGE).unwrap_or_default());
        let commit = Commit::new(tree, Vec::from_iter(repo.head()?.id), author, committer, message.into());
        let id = write_commit(planner, commit, self.manner.signing)?;
        let action = match self.original()? {
            Some(original) => {
                made_from(planner, [original]);
                cat!(reflog_action(planner, "rebase"), " (pick)")
            }
            None => reflog_action(planner, "am"),
        };
        planner.update_ref(b"HEAD", id, &cat!(action, ": ", self.subject()))
    }

    /// Commits what a person has staged in place of the patch that failed.
    pub fn resume(mut self, planner: &mut Planner, allow_empty: bool) -> Result {
        if !self.ledger.has(MESSAGE) {
            return Err(self.ledger.damaged(MESSAGE));
        }
        self.say(planner, cat!("Applying: ", self.subject()))?;
        let (repo, out) = (&planner.repo, &mut planner.out);
        if repo.index()?.has_conflicts() {
            let advice = "You should 'git add' each file with resolved conflicts to mark them as such.\n\
                You might run `git rm` on a file to accept \"deleted by them\" for it.\n";
            put!(out, "You still have unmerged paths in your index.\n", advice)?;
            return Err(fatal!("the conflicts are not resolved"));
        } else if staged_paths(repo, repo.head_tree()?)?.is_empty() {
            if !allow_empty || self.ledger.text("patch").is_some_and(|patch| !patch.is_empty()) {
                let advice = "If there is nothing left to stage, chances are that something else\n\
                    already introduced the same changes; you might want to skip this patch.\n";
                put!(out, "No changes - did you forget to use 'git add'?\n", advice)?;
                return Err(fatal!("nothing is staged").hint(self.advice()));
            }
            put!(out, "No changes - recorded it as an empty commit.\n")?;
        }
        if self.is_wanted(planner)? {
            self.commit(planner)?;
        }
        self.advance(planner)?;
        self.run(planner)
    }

    pub fn skip(mut self, planner: &mut Planner) -> Result {
        checkout::reset_merge(planner, planner.repo.head_tree()?)?;
        checkout::clear_progress(planner)?;
        self.advance(planner)?;
        self.run(planner)
    }

    pub fn abort(self, planner: &mut Planner) -> Result {
        let repo = &planner.repo;
        let (head, start) = (repo.head()?, repo.ref_id("ORIG_HEAD")?);
        if self.ledger.line(LAST_HEAD).unwrap_or_default()
            != head.id.map(|id| id.to_string()).unwrap_or_default().as_str()
        {
            put!(planner.err, "warning: you seem to have moved HEAD since `git am` stopped, so it is not rewound\n")?;
        } else if !self.ledger.has("dirtyindex") {
            let tree = repo.tree_or_empty(start)?;
            checkout::reset_merge(planner, tree)?;
            checkout::clear_progress(planner)?;
            match (start, head.branch) {
                (Some(start), _) => planner.update_ref(b"HEAD", start, b"am --abort")?,
                (None, Some(branch)) => planner.delete_ref(&branch)?,
                (None, None) => {}
            }
        }
        self.quit(planner)
    }

    pub fn quit(self, planner: &mut Planner) -> Result {
        self.ledger.discard(planner)
    }
}
