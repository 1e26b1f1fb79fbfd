//! A resident agent that answers as a test tells it to, on a loopback port, with a certificate of the project's authority.

use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt};
use hostwright_agent::bundle::{self, Bundle};
use hostwright_proto::agent_server::{Agent, AgentServer};
use hostwright_proto::{Admitted, Reply, Request, Run, Welcome, reply, request};
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, Issuer, KeyPair};
use ring::digest::{SHA256, digest};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tonic::{Response, Status, Streaming};

use crate::project::Project;

pub(crate) type Replies = BoxStream<'static, reply::Kind>;

#[derive(Clone, Copy)]
struct Mock(fn() -> Welcome, fn(Run) -> Replies);

#[tonic::async_trait]
impl Agent for Mock {
    type SessionStream = BoxStream<'static, Result<Reply, Status>>;

    async fn session(&self, call: tonic::Request<Streaming<Request>>) -> Result<Response<Self::SessionStream>, Status> {
        let Self(welcome, answer) = *self;
        let replies = call.into_inner().flat_map_unordered(None, move |request| {
            let Request { id, kind, .. } = request.unwrap_or_default();
            let kinds = match kind {
                Some(request::Kind::Hello(_)) => stream::iter([reply::Kind::Welcome(welcome())]).boxed(),
                Some(request::Kind::Run(run)) => answer(run),
                Some(request::Kind::Finish(_)) => stream::iter([reply::Kind::Admitted(Admitted::default())]).boxed(),
                _ => stream::empty().boxed(),
            };
            kinds.map(move |kind| Ok(Reply { id, kind: Some(kind) }))
        });
        Ok(Response::new(replies.boxed()))
    }
}

fn acceptor(project: &Project, name: &str) -> TlsAcceptor {
    let authority = Bundle::parse(project.read(".local/share/hostwright/pki/authority.pem").as_bytes()).unwrap();
    let signer = KeyPair::try_from(authority.key).unwrap();
    let mut own = CertificateParams::default();
    let key_hash = hex::encode(&digest(&SHA256, signer.public_key_raw()).as_ref()[..8]);
    own.distinguished_name.push(DnType::CommonName, format!("hostwright authority {key_hash}"));
    let issuer = Issuer::new(own, signer);
    let name = format!("{}.hostwright.invalid", hex::encode(&digest(&SHA256, name.as_bytes()).as_ref()[..30]));
    let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::new([name]).unwrap());
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let certificate = params.signed_by(&key, &issuer).unwrap().der().clone();
    let config = ServerConfig::builder_with_provider(bundle::provider()).with_safe_default_protocol_versions().unwrap();
    let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
    Arc::new(config.with_no_client_auth().with_single_cert(vec![certificate], key).unwrap()).into()
}

/// Makes the project's host `mock` such an agent, for as long as the runtime is kept.
pub(crate) fn serve(project: &Project, answer: fn(Run) -> Replies) -> Runtime {
    serve_as(project, Welcome::default, answer)
}

pub(crate) fn serve_as(project: &Project, welcome: fn() -> Welcome, answer: fn(Run) -> Replies) -> Runtime {
    project.run("pki init").expect(0, &[]);
    let (runtime, acceptor) = (Runtime::new().unwrap(), acceptor(project, "mock"));
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    let host = format!("mock ansible_connection=agent ansible_host=127.0.0.1 hostwright_agent_port={port}");
    project.write("hosts.ini", &format!("{host}\n{}", project.read("hosts.ini")));
    let connections = stream::unfold((listener, acceptor), async |(listener, acceptor)| {
        let mut outside = acceptor.accept(listener.accept().await.ok()?.0).await.ok()?;
        outside.write_all(b"\n@hostwright:ready\n").await.ok()?;
        let (mut near, far) = tokio::io::duplex(1 << 20);
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut outside, &mut near).await });
        Some((Ok::<_, std::io::Error>(far), (listener, acceptor)))
    });
    let server = tonic::transport::Server::builder();
    runtime.spawn(
        server.serve_with_incoming(AgentServer::new(Mock(welcome, answer)), connections.chain(stream::pending())),
    );
    runtime
}
