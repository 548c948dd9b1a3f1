//! Revision arguments: `A..B`, `A...B`, `^A`, `A^!`, `--not` and the rest, and where the paths begin.

use bstr::{BString, ByteSlice};

use crate::base::Result;
use crate::git::args::{Arg, Args, Grammar};
use crate::git::objects::Kind;
use crate::git::pathspec::{self, Pathspec};
use crate::git::revision::{self, Relatives, relatives_of, split_range};
use crate::git::{ObjectId, Repo, paths, worktree};

const NO_OPPOSITE: &str =
    "all branches tags remotes glob exclude not stdin reflog merge ignore-missing single-worktree";

/// An object that a walk starts from, or stops at.
#[derive(Clone, Debug)]
pub struct Tip {
    pub id: ObjectId,
    /// As it was typed.
    pub name: BString,
    pub hidden: bool,
    /// The left side of `A...B`.
    pub left: bool,
    /// The place among the arguments of the one that gave it.
    pub place: usize,
}

#[derive(Clone, Default)]
pub struct Revisions {
    pub tips: Vec<Tip>,
    pub paths: Pathspec,
    /// Whether any were asked for, even by a pattern that matched nothing.
    pub given: bool,
    /// What stands in if none were.
    fallback: Option<BString>,
}

impl Tip {
    pub fn new(id: ObjectId, name: &[u8], hidden: bool) -> Self {
        Self { id, name: name.into(), hidden, left: false, place: 0 }
    }
}

impl Revisions {
    pub const GRAMMAR: &str = "all branches=? tags=? remotes=? glob= exclude= not stdin reflog merge default= \
        ignore-missing single-worktree";

    /// Reads the operands, and those options of [`Self::GRAMMAR`] that the verb has.
    pub fn parse(repo: &Repo, args: &Args) -> Result<Self> {
        Self::parse_around(repo, args, &[])
    }

    /// As [`Self::parse`], where the options that the grammars `anywhere` declare may also follow a path.
    pub fn parse_around(repo: &Repo, args: &Args, anywhere: &[&str]) -> Result<Self> {
        args.refuse_negated(NO_OPPOSITE)?;
        let mut reader = Reader::new(repo);
        reader.skip_missing = args.options().any(|(name, ..)| name == "ignore-missing");
        reader.read(args, anywhere)?;
        let Reader { mut revisions, paths, .. } = reader;
        revisions.paths = Pathspec::parse(repo, &paths)?;
        if args.options().any(|(name, ..)| name == "merge") {
            revisions.add_merge_in_progress(repo)?;
        }
        Ok(revisions)
    }

    /// The commits that `tips` lead to and `hidden` don't.
    pub fn between(hidden: &[ObjectId], tips: &[ObjectId]) -> Self {
        let tips =
            hidden.iter().map(|id| Tip::new(*id, b"", true)).chain(tips.iter().map(|id| Tip::new(*id, b"", false)));
        Self { tips: tips.collect(), given: true, ..Self::default() }
    }

    /// With HEAD, or what `--default` names, if no revision was given.
    pub fn or_head(mut self, repo: &Repo) -> Result<Self> {
        if !self.given {
            let name = self.fallback.take().unwrap_or_else(|| "HEAD".into());
            let id = revision::locate(repo, &name, None).map_err(|miss| {
                match repo.head().ok().as_ref().and_then(|head| head.short_branch()) {
                    Some(branch) if name == "HEAD" => {
                        fatal!("your current branch '{branch}' does not have any commits yet")
                    }
                    _ => miss.explain(&name),
                }
            });
            let id = id?.id;
            if !repo.objects.has(id) {
                return Err(fatal!("bad object {name}"));
            }
            self.tips.push(Tip::new(id, &name, false));
        }
        Ok(self)
    }

    pub fn has_fallback(&self) -> bool {
        self.fallback.is_some()
    }

    /// `--merge`: both sides' commits that touch the paths in conflict.
    fn add_merge_in_progress(&mut self, repo: &Repo) -> Result {
        let mut others = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"].into_iter();
        let other = others.find(|name| matches!(repo.ref_id(name), Ok(Some(_))));
        let other = other.ok_or_else(|| fatal!("--merge needs a merge, cherry-pick, revert or rebase in progress"))?;
        let mut reader = Reader::new(repo);
        reader.range(&cat!("HEAD...", other))?;
        self.tips.append(&mut reader.revisions.tips);
        let index = repo.index()?;
        let conflicts = index.entries().iter().filter(|entry| entry.stage > 0 && self.paths.matches(&entry.path));
        (self.paths, self.given) = (Pathspec::literal(conflicts.map(|entry| entry.path.as_bstr().to_owned())), true);
        Ok(())
    }
}

pub(super) struct Reader<'a> {
    pub repo: &'a Repo,
    revisions: Revisions,
    paths: Vec<BString>,
    /// After an odd number of `--not`.
    negated: bool,
    place: usize,
    skip_missing: bool,
    /// From `--exclude`, for the next set of refs.
    pub excluded: Vec<BString>,
    pub single_worktree: bool,
}

impl<'a> Reader<'a> {
    fn new(repo: &'a Repo) -> Self {
        let (revisions, paths, excluded) = Default::default();
        Self { repo, revisions, paths, negated: false, place: 0, skip_missing: false, excluded, single_worktree: false }
    }

    fn read(&mut self, args: &Args, anywhere: &[&str]) -> Result {
        let dashes = args.after_dashes.is_some();
        let floats =
            |name: &str| anywhere.iter().flat_map(|words| words.split([' ', ',', '='])).any(|word| word == name);
        for (place, item) in args.items.iter().enumerate() {
            self.place = place;
            match item {
                Arg::Option { name, .. } if !self.paths.is_empty() && !dashes && !floats(name) => {
                    return Err(fatal!("option '--{name}' must come before the paths").hint("put paths last, after --"));
                }
                Arg::Option { name: "stdin", .. } => self.read_stdin()?,
                Arg::Option { name, value, .. } => self.option(name, value.as_ref())?,
                Arg::Operand(word) => self.operand(word, dashes)?,
            }
        }
        self.paths.extend(args.after_dashes.iter().flatten().cloned());
        Ok(())
    }

    fn option(&mut self, name: &str, value: Option<&BString>) -> Result {
        match name {
            "not" => self.negated = !self.negated,
            "default" => self.revisions.fallback = value.cloned(),
            "exclude" => self.excluded.extend(value.cloned()),
            "single-worktree" => self.single_worktree = true,
            _ => self.revisions.given |= self.ref_set(name, value)?,
        }
        Ok(())
    }

    fn read_stdin(&mut self) -> Result {
        const IN_INPUT: Grammar = Grammar::new(&["all branches=? tags=? remotes=? glob= exclude= not reflog"]);
        let input = self.repo.call.input(b"-")?;
        // `--not` on one side has no effect on the other.
        let outer = std::mem::take(&mut self.negated);
        let mut lines = input.lines();
        while let Some(line) = lines.next().filter(|line| !line.is_empty()) {
            if line == b"--" {
                self.paths.extend(lines.by_ref().map(BString::from));
            } else if let [Arg::Option { name, value, .. }] = &IN_INPUT.parse("rev-list --stdin", &[line])?.items[..] {
                self.option(name, value.as_ref())?;
            } else if !self.revision(line)? {
                return Err(fatal!("bad revision '{}'", line.as_bstr()));
            }
        }
        self.negated = outer;
        Ok(())
    }

    /// Without `--`, each word must be either a revision or a path, and the paths come last.
    fn operand(&mut self, word: &BString, dashes: bool) -> Result {
        const SEPARATE: &str =
            "use '--' to separate paths from revisions: git <command> [<revision>...] -- [<file>...]";
        let repo = self.repo;
        if dashes || (self.paths.is_empty() && word != "..") {
            let named = word.strip_prefix(b"^").unwrap_or(word);
            if self.revision(word)? {
                let is_file = |path: BString| matches!(worktree::work_mode(repo, &path), Ok(Some(_)));
                if !dashes && paths::normalize(repo, named).is_ok_and(is_file) {
                    return Err(fatal!("ambiguous argument '{word}': both revision and filename").hint(SEPARATE));
                }
                return Ok(());
            } else if dashes || named.len() < word.len() {
                return Err(fatal!("bad revision '{word}'"));
            }
        }
        if !pathspec::could_be_path(repo, word)? {
            return Err(match revision::locate(repo, word, None) {
                Err(miss) if word.contains(&b':') || word.contains_str("@{") => miss.explain(word),
                _ => fatal!("ambiguous argument '{word}': unknown revision or path not in the working tree.")
                    .hint(SEPARATE),
            });
        }
        self.paths.push(word.clone());
        Ok(())
    }

    pub fn add(&mut self, id: ObjectId, name: &[u8], hidden: bool) -> Result {
        if self.repo.objects.has(id)
            || (self.repo.objects.is_left_out(id) && self.repo.objects.unpromised([id])?.is_empty())
        {
            self.revisions.tips.push(Tip { place: self.place, ..Tip::new(id, name, hidden != self.negated) });
        } else if !self.skip_missing {
            return Err(fatal!("bad object {}", name.as_bstr()));
        }
        Ok(())
    }

    /// Whether `word` is a revision or a range.
    fn revision(&mut self, word: &[u8]) -> Result<bool> {
        let (name, hidden) = word.strip_prefix(b"^").map_or((word, false), |name| (name, true));
        let mut found = self.range(word)? || self.relatives(name, hidden)?;
        if !found && let Some(id) = revision::resolve(self.repo, name)? {
            self.add(id, name, hidden)?;
            found = true;
        }
        self.revisions.given |= found || self.skip_missing;
        Ok(found || self.skip_missing)
    }

    fn range(&mut self, word: &[u8]) -> Result<bool> {
        let Some(([from, to], symmetric)) = split_range(word) else { return Ok(false) };
        let find = |name| revision::resolve_preferring(self.repo, name, Some(Kind::Commit));
        let (Some(from_id), Some(to_id)) = (find(from)?, find(to)?) else { return Ok(false) };
        if symmetric {
            let commit = |id| {
                let commit = self.repo.objects.peel(id, Some(Kind::Commit))?;
                commit.ok_or_else(|| fatal!("invalid symmetric difference expression {}", word.as_bstr()))
            };
            for base in revision::merge_bases(self.repo, commit(from_id)?, &[commit(to_id)?])? {
                self.add(base, base.to_string().as_bytes(), true)?;
            }
        }
        self.add(from_id, from, !symmetric)?;
        if let Some(tip) = self.revisions.tips.last_mut() {
            tip.left = symmetric;
        }
        self.add(to_id, to, false)?;
        Ok(true)
    }

    fn relatives(&mut self, word: &[u8], hidden: bool) -> Result<bool> {
        let Some(Relatives { name, itself, parents }) = relatives_of(self.repo, word)? else { return Ok(false) };
        parents.into_iter().try_for_each(|(_, parent)| self.add(parent, name, hidden != itself.is_some()))?;
        itself.into_iter().try_for_each(|id| self.add(id, name, hidden))?;
        Ok(true)
    }
}
