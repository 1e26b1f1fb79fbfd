//! What a host remembers of its changes, and taking them back.
//!
//! - A `recorder` is told of each change of a `task` beforehand. It takes `readings`, and has a `keeper` put them in the
//!   `store`. Another user's go there through the `keeper_socket`. `closing` reads them once more when the run is over.
//! - `recorded` is a journal that has been read. `list` answers `history` from those, and all text passes `shown`.
//! - `undo` sets an operation's subjects back. It is recorded as a run is, and so can be undone in turn.
//! - `footprints` keeps what a baseline's tasks did for longer, as `hunks` where they share a file. That is for `--prune`.

mod closing;
pub(crate) mod footprints;
mod hunks;
pub(crate) mod keeper;
pub(crate) mod keeper_socket;
mod list;
pub(crate) mod readings;
pub(crate) mod recorded;
pub(crate) mod recorder;
mod shown;
pub(crate) mod store;
pub(crate) mod task;
pub(crate) mod undo;

use std::io;

use hostwright_proto::history::{Close, Verb};
use hostwright_proto::{History, HistoryAnswer, Operation, Request, request};
use keeper::{Direct, Keeper};
use recorded::Recorded;
use store::Store;
use task::Unclosed;

/// In milliseconds since 1970.
pub(crate) fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

pub(crate) fn serve(request: History, unclosed: &Unclosed) -> io::Result<HistoryAnswer> {
    crate::heal::kept::migrate();
    let unknown = || io::Error::other("this agent does not know that verb: enroll the host again");
    let warnings = match request.verb.ok_or_else(unknown)? {
        Verb::List(wanted) => return Ok(list::list(&Store::own()?, &wanted)),
        Verb::Undo(asked) => return undo::undo(&Store::own()?, &asked),
        Verb::Remember(task) => unclosed.remember(task.recording.unwrap_or_default()),
        Verb::Close(said) => close(&Store::own()?, &said).map(|()| Vec::new())?,
        Verb::KeepForOthers(id) => keeper_socket::listen(id).map(|()| Vec::new())?,
    };
    Ok(HistoryAnswer { warnings, ..HistoryAnswer::default() })
}

fn close(store: &Store, said: &Close) -> io::Result<()> {
    let mut all = store.operations();
    let Some(place) = all.iter().position(|filed| filed.id == said.id) else {
        // A run that changed nothing in the end has left only the folders.
        return if said.forget && all.is_empty() { store.forget(&[]) } else { Ok(()) };
    };
    if !said.forget {
        return Direct::of(store, all.swap_remove(place)).close(true);
    }
    all.truncate(place + 1);
    all.retain(|filed| filed.id == said.id || Recorded::read(filed).is_ok_and(|one| one.operation.undoes == said.id));
    store.forget(&all)
}

/// Who has connected, as the host itself knows it.
#[derive(Clone)]
pub(crate) struct Caller {
    login: String,
    credential: String,
}

impl Caller {
    /// `credential` is the one that the resident agent has let in, if it is not a login.
    pub(crate) fn new(credential: Option<String>) -> Self {
        let uid = nix::unistd::geteuid().as_raw();
        let login = || hostwright_host::names::user_name(uid).unwrap_or_else(|| uid.to_string());
        let login = if credential.is_some() { String::new() } else { login() };
        Self { login, credential: credential.unwrap_or_default() }
    }

    /// Whatever the controller has put there is overwritten.
    pub(crate) fn sign(&self, mut request: Request) -> Request {
        let operation: Option<&mut Operation> = match &mut request.kind {
            Some(request::Kind::Run(run)) => run.recording.as_mut().and_then(|one| one.operation.as_mut()),
            Some(request::Kind::History(History { verb: Some(Verb::Undo(undo)) })) => undo.operation.as_mut(),
            Some(request::Kind::History(History { verb: Some(Verb::Remember(task)) })) => {
                task.recording.as_mut().and_then(|one| one.operation.as_mut())
            }
            Some(request::Kind::Pin(pin)) => pin.operation.as_mut(),
            _ => None,
        };
        if let Some(operation) = operation {
            (operation.login, operation.credential) = (self.login.clone(), self.credential.clone());
        }
        request
    }
}
