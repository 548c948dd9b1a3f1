//! The repository that a check runs in: one commit of the planned tree, and nothing else of the real one.
//! So a result depends on the tree alone, and holds for any commit that has it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use crate::base::Result;
use crate::cell::scaffold::{self, Builder};
use crate::git::identity::Signature;
use crate::git::lfs::{self, Pointer};
use crate::git::objects::{Commit, Kind, Spool};
use crate::git::repo::{Location, Target};
use crate::git::{Invocation, Repo};
use crate::sys::Home;
use crate::tools::git::runners::CheckJob;

const BRANCH: &str = "refs/heads/ztac-check";

/// Fills the empty folder `top`. The records of that are kept beside it, and go with it.
pub fn check_out(job: &CheckJob<'_>, top: &Path) -> Result {
    let (from, scratch) = (&job.repo.objects, top.parent().unwrap_or(top));
    let location = Location::new(&top.join(".git"), Some(top));
    let mut repo = Repo::unmade(&Invocation::default(), location.clone(), from.hash)?;
    repo.objects.spool = Arc::new(Spool::in_folder(scratch));
    let mut ids = BTreeSet::new();
    from.gather_roots([job.tree], &mut ids)?;
    for id in ids {
        let (kind, data) = from.read(id)?;
        repo.objects.write(kind, &data)?;
        Pointer::parse(&data).map_or(Ok(()), |pointer| lfs::copy(&repo, job.repo, pointer))?;
    }
    let nobody = Signature::parse(b"ztac <ztac@localhost> 0 +0000");
    let commit = Commit::new(job.tree, Vec::new(), nobody.clone(), nobody, "The planned tree\n".into());
    let commit = repo.objects.write(Kind::Commit, &commit.to_bytes())?;

    let head = Target::Symbolic(BRANCH.into());
    let mut blueprint = scaffold::empty("make a repository for a check".into(), from.hash, head, Vec::new());
    blueprint.refs.insert(BRANCH.into(), Some(Target::Id(commit)));
    blueprint.lfs = lfs::additions(&repo);
    blueprint.spool = Some(repo.objects.spool);
    let builder = Builder::new(&Home::at(scratch.join("records")))?;
    builder.build(&location, blueprint)?;
    builder.check_out(&location, "check out the planned tree".into(), None, Default::default())
}
