//! A call's budget: the labels on all the data that it has, and so where it may send. It only shrinks, unless a person
//! declassifies. The manifest says what to ask about, and the server's cell is built to allow no more.

use std::path::{Path, PathBuf};

use super::flow::{Flow, ServerFolders};
use crate::policy::{Confinement, Label, Place, Policy};

/// What a server's cell is shown of the folders that it is granted.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct View {
    /// Labelled places that the call has not paid for.
    pub hidden: Vec<PathBuf>,
    /// All others are read-only.
    pub writable: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct Budget {
    pub labels: Vec<Confinement>,
    /// Each label with a destination of the call that it doesn't allow.
    pub released: Vec<(Confinement, Place)>,
    /// The labels that the caller's cell takes on before the call.
    pub for_caller: Vec<Confinement>,
    /// With these, the server gets a cell for this call alone. Without, it shares the caller's labels.
    pub apart: Option<Vec<Confinement>>,
    pub view: View,
}

pub struct Budgeter<'a> {
    pub policy: &'a Policy,
    pub server: &'a str,
    pub folders: &'a ServerFolders,
    pub top: &'a Path,
}

pub fn add_labels(labels: &mut Vec<Confinement>, more: impl IntoIterator<Item = Confinement>) {
    for label in more {
        if !labels.contains(&label) {
            labels.push(label);
        }
    }
}

/// A file is made or replaced by way of its folder.
fn folder_for(path: &Path) -> &Path {
    path.ancestors().skip(1).find(|above| above.is_dir()).unwrap_or(path)
}

impl Budgeter<'_> {
    /// For a server that is started only to list its tools. `held` are the caller's labels.
    pub fn for_listing(&self, held: Vec<Confinement>) -> Budget {
        let mut labels = held.clone();
        add_labels(&mut labels, self.labels_where(|label| self.marks_every_folder(label)));
        let apart = (labels != held).then(|| labels.clone());
        Budget { view: self.view(&labels, &[]), labels, released: Vec::new(), for_caller: Vec::new(), apart }
    }

    /// `given` are the labels of the caller and of the handles that it passes.
    pub fn for_call(&self, tool: &str, flow: &Flow, given: Vec<Confinement>, as_handle: bool) -> Budget {
        let tool = Place::Tool { server: self.server.into(), tool: tool.into() };
        let paths = |paths: &[PathBuf]| paths.iter().cloned().map(Place::Path).collect::<Vec<_>>();
        let mut sinks = paths(&flow.writes);
        sinks.extend(flow.hosts.iter().cloned().map(Place::Host));
        // A destination answers, so it is a source too.
        let sources = [paths(&flow.reads), sinks.clone(), vec![tool.clone()]].concat();
        if flow.acts {
            sinks.push(tool);
        }
        let mut labels = given;
        let is_read = |label: &Label| {
            sources.iter().any(|source| label.marks(source, self.top))
                || flow.reads_below.iter().any(|folder| label.may_mark_below(folder, self.top))
                || self.marks_every_folder(label)
        };
        add_labels(&mut labels, self.labels_where(is_read));

        let mut released = Vec::new();
        for label in &labels {
            let barred = sinks.iter().filter(|sink| !self.policy.lets_reach(label, sink, self.top));
            released.extend(barred.map(|sink| (label.clone(), sink.clone())));
        }
        // What a handle leaves in an unlabelled place, the caller could read back from there.
        let can_be_read_back =
            |label: &&Confinement| sinks.iter().any(|sink| !self.policy.is_home(label, sink, self.top));
        let for_caller = labels.iter().filter(|label| !as_handle || can_be_read_back(label)).cloned().collect();
        let mut view = self.view(&labels, &released);
        if as_handle && !flow.acts {
            view.writable.retain(|folder| flow.writes.iter().any(|path| path.starts_with(folder)));
        }
        let apart = (as_handle || !released.is_empty()).then(|| widened(&labels, &released));
        Budget { labels, released, for_caller, apart, view }
    }

    fn labels_where(&self, test: impl Fn(&Label) -> bool) -> Vec<Confinement> {
        self.policy.labels.iter().filter(|label| test(label)).map(|label| label.confinement.clone()).collect()
    }

    /// Hiding these would leave the server nothing, so every call counts as reading them.
    fn marks_every_folder(&self, label: &Label) -> bool {
        let all = &self.folders.all;
        !all.is_empty() && all.iter().all(|folder| label.marks(&Place::Path(folder.clone()), self.top))
    }

    fn view(&self, labels: &[Confinement], released: &[(Confinement, Place)]) -> View {
        let mut view = View::default();
        let unread = self.policy.labels.iter().filter(|label| !labels.contains(&label.confinement));
        for root in unread.flat_map(Label::whole_paths).filter(|root| root.exists()) {
            for folder in &self.folders.all {
                if root.starts_with(folder) {
                    view.hidden.push(root.to_owned());
                } else if folder.starts_with(root) {
                    view.hidden.push(folder.clone());
                }
            }
        }

        let mut inner: Vec<&Path> = labels.iter().flat_map(Confinement::folders).collect();
        inner
            .extend(labels.iter().filter_map(|label| self.policy.label_definition(label)).flat_map(Label::whole_paths));
        for (_, sink) in released {
            if let Place::Path(path) = sink {
                inner.push(folder_for(path));
            }
        }
        let granted = &self.folders.writable;
        inner.retain(|place| place.is_dir() && granted.iter().any(|folder| place.starts_with(folder)));
        let is_open = |label: &Confinement, folder: &Path| {
            let is_released = |(own, sink): &(Confinement, Place)| match sink {
                Place::Path(path) => own == label && folder.starts_with(folder_for(path)),
                Place::Tool { .. } => own == label,
                Place::Host(_) => false,
            };
            self.policy.lets_reach(label, &Place::Path(folder.to_owned()), self.top) || released.iter().any(is_released)
        };
        let candidates = granted.iter().map(PathBuf::as_path).chain(inner);
        view.writable
            .extend(candidates.filter(|folder| labels.iter().all(|label| is_open(label, folder))).map(Into::into));
        for places in [&mut view.hidden, &mut view.writable] {
            places.sort();
            places.dedup_by(|inner, outer| inner.starts_with(outer));
        }
        view
    }
}

/// The labels that bind a server's connections during one call.
fn widened(labels: &[Confinement], released: &[(Confinement, Place)]) -> Vec<Confinement> {
    let widen = |label: &Confinement| {
        let mut wider = label.clone();
        for (_, sink) in released.iter().filter(|(own, _)| own == label) {
            match sink {
                Place::Host(endpoint) => wider.add_host(endpoint.clone()),
                // Nothing says where such a tool sends, so the approval is of all that its server has.
                Place::Tool { .. } => return None,
                Place::Path(_) => {}
            }
        }
        Some(wider)
    };
    labels.iter().filter_map(widen).collect()
}
