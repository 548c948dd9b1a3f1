//! `git sparse-checkout`.

mod cone;

use std::io::Write;

use bstr::{BString, ByteSlice};

use crate::base::bytes::as_path;
use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::planner::Planner;
use crate::git::sparse::{FILE, Patterns};
use crate::git::verbs::{Route, Verb};
use crate::git::{Repo, checkout, paths, quote, worktrees};
use cone::Cone;
pub use cone::TOP_ONLY;

const MODES: &str = "cone sparse-index";
const INPUT: &str = "skip-checks stdin";

const fn verb(name: &'static str, options: &'static [&'static str], route: fn(&Args) -> Route) -> Verb {
    Verb { name, grammar: Grammar::new(options), route }
}

pub const INIT: Verb = verb("sparse-checkout init", &[MODES], |_| Route::Plan(init));
pub const LIST: Verb = verb("sparse-checkout list", &[], |_| Route::Read(list));
pub const SET: Verb = verb("sparse-checkout set", &[MODES, INPUT], |_| Route::Plan(set));
pub const ADD: Verb = verb("sparse-checkout add", &[INPUT], |_| Route::Plan(add));
pub const REAPPLY: Verb = verb("sparse-checkout reapply", &[MODES], |_| Route::Plan(reapply));
pub const DISABLE: Verb = verb("sparse-checkout disable", &[], |_| Route::Plan(disable));
pub const CHECK_RULES: Verb =
    verb("sparse-checkout check-rules", &["z cone rules-file="], |_| Route::Read(check_rules));

fn is_sparse(repo: &Repo) -> Result<bool> {
    repo.worktree()?;
    repo.config.bool_or("core.sparseCheckout", false)
}

fn is_in_cone_mode(repo: &Repo) -> Result<bool> {
    repo.config.bool_or("core.sparseCheckoutCone", false)
}

fn no_operands(args: &Args) -> Result {
    match args.operands().first() {
        Some(word) => Err(Error::usage(format!("unexpected argument '{word}'")).hint("`set` and `add` take folders")),
        None => Ok(()),
    }
}

/// Writes settings for this worktree alone.
pub fn configure(planner: &mut Planner, settings: &[(&str, bool)]) -> Result {
    let repo = &planner.repo;
    let own = repo.location.common_dir.path().join(as_path(&repo.git_path(b"config.worktree")));
    let is_split = repo.config.bool_or("extensions.worktreeConfig", false)?;
    // A cell can't turn on an extension, and with one worktree it needs none.
    let is_shared = !is_split && repo.call.fence.is_some() && worktrees::list(repo)?.len() == 1;
    let file = if is_shared { repo.config_path() } else { own };
    if !is_split && !is_shared {
        split_config(planner)?;
    }
    planner.edit_config_file(&file, |config| settings.iter().try_for_each(|(key, on)| config.set(key, on.to_string())))
}

/// Gives each worktree a config of its own, and moves there what is about the main one only.
fn split_config(planner: &mut Planner) -> Result {
    let shared = planner.repo.config_path();
    let is_shared = |entry: &&crate::git::config::Entry| entry.file.as_deref() == Some(&shared);
    let value = |key| planner.repo.config.all(key).rfind(is_shared).map(|entry| (key, entry.text().to_owned()));
    let bare = value("core.bare").filter(|(_, value)| value == "true");
    let moved: Vec<(&str, BString)> = bare.into_iter().chain(value("core.worktree")).collect();
    planner.edit_config(|config| {
        config.set("extensions.worktreeConfig", "true")?;
        moved.iter().try_for_each(|(key, _)| config.unset(key))
    })?;
    let main = shared.with_file_name("config.worktree");
    planner.edit_config_file(&main, |config| moved.iter().try_for_each(|(key, value)| config.set(key, value)))
}

/// Turns the sparse checkout on, in the modes that are asked for, and says whether that is cone mode.
fn enable(planner: &mut Planner, args: &Args) -> Result<bool> {
    let was_sparse = is_sparse(&planner.repo)?;
    let cone = args.toggle("cone").unwrap_or(!was_sparse || is_in_cone_mode(&planner.repo)?);
    let mut settings = Vec::new();
    if !was_sparse || args.toggle("cone").is_some() {
        settings.extend([("core.sparseCheckout", true), ("core.sparseCheckoutCone", cone)]);
    }
    settings.extend(args.toggle("sparse-index").map(|on| ("index.sparse", on)));
    if !settings.is_empty() {
        configure(planner, &settings)?;
    }
    Ok(cone)
}

fn store(planner: &mut Planner, text: &[u8]) -> Result {
    planner.write_git_file(FILE, text)?;
    checkout::fit_to_patterns(planner, Some(&Patterns::parse(&planner.repo, text)?))
}

fn init(planner: &mut Planner, args: &Args) -> Result {
    no_operands(args)?;
    enable(planner, args)?;
    store(planner, &planner.repo.git_file(FILE)?.unwrap_or(TOP_ONLY.into()))
}

fn reapply(planner: &mut Planner, args: &Args) -> Result {
    no_operands(args)?;
    if !is_sparse(&planner.repo)? {
        return Err(fatal!("must be in a sparse-checkout to reapply sparsity patterns"));
    }
    enable(planner, args)?;
    checkout::fit_to_patterns(planner, Patterns::of(&planner.repo)?.as_ref())
}

fn disable(planner: &mut Planner, args: &Args) -> Result {
    no_operands(args)?;
    planner.repo.worktree()?;
    checkout::fit_to_patterns(planner, None)?;
    configure(planner, &[("core.sparseCheckout", false), ("core.sparseCheckoutCone", false), ("index.sparse", false)])
}

/// Refuses a word that was probably meant as a pattern or a file.
fn check_folder(repo: &Repo, word: &[u8]) -> Result {
    const PATTERN: &str = "specify directories rather than patterns";
    if word.starts_with(b"/") {
        return Err(fatal!("{PATTERN} (no leading slash)"));
    } else if word.starts_with(b"!") {
        return Err(fatal!("{PATTERN}.  If your directory starts with a '!', pass --skip-checks"));
    } else if word.find_byteset(b"*?[]").is_some() {
        return Err(fatal!("{PATTERN}.  If your directory really has any of '*?[]\\' in it, pass --skip-checks"));
    } else if !repo.index()?.stages(word).is_empty() {
        let word = word.as_bstr();
        return Err(fatal!("'{word}' is not a directory; to treat it as a directory anyway, rerun with --skip-checks"));
    }
    Ok(())
}

/// A folder from the worktree's top, without `.`, `..` and spare slashes. The top itself is empty.
fn normalized(path: &[u8]) -> Result<BString> {
    let mut names = Vec::new();
    for name in path.trim_ascii().split_str("/").filter(|name| !matches!(*name, b"" | b".")) {
        if name != b".." {
            names.push(name);
        } else if names.pop().is_none() {
            return Err(fatal!("could not normalize path {}", path.as_bstr()));
        }
    }
    if path.contains(&b'\n') {
        return Err(fatal!("a sparse checkout can't name a folder with a line break in its name"));
    }
    Ok(bstr::join("/", names).into())
}

fn add_folders(cone: &mut Cone, paths: impl IntoIterator<Item = Result<BString>>) -> Result {
    for path in paths {
        cone.0.insert(normalized(&path?)?);
    }
    cone.0.remove(b"".as_bstr());
    Ok(())
}

fn folders_on_lines(text: &[u8]) -> impl Iterator<Item = Result<BString>> {
    text.lines().map(|line| quote::record_path(line, false))
}

/// `old` with the patterns or folders of the command line.
fn extended(planner: &mut Planner, args: &Args, old: &[u8], is_cone: bool) -> Result<BString> {
    if args.flag("stdin") && !args.operands().is_empty() {
        return Err(Error::usage("--stdin takes the place of the arguments"));
    }
    let input = if args.flag("stdin") { planner.input(b"-")? } else { Vec::new() };
    let (repo, checks) = (&planner.repo, !args.flag("skip-checks"));
    if !is_cone {
        if checks && !repo.prefix.is_empty() && !args.operands().is_empty() {
            return Err(fatal!("please run from the toplevel directory in non-cone mode"));
        }
        let lines = cone::patterns(old).chain(input.lines()).chain(args.operands().into_iter().map(|word| &**word));
        return Ok(bstr::concat(lines.map(|line| cat!(line, "\n"))).into());
    }
    let mut cone = Cone::parse(old).ok_or_else(|| fatal!("existing sparse-checkout patterns do not use cone mode"))?;
    let typed = args.operands().into_iter().map(|word| {
        let path = if repo.prefix.is_empty() { word.into() } else { paths::normalize(repo, word)? };
        if checks {
            check_folder(repo, &path)?;
        }
        Ok(path)
    });
    add_folders(&mut cone, typed.chain(folders_on_lines(&input)))?;
    Ok(cone.text())
}

fn set(planner: &mut Planner, args: &Args) -> Result {
    let is_cone = enable(planner, args)?;
    let is_bare = args.operands().is_empty() && !args.flag("stdin");
    let text = if is_bare { TOP_ONLY.into() } else { extended(planner, args, b"", is_cone)? };
    store(planner, &text)
}

fn add(planner: &mut Planner, args: &Args) -> Result {
    if !is_sparse(&planner.repo)? {
        return Err(fatal!("no sparse-checkout to add to"));
    }
    let old = planner.repo.git_file(FILE)?.ok_or_else(|| fatal!("unable to load existing sparse-checkout patterns"))?;
    let text = extended(planner, args, &old, is_in_cone_mode(&planner.repo)?)?;
    store(planner, &text)
}

fn list(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    no_operands(args)?;
    if !is_sparse(repo)? {
        return Err(fatal!("this worktree is not sparse"));
    }
    let text = repo.git_file(FILE)?.unwrap_or_default();
    let quotes_high = repo.config.bool_or("core.quotePath", true)?;
    match Cone::parse(&text) {
        Some(cone) if is_in_cone_mode(repo)? => {
            cone.0.iter().try_for_each(|folder| put!(out, quote::path(folder, quotes_high), "\n"))?;
        }
        _ => cone::patterns(&text).try_for_each(|line| put!(out, line, "\n"))?,
    }
    Ok(0)
}

fn check_rules(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    no_operands(args)?;
    let text = match args.value("rules-file") {
        Some(file) if args.toggle("cone") == Some(false) => repo.call.input(file)?,
        Some(file) => {
            let mut cone = Cone::default();
            add_folders(&mut cone, folders_on_lines(&repo.call.input(file)?))?;
            cone.text().into()
        }
        None => repo.git_file(FILE)?.ok_or_else(|| fatal!("unable to load existing sparse-checkout patterns"))?,
    };
    let (patterns, nul) = (Patterns::parse(repo, &text)?, args.flag("z"));
    let quotes_high = repo.config.bool_or("core.quotePath", true)?;
    let input = repo.call.input(b"-")?;
    for record in input.split_str(if nul { "\0" } else { "\n" }).filter(|record| !record.is_empty()) {
        let path = quote::record_path(record, nul)?;
        if !patterns.leave_out(&path) {
            put!(out, if nul { cat!(path, "\0") } else { cat!(quote::path(&path, quotes_high), "\n") })?;
        }
    }
    Ok(0)
}
