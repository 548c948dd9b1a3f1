//! `git check-mailmap`.

use std::io::Write;

use super::records::answer_each;
use crate::base::Result;
use crate::git::args::{Args, Grammar};
use crate::git::identity::Signature;
use crate::git::mailmap::Mailmap;
use crate::git::verbs::{Route, Verb};
use crate::git::{Repo, revision};

pub const VERB: Verb = Verb {
    name: "check-mailmap",
    grammar: Grammar::new(&["stdin mailmap-file= mailmap-blob="]),
    route: |_| Route::Read(run),
};

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let (mut mailmap, contacts) = (Mailmap::load(repo)?, args.operands());
    if contacts.is_empty() && !args.flag("stdin") {
        return Err(fatal!("no contacts specified"));
    }
    if let Some(name) = args.value("mailmap-blob") {
        mailmap.add(&repo.objects.blob(revision::require(repo, name, crate::git::objects::Kind::Blob)?)?);
    }
    if let Some(file) = args.value("mailmap-file") {
        mailmap.add(&repo.call.input(file)?);
    }
    let answer = |contact: &[u8], out: &mut dyn Write| -> Result {
        let bare = Signature { email: contact.into(), ..Signature::default() };
        let who = mailmap.resolve(&if contact.contains(&b'<') { Signature::parse(contact) } else { bare });
        Ok(put!(out, who.name, if who.name.is_empty() { "<" } else { " <" }, who.email, ">\n")?)
    };
    contacts.into_iter().try_for_each(|contact| answer(contact, out))?;
    if args.flag("stdin") {
        answer_each(false, out, answer)?;
    }
    Ok(0)
}
