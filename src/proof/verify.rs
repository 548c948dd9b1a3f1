//! Says of each commit whether a person has approved it, or why it may pass without. It only reads.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use bstr::BString;

use super::carrier;
use super::fetch::{ProofRef, Supply};
use super::replay::{Change, Likeness, Replayer};
use super::signed::{self, Signed};
use super::statement::{Statement, Step};
use super::trust::{Consent, Flaw, Trust};
use crate::approval::Signers;
use crate::base::Result;
use crate::git::{ObjectId, Repo, revision};

/// What passes besides an approved commit.
pub struct Accepting {
    /// Commits that these people have signed.
    pub signed_by: Option<Signers>,
    pub squashes: bool,
    pub rebases: bool,
    pub merges: bool,
}

/// A step of a proof that holds, as it bears on one commit.
#[derive(Clone)]
pub struct Passage {
    pub proof: BString,
    pub step: Rc<Step>,
    /// The name and key of each person whose approval holds for the commit.
    pub approvers: Vec<(String, String)>,
    /// One of those approvals has format 1.
    pub is_format_1: bool,
    /// Why the step's other approvals don't count.
    pub objections: Vec<String>,
}

pub enum Basis {
    Approved,
    Signed(String),
    /// Of these commits, oldest first.
    Squash(Vec<ObjectId>),
    Rebase(ObjectId),
    Merge,
    /// What was found against it.
    Unproven(Vec<String>),
}

pub struct Finding {
    pub commit: ObjectId,
    pub subject: BString,
    pub basis: Basis,
    /// The step that wrote it, and then those that wrote what it was made from.
    pub makers: Vec<Rc<Step>>,
    /// Oldest first. For a squash or a rebase, these and the makers are those of the original commits.
    pub passages: Vec<Passage>,
}

pub struct Report {
    /// In the order of the commits that were given.
    pub findings: Vec<Finding>,
    /// The proofs that don't hold and may have been meant for one of the commits, each with the reason.
    pub rejected: Vec<(BString, String)>,
}

impl Report {
    pub fn passes(&self) -> bool {
        self.findings.iter().all(Finding::passes)
    }
}

impl Finding {
    pub fn passes(&self) -> bool {
        !matches!(self.basis, Basis::Unproven(_))
    }
}

/// All that the proofs so far have shown.
#[derive(Default)]
struct Knowledge {
    passages: HashMap<ObjectId, Vec<Passage>>,
    /// By commit, the earliest step that wrote it.
    makers: HashMap<String, Rc<Step>>,
    tips: BTreeSet<ObjectId>,
    flaws: Vec<(BString, Flaw)>,
}

impl Knowledge {
    fn read(&mut self, repo: &Repo, trust: &Trust, proofs: Vec<ProofRef>) {
        for (name, id) in proofs {
            let bytes = carrier::unwrap(&repo.objects, id).map_err(|why| Flaw { why, commits: Vec::new() });
            match bytes.and_then(|bytes| trust.open(&name, &bytes)) {
                Ok(statement) => self.learn(trust, &name, statement),
                Err(flaw) => self.flaws.push((name, flaw)),
            }
        }
    }

    fn learn(&mut self, trust: &Trust, proof: &BString, statement: Statement) {
        let subjects: HashSet<ObjectId> = statement.commits().collect();
        self.tips.insert(statement.predicate.tip.0);
        for step in statement.predicate.steps.into_iter().map(Rc::new) {
            for commit in step.made.keys() {
                self.makers.entry(commit.clone()).or_insert_with(|| step.clone());
            }
            let consents: Vec<_> = step.approvals.iter().map(|approval| trust.consent(&step, approval)).collect();
            for commit in step.commits.iter().map(|id| id.0).filter(|id| subjects.contains(id)) {
                self.passages.entry(commit).or_default().push(passage(proof, &step, &consents, commit));
            }
        }
    }

    fn is_approved(&self, commit: ObjectId) -> bool {
        self.passages.get(&commit).is_some_and(|all| all.iter().any(|passage| !passage.approvers.is_empty()))
    }

    /// `originals` are the commits whose story is told.
    fn finding(&self, repo: &Repo, commit: ObjectId, basis: Basis, originals: &[ObjectId]) -> Result<Finding> {
        let (mut makers, mut traced) = (Vec::new(), HashSet::new());
        let mut pending: Vec<String> = originals.iter().rev().map(ToString::to_string).collect();
        while let Some(id) = pending.pop() {
            if let Some(maker) = self.makers.get(&id).filter(|_| traced.insert(id.clone())) {
                pending.extend(maker.made.get(&id).into_iter().flatten().cloned());
                makers.push(maker.clone());
            }
        }
        let mut passages: Vec<Passage> =
            originals.iter().filter_map(|id| self.passages.get(id)).flatten().cloned().collect();
        passages.sort_by(|one, other| one.step.time.cmp(&other.step.time));
        // Each later push of a commit tells its earlier steps again.
        let mut told = HashSet::new();
        passages.retain(|passage| told.insert((passage.step.request.clone(), passage.approvers.len())));
        Ok(Finding { commit, subject: repo.commit(commit)?.subject(), basis, makers, passages })
    }
}

fn passage(proof: &BString, step: &Rc<Step>, consents: &[Result<Consent<'_>>], commit: ObjectId) -> Passage {
    let (mut approvers, mut objections, mut is_format_1) = (Vec::new(), Vec::new(), false);
    for consent in consents {
        match consent {
            Err(why) => objections.push(why.to_string()),
            Ok(Consent { approval, commits: Some(named) }) if !named.contains(commit.to_string().as_str()) => {
                objections.push(format!("the approval of '{}' is for other commits", approval.approver));
            }
            Ok(Consent { approval, commits }) => {
                approvers.push((approval.approver.clone(), approval.key.clone()));
                is_format_1 |= commits.is_none();
            }
        }
    }
    Passage { proof: proof.clone(), step: step.clone(), approvers, is_format_1, objections }
}

struct Judge<'a> {
    repo: &'a Repo,
    knowledge: &'a Knowledge,
    accepting: &'a Accepting,
    replayer: Replayer,
}

impl<'a> Judge<'a> {
    fn new(repo: &'a Repo, knowledge: &'a Knowledge, accepting: &'a Accepting) -> Result<Self> {
        Ok(Self { repo, knowledge, accepting, replayer: Replayer::new(repo)? })
    }

    /// What needs no other commit's proof.
    fn by_itself(&self, commit: ObjectId) -> Result<Basis> {
        if self.knowledge.is_approved(commit) {
            return Ok(Basis::Approved);
        }
        let mut objections = Vec::new();
        if let Some(people) = &self.accepting.signed_by {
            match signed::check(&self.repo.objects, commit, people)? {
                Signed::By(name) => return Ok(Basis::Signed(name)),
                Signed::Unacceptable(why) => objections.push(why),
                Signed::No => {}
            }
        }
        if self.repo.commit(commit)?.parents.len() > 1 {
            if !self.accepting.merges {
                objections.push("it is a merge; see --accept merge".into());
            } else if self.replayer.is_plain_merge(commit)? {
                return Ok(Basis::Merge);
            } else {
                objections.push("it is more than the clean merge of two parents".into());
            }
        }
        Ok(Basis::Unproven(objections))
    }

    /// Whether `own` is exactly the change `proven`, which `originals` make. If only nearly so, it says why not.
    fn is_copy(
        &self,
        own: Change,
        proven: Change,
        originals: &[ObjectId],
        objections: &mut Vec<String>,
    ) -> Result<bool> {
        objections.push(match self.replayer.compare(own, proven)? {
            Likeness::Different => return Ok(false),
            Likeness::Repeated(earlier) => {
                format!("it replays the proof of {}, whose change {earlier} had made already", proven.tip)
            }
            Likeness::Exact => match self.first_unproven(originals)? {
                None => return Ok(true),
                Some(original) => format!("it has the change of {original}, which is not approved"),
            },
        });
        Ok(false)
    }

    fn as_rebase(&self, own: Change, objections: &mut Vec<String>) -> Result<Option<ObjectId>> {
        for original in self.replayer.by_likelihood(own, self.knowledge.passages.keys().copied())? {
            if let Some(proven) = self.replayer.change_of(original)?
                && self.is_copy(own, proven, &[original], objections)?
            {
                return Ok(Some(original));
            }
        }
        Ok(None)
    }

    /// The commits that it squashes, oldest first. They end where a push did.
    fn as_squash(&self, own: Change, objections: &mut Vec<String>) -> Result<Option<Vec<ObjectId>>> {
        for tip in self.replayer.by_likelihood(own, self.knowledge.tips.iter().copied())? {
            let [base] = revision::merge_bases(self.repo, own.base, &[tip])?[..] else { continue };
            let originals: Vec<ObjectId> = revision::range(self.repo, &[tip], &[base])?.into_iter().rev().collect();
            if self.is_copy(own, Change { base, tip }, &originals, objections)? {
                return Ok(Some(originals));
            }
        }
        Ok(None)
    }

    fn first_unproven(&self, commits: &[ObjectId]) -> Result<Option<ObjectId>> {
        for commit in commits {
            if let Basis::Unproven(_) = self.by_itself(*commit)? {
                return Ok(Some(*commit));
            }
        }
        Ok(None)
    }

    fn judge(&self, commit: ObjectId) -> Result<Finding> {
        let mut objections = match self.by_itself(commit)? {
            Basis::Unproven(objections) => objections,
            basis => return self.knowledge.finding(self.repo, commit, basis, &[commit]),
        };
        if let Some(own) = self.replayer.change_of(commit)? {
            if self.accepting.rebases
                && let Some(original) = self.as_rebase(own, &mut objections)?
            {
                return self.knowledge.finding(self.repo, commit, Basis::Rebase(original), &[original]);
            }
            if self.accepting.squashes
                && let Some(originals) = self.as_squash(own, &mut objections)?
            {
                return self.knowledge.finding(self.repo, commit, Basis::Squash(originals.clone()), &originals);
            }
        }
        objections.dedup();
        self.knowledge.finding(self.repo, commit, Basis::Unproven(objections), &[commit])
    }
}

pub fn verify(
    repo: &mut Repo,
    commits: &[ObjectId],
    supply: &mut Supply,
    trust: &Trust,
    accepting: &Accepting,
) -> Result<Report> {
    repo.objects.checked = true;
    for commit in commits {
        if repo.shallow()?.contains(commit) && !repo.objects.commit(*commit)?.parents.is_empty() {
            return Err(fatal!("this clone is shallow, and ends at {commit}, inside the range")
                .hint("run `git fetch --unshallow` first"));
        }
    }
    let wanted: HashSet<ObjectId> = commits.iter().copied().collect();
    let is_named_for_one = |name: &[u8]| carrier::tip_in(name).is_some_and(|tip| wanted.contains(&tip));
    let mut knowledge = Knowledge::default();
    let proofs = supply.take(repo, is_named_for_one)?;
    knowledge.read(repo, trust, proofs);
    // The other proofs bring the commits of every branch that there has been, so they are fetched only if need be.
    let judge = Judge::new(repo, &knowledge, accepting)?;
    if judge.first_unproven(commits)?.is_some() {
        let proofs = supply.take(repo, |_| true)?;
        knowledge.read(repo, trust, proofs);
    }

    let judge = Judge::new(repo, &knowledge, accepting)?;
    let findings: Vec<Finding> = commits.iter().map(|commit| judge.judge(*commit)).collect::<Result<_>>()?;
    // The originals of a squash that failed are not known, so any proof could have been theirs.
    let could_be_any = (accepting.squashes || accepting.rebases) && !findings.iter().all(Finding::passes);
    let mut rejected = Vec::new();
    for (name, flaw) in &knowledge.flaws {
        let is_about_one = flaw.commits.is_empty() || flaw.commits.iter().any(|id| wanted.contains(id));
        if could_be_any || is_about_one || is_named_for_one(name) {
            rejected.push((name.clone(), flaw.why.to_string()));
        }
    }
    Ok(Report { findings, rejected })
}
