//! Has the broker fetch what a partial clone lacks, as a request of its own.

use super::client;
use crate::base::{Bytes, Result};
use crate::git::operation::{FETCH_PROMISED, Operation};
use crate::git::plan::ClientInput;
use crate::git::{Invocation, ObjectId, Repo};

/// The request for `ids`, in the repository at `top`.
pub fn request(call: &Invocation, top: &Bytes, ids: impl IntoIterator<Item = ObjectId>) -> Operation {
    let mut call = Invocation { words: vec![FETCH_PROMISED.into()], ..call.clone() };
    call.env.remove("GIT_INDEX_FILE");
    // `submodule update` plans in a repository that the caller isn't in.
    if call.var("GIT_DIR").is_none() && !call.cwd.path().starts_with(top.path()) {
        call.cwd = Bytes::of_path(&crate::git::repo::real_path(top.path()));
    }
    let input: String = ids.into_iter().map(|id| format!("{id}\n")).collect();
    Operation { answers: vec![(ClientInput::Stdin, input.into())], ..Operation::new(call) }
}

/// The broker has said what went wrong already.
pub fn check(status: u8) -> Result {
    if status == 0 {
        return Ok(());
    }
    Err(fatal!("this partial clone lacks objects that the command needs").with_status(status))
}

/// Lets a read fetch objects as it comes to them.
pub fn fetch_on_demand(repo: &Repo) {
    let Some(promises) = &repo.objects.promises else { return };
    let call = repo.call.clone();
    let top = Bytes::of_path(repo.location.top());
    promises.fetcher.get_or_init(|| {
        Box::new(move |ids| check(client::send(request(&call, &top, ids.iter().copied()), &mut std::io::sink())?))
    });
}
