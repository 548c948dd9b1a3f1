//! The one place where a commit object is made.

use bstr::{BStr, BString, ByteSlice};

use crate::audit::Made;
use crate::base::Result;
use crate::git::args::Args;
use crate::git::objects::{Commit, HashKind, Kind};
use crate::git::planner::Planner;
use crate::git::signer::Signer;
use crate::git::{ObjectId, Repo};

/// Whether a commit is to be signed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Signing {
    /// As `commit.gpgSign` says.
    #[default]
    Configured,
    /// Git signs no stash or note, and in `commit-tree` only on request.
    Never,
    Requested,
}

impl Signing {
    /// For the grammar of a verb that calls [`Self::from_args`].
    pub const OPTIONS: &str = "S,gpg-sign=?";

    pub fn from_args(args: &Args) -> Self {
        args.toggle("gpg-sign").map_or(Self::Configured, |on| if on { Self::Requested } else { Self::Never })
    }

    /// How to pass the choice on to `git commit`.
    pub fn option(self) -> Option<&'static str> {
        match self {
            Self::Configured => None,
            Self::Never => Some("--no-gpg-sign"),
            Self::Requested => Some("--gpg-sign"),
        }
    }

    /// Fails if a signature is wanted and can't be had.
    pub fn signer(self, planner: &Planner) -> Result<Option<Signer>> {
        match self {
            Self::Never => Ok(None),
            Self::Requested => planner.signer_for(Some("-S")),
            Self::Configured => {
                planner.signer_for(planner.repo.config.bool_or("commit.gpgSign", false)?.then_some("commit.gpgSign"))
            }
        }
    }
}

/// The encoding of new messages, unless it is UTF-8.
pub fn commit_encoding(repo: &Repo) -> Option<&BStr> {
    let is_utf8 = |name: &&BStr| name.eq_ignore_ascii_case(b"utf-8") || name.eq_ignore_ascii_case(b"utf8");
    repo.config.string("i18n.commitEncoding").filter(|name| !is_utf8(name))
}

/// Takes each byte that is no part of a UTF-8 character for Latin-1, as Git does.
fn repair_utf8(bytes: &[u8]) -> BString {
    let is_noncharacter = |c: char| u32::from(c) & 0xfffe == 0xfffe || ('\u{fdd0}'..='\u{fdef}').contains(&c);
    let mut text = String::with_capacity(bytes.len());
    for (start, end, c) in bytes.char_indices() {
        let raw = &bytes[start..end];
        if raw.is_utf8() && !is_noncharacter(c) {
            text.push(c);
        } else {
            text.extend(raw.iter().copied().map(char::from));
        }
    }
    text.into()
}

/// Adds a commit to the plan, and moves no ref. Its message must be in `i18n.commitEncoding`.
pub fn write_commit(planner: &mut Planner, commit: Commit, signing: Signing) -> Result<ObjectId> {
    let subject = commit.subject();
    let id = store_commit(planner, commit, signing)?;
    planner.made.push(Made::new(id.to_string(), &subject));
    Ok(id)
}

/// Says which commits the one that was written last amends, copies or squashes.
pub fn made_from(planner: &mut Planner, sources: impl IntoIterator<Item = ObjectId>) {
    let Some(made) = planner.made.last_mut() else { return };
    for source in sources.into_iter().map(|id| id.to_string()) {
        if source != made.id && !made.from.contains(&source) {
            made.from.push(source);
        }
    }
}

fn store_commit(planner: &mut Planner, mut commit: Commit, signing: Signing) -> Result<ObjectId> {
    // Reads know the empty tree without its being stored, but `git fsck` wants it there.
    if commit.tree == planner.repo.objects.empty_tree() {
        planner.repo.objects.write(crate::git::objects::Kind::Tree, b"")?;
    }
    let signer = signing.signer(planner)?;
    if commit.message.contains(&0) {
        return Err(fatal!("a NUL byte in commit log message not allowed"));
    }
    // A signature that was copied from another commit would be a false one.
    commit.extra_headers.retain(|(name, _)| name != "gpgsig" && name != "gpgsig-sha256");
    commit.encoding = commit_encoding(&planner.repo).map(Into::into);
    let typed = commit.to_bytes();
    let stored = if commit.encoding.is_none() { repair_utf8(&typed) } else { typed.clone() };
    if stored != typed {
        put!(
            planner.err,
            "warning: the commit message is not UTF-8, so it was read as Latin-1; see i18n.commitEncoding\n"
        )?;
    }
    let Some(signer) = signer else { return planner.repo.objects.write(Kind::Commit, &stored) };
    let name = if planner.repo.objects.hash == HashKind::Sha256 { "\ngpgsig-sha256 " } else { "\ngpgsig " };
    let (headers, message) = stored.split_at(stored.find("\n\n").unwrap_or(stored.len()));
    let signature = planner.sign(&signer, &stored)?.trim_end().replace('\n', "\n ");
    planner.repo.objects.write(Kind::Commit, &cat!(headers, name, signature, message))
}
