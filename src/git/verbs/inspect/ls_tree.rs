//! `git ls-tree`.

use std::io::Write;

use bstr::BString;

use super::records::PathStyle;
use super::template::{EntryField, Percent, Template, listed_digits};
use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::objects::Kind;
use crate::git::objects::tree::{TreeEntry, check_depth};
use crate::git::verbs::{Route, Verb};
use crate::git::{Mode, ObjectId, Repo, paths, pathspec, revision};

pub const VERB: Verb = Verb {
    name: "ls-tree",
    grammar: Grammar::new(&["d r t z l,long name-only name-status object-only full-name full-tree abbrev=? format="]),
    route: |_| Route::Read(run),
};

const USUAL: &str = "%(objectmode) %(objecttype) %(objectname)%x09%(path)";
const FORMS: [(&str, &str); 4] = [
    ("long", "%(objectmode) %(objecttype) %(objectname) %(objectsize:padded)%x09%(path)"),
    ("name-only", "%(path)"),
    ("name-status", "%(path)"),
    ("object-only", "%(objectname)"),
];

enum Field {
    Entry(EntryField),
    Path,
}

struct Lines<'a> {
    repo: &'a Repo,
    template: Template<Field>,
    style: PathStyle<'a>,
    /// In a format of the caller's own, paths are quoted even with `-z`.
    plain_paths: bool,
    digits: usize,
}

impl<'a> Lines<'a> {
    fn new(repo: &'a Repo, format: &[u8], style: PathStyle<'a>, digits: usize) -> Result<Self> {
        let field =
            |name: &[u8]| EntryField::parse(name).map(Field::Entry).or((name == b"path").then_some(Field::Path));
        let built_in = format == USUAL.as_bytes() || FORMS.iter().any(|(_, form)| form.as_bytes() == format);
        Ok(Self {
            repo,
            template: Template::parse(format, Percent::Escape, field)?,
            style,
            plain_paths: style.nul && built_in,
            digits,
        })
    }

    fn write(&self, entry: &TreeEntry, out: &mut dyn Write) -> Result {
        self.template.write(out, |field| match field {
            Field::Entry(field) => field.show(self.repo, entry.mode, entry.id, self.digits),
            Field::Path => Ok(self.style.with_nul(self.plain_paths).show(&entry.name)),
        })?;
        Ok(out.write_all(&self.style.end())?)
    }
}

/// A tree's own entries, as `cat-file -p` shows them.
pub fn print_tree(repo: &Repo, tree: ObjectId, out: &mut dyn Write) -> Result {
    let lines =
        Lines::new(repo, USUAL.as_bytes(), PathStyle::new(repo, false, false)?, repo.objects.hash.len_in_hex())?;
    repo.objects.tree(tree)?.iter().try_for_each(|entry| lines.write(entry, out))
}

fn format(args: &Args) -> Result<&[u8]> {
    let mut forms = FORMS.iter().filter(|(name, _)| args.flag(name)).map(|(_, format)| format.as_bytes());
    match (forms.next(), forms.next(), args.value("format")) {
        (form, None, None) => Ok(form.unwrap_or(USUAL.as_bytes())),
        (None, _, Some(format)) => Ok(format),
        _ => Err(Error::usage("only one of --long, --name-only, --object-only and --format can be used")),
    }
}

/// The paths that were asked for. Unlike pathspecs, they have no wildcards, and `folder/` means its contents.
fn wanted_paths(repo: &Repo, prefix: &[u8], words: &[&bstr::BStr]) -> Result<Vec<BString>> {
    let path = |word: &[u8]| match word {
        [] => Err(pathspec::empty_word()),
        [b':', b'/', rest @ ..] => paths::normalize_from(repo, b"", rest),
        [b':', b'(' | b'!' | b'^', ..] => Err(fatal!("ls-tree takes plain paths, with no pathspec magic but ':/'")),
        _ => paths::normalize_from(repo, prefix, word),
    };
    if words.is_empty() { Ok(vec![prefix.into()]) } else { words.iter().map(|word| path(word)).collect() }
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let operands = args.operands();
    let (tree, words) = operands.split_first().ok_or_else(|| Error::usage("which tree? Try `git ls-tree HEAD`"))?;
    let style = PathStyle::new(repo, !args.flag("full-tree") && !args.flag("full-name"), args.flag("z"))?;
    let lines = Lines::new(repo, format(args)?, style, listed_digits(repo, args)?)?;
    let wanted = wanted_paths(repo, if args.flag("full-tree") { b"" } else { &repo.prefix }, words)?;
    let (recursive, only_trees) = (args.flag("r"), args.flag("d"));
    let entered_too = args.flag("t") || (recursive && only_trees);
    let mut pending = repo.objects.tree(revision::require(repo, tree, Kind::Tree)?)?;
    pending.reverse();
    while let Some(entry) = pending.pop() {
        let folder = cat!(entry.name, "/");
        let on_the_way = |path: &BString| entry.mode == Mode::Tree && path.starts_with(&folder);
        let covers = |path: &BString| match folder.strip_prefix(path.as_slice()) {
            Some([]) => !entry.mode.is_blob(),
            Some(rest) => path.is_empty() || path.ends_with(b"/") || rest.starts_with(b"/"),
            None => false,
        };
        let leads = wanted.iter().any(on_the_way);
        if !leads && !wanted.iter().any(covers) {
            continue;
        }
        let enters = leads || (recursive && entry.mode == Mode::Tree);
        if if enters { entered_too } else { !(only_trees && entry.mode.is_blob()) } {
            lines.write(&entry, out)?;
        }
        if enters {
            check_depth(&folder)?;
            let children = repo.objects.tree(entry.id)?.into_iter().rev();
            pending.extend(children.map(|child| TreeEntry { name: cat!(folder, child.name), ..child }));
        }
    }
    Ok(0)
}
