//! A small web server on a port of its own, which stands in for Vault or Galaxy.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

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
    /// `answer` gives a status and a body, which for 307 is the new address.
    pub(crate) fn serve(mut answer: impl FnMut(&Request) -> (u16, Vec<u8>) + Send + 'static) -> Web {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web = Web { url: format!("http://{}", listener.local_addr().unwrap()), seen: Arc::default() };
        let seen = web.seen.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let request = read(&mut BufReader::new(&stream));
                let (status, body) = answer(&request);
                seen.lock().unwrap().push(request);
                let moved =
                    if status == 307 { format!("Location: {}\r\n", str::from_utf8(&body).unwrap()) } else { "".into() };
                let head = format!(
                    "HTTP/1.1 {status} -\r\n{moved}Connection: close\r\nContent-Length: {}\r\n\r\n",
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

fn read(stream: &mut impl BufRead) -> Request {
    let head: Vec<String> = stream.lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let headers =
        head.iter().filter_map(|line| line.split_once(": ")).map(|(name, value)| (name.to_lowercase(), value.into()));
    let path = head[0].split(' ').nth(1).unwrap().to_owned();
    let mut request = Request { path, headers: headers.collect(), body: String::new() };
    stream.take(request.header("content-length").parse().unwrap_or(0)).read_to_string(&mut request.body).unwrap();
    request
}
