//! `git bundle`. A clone or fetch reads one as it does any remote on this machine.

use std::collections::BTreeSet;
use std::io::Write;

use bstr::{BStr, BString};

use crate::base::{Error, Result, text};
use crate::git::args::{Args, Grammar};
use crate::git::fsck::examine_incoming;
use crate::git::history::{Revisions, Selection, Walk};
use crate::git::objects::{Decoder, HashKind, Kind, Pack};
use crate::git::planner::Planner;
use crate::git::pretty::{self, Format, Printer};
use crate::git::remote::bundle::{Header, require_prerequisites};
use crate::git::remote::pack;
use crate::git::verbs::{Route, Verb, output_place};
use crate::git::{Mode, ObjectId, Repo, connectivity, revision};

/// What follows the file's name is for [`RANGE`]. No progress is shown in any case.
pub const CREATE: Verb = Verb {
    name: "bundle create",
    grammar: Grammar {
        options_first: true,
        ..Grammar::new(&["q,quiet progress all-progress all-progress-implied version="])
    },
    route: |args| match args.operands().first() {
        Some(file) if *file == "-" => Route::Read(|repo, args, out| create(repo, args, out).map(|()| 0)),
        _ => Route::Plan(write_file),
    },
};
pub const VERIFY: Verb =
    Verb { name: "bundle verify", grammar: Grammar::new(&["q,quiet"]), route: |_| Route::Read(verify) };
pub const LIST_HEADS: Verb =
    Verb { name: "bundle list-heads", grammar: Grammar::new(&[]), route: |_| Route::ReadAnywhere(list_heads) };
pub const UNBUNDLE: Verb =
    Verb { name: "bundle unbundle", grammar: Grammar::new(&["progress"]), route: |_| Route::Plan(unbundle) };

const RANGE: Grammar = Grammar::new(&[Revisions::GRAMMAR, Selection::GRAMMAR]);

fn file_and_rest(args: &Args) -> Result<(&BStr, Vec<&BStr>)> {
    let operands = args.operands();
    let (file, rest) = operands.split_first().ok_or_else(|| fatal!("need a <file> argument").with_status(129))?;
    Ok((file, rest.to_vec()))
}

/// The refs among the arguments whose objects the bundle has.
fn listed_refs(repo: &Repo, revisions: &Revisions, commits: &BTreeSet<ObjectId>) -> Result<Vec<(ObjectId, BString)>> {
    let mut refs: Vec<(ObjectId, BString)> = Vec::new();
    let mut seen = BTreeSet::new();
    for tip in revisions.tips.iter().filter(|tip| !tip.hidden) {
        let Some(name) = revision::expand_ref(repo, &tip.name)? else { continue };
        let is_commit = repo.objects.header(tip.id)?.is_some_and(|(kind, _)| kind == Kind::Commit);
        if (!is_commit || commits.contains(&tip.id)) && seen.insert(name.clone()) {
            refs.push((tip.id, name));
        }
    }
    Ok(refs)
}

fn create(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result {
    let version = args.number::<u32>("version")?;
    match version {
        Some(2) if repo.objects.hash != HashKind::Sha1 => {
            return Err(fatal!("cannot write bundle version 2 with algorithm {}", repo.objects.hash));
        }
        None | Some(2 | 3) => {}
        Some(other) => return Err(fatal!("unsupported bundle version {other}")),
    }
    let mut repo = repo.twin();
    repo.objects.replacements = Default::default();
    let range = RANGE.parse(CREATE.name, &file_and_rest(args)?.1)?;
    let revisions = Revisions::parse(&repo, &range)?;
    let selection = Selection::default().read(&repo, &range, &revisions)?;
    let printer = Printer::new(&repo, pretty::Options::new(Format::Raw))?;
    let commits: Vec<ObjectId> =
        Walk::new(&printer, &revisions, selection)?.collect()?.iter().map(|one| one.id).collect();
    let inside: BTreeSet<ObjectId> = commits.iter().copied().collect();
    let refs = listed_refs(&repo, &revisions, &inside)?;
    if refs.is_empty() {
        return Err(fatal!("Refusing to create empty bundle.").hint("name a ref that has commits in the range"));
    }
    let mut objects = BTreeSet::new();
    let tagged = repo.objects.gather_roots(refs.iter().map(|(id, _)| *id), &mut objects)?;
    let mut outside = tagged;
    for id in commits.iter().rev() {
        outside.extend(repo.commit(*id)?.parents);
    }
    let mut prerequisites = Vec::new();
    let mut seen = inside;
    for id in outside.into_iter().filter(|id| seen.insert(*id)) {
        prerequisites.push((id, repo.commit(id)?.subject()));
    }
    // In a partial clone, each round can bring trees that name more.
    let tips = objects.clone();
    loop {
        connectivity::gather_commits(&repo, &commits, &mut objects)?;
        let has_all = objects.iter().all(|id| !repo.objects.is_left_out(*id));
        repo.objects.provide(objects.iter().copied())?;
        if has_all || objects.iter().any(|id| repo.objects.is_left_out(*id)) {
            break;
        }
        objects = tips.clone();
    }
    Header { hash: repo.objects.hash, prerequisites, refs }.write(version == Some(3), out)?;
    pack::write(&repo.objects, objects, out)
}

fn write_file(planner: &mut Planner, args: &Args) -> Result {
    let (area, path) = output_place(&planner.repo, file_and_rest(args)?.0)?;
    let mut bytes = Vec::new();
    create(&planner.repo, args, &mut bytes)?;
    planner.set_bytes(&area, &path, Mode::File, &bytes)
}

/// Leaves `bytes` at the pack.
fn header(file: &BStr, bytes: &mut &[u8]) -> Result<Header> {
    Header::read(bytes)?.ok_or_else(|| failed!("'{file}' does not look like a v2 or v3 bundle file"))
}

fn read_header(repo: &Repo, file: &BStr) -> Result<Header> {
    let bytes = repo.call.input(file).map_err(|_| failed!("could not open '{file}'"))?;
    header(file, &mut bytes.as_slice())
}

fn check(repo: &Repo, header: &Header) -> Result {
    if header.hash != repo.objects.hash {
        return Err(Error::failed("the bundle uses another hash function than this repository"));
    }
    require_prerequisites(repo, &Vec::from_iter(header.prerequisites.iter().map(|(id, _)| *id)))
}

fn print_refs(header: &Header, only: &[&BStr], out: &mut dyn Write) -> Result {
    let mut chosen = header.refs.iter().filter(|(_, name)| only.is_empty() || only.iter().any(|one| one == name));
    Ok(chosen.try_for_each(|(id, name)| put!(out, format!("{id} "), name, "\n"))?)
}

fn these_refs(count: usize) -> String {
    if count == 1 { "this ref".into() } else { format!("these {count} refs") }
}

fn verify(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let (file, _) = file_and_rest(args)?;
    let header = read_header(repo, file)?;
    check(repo, &header)?;
    if !args.flag("quiet") {
        writeln!(out, "The bundle contains {}:", these_refs(header.refs.len()))?;
        print_refs(&header, &[], out)?;
        match header.prerequisites.len() {
            0 => writeln!(out, "The bundle records a complete history.")?,
            count => writeln!(out, "The bundle requires {}:", these_refs(count))?,
        }
        header.prerequisites.iter().try_for_each(|(id, _)| writeln!(out, "{id} "))?;
        writeln!(out, "The bundle uses this hash algorithm: {}", header.hash)?;
    }
    writeln!(std::io::stderr(), "{} is okay", text::line(file))?;
    Ok(0)
}

fn list_heads(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let (file, only) = file_and_rest(args)?;
    print_refs(&read_header(repo, file)?, &only, out).map(|()| 0)
}

fn unbundle(planner: &mut Planner, args: &Args) -> Result {
    let (file, only) = file_and_rest(args)?;
    let bytes = planner.input(file)?;
    let mut rest = bytes.as_slice();
    let header = header(file, &mut rest)?;
    check(&planner.repo, &header)?;
    let (objects, folder) = (&planner.repo.objects, tempfile::tempdir()?);
    let mut ids = Vec::new();
    if let Some(incoming) = pack::receive(objects, rest, folder.path())? {
        let pack = Pack::open(&incoming, objects.hash)?;
        ids = pack.ids();
        let (mut data, mut decoder) = (Vec::new(), Decoder::default());
        for id in &ids {
            if let Some(kind) = pack.find_into(*id, &mut data, &mut decoder)? {
                objects.write(kind, &data)?;
            }
        }
    }
    pack::check_connected(&planner.repo, None, ids.iter().copied().chain(header.refs.iter().map(|(id, _)| *id)))?;
    examine_incoming(&planner.repo, "fetch", &ids, &mut planner.err)?;
    print_refs(&header, &only, &mut planner.out)
}
