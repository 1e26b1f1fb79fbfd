//! Keeps the agent's upload from running ahead of a nearby sshd.
//!
//! sshd takes data faster than it passes it on, and copies its whole backlog for each packet that it adds. That costs a
//! host a third of a second. Waiting for a ping after each pipeful keeps the backlog small.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tokio::io::AsyncWrite;

use super::dial::Connection;

const PIPEFUL: u64 = 64 << 10;
/// On a longer link the waiting would cost more than it saves.
const NEAR: Duration = Duration::from_millis(5);
/// A busy host is slow to answer some.
const PINGS_TO_JUDGE: u64 = 4;
const PING_LIMIT: Duration = Duration::from_secs(1);

pub(super) struct Paced<W> {
    inner: W,
    connection: Arc<Connection>,
    written: u64,
    until: u64,
    is_near: bool,
    ping: Option<BoxFuture<'static, Duration>>,
}

impl<W> Paced<W> {
    /// Paces a program of this size, if that is what is written first.
    pub(super) fn new(inner: W, connection: Arc<Connection>, size: u64) -> Self {
        Self { inner, connection, written: 0, until: size, is_near: false, ping: None }
    }
}

impl<W: AsyncWrite + Unpin> AsyncWrite for Paced<W> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        if self.written == 0 && !data.starts_with(b"\x7fELF") {
            self.until = 0;
        }
        if let Some(ping) = &mut self.ping {
            let taken = ready!(ping.as_mut().poll(cx));
            self.ping = None;
            self.is_near |= taken < NEAR;
        }
        let count = ready!(Pin::new(&mut self.inner).poll_write(cx, data))?;
        let before = self.written / PIPEFUL;
        self.written += count as u64;
        if self.written / PIPEFUL > before && self.written < self.until && (self.is_near || before < PINGS_TO_JUDGE) {
            let connection = self.connection.clone();
            self.ping = Some(Box::pin(async move {
                let start = Instant::now();
                // A broken connection shows at the next write.
                let _ = tokio::time::timeout(PING_LIMIT, connection.handle.send_ping()).await;
                start.elapsed()
            }));
        }
        Poll::Ready(Ok(count))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(cx)
    }
}
