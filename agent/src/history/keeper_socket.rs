//! How a task that does not run as root adds to root's store.
//!
//! On an enrolled host the resident agent has the socket. On another, a process of root's opens one for a single run.
//! The store notes whose entries they are, and an undo takes them back with only that user's rights.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

use hostwright_proto::discretion::Rule;
use hostwright_proto::keeper_call::Kind;
use hostwright_proto::{JournalEntry, KeeperAnswer, KeeperCall, Operation, operation};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use prost::Message;
use ring::digest::{SHA256, digest};

use super::keeper::{Direct, Keeper};
use super::store::Store;
use super::store::limits::CHANGE_LIMIT;
use crate::resident::settings;
use crate::resident::user_socket::UserSocket;

pub(crate) const SOCKET: UserSocket =
    UserSocket { name: "history", role: "keep-history", at_once: 64, time_limit: Duration::MAX };
const MESSAGE_LIMIT: u64 = 64 << 20;
/// A caller that has not named its run by then gives up its place.
const OPENING_LIMIT: Duration = Duration::from_secs(5);
const ANSWER_LIMIT: Duration = Duration::from_secs(120);

/// Anyone can list these names, and knowing a run's id is what lets a caller in.
fn address_for(id: &str) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("hostwright-history-{:.32}", hex::encode(digest(&SHA256, id.as_bytes()))))
}

fn send(mut stream: &UnixStream, message: &[u8]) -> io::Result<()> {
    stream.write_all(&[&(message.len() as u64).to_le_bytes(), message].concat())
}

fn receive(mut stream: &UnixStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    stream.read_exact(&mut length)?;
    let length = usize::try_from(u64::from_le_bytes(length)).ok().filter(|length| *length as u64 <= MESSAGE_LIMIT);
    let mut message = vec![0; length.ok_or(ErrorKind::FileTooLarge)?];
    stream.read_exact(&mut message).map(|()| message)
}

/// The caller's end.
pub(super) struct Remote(UnixStream);

impl Remote {
    pub(super) fn open(operation: &Operation) -> io::Result<Self> {
        let stream = match Path::new(settings::FILE).exists() {
            true => UnixStream::connect(SOCKET.path()),
            false => UnixStream::connect_addr(&address_for(&operation.id)?),
        };
        let stream = stream.map_err(|error| io::Error::other(format!("root's agent does not answer ({error})")))?;
        if getsockopt(&stream, PeerCredentials)?.uid() != 0 {
            return Err(io::Error::other("another user has taken the place of root's agent"));
        }
        stream.set_read_timeout(Some(ANSWER_LIMIT))?;
        let remote = Self(stream);
        remote.call(Kind::Open(operation.clone())).map(|_| remote)
    }

    fn call(&self, kind: Kind) -> io::Result<Vec<u8>> {
        send(&self.0, &KeeperCall { kind: Some(kind) }.encode_to_vec())?;
        self.answer()
    }

    fn answer(&self) -> io::Result<Vec<u8>> {
        let answer = KeeperAnswer::decode(&receive(&self.0)?[..])?;
        answer.error.map_or(Ok(answer.sha256), |error| Err(io::Error::other(error)))
    }
}

impl Keeper for Remote {
    fn reserve(&mut self, bytes: u64) -> io::Result<()> {
        self.call(Kind::Reserve(bytes)).map(drop)
    }

    fn keep(&mut self, content: &mut dyn Read, size: u64) -> io::Result<Vec<u8>> {
        send(&self.0, &KeeperCall { kind: Some(Kind::Content(size)) }.encode_to_vec())?;
        let mut content = content.take(size);
        let sent = io::copy(&mut content, &mut &self.0);
        // The other end waits for every byte that it was promised.
        let missing = io::copy(&mut io::repeat(0).take(content.limit()), &mut &self.0)?;
        let sha256 = sent.and(self.answer())?;
        if missing > 0 { Err(io::Error::other("it has shrunk meanwhile")) } else { Ok(sha256) }
    }

    fn append(&mut self, entry: JournalEntry) -> io::Result<()> {
        self.call(Kind::Append(entry)).map(drop)
    }

    fn withhold(&mut self, rule: Rule) -> io::Result<()> {
        self.call(Kind::Withhold(rule)).map(drop)
    }

    fn close(&mut self, is_finished: bool) -> io::Result<()> {
        self.append(JournalEntry { ends: is_finished, ..JournalEntry::default() })
    }
}

/// The process that the resident agent has started for one caller. Only the run that has the host's lock is let in.
pub(crate) fn serve_standard_input(uid: u32) -> io::Result<()> {
    let stream = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    serve(&stream, uid, &crate::heal::is_locked_by)
}

/// Serves one run's callers, for as long as this process lasts.
pub(super) fn listen(id: String) -> io::Result<()> {
    let listener = match UnixListener::bind_addr(&address_for(&id)?) {
        // Another session of the run has it. Callers check that this is root's.
        Err(error) if error.kind() == ErrorKind::AddrInUse => return Ok(()),
        bound => bound?,
    };
    let accept = move || {
        for stream in listener.incoming().map_while(Result::ok) {
            let id = id.clone();
            let serve = move || serve(&stream, getsockopt(&stream, PeerCredentials)?.uid(), &|named| named == id);
            let _ = std::thread::Builder::new().spawn(serve);
        }
    };
    std::thread::Builder::new().spawn(accept).map(drop)
}

fn serve(stream: &UnixStream, uid: u32, is_under_way: &dyn Fn(&str) -> bool) -> io::Result<()> {
    stream.set_read_timeout(Some(OPENING_LIMIT))?;
    let mut caller = Caller { uid, keeper: None, kept: BTreeSet::new() };
    loop {
        let call = match receive(stream) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            message => KeeperCall::decode(&message?[..])?,
        };
        let answer = match caller.serve(call.kind, stream, is_under_way) {
            Ok(sha256) => KeeperAnswer { sha256, error: None },
            Err(error) => KeeperAnswer { sha256: Vec::new(), error: Some(error.to_string()) },
        };
        send(stream, &answer.encode_to_vec())?;
        if caller.keeper.is_none() {
            return Ok(());
        }
        stream.set_read_timeout(None)?;
    }
}

struct Caller {
    uid: u32,
    keeper: Option<Direct>,
    /// The content that it has sent. It may have no other put back, which could be root's.
    kept: BTreeSet<Vec<u8>>,
}

impl Caller {
    fn serve(
        &mut self,
        call: Option<Kind>,
        stream: &UnixStream,
        is_under_way: &dyn Fn(&str) -> bool,
    ) -> io::Result<Vec<u8>> {
        let done = match (call, &mut self.keeper) {
            (Some(Kind::Open(operation)), None) => {
                let store = Store::own()?;
                self.keeper = match is_under_way(&operation.id) {
                    true => Some(Direct::open(&store, &Operation { kind: operation::Kind::Run.into(), ..operation })?),
                    // A background job may outlast its run.
                    false => Direct::find(&store, &operation.id),
                };
                self.keeper.as_ref().map(drop).ok_or_else(|| io::Error::other("that run is not under way"))
            }
            (Some(Kind::Reserve(bytes)), Some(keeper)) => keeper.reserve(bytes.min(CHANGE_LIMIT)),
            (Some(Kind::Content(size)), Some(keeper)) if size <= CHANGE_LIMIT => {
                let mut content = stream.take(size);
                let kept = keeper.reserve(size).and_then(|()| keeper.keep(&mut content, size));
                io::copy(&mut content, &mut io::sink())?;
                self.kept.extend(kept.iter().cloned());
                return kept;
            }
            (Some(Kind::Append(entry)), Some(keeper)) if entry.step == 0 => keeper.close(entry.ends),
            (Some(Kind::Append(entry)), Some(keeper)) => {
                let mut named = entry.before.iter().flat_map(|reading| &reading.path).map(|state| &state.sha256);
                if named.any(|sha256| !sha256.is_empty() && !self.kept.contains(sha256)) {
                    return Err(io::Error::other("the entry names content that was not sent"));
                }
                keeper.reserve(0)?;
                let (uid, operation, baseline) = (self.uid, None, None);
                keeper.append(JournalEntry { uid, operation, baseline, time: 0, progress: 0, ..entry })
            }
            (Some(Kind::Withhold(rule)), Some(keeper)) => keeper.withhold(rule),
            _ => Err(io::Error::other("the history's keeper does not expect this call")),
        };
        done.map(|()| Vec::new())
    }
}
