use std::io::Write;
use std::path::Path;

use serde_json::json;
use ssh_key::PublicKey;

use crate::approval::{self, Agent, Keys, Signer, fingerprint};
use crate::base::{Result, text};
use crate::sys::{self, Home};

/// List the people who may approve, or add or retire one
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:
  ztac keys                                   who may approve, and which keys ssh-agent holds
  ztac keys add ada ~/.ssh/id_ed25519.pub     from now on, `ztac approve` signs through ssh-agent
  ztac keys retire ada"
)]
pub struct Args {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Allow an SSH key to approve
    #[command(after_help = "Examples:
  ztac keys add ada                           the one key that ssh-agent holds
  ztac keys add grace grace.pub --valid-before 20300101Z")]
    Add {
        /// The person's name, as records will give it
        name: String,
        /// A public key, its file, or the fingerprint of one in ssh-agent
        key: Option<String>,
        /// The key counts until then: YYYYMMDD[HHMM[SS]], with Z for UTC
        #[arg(long, value_name = "TIME", value_parser = approval::parse_time)]
        valid_before: Option<i64>,
    },
    /// End a key's validity now; it stays listed, so that what it signed still verifies
    #[command(after_help = "Examples:\n  ztac keys retire ada")]
    Retire {
        /// A name, for all of its keys, or one key's fingerprint
        signer: String,
    },
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<u8> {
    let home = Home::locate()?;
    home.prepare()?;
    let keys = Keys::of(&home);
    match &args.command {
        None => list(&keys, args.json, out)?,
        Some(Command::Add { name, key, valid_before }) => {
            let signer = Signer { valid_before: *valid_before, ..Signer::new(name, find(key.as_deref())?) };
            keys.allow(&signer)?;
            writeln!(out, "{name} may approve with {}.", fingerprint(&signer.key))?;
        }
        Some(Command::Retire { signer }) => {
            for signer in keys.retire(signer)? {
                writeln!(out, "Retired {} of {}.", fingerprint(&signer.key), text::line(signer.name()))?;
            }
        }
    }
    Ok(0)
}

fn find(word: Option<&str>) -> Result<PublicKey> {
    if let Some(word) = word.filter(|word| !word.starts_with("SHA256:")) {
        return PublicKey::from_openssh(word).ok().or_else(|| approval::read_public(Path::new(word))).ok_or_else(
            || {
                failed!("the key is neither a public key nor a file that holds one")
                    .hint("name a file such as ~/.ssh/id_ed25519.pub")
            },
        );
    }
    let mut held = Agent::from_env()?.keys()?;
    held.retain(|key| word.is_none_or(|word| fingerprint(key) == word));
    match held.as_slice() {
        [key] => Ok(key.clone()),
        [] => Err(failed!("ssh-agent does not hold {}", word.unwrap_or("a key")).hint("give it the key with ssh-add")),
        _ => Err(failed!("ssh-agent holds {} keys", held.len()).hint("add the fingerprint of one, from `ssh-add -l`")),
    }
}

fn list(keys: &Keys, as_json: bool, out: &mut dyn Write) -> Result {
    let (built_in, now) = (keys.approver()?, sys::now());
    let held = Agent::from_env().and_then(|agent| agent.keys()).unwrap_or_default();
    let mut listed = Vec::new();
    for signer in keys.signers()?.0 {
        let is = |key: &PublicKey| key.key_data() == signer.key.key_data();
        let (is_built_in, in_agent, obstacle) = (is(built_in.public()), held.iter().any(is), signer.obstacle(now));
        let (key, kind) = (fingerprint(&signer.key), signer.key.algorithm().to_string());
        let [after, before] = [signer.valid_after, signer.valid_before].map(|time| time.map(super::time));
        if as_json {
            listed.push(json!({
                "name": signer.name(), "principals": signer.principals, "key": key, "type": kind,
                "valid": obstacle.is_none(), "valid_after": after, "valid_before": before,
                "built_in": is_built_in, "in_agent": in_agent,
            }));
            continue;
        }
        let notes = [
            is_built_in.then(|| "built in".into()),
            in_agent.then(|| "in ssh-agent".into()),
            after.map(|time| format!("from {time}")),
            before.map(|time| format!("until {time}")),
            obstacle.map(str::to_uppercase),
        ];
        let notes: Vec<String> = notes.into_iter().flatten().collect();
        let line = format!("{}  {key}  {kind}  {}", signer.principals, notes.join(", "));
        writeln!(out, "{}", text::line(line.trim_end()))?;
    }
    if as_json {
        super::print_json(out, &listed)?;
    }
    Ok(())
}
