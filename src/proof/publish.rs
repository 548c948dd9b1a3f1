//! Makes the proofs for a push that has been let through. Reads the log and the audit key.

use std::collections::BTreeSet;

use std::collections::HashSet;
use std::sync::Arc;

use super::statement::{Predicate, Statement, Step};
use super::steps::{self, Trail};
use super::{carrier, envelope};
use crate::approval::MAX_COMMITS;
use crate::audit::{Event, Keyring};
use crate::base::{Result, text};
use crate::broker::RepoStore;
use crate::git::objects::{Id, Kind, Purpose, Spool};
use crate::git::remote::push::{PROOF_REFS, Push, Standing, Update};
use crate::git::{ObjectId, Repo, revision};
use crate::policy::Policy;
use crate::sys;

#[derive(Default)]
pub struct Proofs {
    /// To be sent with the push's own.
    pub updates: Vec<Update>,
    /// For the caller.
    pub notice: Option<String>,
}

/// What one of the remote's refs gains.
struct Gain<'a> {
    update: &'a Update,
    tip: ObjectId,
    /// Newest first.
    commits: Vec<ObjectId>,
    /// Those of them that another ref of the remote has already.
    there_already: HashSet<ObjectId>,
}

/// A commit that several refs gain is listed for the first.
fn gains<'a>(push: &'a Push, repo: &Repo) -> Result<Vec<Gain<'a>>> {
    let commit = |id: Option<Id>| id.map_or(Ok(None), |id| repo.objects.peel(id.0, Some(Kind::Commit)));
    let known = repo.objects.commits_among(BTreeSet::from_iter(push.known()))?;
    let (mut gains, mut listed) = (Vec::new(), HashSet::new());
    for update in push.sending().filter(|update| !update.name.starts_with(PROOF_REFS.as_bytes())) {
        let Some(tip) = commit(update.new)? else { continue };
        let lacking = revision::range(repo, &[tip], &known)?;
        let mut commits = match commit(update.old)? {
            Some(old) => revision::range(repo, &[tip], &[old])?,
            None => lacking.clone(),
        };
        commits.retain(|id| listed.insert(*id));
        let lacking: HashSet<ObjectId> = lacking.into_iter().collect();
        let there_already = commits.iter().copied().filter(|id| !lacking.contains(id)).collect();
        gains.push(Gain { update, tip, commits, there_already });
    }
    Ok(gains)
}

impl Gain<'_> {
    /// Leaves out what is only merged in from the remote's other branches. Otherwise a commit that was slipped into `main`
    /// would be proven by the next approved push of any branch that has caught up with it.
    fn drop_others_work(&mut self, steps: &mut [Step]) {
        let Some((push, earlier)) = steps.split_last_mut() else { return };
        let on_record: HashSet<ObjectId> = earlier.iter().flat_map(|step| &step.commits).map(|id| id.0).collect();
        self.commits.retain(|id| !self.there_already.contains(id) || on_record.contains(id));
        push.commits = self.commits.iter().copied().map(Id).collect();
    }
}

/// `event` is the record of the push. From here on `repo` has the proofs' objects, in a spool that no plan applies.
pub fn for_push(store: &RepoStore, policy: &Policy, event: &Event, push: &Push, repo: &mut Repo) -> Result<Proofs> {
    let (mut proofs, mut room) = (Proofs::default(), MAX_COMMITS);
    let mut gains = gains(push, repo)?;
    for gain in &mut gains {
        if gain.commits.len() > room {
            proofs.notice = Some(format!("only the newest {MAX_COMMITS} commits of this push have a proof"));
        }
        gain.commits.truncate(room);
        room -= gain.commits.len();
    }
    gains.retain(|gain| !gain.commits.is_empty());
    if gains.is_empty() {
        return Ok(proofs);
    }

    let (keyring, now) = (Keyring::of(&store.home), sys::now());
    let mut trails = Vec::new();
    for gain in &gains {
        let mut trail = Trail::of(&gain.commits);
        trail.add_push(event, &text::time(now), &gain.commits);
        trails.push(trail);
    }
    steps::follow(&mut trails, &store.log(), &keyring.history()?)?;

    let spool = Spool::in_folder(&store.folder);
    for (id, ..) in repo.objects.spool.listing() {
        spool.adopt(&repo.objects.spool, id, Purpose::Content)?;
    }
    repo.objects.spool = Arc::new(spool);
    let key = keyring.current()?;
    for (mut gain, trail) in gains.into_iter().zip(trails) {
        let mut steps = trail.into_steps();
        if !policy.protects(&gain.update.name) {
            gain.drop_others_work(&mut steps);
        }
        if gain.commits.is_empty() {
            continue;
        }
        let reference = gain.update.name.to_string();
        let predicate = Predicate { key: key.public().to_openssh()?, reference, tip: Id(gain.tip), steps };
        let envelope = envelope::seal(&key, &serde_json::to_vec(&Statement::new(&gain.commits, predicate))?)?;
        if envelope.len() as u64 > carrier::MAX_BYTES {
            return Err(fatal!("the proof for {} would be over {} MiB", gain.update.name, carrier::MAX_BYTES >> 20)
                .hint("nothing was sent; push its commits in parts"));
        }
        proofs.updates.push(Update {
            name: carrier::name(gain.tip, &envelope).into(),
            source: None,
            old: None,
            new: Some(Id(carrier::wrap(&repo.objects, gain.tip, &envelope, now)?)),
            forced: false,
            standing: Standing::Send,
            range: String::new(),
            tracking: None,
        });
    }
    Ok(proofs)
}
