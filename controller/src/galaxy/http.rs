//! Requests to a Galaxy server or for an archive, which are tried again while the fault may pass.

use std::io::{self, ErrorKind};
use std::time::Duration;

use hostwright_web::{Address, Client, Request, Response, Settings, Trust, retry_after};

const TRIES: u32 = 6;
/// It doubles with each try, unless the server says how long to wait.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Too many requests, and what gateways say of a server behind them. 520 is Cloudflare's.
const PASSING_STATUSES: [u16; 5] = [429, 502, 503, 504, 520];
const PASSING_FAULTS: [ErrorKind; 5] = [
    ErrorKind::TimedOut,
    ErrorKind::ConnectionReset,
    ErrorKind::ConnectionAborted,
    ErrorKind::UnexpectedEof,
    ErrorKind::BrokenPipe,
];

pub(super) enum Answer<T> {
    Whole(T),
    /// Any status but a success.
    Status(u16),
}

pub(super) fn client(verify: bool, timeout: Duration) -> Client {
    Client::new(Settings { trust: Trust { is_insecure: !verify, ..Trust::default() }, timeout, ..Settings::default() })
}

/// `read` takes a successful answer's body, and is called again if that breaks off.
pub(super) fn get<T>(
    client: &Client,
    address: &Address,
    authorization: Option<&str>,
    read: impl Fn(Response) -> io::Result<T>,
) -> io::Result<Answer<T>> {
    let headers = Vec::from_iter(authorization.map(|login| ("authorization", login)));
    // An archive that is served with `Content-Encoding: gzip` must still match its checksum.
    let request = Request { method: "GET", headers, keeps_compression: true, ..Request::default() };
    let mut tries = 1;
    loop {
        let mut pause = FIRST_PAUSE * (1 << tries);
        let answer = request.send(client, address).and_then(|response| {
            if response.status.is_success() {
                return read(response).map(Answer::Whole);
            }
            pause = retry_after(&response.headers).unwrap_or(pause);
            Ok(Answer::Status(response.status.as_u16()))
        });
        let may_pass = match &answer {
            Ok(Answer::Whole(_)) => false,
            Ok(Answer::Status(status)) => PASSING_STATUSES.contains(status),
            Err(error) => PASSING_FAULTS.contains(&error.kind()),
        };
        if !may_pass || tries == TRIES {
            return answer;
        }
        std::thread::sleep(pause.min(LONGEST_PAUSE));
        tries += 1;
    }
}
