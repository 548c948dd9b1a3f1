//! Finds in the log what has happened to one commit.
//!
//! Who made it, and from what, is in the records themselves. Which refs gained it is worked out from their old
//! and new values, and so needs those commits.

use std::collections::{BTreeSet, HashMap};

use bstr::ByteSlice;
use serde::Serialize;
use serde_json::{Value, json};

use super::phrases;
use crate::audit::{Log, Outcome, Record, RefMove};
use crate::base::{Bytes, Result, text};
use crate::git::objects::Kind;
use crate::git::{ObjectId, Repo, revision};

/// Of the steps, and of the commits that it was made from.
const MAX_LISTED: usize = 1000;
const MIN_DIGITS: usize = 4;

/// What each view in JSON says of a record.
pub fn brief(record @ Record { event, .. }: &Record) -> Value {
    json!({
        "sequence": record.sequence, "time": record.time, "id": event.id, "cell": event.cell, "mode": event.mode,
        "outcome": event.outcome, "command": event.command, "decision": event.decision, "rule": event.rule,
        "approvers": phrases::approvers(event), "grant": event.grant.as_ref().map(|grant| &grant.id),
        "checks": Vec::from_iter(event.checks.iter().map(|check| json!({"name": check.name, "status": check.status}))),
    })
}

#[derive(Serialize)]
pub struct Step {
    #[serde(flatten)]
    record: Value,
    /// The refs here that gained the commit, those of a remote that did, and those that lost it.
    pub gained: Vec<String>,
    pub pushed: Vec<String>,
    pub lost: Vec<String>,
    /// The refs of a remote that it was sent to with no answer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub maybe_pushed: Vec<String>,
    /// Who did it and on whose word, and the record's heading.
    #[serde(skip)]
    pub phrases: [String; 2],
    #[serde(skip)]
    pub sequence: u64,
}

impl Step {
    fn of(record @ Record { sequence, time, event, .. }: &Record) -> Self {
        let cell = match event.outcome {
            Outcome::Outside => "outside the gateway".into(),
            _ => format!("by {} ({})", event.cell, event.mode),
        };
        let who = Vec::from_iter([cell].into_iter().chain(phrases::authority(event)).chain(phrases::checks(event)))
            .join(", ");
        let heading = format!("{sequence}  {time}  {}  {}", event.id, text::command(&event.command));
        let (gained, pushed, lost, maybe_pushed) = Default::default();
        Self { record: brief(record), gained, pushed, lost, maybe_pushed, phrases: [who, heading], sequence: *sequence }
    }
}

#[derive(Serialize)]
pub struct Origin {
    pub commit: String,
    pub subject: Option<Bytes>,
    pub from: Vec<String>,
    /// The first record that wrote it.
    pub made: Option<Step>,
}

#[derive(Serialize)]
pub struct Story {
    #[serde(flatten)]
    pub origin: Origin,
    /// Oldest first.
    pub steps: Vec<Step>,
    /// What it was made from, and so on back.
    pub sources: Vec<Origin>,
    /// How many steps and sources there are besides.
    pub omitted: usize,
}

/// Which commits lead to one commit. No commit is read twice, however many records there are.
struct Descendants<'a> {
    repo: &'a Repo,
    known: HashMap<ObjectId, bool>,
    target: ObjectId,
}

impl<'a> Descendants<'a> {
    fn of(repo: &'a Repo, target: ObjectId) -> Self {
        let parents = repo.objects.commit(target).map(|commit| commit.parents).unwrap_or_default();
        Self { repo, known: parents.into_iter().map(|id| (id, false)).chain([(target, true)]).collect(), target }
    }

    /// Whether a ref with this value leads to the commit, if that can be told.
    fn holds(&mut self, value: &Option<Bytes>) -> Result<Option<bool>> {
        let Some(value) = value else { return Ok(Some(false)) };
        let (objects, Some(id)) = (&self.repo.objects, ObjectId::from_hex(value).ok()) else { return Ok(None) };
        if let Some(known) = self.known.get(&id) {
            return Ok(Some(*known));
        }
        if id.kind() != objects.hash || !objects.has(id) {
            return Ok(None);
        }
        let Some(tip) = objects.peel(id, Some(Kind::Commit))?.filter(|_| objects.has(self.target)) else {
            return Ok(Some(false));
        };
        // Parents are missing where history is shallow.
        let parents =
            |id| Ok::<_, crate::base::Error>(if objects.has(id) { objects.commit(id)?.parents } else { vec![] });
        let mut path = vec![(tip, parents(tip)?)];
        while let Some((id, own)) = path.last() {
            let holds = *id == self.target || own.iter().any(|parent| self.known.get(parent) == Some(&true));
            match own.iter().find(|parent| !holds && !self.known.contains_key(*parent)) {
                Some(&next) => path.push((next, parents(next)?)),
                None => {
                    self.known.insert(*id, holds);
                    path.pop();
                }
            }
        }
        Ok(self.known.get(&tip).copied())
    }
}

fn made_needle(start: &str) -> Vec<String> {
    vec![format!("{{\"id\":\"{start}")]
}

/// The commit that `name` stands for. One that is not here, such as an isolated cell's, is looked for in the log.
pub fn identify(repo: &Repo, log: &Log, name: &[u8]) -> Result<ObjectId> {
    let is_digits = name.len() >= MIN_DIGITS && name.iter().all(u8::is_ascii_hexdigit);
    if !is_digits || revision::resolve(repo, name)?.is_some_and(|id| repo.objects.has(id)) {
        return revision::require(repo, name, Kind::Commit);
    }
    let (start, mut found) = (name.to_str_lossy().to_lowercase(), BTreeSet::new());
    for entry in log.entries(0, made_needle(&start))? {
        found.extend(entry?.record.event.made.into_iter().map(|made| made.id).filter(|id| id.starts_with(&start)));
        if found.len() > 1 {
            return Err(failed!("several commits on record start with '{start}'").hint("give more of the id"));
        }
    }
    ObjectId::from_hex(found.first().unwrap_or(&start).as_bytes())
        .map_err(|_| failed!("no commit here or on record starts with '{start}'").hint("check the id"))
}

impl Story {
    pub fn of(repo: &Repo, log: &Log, commit: ObjectId) -> Result<Self> {
        let unknown = |commit: String| {
            let object = ObjectId::from_hex(commit.as_bytes()).ok().filter(|id| id.kind() == repo.objects.hash);
            let subject = object.and_then(|id| repo.objects.commit(id).ok()).map(|commit| commit.subject().into());
            Origin { commit, subject, from: Vec::new(), made: None }
        };
        let (mut origins, mut omitted) = (vec![unknown(commit.to_string())], 0);
        // A commit is made after its sources, so one pass from the end finds them all.
        for entry in log.entries_back(vec!["\"made\":".into()])? {
            let record = entry?.record;
            for made in record.event.made.iter().rev().filter(|_| record.event.outcome == Outcome::Applied) {
                let Some(origin) = origins.iter_mut().find(|origin| origin.commit == made.id) else { continue };
                origin.subject.get_or_insert_with(|| made.subject.clone());
                (origin.from, origin.made) = (made.from.clone(), Some(Step::of(&record)));
                for source in &made.from {
                    match origins.iter().any(|origin| origin.commit == *source) {
                        true => {}
                        false if origins.len() > MAX_LISTED => omitted += 1,
                        false => origins.push(unknown(source.clone())),
                    }
                }
            }
        }
        let mut story = Self { origin: origins.remove(0), steps: Vec::new(), sources: origins, omitted };
        story.follow(log, &mut Descendants::of(repo, commit)).map(|()| story)
    }

    fn follow(&mut self, log: &Log, descendants: &mut Descendants<'_>) -> Result {
        let birth = self.origin.made.as_ref().map(|step| step.sequence);
        let (mut holders, mut places) = (BTreeSet::new(), BTreeSet::new());
        for entry in log.entries(0, vec!["\"refs\":[{".into()])? {
            let record @ Record { event, .. } = &entry?.record;
            if ![Outcome::Applied, Outcome::Outside, Outcome::Unknown].contains(&event.outcome) {
                continue;
            }
            let (is_birth, mut step) = (birth == Some(record.sequence), None);
            let mut reached = Vec::new();
            for (at, (name, RefMove { name: own, old, new })) in phrases::moves(event).enumerate() {
                let remote = event.pushed.as_ref().filter(|_| at >= event.refs.len()).map(|pushed| &pushed.url);
                // A switch moves HEAD and no work, and a push moves its tracking refs in passing.
                let is_head = own.0 == "HEAD" && (is_birth || event.outcome == Outcome::Outside);
                if !(own.starts_with(b"refs/") || is_head) || (remote.is_none() && event.pushed.is_some()) {
                    continue;
                }
                let gains = match (descendants.holds(old)?, descendants.holds(new)?) {
                    // Every later branch holds an old commit, which is news only the first time.
                    _ if old.is_none() && places.contains(&remote.cloned()) => continue,
                    (Some(false), Some(true)) => true,
                    (None, Some(true)) if is_birth || remote.is_some() => true,
                    _ if event.outcome == Outcome::Unknown => continue,
                    (_, Some(false)) if holders.remove(&name) => false,
                    _ => continue,
                };
                let step = step.get_or_insert_with(|| Step::of(record));
                if event.outcome == Outcome::Unknown {
                    step.maybe_pushed.push(name);
                    continue;
                }
                match remote {
                    _ if !gains => step.lost.push(name.clone()),
                    Some(_) => step.pushed.push(name.clone()),
                    None => step.gained.push(name.clone()),
                }
                holders.extend(gains.then_some(name));
                reached.extend((gains && !is_birth).then(|| remote.cloned()));
            }
            places.extend(reached);
            match step {
                Some(step) if is_birth => self.origin.made = Some(step),
                Some(_) if self.steps.len() >= MAX_LISTED => self.omitted += 1,
                step => self.steps.extend(step),
            }
        }
        Ok(())
    }
}
