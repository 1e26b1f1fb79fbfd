//! The gRPC server, on one connection.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use hostwright_proto::agent_server::{Agent, AgentServer};
use hostwright_proto::{Reply, Request};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;
use tonic::transport::server::{Connected, Server};
use tonic::{Response, Status, Streaming};

use crate::history::Caller;
use crate::session;

const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(60);
/// Long enough for a controller that was suspended for a moment.
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(300);

/// Serves one controller, and returns when it has gone and its last task is over.
pub(crate) async fn serve(input: Receiver, output: Sender, credential: Option<String>) -> io::Result<()> {
    let closed = CancellationToken::new();
    let sessions = TaskTracker::new();
    let connection = Connection { input, output, _closed: closed.clone().drop_guard() };
    // The server stops when its connections run out, so the one connection is followed by an endless wait.
    let incoming = stream::iter([Ok::<_, io::Error>(connection)]).chain(stream::pending());
    let server = Server::builder()
        .http2_keepalive_interval(Some(KEEPALIVE_INTERVAL))
        .http2_keepalive_timeout(Some(KEEPALIVE_TIMEOUT))
        .serve_with_incoming(
            AgentServer::new(Service { sessions: sessions.clone(), caller: Caller::new(credential) }),
            incoming,
        );
    let served = closed.run_until_cancelled(server).await;
    sessions.close();
    sessions.wait().await;
    served.unwrap_or(Ok(())).map_err(io::Error::other)
}

struct Service {
    sessions: TaskTracker,
    caller: Caller,
}

#[tonic::async_trait]
impl Agent for Service {
    type SessionStream = BoxStream<'static, Result<Reply, Status>>;

    async fn session(&self, call: tonic::Request<Streaming<Request>>) -> Result<Response<Self::SessionStream>, Status> {
        let (replies, outgoing) = crate::replies::Replies::channel();
        let caller = self.caller.clone();
        let signed = call.into_inner().map(move |request| request.map(|request| caller.sign(request)));
        self.sessions.spawn(session::run(signed, replies));
        Ok(Response::new(ReceiverStream::new(outgoing).map(Ok).boxed()))
    }
}

struct Connection {
    input: Receiver,
    output: Sender,
    _closed: DropGuard,
}

impl Connected for Connection {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.input).poll_read(cx, buf)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.output).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.output).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.output).poll_shutdown(cx)
    }
}
