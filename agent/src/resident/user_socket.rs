//! A socket of the resident agent for users other than root. Each caller gets a process, so the daemon stays small.

use std::convert::Infallible;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;

use super::child;
use super::paths::{self, RUNTIME, cannot};

#[derive(Clone, Copy)]
pub(crate) struct UserSocket {
    pub(crate) name: &'static str,
    /// That of the process, which gets the caller's uid as its argument and the socket as its input and output.
    pub(crate) role: &'static str,
    pub(crate) at_once: usize,
    pub(crate) time_limit: Duration,
}

impl UserSocket {
    pub(crate) fn path(self) -> PathBuf {
        Path::new(RUNTIME).join(self.name)
    }

    /// Opens the socket, and returns the work of serving it.
    pub(super) fn open(self) -> io::Result<impl Future<Output = Infallible>> {
        let path = self.path();
        paths::make_folder(RUNTIME, 0o755)?;
        let _ = std::fs::remove_file(&path);
        let listener = UnixListener::bind(&path).map_err(cannot("listen on", &path))?;
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o666))?;
        let turns = Arc::new(Semaphore::new(self.at_once));
        Ok(async move {
            loop {
                let turn = turns.clone().acquire_owned().await;
                match listener.accept().await {
                    Ok((stream, _)) => drop(tokio::spawn(async move {
                        let _ = tokio::time::timeout(self.time_limit, self.hand_over(stream)).await;
                        drop(turn);
                    })),
                    Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
                }
            }
        })
    }

    async fn hand_over(self, stream: UnixStream) -> io::Result<()> {
        let uid = stream.peer_cred()?.uid();
        // Root asks nothing here; it connects only to see that the agent runs.
        if uid == 0 {
            return Ok(());
        }
        let stream = stream.into_std()?;
        stream.set_nonblocking(false)?;
        let mut command = child::command(self.role)?;
        command.arg(uid.to_string()).kill_on_drop(true);
        let mut child = command.stdin(OwnedFd::from(stream.try_clone()?)).stdout(OwnedFd::from(stream)).spawn()?;
        drop(command);
        child.wait().await.map(drop)
    }
}
