//! `git am`.

use std::io::Write;

use bstr::{BString, ByteSlice};

use super::{choice, rerere};
use crate::base::{Error, Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::message::{Signing, commit_encoding};
use crate::git::planner::{Answers, Planner};
use crate::git::sequencer::Empty;
use crate::git::sequencer::mailbox::{self, Keep, Manner, QuotedCr, Session, Settings};
use crate::git::verbs::{Route, Verb};
use crate::git::{Repo, patch};

const OPTIONS: &str = "n,no-verify 3,3way q,quiet s,signoff k,keep keep-non-patch m,message-id keep-cr c,scissors \
    committer-date-is-author-date ignore-date empty= r,resolved,continue skip abort quit retry allow-empty \
    show-current-patch=? u,utf8 patch-format= quoted-cr= i,interactive resolvemsg=";
const CONTROLS: [&str; 6] = ["continue", "skip", "abort", "quit", "retry", "allow-empty"];

pub const VERB: Verb = Verb {
    name: "am",
    grammar: Grammar::new(&[OPTIONS, patch::OPTIONS, Signing::OPTIONS, rerere::OPTION]),
    route: |args| {
        if args.flag("show-current-patch") {
            Route::Read(show_current)
        } else {
            Route::Plan(|planner, args| rerere::around(planner, args, |planner| plan(planner, args)))
        }
    },
};

fn show_current(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let only_patch = match args.value("show-current-patch").map(|part| part.as_bytes()) {
        None | Some(b"raw") => false,
        Some(b"diff") => true,
        Some(_) => return Err(Error::usage("--show-current-patch takes raw or diff")),
    };
    out.write_all(&mailbox::current(repo, only_patch)?)?;
    Ok(0)
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    planner.repo.worktree()?;
    planner.repo.identity(crate::git::identity::Role::Committer)?;
    args.exclusive(&CONTROLS).map_err(|why| why.with_status(status::USAGE))?;
    if args.toggle("utf8") == Some(false) || commit_encoding(&planner.repo).is_some() {
        return Err(fatal!(
            "ztac-git always turns an e-mail's message into UTF-8, so --no-utf8 and i18n.commitEncoding can't be met"
        ));
    } else if args.value("patch-format").is_some_and(|format| format != "mbox") {
        return Err(Error::usage("ztac-git reads only --patch-format=mbox"));
    }
    if args.flag("interactive") && args.last_of(&CONTROLS).is_none() && args.operands().iter().all(|name| *name == "-")
    {
        return Err(fatal!("interactive mode requires patches on the command line"));
    }
    let manner = Manner {
        answers: args.flag("interactive").then(|| Answers::read(planner)).transpose()?,
        advice: args.value("resolvemsg").map(ToString::to_string),
        empty: args.value("empty").map_or(Ok(Empty::Stop), Empty::parse)?,
        committer_date_is_author_date: args.flag("committer-date-is-author-date"),
        ignore_date: args.flag("ignore-date"),
        signing: Signing::from_args(args),
    };
    let Some(control) = args.last_of(&CONTROLS).filter(|_| args.operands().is_empty()) else {
        return start(planner, args, manner);
    };
    let mut session = Session::open(&planner.repo, manner)?;
    if let Some(on) = args.toggle("signoff") {
        session.set_sign_off(&planner.repo, on)?;
    }
    for (option, name) in [("3way", "threeway"), ("quiet", "quiet")] {
        args.toggle(option).into_iter().for_each(|on| session.switch(name, on));
    }
    match control {
        "skip" => session.skip(planner),
        "abort" => session.abort(planner),
        "quit" => session.quit(planner),
        "retry" => session.run(planner),
        _ => session.resume(planner, control == "allow-empty"),
    }
}

/// The options that are meant for applying each patch, as words again.
fn apply_options(args: &Args) -> Vec<BString> {
    let known: Vec<String> = Grammar::new(&[patch::OPTIONS]).describe().map(|(option, _)| option).collect();
    let word = |(name, negated, value): (&str, bool, Option<&bstr::BStr>)| {
        let (dashes, joint) = if name.len() == 1 { ("-", "") } else { ("--", "=") };
        let value = value.map(|value| cat!(joint, value)).unwrap_or_default();
        known.contains(&format!("{dashes}{name}")).then(|| cat!(dashes, if negated { "no-" } else { "" }, name, value))
    };
    args.options().filter_map(word).collect()
}

fn start(planner: &mut Planner, args: &Args, manner: Manner) -> Result {
    Session::require_idle(&planner.repo)?;
    if args.last_of(&CONTROLS).is_some() {
        return Err(fatal!("`git am` is not in progress"));
    }
    let names = Some(args.operands()).filter(|names| !names.is_empty()).unwrap_or(vec!["-".into()]);
    let boxes: Vec<Vec<u8>> = names.iter().map(|name| planner.input(name)).collect::<Result<_>>()?;
    if names[0] != "-" && !args.flag("patch-format") && !mailbox::looks_like_mail(&boxes[0]) {
        return Err(fatal!("Patch format detection failed.").hint("`git apply` takes a patch that is no e-mail"));
    }
    let repo = &planner.repo;
    patch::Options::read(repo, args)?;
    let settings = Settings {
        three_way: choice(repo, args, "3way", "am.threeWay")?,
        quiet: args.flag("quiet"),
        sign_off: args.flag("signoff"),
        keep: match args.last_of(&["keep", "keep-non-patch"]) {
            Some("keep") => Keep::Everything,
            Some(_) => Keep::OtherBrackets,
            None => Keep::Nothing,
        },
        scissors: choice(repo, args, "scissors", "mailinfo.scissors")?,
        message_id: choice(repo, args, "message-id", "am.messageId")?,
        quoted_cr: match args.value("quoted-cr") {
            Some(name) => QuotedCr::parse(name).map_err(|why| why.with_status(status::USAGE))?,
            None => repo.config.string("mailinfo.quotedCr").map_or(Ok(QuotedCr::Warn), QuotedCr::parse)?,
        },
        apply_options: apply_options(args),
    };
    let keep_cr = choice(repo, args, "keep-cr", "am.keepCr")?;
    let mails = boxes.iter().flat_map(|mailbox| mailbox::split(mailbox, keep_cr)).collect();
    Session::begin(planner, mails, &settings, manner)?.run(planner)
}
