//! What each placeholder comes to for a ref.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use bstr::{BString, ByteSlice};

use super::Item;
use super::atom::{Atom, Contents, Detail, Email, Field, Spelling, Tracking};
use super::object::Object;
use crate::base::Result;
use crate::git::branch::{Relation, ahead_behind, relation_to_upstream};
use crate::git::date::Clock;
use crate::git::identity::Signature;
use crate::git::mailmap::Mailmap;
use crate::git::message::trailers::Rules;
use crate::git::objects::Kind;
use crate::git::refspecs::refspec_sides;
use crate::git::repo::get_or_try;
use crate::git::revision::{self, describe_with, map_refspec};
use crate::git::{ObjectId, Repo, pretty, remotes, worktrees};

/// From this many refs on, listing every name once is quicker than looking up each one's rivals.
const MANY: usize = 64;

/// `number` is what it sorts by, if not by its text.
#[derive(Default)]
pub struct Value {
    pub text: BString,
    pub number: Option<i64>,
}

impl Value {
    fn text(text: impl Into<BString>) -> Self {
        Self { text: text.into(), number: None }
    }

    fn count(count: u64) -> Self {
        Self { text: count.to_string().into(), number: count.try_into().ok() }
    }
}

/// Holds what many refs' values have in common.
pub struct Lister<'a> {
    pub repo: &'a Repo,
    many: bool,
    clock: OnceLock<Clock>,
    head: OnceLock<Option<BString>>,
    names: OnceLock<HashSet<BString>>,
    worktrees: OnceLock<HashMap<BString, BString>>,
    mailmap: OnceLock<Mailmap>,
    trailers: OnceLock<Rules>,
}

impl<'a> Lister<'a> {
    pub fn new(repo: &'a Repo, items: &[Item]) -> Self {
        Self {
            repo,
            many: items.len() >= MANY,
            clock: OnceLock::new(),
            head: OnceLock::new(),
            names: OnceLock::new(),
            worktrees: OnceLock::new(),
            mailmap: OnceLock::new(),
            trailers: OnceLock::new(),
        }
    }

    pub fn text(&self, item: &Item, atom: &Atom) -> Result<BString> {
        Ok(self.value(item, atom)?.text)
    }

    pub fn is_head(&self, item: &Item) -> Result<bool> {
        let branch = get_or_try(&self.head, || Ok(self.repo.head()?.branch))?;
        Ok(item.detached || branch.as_ref() == Some(&item.name))
    }

    /// The worktree that has this branch checked out.
    pub fn worktree(&self, item: &Item) -> Result<Option<&BString>> {
        let paths = get_or_try(&self.worktrees, || {
            Ok(worktrees::list(self.repo)?.into_iter().filter_map(|one| Some((one.head.branch?, one.path.0))).collect())
        })?;
        Ok(paths.get(&item.name))
    }

    pub fn shorten(&self, name: &[u8]) -> Result<BString> {
        let repo = self.repo;
        if !repo.config.bool_or("core.warnAmbiguousRefs", true)? {
            return Ok(revision::shorten_ref_loosely(repo, name).into());
        }
        if !self.many {
            return Ok(revision::shorten_ref(repo, name).into());
        }
        let names = get_or_try(&self.names, || Ok(repo.refs(b"refs/")?.into_keys().collect()))?;
        Ok(revision::shorten_ref_among(repo, name, names).into())
    }

    fn spell(&self, name: &[u8], spelling: Spelling) -> Result<BString> {
        let parts: Vec<&[u8]> = name.split_str("/").collect();
        let dropped = |count: i64| {
            let size = usize::try_from(count.unsigned_abs()).unwrap_or(usize::MAX).min(parts.len());
            if count < 0 { parts.len() - size } else { size }
        };
        Ok(match spelling {
            Spelling::Full => name.into(),
            Spelling::Short => self.shorten(name)?,
            Spelling::Left(count) => bstr::join("/", &parts[dropped(count)..]).into(),
            Spelling::Right(count) => bstr::join("/", &parts[..parts.len() - dropped(count)]).into(),
        })
    }

    pub(super) fn value(&self, item: &Item, atom: &Atom) -> Result<Value> {
        Ok(Value::text(match atom {
            Atom::Name { .. } if item.detached => item.name.clone(),
            Atom::Name { spelling, peeled } => {
                cat!(self.spell(&item.name, *spelling)?, if *peeled { "^{}" } else { "" })
            }
            Atom::Symref(spelling) => item.symref.as_ref().map_or(Ok("".into()), |to| self.spell(to, *spelling))?,
            Atom::Upstream(wanted) => self.tracking(item, *wanted, false)?,
            Atom::Push(wanted) => self.tracking(item, *wanted, true)?,
            Atom::Head => if self.is_head(item)? { "*" } else { " " }.into(),
            Atom::Flag => {
                let packed =
                    !item.detached && self.repo.git_file(item.symref.as_ref().unwrap_or(&item.name))?.is_none();
                let flags = [item.symref.is_some().then_some("symref"), packed.then_some("packed")];
                bstr::join(",", flags.into_iter().flatten()).into()
            }
            Atom::WorktreePath => self.worktree(item)?.cloned().unwrap_or_default(),
            Atom::Object { field, peeled } => return self.field(item, field, *peeled),
        }))
    }

    fn tracking(&self, item: &Item, wanted: Tracking, push: bool) -> Result<BString> {
        let (repo, none) = (self.repo, Ok(BString::default()));
        let Some(branch) = item.name.strip_prefix(b"refs/heads/") else { return none };
        let setting = |name: &str| cat!("branch.", branch, ".", name);
        let other = if push { revision::push_ref(repo, branch).ok() } else { revision::upstream(repo, branch) };
        let found = match (wanted, other) {
            (Tracking::Remote, _) if push => {
                let keys = [setting("pushRemote"), "remote.pushDefault".into(), setting("remote")];
                keys.iter().find_map(|key| repo.config.string(key)).map(BString::from)
            }
            (Tracking::RemoteRef, _) if push => {
                let refspecs = remotes::values(repo, revision::push_remote(repo, branch), "push");
                let mut sides = refspecs.iter().filter_map(|refspec| refspec_sides(refspec));
                sides.find_map(|(from, to)| map_refspec(from, to, &item.name))
            }
            (_, None) => None,
            (Tracking::Remote, _) => repo.config.string(setting("remote")).map(BString::from),
            (Tracking::RemoteRef, _) => repo.config.all(setting("merge")).next().map(|entry| entry.text().into()),
            (Tracking::Name(spelling), Some(other)) => Some(self.spell(&other, spelling)?),
            (Tracking::Counts { brackets }, Some(other)) => {
                counts(relation_to_upstream(repo, &item.name, &other, true)?)
                    .map(|counts| if brackets { cat!("[", counts, "]") } else { counts.into() })
            }
            (Tracking::Sign, Some(other)) => match relation_to_upstream(repo, &item.name, &other, true)? {
                Relation::Counted { ahead: 0, behind: 0 } => Some("=".into()),
                Relation::Counted { ahead, behind } => Some(cat!("<".repeat(behind.min(1)), ">".repeat(ahead.min(1)))),
                Relation::Gone | Relation::Different => None,
            },
        };
        found.map_or(none, Ok)
    }

    /// Only a tag has a peeled object.
    fn object<'i>(&self, item: &'i Item, peeled: bool) -> Result<Option<&'i Object>> {
        let objects = &self.repo.objects;
        let read = || {
            let id = if peeled { objects.peel(item.id, None)?.filter(|id| *id != item.id) } else { Some(item.id) };
            id.map(|id| objects.read(id).map(|(kind, data)| Object { id, kind, data })).transpose()
        };
        Ok(get_or_try(&item.objects[usize::from(peeled)], read)?.as_ref())
    }

    fn field(&self, item: &Item, field: &Field, peeled: bool) -> Result<Value> {
        let repo = self.repo;
        let header =
            || repo.objects.header(item.id)?.ok_or_else(|| fatal!("missing object {} for {}", item.id, item.name));
        // The usual fields need no more than the object's header.
        match field {
            Field::Id(digits) if !peeled => return Ok(Value::text(revision::abbreviate_to(repo, item.id, *digits)?)),
            Field::Kind if !peeled => return Ok(Value::text(header()?.0.as_bytes())),
            Field::Size if !peeled => return Ok(Value::count(header()?.1)),
            _ => {}
        }
        let Some(object) = self.object(item, peeled)? else { return Ok(Value::default()) };
        Ok(match field {
            Field::Id(digits) => Value::text(revision::abbreviate_to(repo, object.id, *digits)?),
            Field::Kind => Value::text(object.kind.as_bytes()),
            Field::Size => Value::count(object.data.len() as u64),
            Field::Raw => Value::text(object.data.clone()),
            Field::Ids(name, digits) => {
                let ids =
                    object.headers(name).map(|hex| revision::abbreviate_to(repo, ObjectId::from_hex(hex)?, *digits));
                Value::text(ids.collect::<Result<Vec<_>>>()?.join(" "))
            }
            Field::ParentCount if object.kind == Kind::Commit => Value::count(object.headers("parent").count() as u64),
            Field::ParentCount => Value::default(),
            Field::Header(name) => Value::text(object.headers(name).next().unwrap_or_default()),
            Field::Person(names, detail) => match names.iter().find_map(|name| object.headers(name).next()) {
                Some(line) => self.person(line, detail)?,
                None => Value::default(),
            },
            Field::Contents(part) => self.contents(object, part)?,
            Field::AheadBehind(base) => match repo.objects.peel(object.id, Some(Kind::Commit))? {
                Some(id) => {
                    ahead_behind(repo, id, *base).map(|(ahead, behind)| Value::text(format!("{ahead} {behind}")))?
                }
                None => Value::default(),
            },
            Field::Describe(options) => match repo.objects.peel(object.id, Some(Kind::Commit))? {
                Some(id) => Value::text(describe_with(repo, options, id)?.unwrap_or_default()),
                None => Value::default(),
            },
        })
    }

    fn person(&self, line: &[u8], detail: &Detail) -> Result<Value> {
        let mut who = Signature::parse(line);
        if let Detail::Name { mailmap: true } | Detail::Email { mailmap: true, .. } = detail {
            who = get_or_try(&self.mailmap, || Mailmap::load(self.repo))?.resolve(&who);
        }
        Ok(match detail {
            Detail::Whole => Value::text(line),
            Detail::Name { .. } => Value::text(who.name),
            Detail::Email { form: Email::Bracketed, .. } => Value::text(cat!("<", who.email, ">")),
            Detail::Email { form: Email::Bare, .. } => Value::text(who.email),
            Detail::Email { .. } => Value::text(who.email.split_str("@").next().unwrap_or_default()),
            Detail::Date(format) => {
                let clock = self.clock.get_or_init(|| Clock::of(&self.repo.call));
                let text = format.clone().unwrap_or_default().show(who.time, clock);
                Value { text, number: format.is_none().then_some(who.time.seconds) }
            }
        })
    }

    fn contents(&self, object: &Object, part: &Contents) -> Result<Value> {
        let Some(message) = object.message() else { return Ok(Value::default()) };
        Ok(Value::text(match part {
            Contents::Size => return Ok(Value::count(message.whole.len() as u64)),
            Contents::Whole => message.whole.into(),
            Contents::Subject => message.subject(),
            Contents::FileName => pretty::file_name(&message.subject()),
            Contents::Body { signature } => cat!(message.body(), if *signature { message.signature() } else { b"" }),
            Contents::Signature => message.signature().into(),
            Contents::Lines(count) => {
                let lines = message.unsigned().lines_with_terminator().take(*count);
                bstr::join("\n    ", lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line))).into()
            }
            Contents::Trailers(format) => {
                format.show(get_or_try(&self.trailers, || Rules::of(&self.repo.config))?, message.unsigned())
            }
        }))
    }
}

fn counts(relation: Relation) -> Option<String> {
    match relation {
        Relation::Gone => Some("gone".to_owned()),
        Relation::Different | Relation::Counted { ahead: 0, behind: 0 } => None,
        Relation::Counted { ahead, behind: 0 } => Some(format!("ahead {ahead}")),
        Relation::Counted { ahead: 0, behind } => Some(format!("behind {behind}")),
        Relation::Counted { ahead, behind } => Some(format!("ahead {ahead}, behind {behind}")),
    }
}
