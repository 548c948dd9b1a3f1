//! `git add`.

mod checks;

use bstr::{BString, ByteSlice};

use super::sparse::{self, Sparse};
use super::tracked::{self, Outdated, Update};
use crate::base::Result;
use crate::git::args::{Args, Grammar};
use crate::git::index::{Entry, Flags, Index};
use crate::git::objects::{Kind, Purpose};
use crate::git::pathspec::Pathspec;
use crate::git::pathspec_file::pathspec_words;
use crate::git::planner::Planner;
use crate::git::verbs::{Route, Verb};
use crate::git::worktree::{self, Found, FoundKind, Hashing, Ignores, Spellings};
use crate::git::{Mode, ObjectId, Repo, patch};

pub const VERB: Verb = Verb {
    name: "add",
    grammar: Grammar::new(&[
        "n,dry-run v,verbose f,force u,update renormalize N,intent-to-add A,all ignore-removal refresh",
        "ignore-errors ignore-missing sparse chmod= warn-embedded-repo p,patch e,edit",
        Pathspec::FILE_OPTIONS,
    ])
    .refusing(&[("i,interactive", "it has no menus; use --patch, with the answers on standard input")]),
    route: |args| {
        Route::Plan(if args.flag("patch") {
            pick
        } else if args.flag("edit") {
            edit
        } else {
            plan
        })
    },
};

fn pick(planner: &mut Planner, args: &Args) -> Result {
    ["dry-run", "pathspec-from-file", "intent-to-add", "chmod", "renormalize", "refresh"]
        .into_iter()
        .try_for_each(|rival| args.exclusive(&[rival, "patch"]))?;
    let paths = pathspec_words(planner, args, &args.operands())?;
    crate::git::patch::Picking::STAGE.run(planner, &paths)
}

/// Stages what the caller's editor leaves of the patch of unstaged changes.
fn edit(planner: &mut Planner, args: &Args) -> Result {
    ["dry-run", "pathspec-from-file", "intent-to-add", "chmod", "renormalize", "refresh"]
        .into_iter()
        .try_for_each(|rival| args.exclusive(&[rival, "edit"]))?;
    let (repo, mut offered) = (&planner.repo, Vec::new());
    let mut options = crate::git::diff::Options::plumbing(repo)?;
    (options.show.patch, options.context) = (true, EDITING_CONTEXT);
    options.ignore_submodules = Some(crate::git::submodule::Ignore::Dirty);
    let changes = options.index_to_worktree(repo, &*repo.index()?, &Pathspec::parse(repo, &args.operands())?)?;
    options.print(repo, &changes, b"", &mut offered)?;
    let text = planner.edit("ADD_EDIT.patch", &offered)?;
    if text.is_empty() {
        return Err(fatal!("empty patch. aborted"));
    }
    let mut options = patch::Options::default();
    (options.target, options.recount) = (patch::Target::Index, true);
    patch::apply(planner, &patch::parse(&text, &options)?, &options).map(drop)
}

const EDITING_CONTEXT: usize = 7;
/// What Git exits with when `--chmod` meets something that is not a file.
const CHMOD_FAILED: u8 = 255;

struct Options {
    dry_run: bool,
    verbose: bool,
    /// `--all` or `--no-all`, whichever way it was spelt.
    all: Option<bool>,
    update: bool,
    refresh: bool,
    renormalize: bool,
    intent: bool,
    ignore_errors: bool,
    ignore_missing: bool,
    chmod: Option<Mode>,
}

impl Options {
    fn read(repo: &Repo, args: &Args) -> Result<Self> {
        let all = args.options().rev().find_map(|(name, negated, _)| match name {
            "all" => Some(!negated),
            "ignore-removal" => Some(negated),
            _ => None,
        });
        let configured = repo.config.bool("add.ignoreErrors")?.or(repo.config.bool("add.ignore-errors")?);
        let options = Self {
            dry_run: args.flag("dry-run"),
            verbose: args.flag("verbose") || args.flag("dry-run"),
            all,
            update: args.flag("update"),
            refresh: args.flag("refresh"),
            renormalize: args.flag("renormalize"),
            intent: args.flag("intent-to-add"),
            ignore_errors: args.toggle("ignore-errors").or(configured).unwrap_or(false),
            ignore_missing: args.flag("ignore-missing"),
            chmod: match args.value("chmod").map(|value| value.as_bytes()) {
                None => None,
                Some(b"+x") => Some(Mode::Executable),
                Some(b"-x") => Some(Mode::File),
                Some(other) => return Err(fatal!("--chmod param '{}' must be either -x or +x", other.as_bstr())),
            },
        };
        if options.update && all == Some(true) {
            return Err(fatal!("options '-A' and '-u' cannot be used together"));
        }
        if options.ignore_missing && !options.dry_run {
            return Err(fatal!("the option '--ignore-missing' requires '--dry-run'"));
        }
        Ok(options)
    }

    fn adds_new_files(&self) -> bool {
        !self.update && !self.refresh && !self.renormalize
    }
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let options = Options::read(&planner.repo, args)?;
    let words = pathspec_words(planner, args, &args.operands())?;
    let repo = &planner.repo;
    repo.worktree()?;
    if words.is_empty() && !options.update && options.all != Some(true) {
        return Ok(put!(
            planner.err,
            "Nothing specified, nothing added.\nhint: Maybe you wanted to say 'git add .'?\n"
        )?);
    }
    let (index, spec) = (repo.index()?, Pathspec::parse(repo, &words)?);
    let sparse = Sparse::of(repo, args.flag("sparse"))?;
    let ignores = if args.flag("force") { Ignores::none(repo)? } else { Ignores::standard(repo)? };
    let mut new =
        if options.adds_new_files() { worktree::untracked(repo, &index, &spec, &ignores, false)? } else { Vec::new() };
    new.retain(|found| !found.ignored && found.kind != FoundKind::Folder && index.stages(own_path(found)).is_empty());
    let mut problems = checks::run(repo, &options, &spec, &new, &ignores, &sparse)?;
    // A nested repository is a folder, and is left out if its content would be.
    let is_left_out = |found: &mut Found| match found.path.ends_with(b"/") {
        true => sparse.excludes_path(&cat!(found.path, ".git")),
        false => sparse.excludes_path(&found.path),
    };
    problems.sparse.extend(new.extract_if(.., is_left_out).map(|found| found.path));

    let mut adder = Adder { planner, options: &options, before: &index, after: Index::clone(&index) };
    if options.renormalize && !options.refresh {
        adder.renormalize(&spec, &sparse)?;
    } else {
        adder.tracked(&spec, &sparse)?;
    }
    adder.untracked(&new, args.toggle("warn-embedded-repo") != Some(false))?;
    sparse::report(adder.planner, &problems.sparse)?;
    if !problems.ignored.is_empty() {
        let heading = "The following paths are ignored by one of your .gitignore files:\n";
        let hint = "\nhint: Use -f if you really want to add them.\n";
        put!(adder.planner.err, heading, bstr::join("\n", &problems.ignored), hint)?;
        adder.planner.status = 1;
    }
    if let Some(mode) = options.chmod.filter(|_| !spec.is_empty() && !options.refresh) {
        adder.chmod(mode, &spec, &sparse)?;
    }
    let after = adder.after;
    if options.dry_run { Ok(()) } else { planner.set_index(after) }
}

fn own_path(found: &Found) -> &[u8] {
    found.path.strip_suffix(b"/").unwrap_or(&found.path)
}

struct Adder<'a> {
    planner: &'a mut Planner,
    options: &'a Options,
    before: &'a Index,
    after: Index,
}

impl Adder<'_> {
    /// With `--ignore-errors` a path that fails is only reported.
    fn survive<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if self.options.ignore_errors => {
                put!(self.planner.err, format!("error: {error}\n"))?;
                self.planner.status = 1;
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    fn read(&mut self, paths: &[BString]) -> Result<Vec<Update>> {
        let repo = &self.planner.repo;
        let outcomes = if self.options.intent {
            paths.iter().map(|path| Ok((path.clone(), self.placeholder(path)?))).collect()
        } else {
            let hashing = if self.options.dry_run { Hashing::Only } else { Hashing::Keep(Purpose::Publish) };
            tracked::read(repo, self.before, paths, hashing)?
        };
        outcomes.into_iter().filter_map(|outcome| self.survive(outcome).transpose()).collect()
    }

    /// The entry that says that `path` will be added later.
    fn placeholder(&self, path: &[u8]) -> Result<Option<Entry>> {
        let repo = &self.planner.repo;
        let mode = match worktree::work_mode(repo, path)? {
            Some(Mode::Tree) if worktree::work_entry(repo, path, None, Hashing::Only)?.is_some() => Mode::Submodule,
            None | Some(Mode::Tree) => return Ok(None),
            Some(on_disk) => worktree::recorded_mode(repo, on_disk, tracked::staged_mode(self.before, path))?,
        };
        if !self.options.dry_run {
            repo.objects.write(Kind::Blob, b"")?;
        }
        let flags = Flags { intent_to_add: true, ..Flags::default() };
        Ok(Some(Entry { flags, ..Entry::new(path, mode, ObjectId::empty_blob(repo.objects.hash)) }))
    }

    fn say(&mut self, action: &str, path: &[u8]) -> Result {
        if self.options.verbose {
            put!(self.planner.out, action, " '", path, "'\n")?;
        }
        Ok(())
    }

    fn tracked(&mut self, spec: &Pathspec, sparse: &Sparse) -> Result {
        let mut outdated = Outdated::find(&self.planner.repo, self.before, spec)?;
        outdated.refresh(&mut self.after);
        if self.options.refresh {
            return self.list_unrefreshed(&outdated.paths);
        }
        outdated.paths.retain(|path| !sparse.excludes_path(path));
        let mut updates = self.read(&outdated.paths)?;
        updates.retain(|(_, entry)| entry.is_some() || self.options.update || self.options.all != Some(false));
        for (path, entry) in &updates {
            match (entry, self.before.get(path)) {
                (None, _) => self.say("remove", path)?,
                (Some(new), Some(old)) if (new.id, new.mode) == (old.id, old.mode) => {}
                (Some(_), _) => self.say("add", path)?,
            }
        }
        updates.retain(|(path, entry)| !self.options.intent || entry.is_none() || self.before.get(path).is_none());
        tracked::apply(&mut self.after, updates);
        Ok(())
    }

    fn list_unrefreshed(&mut self, paths: &[BString]) -> Result {
        let (repo, out) = (&self.planner.repo, &mut self.planner.out);
        if !self.options.verbose || self.options.dry_run || paths.is_empty() {
            return Ok(());
        }
        put!(out, "Unstaged changes after refreshing the index:\n")?;
        for path in paths {
            let letter = match (self.before.get(path), worktree::work_mode(repo, path)?) {
                (None, _) => "U",
                (_, None) => "D",
                (Some(entry), _) if entry.flags.intent_to_add => "A",
                (Some(entry), Some(mode)) if entry.mode.is_blob() && !entry.mode.same_type(mode) => "T",
                _ => "M",
            };
            put!(out, letter, "\t", path, "\n")?;
        }
        Ok(())
    }

    fn renormalize(&mut self, spec: &Pathspec, sparse: &Sparse) -> Result {
        let files = self.before.entries().iter().filter(|entry| entry.stage == 0 && entry.mode.is_blob());
        let files = files.filter(|entry| spec.matches(&entry.path) && !sparse.excludes(entry));
        let paths: Vec<BString> = files.map(|entry| entry.path.0.clone()).collect();
        // A file that is staged with CRLF would keep it, so it is converted as if it were new.
        let mark = self.planner.mark()?;
        self.planner.edit_index(|index| index.remove(paths.iter().cloned()))?;
        let updates = self.read(&paths)?;
        self.planner.rewind(mark);
        for (path, entry) in &updates {
            if entry.is_none() {
                return Err(
                    fatal!("unable to stat '{path}': it is missing").hint("stage its removal first, with `git add -u`")
                );
            }
            self.say("add", path)?;
        }
        tracked::apply(&mut self.after, updates);
        Ok(())
    }

    fn untracked(&mut self, new: &[Found], warn: bool) -> Result {
        let paths: Vec<BString> = new.iter().map(|found| own_path(found).into()).collect();
        let spellings = Spellings::of(&self.planner.repo, self.before)?;
        let mut entries = Vec::with_capacity(paths.len());
        for (path, entry) in self.read(&paths)? {
            let found = entry.ok_or_else(|| match worktree::is_nested_repository(&self.planner.repo, &path) {
                true => tracked::no_commit(&path),
                false => fatal!("'{path}' went away while it was being added").hint("run the command again"),
            });
            let Some(entry) = self.survive(found)? else { continue };
            self.say("add", &tracked::spec_path(&entry))?;
            if entry.mode == Mode::Submodule && warn {
                let hint = "\nhint: Clones won't contain its files. If this was a mistake, use `git rm --cached`.\n";
                put!(self.planner.err, "warning: adding embedded git repository: ", path, hint)?;
            }
            entries.push(Entry { path: spellings.for_new(&entry.path).into(), ..entry });
        }
        self.after.add(entries);
        Ok(())
    }

    fn chmod(&mut self, mode: Mode, spec: &Pathspec, sparse: &Sparse) -> Result {
        let mut edits = Vec::new();
        for stages in self.after.paths() {
            let first = &stages[0];
            if sparse.excludes(first) || !spec.matches_entry(&first.path, first.mode) {
                continue;
            }
            if stages.iter().all(|entry| entry.mode.is_regular()) {
                edits
                    .push((first.path.0.clone(), stages.iter().map(|entry| Entry { mode, ..entry.clone() }).collect()));
            } else {
                put!(self.planner.err, "error: cannot chmod '", first.path, "': it is not a regular file\n")?;
                self.planner.status = CHMOD_FAILED;
            }
        }
        self.after.replace(edits);
        Ok(())
    }
}
