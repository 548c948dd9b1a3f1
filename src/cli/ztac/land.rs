mod landing;
mod pull_requests;
mod submitting;

use std::io::Write;

use self::landing::{Landing, Options, Placing};
use crate::base::{Result, text};
use crate::cli::advisory;

/// Bring the commits of tasks or isolated cells home, as one request; exits 75 if that is still waiting
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ztac land fixer
  ztac land --rebase login search docs
  ztac land --rebase --push login
  ztac land --pr login
  ZTAC_WAIT=0 ztac land fixer")]
pub struct Args {
    /// Put the commits on the current branch, one cell after another; a conflict changes nothing
    #[arg(long)]
    rebase: bool,
    /// In the same request, push the branch that the commits land on
    #[arg(long)]
    push: bool,
    #[command(flatten)]
    pull_request: pull_requests::Args,
    /// The cells' names
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<u8> {
    let caller = advisory()?;
    super::notice_move(&caller.home);
    let placing = if args.rebase { Placing::Rebased } else { Placing::AsTheyAre };
    let pull_request = Some(&args.pull_request).filter(|wanted| wanted.pr);
    let options = Options { placing, push: args.push || pull_request.is_some(), pull_request };
    let Some(Landing { caller, operation, location }) = Landing::of(caller, &args.names, options)? else {
        return Ok(0);
    };
    let pulls = operation.context.pull_requests.clone();
    let mut printed = Vec::new();
    let status = submitting::carry_out(&caller, operation, &mut printed);
    out.write_all(text::block(&printed).as_bytes())?;
    match status? {
        0 => pull_requests::open_missing(&caller, &location, pulls, &printed, out),
        status => Ok(status),
    }
}
