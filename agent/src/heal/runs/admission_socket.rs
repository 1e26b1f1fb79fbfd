//! Where a task that does not run as root has its change admitted: a socket of the resident agent.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use hostwright_proto::{Admission, Admitted};
use prost::Message;

use super::admission;
use crate::account;
use crate::resident::user_socket::UserSocket;

const REQUEST_LIMIT: u64 = 16 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// An enrolled agent may be older than the one that asks it, so the name stays.
pub(crate) const SOCKET: UserSocket = UserSocket { name: "desk", role: "admit", at_once: 8, time_limit: TIME_LIMIT };

/// Whether the resident agent is running.
pub(in crate::heal) fn is_open() -> bool {
    UnixStream::connect(SOCKET.path()).is_ok()
}

pub(super) fn ask(admission: &Admission) -> Admitted {
    let exchange = || {
        let mut stream = UnixStream::connect(SOCKET.path())?;
        stream.set_read_timeout(Some(TIME_LIMIT))?;
        stream.write_all(&admission.encode_to_vec())?;
        stream.shutdown(Shutdown::Write)?;
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer)?;
        Ok::<_, io::Error>(Admitted::decode_length_delimited(answer.as_slice())?)
    };
    exchange().unwrap_or_else(|error| Admitted {
        warnings: vec![format!(
            "the resident agent did not answer ({error}), so it may undo what tasks without `become` change"
        )],
        ..Admitted::default()
    })
}

/// The end of the process that serves one caller.
pub(crate) fn serve(uid: u32) -> io::Result<()> {
    let mut request = Vec::new();
    io::stdin().take(REQUEST_LIMIT).read_to_end(&mut request)?;
    let (request, user) = (Admission::decode(request.as_slice())?, account::find(&format!("#{uid}"))?);
    let answer = admission::admit(&request, Some(&user)).unwrap_or_else(|error| Admitted {
        refusal: Some(format!("cannot tell the healer of this change: {error}")),
        ..Admitted::default()
    });
    io::stdout().write_all(&answer.encode_length_delimited_to_vec())?;
    io::stdout().flush()
}
