//! `git cat-file --batch` and its kin, which hold a conversation on standard input and output.

use std::io::Write;

use bstr::ByteSlice;

use super::links::{self, Destination};
use crate::base::Result;
use crate::git::args::Args;
use crate::git::mailmap::Mailmap;
use crate::git::objects::{Kind, Objects};
use crate::git::revision::{self, Miss};
use crate::git::verbs::inspect::records::{answer_each, terminator};
use crate::git::verbs::inspect::template::{Percent, Template};
use crate::git::{ObjectId, Repo};

const USUAL: &[u8] = b"%(objectname) %(objecttype) %(objectsize)";

#[derive(PartialEq, Eq)]
enum Field {
    Id,
    Kind,
    Size,
    SizeOnDisk,
    /// What followed the name on its line.
    Rest,
}

struct Batch<'a> {
    repo: &'a Repo,
    objects: Objects,
    template: Template<Field>,
    conversion: Option<&'a str>,
    mailmap: Option<Mailmap>,
    follows_links: bool,
    end: [u8; 1],
}

pub fn run(repo: &Repo, args: &Args, mode: &str, conversion: Option<&str>, out: &mut dyn Write) -> Result {
    let format = args.value(mode).map_or(USUAL, |format| format);
    let template = Template::parse(format, Percent::Itself, |name| match name {
        b"objectname" => Some(Field::Id),
        b"objecttype" => Some(Field::Kind),
        b"objectsize" => Some(Field::Size),
        b"objectsize:disk" => Some(Field::SizeOnDisk),
        b"rest" => Some(Field::Rest),
        _ => None,
    });
    let template = template
        .map_err(|error| error.hint("ztac-git knows objectname, objecttype, objectsize, objectsize:disk and rest"))?;
    let mut batch = Batch {
        repo,
        objects: repo.objects.clone(),
        template,
        conversion,
        mailmap: super::mailmap(repo, args)?,
        follows_links: args.flag("follow-symlinks"),
        end: [terminator(args.flag("Z"))],
    };
    if args.flag("batch-all-objects") {
        batch.objects.replacements = Default::default();
        let show = |id: ObjectId| batch.show(id.to_string().as_bytes(), id, b"", mode == "batch", out);
        return all_objects(repo)?.into_iter().try_for_each(show);
    }
    let buffered = args.flag("buffer");
    answer_each(args.flag("z") || args.flag("Z"), out, |line, out| match (mode, line.split_once_str(" ")) {
        ("batch" | "batch-check", _) => batch.answer(line, mode == "batch", out),
        (_, Some((b"contents", name))) => batch.answer(name, true, out),
        (_, Some((b"info", name))) => batch.answer(name, false, out),
        _ if line == b"flush" && buffered => Ok(out.flush()?),
        _ if line == b"flush" => Err(fatal!("flush is only for --buffer mode")),
        _ => Err(fatal!("unknown command: '{}'", line.as_bstr()).hint("give `contents NAME`, `info NAME` or `flush`")),
    })
}

pub fn all_objects(repo: &Repo) -> Result<Vec<ObjectId>> {
    let mut ids = Vec::new();
    if let Some(store) = repo.objects.store() {
        for id in store.iter()? {
            ids.push(id.map_err(std::io::Error::from)?);
        }
    }
    ids.sort_unstable();
    ids.dedup();
    Ok(ids)
}

impl Batch<'_> {
    fn answer(&self, line: &[u8], contents: bool, out: &mut dyn Write) -> Result {
        let splits = self.conversion.is_some() || self.template.fields().any(|field| *field == Field::Rest);
        let (name, rest) = line.split_at(line.find_byteset(b" \t").filter(|_| splits).unwrap_or(line.len()));
        if self.follows_links
            && let Some((tree, path)) = revision::tree_and_path(self.repo, name)?
        {
            let (word, subject) = match links::follow(&self.objects, tree, &path)? {
                Destination::Object(id) => return self.show(name, id, rest.trim_ascii_start(), contents, out),
                Destination::Missing => return Ok(put!(out, name, " missing", self.end)?),
                Destination::Outside(path) => ("symlink", path),
                Destination::Dangling => ("dangling", name.into()),
                Destination::Loop => ("loop", name.into()),
                Destination::NotFolder => ("notdir", name.into()),
            };
            return Ok(put!(out, format!("{word} {}", subject.len()), self.end, subject, self.end)?);
        }
        match revision::locate(self.repo, name, None) {
            Ok(named) => self.show(name, named.id, rest.trim_ascii_start(), contents, out),
            Err(Miss::Unknown | Miss::NoPath(_)) => Ok(put!(out, name, " missing", self.end)?),
            Err(Miss::Ambiguous(_)) => Ok(put!(out, name, " ambiguous", self.end)?),
            Err(miss) => Err(miss.explain(name)),
        }
    }

    fn size_on_disk(&self, id: ObjectId) -> Result<u64> {
        let Some(mut store) = self.objects.store() else { return Ok(0) };
        store.prevent_pack_unload();
        if let Some(packed) = gix_pack::Find::location_by_oid(&*store, &id, &mut Vec::new())? {
            return Ok(packed.entry_size as u64);
        }
        let (digits, store) = (id.to_string(), store.store_ref());
        let folders = std::iter::once(store.path().to_owned()).chain(store.alternate_db_paths()?);
        let mut files = folders.filter_map(|folder| folder.join(&digits[..2]).join(&digits[2..]).metadata().ok());
        Ok(files.next().map_or(0, |file| file.len()))
    }

    fn show(&self, name: &[u8], id: ObjectId, rest: &[u8], contents: bool, out: &mut dyn Write) -> Result {
        super::provide(self.repo, id)?;
        let mut data = Vec::new();
        let header = if contents {
            self.objects.find_into(id, &mut data)?.map(|kind| (kind, data.len() as u64))
        } else {
            self.objects.header(id)?
        };
        let Some((kind, mut size)) = header else { return Ok(put!(out, name, " missing", self.end)?) };
        if let Some(mailmap) = self.mailmap.as_ref().filter(|_| super::names_people(kind)) {
            data = mailmap.apply_to_headers(&self.objects.read(id)?.1);
            size = data.len() as u64;
        }
        self.template.write(out, |field| {
            Ok(match field {
                Field::Id => id.to_string().into(),
                Field::Kind => kind.as_bytes().into(),
                Field::Size => size.to_string().into(),
                Field::SizeOnDisk => self.size_on_disk(id)?.to_string().into(),
                Field::Rest => rest.into(),
            })
        })?;
        out.write_all(&self.end)?;
        match self.conversion.filter(|_| kind == Kind::Blob) {
            _ if !contents => Ok(()),
            None => Ok(put!(out, data, self.end)?),
            Some(_) if rest.is_empty() => Err(fatal!("missing path for '{id}'")),
            Some(conversion) => Ok(put!(out, super::converted(self.repo, conversion, rest, id)?, self.end)?),
        }
    }
}
