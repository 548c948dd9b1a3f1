//! Makes a tag, light or annotated.

use bstr::{BStr, BString, ByteSlice};

use crate::base::Result;
use crate::git::args::Args;
use crate::git::date::{Clock, DateFormat, Style};
use crate::git::identity::Role;
use crate::git::message::trailers::{Placement, Rules};
use crate::git::message::{Comments, strip_space};
use crate::git::objects::Kind;
use crate::git::planner::Planner;
use crate::git::repo::refs;
use crate::git::signer::Signer;
use crate::git::verbs::refs::keep_log;
use crate::git::{ObjectId, Repo, revision};

/// `annotated` is whether the options alone make it more than a ref.
fn signer(planner: &Planner, args: &Args, annotated: bool) -> Result<Option<Signer>> {
    let config = &planner.repo.config;
    let forced = annotated && !args.flag("annotate") && config.bool_or("tag.forceSignAnnotated", false)?;
    match args.toggle("sign") {
        Some(false) => Ok(None),
        Some(true) => planner.signer_for(Some("-s")),
        None if forced || config.bool_or("tag.gpgSign", false)? => planner.signer_for(Some("the config")),
        None => Ok(planner.signer_for(None)?.filter(|_| annotated)),
    }
}

/// What the editor starts with if no message was given: that of the tag being replaced, or a prompt.
fn draft(repo: &Repo, name: &BStr, old: Option<ObjectId>, comments: &Comments) -> Result<BString> {
    let Some(old) = old else {
        let help =
            cat!("\nWrite a message for tag:\n  ", name, "\nComment lines are ignored, unless --cleanup keeps them.\n");
        return Ok(cat!("\n", comments.comment(help)));
    };
    match repo.objects.read(old)? {
        (Kind::Tag, data) => {
            let message = gix_object::TagRef::from_bytes(&data, repo.objects.hash)?.message;
            Ok(cat!(message, if message.ends_with(b"\n") { "" } else { "\n" }))
        }
        _ => Ok(BString::default()),
    }
}

fn message(planner: &mut Planner, args: &Args, name: &BStr, old: Option<ObjectId>) -> Result<BString> {
    args.exclusive(&["message", "file"])?;
    let (comments, given) = (Comments::of(&planner.repo.config)?, args.flag("message") || args.flag("file"));
    let mut text: BString = match args.value("file") {
        Some(file) => planner.input(file)?.into(),
        None if given => bstr::join("\n\n", args.values("message")).into(),
        None => draft(&planner.repo, name, old, &comments)?,
    };
    let edits = !given || args.flag("edit");
    if (edits || args.flag("trailer")) && text.last().is_some_and(|last| *last != b'\n') {
        text.push(b'\n');
    }
    if args.flag("trailer") {
        let rules = Rules::of(&planner.repo.config)?;
        let mut block = rules.block(&text);
        let additions: Vec<_> =
            args.values("trailer").into_iter().map(|one| (one.as_bytes(), Placement::default())).collect();
        rules.add(&mut block, &additions)?;
        text = rules.rewrite(&text, &block);
    }
    if edits {
        text = planner.edit("TAG_EDITMSG", &text)?.into();
    }
    text = match args.value("cleanup").map(|mode| mode.as_bytes()) {
        None | Some(b"strip") => comments.strip(&text),
        Some(b"whitespace") => strip_space(&text),
        Some(b"verbatim") => text,
        Some(other) => return Err(fatal!("invalid cleanup mode {}", other.as_bstr())),
    };
    if !given && text.is_empty() { Err(fatal!("no tag message?")) } else { Ok(text) }
}

fn log_message(repo: &Repo, id: ObjectId, kind: Kind) -> Result<BString> {
    let about = match kind {
        Kind::Commit => {
            let commit = repo.commit(id)?;
            let time = gix_date::Time::new(commit.committer.time.seconds, 0);
            let subject = commit.message.lines().find(|line| !line.trim_ascii().is_empty()).unwrap_or_default();
            cat!(subject, ", ", DateFormat::from(Style::Short).show(time, &Clock::of(&repo.call)))
        }
        Kind::Tag => "other tag object".into(),
        _ => cat!(kind.as_bytes(), " object"),
    };
    let action = repo.call.var("GIT_REFLOG_ACTION").map(BString::from);
    Ok(cat!(action.unwrap_or(cat!("tag: tagging ", revision::abbreviate(repo, id)?)), " (", about, ")"))
}

pub fn plan(planner: &mut Planner, args: &Args) -> Result {
    let repo = &planner.repo;
    let (name, spec) = match *args.operands().as_slice() {
        [name] => (name, "HEAD".into()),
        [name, spec] => (name, spec),
        _ => return Err(fatal!("too many arguments")),
    };
    let unknown = || fatal!("Failed to resolve '{spec}' as a valid ref.");
    let mut id = revision::resolve(repo, spec)?.ok_or_else(unknown)?;
    let (kind, full) = (repo.objects.header(id)?.ok_or_else(unknown)?.0, cat!("refs/tags/", name));
    if name.starts_with(b"-") || !refs::is_valid(&full) {
        return Err(fatal!("'{name}' is not a valid tag name."));
    }
    let (old, note) = (repo.ref_id(&full)?, log_message(repo, id, kind)?);
    if old.is_some() && !args.flag("force") {
        return Err(fatal!("tag '{name}' already exists"));
    }
    let annotated = ["annotate", "message", "file", "trailer", "edit"].iter().any(|option| args.flag(option));
    let signer = signer(planner, args, annotated)?;
    if annotated || signer.is_some() {
        let tagger = repo.identity(Role::Committer)?.line();
        let text = message(planner, args, name, old)?;
        let tag = cat!(format!("object {id}\ntype {kind}\ntag "), name, "\ntagger ", tagger, "\n\n", text);
        let signature = signer.map(|signer| planner.sign(&signer, &tag)).transpose()?.unwrap_or_default();
        id = planner.repo.objects.write(Kind::Tag, &cat!(tag, signature))?;
    }
    if args.flag("create-reflog") && old != Some(id) {
        keep_log(planner, &full)?;
    }
    planner.update_ref(&full, id, &note)?;
    if let Some(old) = old.filter(|old| *old != id) {
        put!(planner.out, "Updated tag '", name, "' (was ", revision::abbreviate(&planner.repo, old)?, ")\n")?;
    }
    Ok(())
}
