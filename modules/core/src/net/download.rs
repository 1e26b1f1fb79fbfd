//! Fetching a URL, through the proxy that the task's environment names.

use std::fs::File;
use std::io::{self, Write};
use std::time::Duration;

use hostwright_host::Context;
use hostwright_host::failure::{Attempt, Result};
use hostwright_proto::HttpOptions;

use super::http::Request;

const PATIENCE: Duration = Duration::from_secs(30);
/// The most that [`read`] takes.
const SMALL: usize = 16 << 20;

pub fn is_url(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, _)| ["http", "https", "ftp", "file"].contains(&scheme))
}

/// Something small, such as a key.
pub fn read(url: &str, verify: bool, context: &Context) -> Result<Vec<u8>> {
    let mut content = io::Cursor::new(vec![0; SMALL].into_boxed_slice());
    download_verifying(url, verify, &mut content, context)?;
    Ok(content.get_ref()[..content.position() as usize].to_vec())
}

pub(crate) fn download(url: &str, into: &mut dyn Write, context: &Context) -> Result<()> {
    download_verifying(url, true, into, context)
}

/// Without `verify`, any certificate will do.
pub(crate) fn download_verifying(url: &str, verify: bool, into: &mut dyn Write, context: &Context) -> Result<()> {
    if let Some(path) = url.strip_prefix("file://") {
        return File::open(path).and_then(|mut file| io::copy(&mut file, into)).map(drop).cannot("read", path);
    }
    let options = HttpOptions { validate_certs: Some(verify), use_netrc: Some(true), ..HttpOptions::default() };
    fetch(url, options, into, context).cannot("download", without_credentials(url))
}

pub fn fetch(url: &str, options: HttpOptions, into: &mut dyn Write, context: &Context) -> io::Result<()> {
    let mut response =
        Request { method: "GET", options, patience: PATIENCE, ..Request::default() }.send(url, context)?;
    if !response.status.is_success() {
        return Err(io::Error::other(response.summary()));
    }
    io::copy(&mut response.body, into).map(drop)
}

pub fn without_credentials(url: &str) -> String {
    let after_login =
        |rest: &str| rest[..rest.find('/').unwrap_or(rest.len())].rfind('@').map(|at| rest[at + 1..].to_owned());
    match url.split_once("://").and_then(|(scheme, rest)| Some((scheme, after_login(rest)?))) {
        Some((scheme, rest)) => format!("{scheme}://...@{rest}"),
        None => url.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;

    use super::*;
    use crate::testing::Bench;

    #[test]
    fn only_a_whole_successful_answer_is_a_download() {
        let mut bench = Bench::new();
        bench.environment.insert("no_proxy".into(), "127.0.0.1".into());
        for (status, length, expected) in [("200 OK", 3, true), ("200 OK", 9, false), ("404 Not Found", 3, false)] {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let url = format!("http://me:secret@{}/a.deb", listener.local_addr().unwrap());
            let server = std::thread::spawn(move || {
                let (mut stream, _) = listener.accept().unwrap();
                BufReader::new(&stream).lines().map(io::Result::unwrap).find(String::is_empty);
                write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {length}\r\n\r\nabc").unwrap();
            });
            let mut body = Vec::new();
            let result = download(&url, &mut body, &bench.context(hostwright_host::Intent::Apply));
            server.join().unwrap();
            assert_eq!(result.is_ok() && body == b"abc", expected, "{result:?}");
            assert!(!format!("{result:?}").contains("secret"));
        }
    }
}
