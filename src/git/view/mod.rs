//! A plan as a person reads it. Nothing in the repository's config or attributes has a say here,
//! every byte is escaped, and whatever is left out is said to be, Git's own bookkeeping apart.

use std::fmt::Write;

use bstr::ByteSlice;
use gix_diff::blob::{Algorithm, InternedInput, diff_with_slider_heuristics};

use super::assess::secrets;
use super::plan::{FileChange, Id, Plan};
use crate::base::secrets::without_secrets;
use crate::base::text::{block, count, line};
use crate::base::{Bytes, Result};
use crate::git::invocation::without_credentials;
use crate::git::pathspec::Pathspec;
use crate::git::repo::{Area, Content, Target};
use crate::git::worktree::Hashing;
use crate::git::{Mode, ObjectId, Repo, diff};

const CONTEXT_LINES: usize = 3;
const MAX_SHOWN_BYTES: u64 = 64 << 20;
/// A view takes no further commit once it has this many, or this much text. A list of commits ends there too.
const MAX_COMMITS: usize = 1_000;
const MAX_TEXT_BYTES: usize = 16 << 20;

type Version = Option<(Mode, ObjectId)>;

struct View<'a> {
    repo: &'a Repo,
    text: String,
    flags: Vec<Flag>,
    is_whole: bool,
    /// The plan is no longer to be applied, so the files on disk say nothing about it.
    has_ended: bool,
    cut: Vec<ObjectId>,
}

pub struct Rendered {
    pub text: String,
    pub flags: Vec<Flag>,
    /// Whether no diff is left out because its file has changed since.
    pub is_whole: bool,
    /// The commits for which it had no room, oldest first. [`render_commit`] gives each.
    pub cut: Vec<ObjectId>,
}

macro_rules! say {
    ($view:expr, $($format:tt)+) => {{ let _ = writeln!($view.text, $($format)+); }};
}

mod bookkeeping;
mod flags;
mod lfs;
mod rewrite;
mod role;

pub use flags::Flag;
pub use role::Role;

/// `repo` comes from [`Plan::open`].
pub fn render(plan: &Plan, repo: &Repo) -> Result<Rendered> {
    render_in(View::new(repo), plan)
}

/// For a request that has ended. What it replaced is shown as far as `repo` has that.
pub fn render_ended(plan: &Plan, repo: &Repo) -> Result<Rendered> {
    render_in(View { has_ended: true, ..View::new(repo) }, plan)
}

fn render_in(mut view: View<'_>, plan: &Plan) -> Result<Rendered> {
    let (repo, plan) = (view.repo, &bookkeeping::without(plan));
    view.list("Effects", &plan.review.effects);
    view.list("SECRETS, which are hidden below", &plan.review.secrets);
    if !plan.review.checks.is_empty() {
        say!(view, "\nChecks");
    }
    for result in &plan.review.checks {
        say!(view, "  {result}");
        result
            .lent
            .iter()
            .for_each(|folder| say!(view, "    with {} from the worktree, which no diff shows", line(folder)));
        view.indented(&result.output);
    }
    view.list("Notes", &plan.review.notes);
    if !plan.changes.refs.is_empty() {
        say!(view, "\nRefs");
    }
    for change in &plan.changes.refs {
        let value = |target: &Option<Target>| target.as_ref().map_or("(none)".into(), |target| line(target.text()));
        say!(view, "  {}\n    old {}\n    new {}", line(&change.name), value(&change.old), value(&change.new));
        if let Some(id) = change.new.as_ref().and_then(Target::id)
            && let (gix_object::Kind::Tag, tag) = repo.objects.read(id)?
        {
            view.indented(&tag);
        }
    }
    if let Some(push) = &plan.changes.push {
        say!(view, "\nPush to {}", line(crate::git::remote::display_url(&push.url)));
        for update in push.sending() {
            let value = |id: Option<Id>| id.map_or("(none)".into(), |id| id.0.to_string());
            let forced = if update.forced { " (FORCED)" } else { "" };
            say!(
                view,
                "  {}{forced}\n    old {}\n    new {}",
                line(&update.name),
                value(update.old),
                value(update.new)
            );
        }
        view.list("Options for the server", &push.options);
        push.lfs.iter().for_each(|upload| view.upload(upload));
    }
    if !plan.changes.packing.is_idle() {
        say!(view, "\nObjects and refs are stored in fewer files. None is dropped or changed.");
    }
    view.list("Files whose content would be LOST", &plan.review.lost_files);
    view.commit_list("Commits that no ref would lead to any more", &plan.review.lost_commits)?;
    view.history(plan)?;
    view.files(plan)?;
    if !view.cut.is_empty() {
        let subject = format!("{}, for which this view has no room", count(view.cut.len(), "commit"));
        say!(view, "\n(NOT SHOWN above: {subject}. `ztac show` goes on with them)");
        view.flags.push(Flag { label: "TOO LARGE", subject });
    }
    let (mut flags, mut top) = ([flags::of_plan(plan), view.flags].concat(), View::new(repo));
    flags.iter_mut().try_for_each(|flag| without_secrets(&flag.subject).map(|subject| flag.subject = subject))?;
    flags.sort();
    flags.dedup();
    top.list("Flags", &Vec::from_iter(flags.iter().map(|flag| format!("{}: {}", flag.label, flag.subject).into())));
    Ok(Rendered { text: top.text + &without_secrets(&view.text)?, flags, is_whole: view.is_whole, cut: view.cut })
}

/// One of the commits that a view has cut, after its own flags.
pub fn render_commit(repo: &Repo, id: ObjectId) -> Result<String> {
    let mut view = View::new(repo);
    view.commit(id)?;
    let flags: Vec<Bytes> = view.flags.iter().map(|flag| format!("{}: {}", flag.label, flag.subject).into()).collect();
    without_secrets(&(list("Flags of the next commit", &flags) + &view.text))
}

/// For a plan that changes no repository.
pub fn render_lines(effects: &[Bytes], notes: &[Bytes]) -> Result<Rendered> {
    let text = without_secrets(&(list("Effects", effects) + &list("Notes", notes)))?;
    Ok(Rendered { text, flags: Vec::new(), is_whole: true, cut: Vec::new() })
}

fn list(title: &str, lines: &[Bytes]) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let items: String = lines.iter().map(|text| format!("  {}\n", line(text))).collect();
    format!("\n{title}\n{items}")
}

impl<'a> View<'a> {
    fn new(repo: &'a Repo) -> Self {
        Self { repo, text: String::new(), flags: Vec::new(), is_whole: true, has_ended: false, cut: Vec::new() }
    }

    fn list(&mut self, title: &str, lines: &[Bytes]) {
        self.text += &list(title, lines);
    }

    fn indented(&mut self, text: &[u8]) {
        text.lines_with_terminator()
            .for_each(|text| say!(self, "    | {}", block(text.strip_suffix(b"\n").unwrap_or(text))));
    }

    fn commit_list(&mut self, title: &str, ids: &[Id]) -> Result {
        let mut lines: Vec<Bytes> = Vec::new();
        for Id(id) in ids.iter().take(MAX_COMMITS) {
            lines.push(cat!(id.to_string(), " ", self.repo.commit(*id)?.subject()).into());
        }
        if ids.len() > MAX_COMMITS {
            lines.push(format!("and {} more", ids.len() - MAX_COMMITS).into());
        }
        self.list(title, &lines);
        Ok(())
    }

    fn history(&mut self, plan: &Plan) -> Result {
        let mut shown = std::collections::HashSet::new();
        for movement in &plan.review.movements {
            let name = line(&movement.name);
            if movement.dropped.is_empty() || movement.gained.is_empty() {
                self.commit_list(&format!("Commits taken off {name}"), &movement.dropped)?;
            } else {
                self.rewrite(movement)?;
            }
            self.commit_list(&format!("Commits put on {name}"), &movement.gained)?;
            if let (Some(Id(old)), Some(new)) = (movement.dropped.first(), self.new_tip(plan, &movement.name)) {
                say!(self, "\nHow {name} differs from before");
                self.trees(Some(*old), new)?;
            }
            for Id(id) in movement.gained.iter().rev() {
                if !shown.insert(*id) {
                    continue;
                }
                if shown.len() > MAX_COMMITS || self.text.len() > MAX_TEXT_BYTES {
                    self.cut.push(*id);
                } else {
                    self.commit(*id)?;
                }
            }
        }
        Ok(())
    }

    fn new_tip(&self, plan: &Plan, name: &Bytes) -> Option<ObjectId> {
        let id = plan.changes.refs.iter().find(|change| change.name == *name)?.new.as_ref()?.id()?;
        self.repo.objects.peel(id, Some(gix_object::Kind::Commit)).ok()?
    }

    fn commit(&mut self, id: ObjectId) -> Result {
        let commit = self.repo.commit(id)?;
        say!(self, "\ncommit {id}");
        commit.parents.iter().for_each(|parent| say!(self, "  parent    {parent}"));
        for (role, who) in [("author   ", &commit.author), ("committer", &commit.committer)] {
            say!(self, "  {role} {} {}", line(who.person()), who.time.format_or_unix(gix_date::time::format::ISO8601));
        }
        commit.extra_headers.iter().for_each(|(name, value)| say!(self, "  {} {}", line(name), line(value)));
        self.indented(&commit.message);
        self.trees(commit.parents.first().copied(), id)
    }

    fn trees(&mut self, old: Option<ObjectId>, new: ObjectId) -> Result {
        let (objects, old) = (&self.repo.objects, self.repo.tree_or_empty(old)?);
        let changes = diff::trees(objects, old, objects.commit(new)?.tree, &Pathspec::default())?;
        if changes.is_empty() {
            say!(self, "\n(no file changes)");
        }
        for change in changes {
            let [old, new] = [&change.old, &change.new].map(|side| side.as_ref().map(|side| (side.mode, side.id)));
            self.patch(change.path(), old, new, false)?;
        }
        Ok(())
    }

    fn files(&mut self, plan: &Plan) -> Result {
        // What a checkout of the commits above writes has been shown with them.
        let follows_refs = !plan.changes.refs.is_empty();
        let staged: Vec<Bytes> = plan.changes.index.iter().map(|change| change.path.clone()).collect();
        self.list("Index entries that change", &staged);
        for change in plan.changes.index.iter().filter(|_| !follows_refs && plan.changes.files.is_empty()) {
            let [old, new] =
                [&change.old, &change.new].map(|entries| entries.last().map(|entry| (entry.mode, entry.id)));
            self.patch(&change.path, old, new, false)?;
        }
        let name = |file: &FileChange| match &file.area {
            Area::Work => file.path.0.clone(),
            Area::Git => cat!(".git/", file.path),
            Area::Folder(root) => cat!(root, "/", file.path),
        };
        let listed = plan
            .changes
            .files
            .iter()
            .map(|file| cat!(if file.new.is_some() { "write  " } else { "remove " }, name(file)).into());
        self.list("Files that change", &listed.collect::<Vec<_>>());
        for file in &plan.changes.files {
            let versions = [file.old, file.new].map(|content| content.filter(|content| content.mode.is_blob()));
            let routine = follows_refs && (file.blob.is_some() || file.new.is_none()) && !file.config;
            let matters = [&plan.review.lost_files, &plan.review.protected]
                .iter()
                .any(|all| all.binary_search(&file.path).is_ok());
            if versions == [None, None] || (routine && !matters) {
                continue;
            }
            let held = self.repo.on_disk(&file.area, &file.path, Hashing::Keep(crate::git::objects::Purpose::Content));
            let is_known = self.has_ended && versions[0].is_none_or(|old| self.repo.objects.has(old.id));
            if is_known || Content::same(held?.filter(|now| now.mode.is_blob()), versions[0]) {
                let [old, new] = versions.map(|content| content.map(|content| (content.mode, content.id)));
                self.patch(&name(file), old, new, file.config)?;
            } else if self.has_ended {
                say!(self, "\n(NOT SHOWN: what {} held at the time is no longer kept)", line(name(file)));
            } else {
                self.is_whole = false;
                say!(self, "\nThe file {} has changed since the request, which is therefore stale.", line(name(file)));
            }
        }
        Ok(())
    }

    /// `None` if it is too large to show.
    fn content(&self, version: Version) -> Result<Option<Vec<u8>>> {
        match version {
            None => Ok(Some(Vec::new())),
            Some((Mode::Submodule, id)) => Ok(Some(format!("submodule at {id}\n").into())),
            Some((_, id)) if self.repo.objects.header(id)?.is_some_and(|(_, size)| size > MAX_SHOWN_BYTES) => Ok(None),
            Some((_, id)) => self.repo.objects.blob(id).map(Some),
        }
    }

    fn patch(&mut self, path: &[u8], old: Version, new: Version, config: bool) -> Result {
        let start = self.text.len();
        self.unflagged_patch(path, old, new, config)?;
        self.flags.extend(flags::of_file(path, old, new, &self.text[start..]));
        Ok(())
    }

    fn unflagged_patch(&mut self, path: &[u8], old: Version, new: Version, config: bool) -> Result {
        let kind = |mode| match mode {
            Mode::Executable => "executable file",
            Mode::Link => "symbolic link",
            Mode::Submodule => "submodule",
            Mode::File | Mode::Tree => "file",
        };
        let what = match (old, new) {
            (None, Some((mode, _))) => format!(" (new {})", kind(mode)),
            (Some((mode, _)), None) => format!(" (deleted {})", kind(mode)),
            (Some((from, _)), Some((to, _))) if from != to => format!(" ({} becomes {})", kind(from), kind(to)),
            (_, Some((mode @ (Mode::Link | Mode::Submodule), _))) => format!(" ({})", kind(mode)),
            _ => String::new(),
        };
        say!(self, "\ndiff {}{what}", line(path));
        // Content that isn't shown is named, so that two such changes never look alike.
        let [from, to] = [old, new].map(|version| version.map_or("none".into(), |(_, id)| id.to_string()));
        let (Some(before), Some(after)) = (self.content(old)?, self.content(new)?) else {
            say!(self, "(NOT SHOWN: it is larger than 64 MiB; {from} becomes {to})");
            return Ok(());
        };
        let [before, after] = [self.behind_pointer("old", before), self.behind_pointer("new", after)];
        let [before, after] = [before, after].map(|content| secrets::hide_values(path, content));
        if is_binary(&after) || (new.is_none() && is_binary(&before)) {
            say!(
                self,
                "(NOT SHOWN: binary, {} before and {} after; {from} becomes {to})",
                count(before.len(), "byte"),
                after.len()
            );
            return Ok(());
        }
        if is_binary(&before) {
            say!(self, "(NOT SHOWN: the old content is binary, {}; it was {from})", count(before.len(), "byte"));
            self.hunks(b"", &after);
        } else if config {
            self.hunks(&without_credentials(&before), &without_credentials(&after));
        } else {
            self.hunks(&before, &after);
        }
        Ok(())
    }

    fn hunks(&mut self, before: &[u8], after: &[u8]) {
        let changes: Vec<_> =
            diff_with_slider_heuristics(Algorithm::Myers, &InternedInput::new(before, after)).hunks().collect();
        let (old, new): (Vec<&[u8]>, Vec<&[u8]>) =
            (before.lines_with_terminator().collect(), after.lines_with_terminator().collect());
        for group in changes.chunk_by(|one, next| (next.before.start - one.before.end) as usize <= 2 * CONTEXT_LINES) {
            let lead = CONTEXT_LINES.min(group[0].before.start as usize);
            let mut at = group[0].before.start as usize - lead;
            say!(self, "@@ -{} +{} @@", at + 1, group[0].after.start as usize - lead + 1);
            for change in group {
                self.lines(' ', &old[at..change.before.start as usize]);
                at = change.before.end as usize;
                self.lines('-', &old[change.before.start as usize..at]);
                self.lines('+', &new[change.after.start as usize..change.after.end as usize]);
            }
            self.lines(' ', &old[at..old.len().min(at + CONTEXT_LINES)]);
        }
    }

    fn lines(&mut self, sign: char, lines: &[&[u8]]) {
        for text in lines {
            match text.strip_suffix(b"\n") {
                Some(text) => say!(self, "{sign}{}", block(text)),
                None => say!(self, "{sign}{}\n\\ No newline at end of file", block(text)),
            }
        }
    }
}

/// A NUL or two must not be enough to hide a script, so content counts as binary only when a
/// twentieth of its start is control bytes.
fn is_binary(data: &[u8]) -> bool {
    let odd = |byte: &&u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    let start = &data[..data.len().min(8000)];
    !data.starts_with(b"#!") && start.contains(&0) && start.iter().filter(odd).count() * 20 > start.len()
}
