//! Where a task that does not run as root has its change admitted: a socket of the resident agent.

use std::convert::Infallible;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hostwright_proto::{Admission, Admitted};
use prost::Message;
use tokio::net::UnixListener;
use tokio::sync::Semaphore;

use super::admission;
use crate::account;
use crate::resident::child;
use crate::resident::paths::{self, RUNTIME, cannot};

pub(crate) const ARGUMENT: &str = "admit";
const REQUEST_LIMIT: u64 = 16 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(60);
const AT_ONCE: usize = 8;

fn path() -> PathBuf {
    // An enrolled agent may be older than the one that asks it, so the name stays.
    Path::new(RUNTIME).join("desk")
}

/// Whether the resident agent is running.
pub(in crate::heal) fn is_open() -> bool {
    UnixStream::connect(path()).is_ok()
}

pub(super) fn ask(admission: &Admission) -> Admitted {
    let exchange = || {
        let mut stream = UnixStream::connect(path())?;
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

/// Opens the socket, and returns the work of serving it. Each caller gets a process, so that the daemon stays small.
pub(crate) fn open() -> io::Result<impl Future<Output = Infallible>> {
    let path = path();
    paths::make_folder(RUNTIME, 0o755)?;
    let _ = std::fs::remove_file(&path);
    let listener = UnixListener::bind(&path).map_err(cannot("listen on", &path))?;
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o666))?;
    let turns = Arc::new(Semaphore::new(AT_ONCE));
    Ok(async move {
        loop {
            let turn = turns.clone().acquire_owned().await;
            match listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(async move {
                    let _ = tokio::time::timeout(TIME_LIMIT, hand_over(stream)).await;
                    drop(turn);
                })),
                Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
            }
        }
    })
}

async fn hand_over(stream: tokio::net::UnixStream) -> io::Result<()> {
    let uid = stream.peer_cred()?.uid();
    // Root asks nothing here; it connects only to see that the agent runs.
    if uid == 0 {
        return Ok(());
    }
    let stream = stream.into_std()?;
    stream.set_nonblocking(false)?;
    let mut command = child::command(ARGUMENT)?;
    command.arg(uid.to_string()).kill_on_drop(true);
    let mut child = command.stdin(OwnedFd::from(stream.try_clone()?)).stdout(OwnedFd::from(stream)).spawn()?;
    drop(command);
    child.wait().await.map(drop)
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
