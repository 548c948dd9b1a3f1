//! The commands that rebuild a history's shape: label, reset and merge.

use bstr::{BString, ByteSlice};

use super::pick::conflict;
use super::{Flow, LABELS, Rebase};
use crate::base::Result;
use crate::git::identity::Role;
use crate::git::merge::{self, Merged};
use crate::git::message::{Signing, made_from, without_leading_blanks, write_commit};
use crate::git::objects::{Commit, Kind};
use crate::git::planner::Planner;
use crate::git::repo::Target;
use crate::git::sequencer::outcome::stop_with;
use crate::git::sequencer::replay::Replay;
use crate::git::sequencer::todo::{Line, Reuse};
use crate::git::{ObjectId, revision};

pub const NEW_ROOT: &str = "[new root]";

/// The empty commit that HEAD rests on until a new root commit replaces it.
pub fn root_stand_in(planner: &mut Planner) -> Result<ObjectId> {
    let (author, committer) = (planner.repo.identity(Role::Author)?, planner.repo.identity(Role::Committer)?);
    let commit = Commit::new(planner.repo.objects.empty_tree(), Vec::new(), author, committer, "".into());
    write_commit(planner, commit, Signing::Never)
}

impl Rebase<'_> {
    pub(super) fn label(&mut self, label: &[u8]) -> Result {
        let (name, head) = (cat!(LABELS, label), self.head()?);
        self.ledger.append("refs-to-delete", &cat!(name, "\n"));
        self.planner.set_ref(&name, Some(Target::Id(head)))
    }

    /// The commit that a label or any other revision names, and what to call it.
    fn find(&self, label: &[u8]) -> Result<(ObjectId, BString)> {
        let (repo, name) = (&self.planner.repo, cat!(LABELS, label));
        if let Some(id) = repo.ref_id(&name)? {
            return Ok((id, name));
        }
        let id = revision::resolve_as(repo, label, Kind::Commit)?;
        Ok((id.ok_or_else(|| failed!("could not resolve '{}'", label.as_bstr()))?, label.into()))
    }

    pub(super) fn reset(&mut self, rest: &[u8]) -> Result {
        let (label, id) = if rest.starts_with(NEW_ROOT.as_bytes()) {
            let id = self.ledger.id("squash-onto")?.map_or_else(|| root_stand_in(self.planner), Ok)?;
            self.ledger.set_line("squash-onto", id);
            (NEW_ROOT.as_bytes(), id)
        } else {
            let label = rest.fields().next().unwrap_or_default();
            (label, self.find(label)?.0)
        };
        self.move_head(id, &cat!(self.action("reset"), ": '", label, "'"))
    }

    pub(super) fn merge(&mut self, line: &Line) -> Result<Flow> {
        let (labels, remark) = line.rest.split_once_str(" # ").unwrap_or((&line.rest, b""));
        let heads: Vec<(ObjectId, BString)> = labels.fields().map(|label| self.find(label)).collect::<Result<_>>()?;
        let parents = match (self.base()?, heads.as_slice()) {
            (None, [(only, _)]) => return self.fast_forward(*only).map(|()| Flow::Go),
            (Some(head), [_, ..]) => std::iter::once(head).chain(heads.iter().map(|(id, _)| *id)).collect::<Vec<_>>(),
            _ => return Err(failed!("cannot merge '{}' here", labels.as_bstr())),
        };
        let repo = &self.planner.repo;
        let model = line.commit.map(|id| Replay::of(repo, id, Some(1))).transpose()?;
        let (author, message) = match &model {
            Some(model) => (model.commit.author.clone(), model.message().into()),
            None if remark.is_empty() => {
                let kind = if heads.len() > 1 { "branches" } else { "branch" };
                (repo.identity(Role::Author)?, cat!("Merge ", kind, " '", labels.trim(), "'\n"))
            }
            None => (repo.identity(Role::Author)?, cat!(without_leading_blanks(remark), "\n")),
        };
        if let Some(model) =
            model.as_ref().filter(|model| model.commit.parents == parents && !self.settings.rewrites_all())
        {
            self.fast_forward(model.id)?;
        } else if heads.len() > 1 || !revision::is_ancestor(repo, parents[1], parents[0])? {
            let merged = self.merge_heads(parents[0], &heads)?;
            let commit = Commit::new(merged.tree, parents, author.clone(), author, message);
            if !merged.clean {
                return self.stop_in_merge(line, model.as_ref(), &commit, &merged);
            }
            self.record(commit, "pick")?;
            made_from(self.planner, line.commit);
        } else {
            return Ok(Flow::Go);
        }
        if line.reuse != Some(Reuse::Verbatim) && !self.commit(&["--amend", "--edit"], None, "pick")? {
            return Ok(Flow::Stop);
        }
        line.commit.map_or(Ok(()), |id| self.note_rewritten(id))?;
        Ok(Flow::Go)
    }

    fn merge_heads(&mut self, head: ObjectId, heads: &[(ObjectId, BString)]) -> Result<Merged> {
        let (repo, out) = (&self.planner.repo, &mut self.planner.out);
        let [(id, name)] = heads else {
            let names: Vec<_> = heads.iter().map(|(id, _)| (*id, id.to_string().into())).collect();
            return merge::octopus(repo, head, &names, &self.options, out);
        };
        let trees = [repo.commit(head)?.tree, repo.commit(*id)?.tree];
        let merged = merge::over_bases(
            repo,
            &revision::merge_bases(repo, head, &[*id])?,
            trees,
            [b"HEAD", name],
            &self.options,
        )?;
        put!(out, merged.messages)?;
        Ok(merged)
    }

    fn stop_in_merge(&mut self, line: &Line, model: Option<&Replay>, commit: &Commit, merged: &Merged) -> Result<Flow> {
        self.leave(merged)?;
        let others: Vec<String> = commit.parents[1..].iter().map(ObjectId::to_string).collect();
        self.planner.write_git_file("MERGE_HEAD", others.join("\n"))?;
        self.planner.write_git_file("MERGE_MODE", "no-ff")?;
        self.planner.write_git_file("MERGE_MSG", &commit.message)?;
        stop_with(self.planner, &conflict(&format!("the merge of {}", line.rest)));
        self.ledger.set_author(&commit.author);
        self.ledger.set("message", commit.message.clone());
        model.map_or(Ok(Flow::Stop), |model| self.stop_at(model, &commit.message))
    }
}
