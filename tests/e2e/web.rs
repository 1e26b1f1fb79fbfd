//! A small web server on a port of its own, which stands in for Vault, Galaxy or a proxy.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned};

trait Stream: Read + Write {}
impl<S: Read + Write> Stream for S {}

#[derive(Clone)]
pub(crate) struct Request {
    /// With its query.
    pub(crate) path: String,
    headers: Vec<(String, String)>,
    pub(crate) body: String,
}

impl Request {
    /// Empty if there is none. `name` is in lower case.
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value)
    }
}

pub(crate) struct Web {
    pub(crate) url: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Web {
    /// `answer` gives a status and a body, which for 307 is the new address. 429 and 502 say to come back at once.
    pub(crate) fn serve(answer: impl FnMut(&Request) -> (u16, Vec<u8>) + Send + 'static) -> Web {
        Web::start(None, answer)
    }

    pub(crate) fn start(
        tls: Option<Arc<ServerConfig>>,
        mut answer: impl FnMut(&Request) -> (u16, Vec<u8>) + Send + 'static,
    ) -> Web {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let web = Web { url: format!("{scheme}://{}", listener.local_addr().unwrap()), seen: Arc::default() };
        let seen = web.seen.clone();
        std::thread::spawn(move || {
            for plain in listener.incoming().flatten() {
                let mut stream: Box<dyn Stream> = match &tls {
                    Some(config) => Box::new(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), plain)),
                    None => Box::new(plain),
                };
                let Some(request) = read(&mut BufReader::new(&mut stream)) else { continue };
                let (status, body) = answer(&request);
                seen.lock().unwrap().push(request);
                let more = match status {
                    307 => format!("Location: {}\r\n", str::from_utf8(&body).unwrap()),
                    401 => "WWW-Authenticate: Basic realm=\"test\"\r\n".into(),
                    429 | 502 => "Retry-After: 0\r\n".into(),
                    _ => String::new(),
                };
                let head = format!(
                    "HTTP/1.1 {status} -\r\n{more}Content-Type: application/json\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                    body.len()
                );
                let _ = stream.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        web
    }

    /// The requests so far whose paths hold `piece`.
    pub(crate) fn seen(&self, piece: &str) -> Vec<Request> {
        self.seen.lock().unwrap().iter().filter(|request| request.path.contains(piece)).cloned().collect()
    }
}

/// `None` if the client has refused the certificate.
fn read(stream: &mut impl BufRead) -> Option<Request> {
    let head: Vec<String> = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let headers =
        head.iter().filter_map(|line| line.split_once(": ")).map(|(name, value)| (name.to_lowercase(), value.into()));
    let path = head.first()?.split(' ').nth(1).unwrap().to_owned();
    let mut request = Request { path, headers: headers.collect(), body: String::new() };
    stream.take(request.header("content-length").parse().unwrap_or(0)).read_to_string(&mut request.body).unwrap();
    Some(request)
}
