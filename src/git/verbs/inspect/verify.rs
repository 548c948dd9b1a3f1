//! `git verify-commit` and `git verify-tag`, for SSH signatures.

use std::io::Write;

use bstr::{BStr, BString, ByteSlice};
use ssh_key::{Algorithm, HashAlg, PublicKey, SshSig};

use crate::base::{Result, status, text};
use crate::git::args::{Args, Grammar};
use crate::git::date::{self, Clock};
use crate::git::identity::Signature;
use crate::git::objects::{HashKind, Kind};
use crate::git::signer::NAMESPACE;
use crate::git::verbs::refs::listing::{Format, Item, Lister, Quoting};
use crate::git::verbs::{Route, Verb};
use crate::git::{Repo, quote, revision};

pub const COMMIT: Verb = Verb {
    name: "verify-commit",
    grammar: Grammar::new(&["v,verbose raw"]),
    route: |_| Route::Read(|repo, args, out| run(repo, args, Kind::Commit, out)),
};
pub const TAG: Verb = Verb {
    name: "verify-tag",
    grammar: Grammar::new(&["v,verbose raw format="]),
    route: |_| Route::Read(|repo, args, out| run(repo, args, Kind::Tag, out)),
};

/// An object, taken apart into what was signed and the signature.
struct Signed {
    payload: Vec<u8>,
    signature: Vec<u8>,
}

impl Signed {
    fn commit(data: &[u8], hash: HashKind) -> Self {
        let own: &[u8] = if hash == HashKind::Sha256 { b"gpgsig-sha256" } else { b"gpgsig" };
        let (headers, message) = data.split_at(data.find("\n\n").map_or(data.len(), |end| end + 1));
        let (mut signed, mut name) = (Self { payload: Vec::new(), signature: Vec::new() }, &b""[..]);
        for line in headers.lines_with_terminator() {
            let (first, value) = line.split_once_str(" ").unwrap_or((line, b""));
            if !first.is_empty() {
                name = first;
            }
            if name == own {
                signed.signature.extend(value);
            } else if !matches!(name, b"gpgsig" | b"gpgsig-sha256") {
                signed.payload.extend(line);
            }
        }
        signed.payload.extend(message);
        signed
    }

    fn tag(data: &[u8]) -> Self {
        let (payload, signature) = data.split_at(data.rfind("\n-----BEGIN ").map_or(data.len(), |end| end + 1));
        Self { payload: payload.to_vec(), signature: signature.to_vec() }
    }

    fn time(&self) -> i64 {
        let signer =
            self.payload.lines().find_map(|line| line.strip_prefix(b"committer ").or(line.strip_prefix(b"tagger ")));
        Signature::parse(signer.unwrap_or_default()).time.seconds
    }
}

/// `YYYYMMDD[HHMM[SS]]`, local unless it ends in `Z`.
fn parse_time(repo: &Repo, text: &str) -> Option<i64> {
    let (digits, zone) = text.strip_suffix(['Z', 'z']).map_or((text, ""), |digits| (digits, " +0000"));
    let digits = Some(format!("{digits:0<14}")).filter(|_| matches!(digits.len(), 8 | 12 | 14))?;
    let time = jiff::civil::DateTime::strptime("%Y%m%d%H%M%S", digits).ok()?;
    Some(date::parse_exact(format!("{time}{zone}").as_bytes().as_bstr(), &Clock::of(&repo.call))?.seconds)
}

/// Whether a line's options let its key sign for Git at `time`. One that isn't understood doesn't.
fn options_allow(repo: &Repo, options: &str, time: i64) -> bool {
    let mut in_quotes = false;
    let options = options.split(|c| {
        in_quotes ^= c == '"';
        c == ',' && !in_quotes
    });
    options.collect::<Vec<_>>().into_iter().all(|option| {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let value = value.trim_matches('"');
        let names_git =
            |pattern: &str| gix_glob::wildmatch(pattern.into(), NAMESPACE.into(), gix_glob::wildmatch::Mode::empty());
        match name.to_ascii_lowercase().as_str() {
            "namespaces" => {
                value.split(',').any(names_git)
                    && !value.split(',').filter_map(|name| name.strip_prefix('!')).any(names_git)
            }
            "valid-after" => parse_time(repo, value).is_some_and(|start| time >= start),
            "valid-before" => parse_time(repo, value).is_some_and(|end| time <= end),
            _ => false,
        }
    })
}

/// The first principal that the allowed signers give this key.
fn principal(repo: &Repo, key: &PublicKey, time: i64) -> Result<Option<BString>> {
    let file = repo.config.path("gpg.ssh.allowedSignersFile").map(|file| repo.location.top().join(file));
    let list = file.map(|file| repo.call.read_file(&file)).transpose()?.flatten().ok_or_else(|| {
        failed!("gpg.ssh.allowedSignersFile needs to be configured and exist for ssh signature verification")
    })?;
    let is_key = |text: &str| PublicKey::from_openssh(text).is_ok_and(|listed| listed.key_data() == key.key_data());
    for line in list.to_str_lossy().lines().map(str::trim).filter(|line| !line.starts_with('#')) {
        let words: Vec<&str> = line.split_ascii_whitespace().collect();
        let fits = match words[..] {
            [_, kind, data, ..] if is_key(&format!("{kind} {data}")) => true,
            [_, options, kind, data, ..] => is_key(&format!("{kind} {data}")) && options_allow(repo, options, time),
            _ => false,
        };
        if fits {
            let principals = quote::words(words[0].as_bytes()).unwrap_or_default();
            return Ok(principals.first().and_then(|all| all.split_str(",").next()).map(Into::into));
        }
    }
    Ok(None)
}

/// For `merge --verify-signatures`. Gives the signer.
pub fn require_signed(repo: &Repo, commit: crate::git::ObjectId) -> Result<BString> {
    let short = revision::abbreviate(repo, commit)?;
    if Signed::commit(&repo.objects.read(commit)?.1, repo.objects.hash).signature.is_empty() {
        return Err(fatal!("Commit {short} does not have a GPG signature."));
    }
    let signer = verify(repo, commit.to_string().as_str().into(), Kind::Commit, None, &mut std::io::sink());
    signer.map_err(|why| fatal!("Commit {short} has no good signature: {why}"))
}

/// Gives the signer. `report` is told whose key it is.
fn verify(
    repo: &Repo,
    name: &BStr,
    kind: Kind,
    shown: Option<&mut dyn Write>,
    report: &mut dyn Write,
) -> Result<BString> {
    let id = revision::resolve(repo, name)?.ok_or_else(|| failed!("{kind} '{name}' not found."))?;
    let signed = match repo.objects.read(id)? {
        (found, _) if found != kind => {
            return Err(failed!("{name}: cannot verify a non-{kind} object of type {found}."));
        }
        (Kind::Commit, data) => Signed::commit(&data, repo.objects.hash),
        (_, data) => Signed::tag(&data),
    };
    if signed.signature.is_empty() {
        return Err(failed!("no signature found"));
    } else if !signed.signature.starts_with(b"-----BEGIN SSH SIGNATURE-----") {
        return Err(
            failed!("'{name}' has no SSH signature, and any other kind takes a program to check").hint("use real Git")
        );
    }
    let signature = SshSig::from_pem(&signed.signature).map_err(|why| failed!("the signature is malformed: {why}"))?;
    let key = PublicKey::from(signature.public_key().clone());
    let signer = principal(repo, &key, signed.time())?;
    if let Some(out) = shown {
        out.write_all(&signed.payload)?;
    }
    key.verify(NAMESPACE, &signed.payload, &signature).map_err(|_| failed!("Could not verify signature."))?;
    let kind = match key.algorithm() {
        Algorithm::Ed25519 => "ED25519".into(),
        Algorithm::Rsa { .. } => "RSA".into(),
        Algorithm::Ecdsa { .. } => "ECDSA".into(),
        other => other.to_string(),
    };
    let whose = signer.as_ref().map(|signer| format!(" for {}", text::line(signer))).unwrap_or_default();
    writeln!(report, "Good \"git\" signature{whose} with {kind} key {}", key.fingerprint(HashAlg::Sha256))?;
    signer.ok_or_else(|| failed!("No principal matched."))
}

fn run(repo: &Repo, args: &Args, kind: Kind, out: &mut dyn Write) -> Result<u8> {
    if args.operands().is_empty() {
        return Err(crate::base::Error::usage(format!("usage: git verify-{kind} [-v] <{kind}>...")));
    }
    let mut outcome = 0;
    for name in args.operands() {
        let format = if kind == Kind::Tag { args.value("format") } else { None };
        let shown: Option<&mut dyn Write> =
            if args.flag("verbose") && format.is_none() { Some(&mut *out) } else { None };
        if let Err(error) = verify(repo, name, kind, shown, &mut std::io::stderr()) {
            std::io::stderr().write_all(error.report().as_bytes())?;
            outcome = status::FAILED;
        } else if let Some((format, id)) = format.zip(revision::resolve(repo, name)?) {
            let items = [Item::new(name.strip_prefix(b"refs/tags/").unwrap_or(name).into(), id)];
            let format = Format::parse(repo, format, false, Quoting::None)?;
            put!(out, format.line(&Lister::new(repo, &items), &items[0])?, "\n")?;
        }
    }
    Ok(outcome)
}
