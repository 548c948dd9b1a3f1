//! Reads an operation's words, and runs the verb that they name.

use std::path::Path;
use std::sync::Arc;

use crate::base::Result;
use crate::git::Repo;
use crate::git::objects::Spool;
use crate::git::operation::{Aids, Operation};
use crate::git::plan::Planned;
use crate::git::planner::Planner;
use crate::git::verbs::{self, Route};

impl Operation {
    /// The repository that it is about, which need not exist yet.
    pub fn open(&self) -> Result<Repo> {
        let (verb, args) = verbs::parse(&self.call.words)?;
        match (verb.route)(&args) {
            Route::Create(open, _) if self.call.fence.is_none() || self.call.enters_submodules() => {
                open(&self.call, &args)
            }
            _ => Repo::discover(&self.call)?.ok_or_else(Repo::missing),
        }
    }

    /// Large objects wait in `scratch`.
    pub fn plan(&self, scratch: &Path, aids: Aids<'_>) -> Result<Planned> {
        let (planner, verb, outcome) = self.draft(scratch, aids)?;
        planner.finish(verb, outcome)
    }

    /// Runs the verb. Gives its planner, its name and what it returned.
    pub(super) fn draft(&self, scratch: &Path, aids: Aids<'_>) -> Result<(Planner, &'static str, Result)> {
        let (verb, args) = verbs::parse(&self.call.words)?;
        let (Route::Plan(plan) | Route::Create(_, plan)) = (verb.route)(&args) else {
            return Err(fatal!("'git {}' changes nothing, so there is nothing to plan", verb.name));
        };
        let mut repo = self.open()?;
        (repo.objects.spool, repo.call.cache) = (Arc::new(Spool::in_folder(scratch)), aids.cache.map(Into::into));
        if let Some(index) = aids.index.filter(|index| index.is_current(&repo.location.index_path())) {
            repo.index = index.into();
        }
        repo.objects.halt = self.context.halt.clone();
        let mut planner = Planner::for_operation(repo, self, aids.hooks_told);
        planner.commit_verb = verbs::staging::commit_with;
        // Git too makes a rebase's commits without hooks.
        if verb.name == "rebase" {
            planner.forgo_hooks();
        }
        let outcome = verb.admit(&mut planner, &args).and_then(|()| plan(&mut planner, &args));
        Ok((planner, verb.name, outcome))
    }
}
