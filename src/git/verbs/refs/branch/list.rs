//! `git branch --list` and `--show-current`.

use std::io::Write;

use bstr::BString;

use crate::base::{Result, status};
use crate::git::args::Args;
use crate::git::pretty::{self, Columns};
use crate::git::status::{Progress, detached_from};
use crate::git::verbs::refs::digits;
use crate::git::verbs::refs::listing::{self, Atom, Format, Item, Lister, Patterns, Quoting, Side, Tracking, align};
use crate::git::{Repo, color, revision};

pub fn show_current(repo: &Repo, _: &Args, out: &mut dyn Write) -> Result<u8> {
    repo.head()?.short_branch().map_or(Ok(()), |name| put!(out, name, "\n"))?;
    Ok(0)
}

/// The listing that has no `--format`.
struct Layout<'a> {
    lister: &'a Lister<'a>,
    colored: bool,
    verbosity: usize,
    digits: usize,
    /// Remote-tracking branches stand among local ones.
    mixed: bool,
    width: usize,
}

fn is_remote(item: &Item) -> bool {
    item.name.starts_with(b"refs/remotes/")
}

impl Layout<'_> {
    fn paint(&self, slot: &str, usual: &str, text: &[u8]) -> Result<BString> {
        if !self.colored {
            return Ok(text.into());
        }
        let code = |slot, usual| color::slot(&self.lister.repo.config, &format!("color.branch.{slot}"), usual);
        Ok(cat!(code(slot, usual)?, text, code("reset", "reset")?))
    }

    fn name(&self, item: &Item) -> Result<BString> {
        Ok(cat!(
            if self.mixed && is_remote(item) { "remotes/" } else { "" },
            self.lister.text(item, &Atom::plain_name())?
        ))
    }

    /// What stands between the commit and its subject.
    fn tracking(&self, item: &Item, worktree: Option<&BString>) -> Result<BString> {
        let upstream = |wanted| self.lister.text(item, &Atom::Upstream(wanted));
        let counts = upstream(Tracking::Counts { brackets: false })?;
        if self.verbosity < 2 {
            return Ok(if counts.is_empty() { counts } else { cat!("[", counts, "] ") });
        }
        let place = worktree.map(|path| self.paint("worktree", "cyan", path)).transpose()?;
        let place = place.map(|path| cat!("(", path, ") ")).unwrap_or_default();
        let name = upstream(Tracking::Name(listing::Spelling::Short))?;
        if name.is_empty() {
            return Ok(place);
        }
        Ok(cat!(
            place,
            "[",
            self.paint("upstream", "blue", &name)?,
            if counts.is_empty() { "" } else { ": " },
            counts,
            "] "
        ))
    }

    fn line(&self, item: &Item) -> Result<BString> {
        let (lister, current) = (self.lister, self.lister.is_head(item)?);
        let worktree = lister.worktree(item)?.filter(|_| !current);
        let (mark, slot, usual) = match worktree {
            _ if is_remote(item) => ("  ", "remote", "red"),
            _ if current => ("* ", "current", "green"),
            Some(_) => ("+ ", "worktree", "cyan"),
            None => ("  ", "local", "normal"),
        };
        let name = self.paint(slot, usual, &align(&self.name(item)?, self.width, Side::Left))?;
        Ok(match &item.symref {
            Some(target) if self.verbosity == 0 || is_remote(item) => cat!(mark, name, " -> ", lister.shorten(target)?),
            _ if self.verbosity == 0 => cat!(mark, name),
            _ => {
                let id = revision::abbreviate_to(lister.repo, item.id, self.digits)?;
                cat!(mark, name, " ", id, " ", self.tracking(item, worktree)?, lister.text(item, &Atom::subject())?)
            }
        })
    }
}

fn detached_name(repo: &Repo) -> Result<BString> {
    let progress = Progress::read(repo)?;
    let description = match (progress.rebase.map(|rebase| rebase.branch), progress.bisect, detached_from(repo)?) {
        (Some(Some(branch)), ..) => cat!("no branch, rebasing ", branch),
        (Some(_), _, from) => cat!("no branch, rebasing detached HEAD ", from.unwrap_or_default().0),
        (_, Some(start), _) => cat!("no branch, bisect started on ", start.unwrap_or_default()),
        (.., Some((name, still))) => cat!("HEAD detached ", if still { "at " } else { "from " }, name),
        _ => "no branch".into(),
    };
    Ok(cat!("(", description, ")"))
}

pub fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    args.exclusive(&["column", "verbose"])?;
    let which = args.last_of(&["all", "remotes"]);
    let patterns = Patterns { patterns: args.operands(), ignore_case: args.flag("ignore-case") };
    let mut items = Vec::new();
    if which != Some("remotes") {
        let head = repo.head()?;
        if let Some(id) = head.id.filter(|_| head.branch.is_none() && patterns.match_short(b"HEAD")) {
            let mut item = Item::new(detached_name(repo)?, id);
            item.detached = true;
            items.push(item);
        }
        items.extend(listing::gather(repo, b"refs/heads/", |name| patterns.match_short(name))?);
    }
    if which.is_some() {
        items.extend(listing::gather(repo, b"refs/remotes/", |name| patterns.match_short(name))?);
    }
    let items = listing::narrow(repo, args, items)?;
    let lister = Lister::new(repo, &items);
    let items = lister.sort(items, args, Some("branch.sort"))?;
    let (colored, verbosity) = (color::wanted(&repo.call, &repo.config, args, "color.branch")?, args.count("verbose"));
    let columns = Columns::wanted(repo, args, "branch", 1)?.filter(|_| verbosity == 0);
    if let Some(text) = args.value("format") {
        let format = Format::parse(repo, text, colored, Quoting::None).map_err(|why| why.with_status(status::FATAL))?;
        return listing::print(items, args, columns, out, |item| format.line(&lister, item));
    }
    let mut layout = Layout { lister: &lister, colored, verbosity, digits: 0, mixed: which == Some("all"), width: 0 };
    if verbosity > 0 {
        layout.digits = digits(repo, args)?.map_or_else(|| revision::abbreviation_length(repo), Ok)?;
        for item in &items {
            layout.width = layout.width.max(pretty::width(&layout.name(item)?));
        }
    }
    listing::print(items, args, columns, out, |item| layout.line(item))
}
