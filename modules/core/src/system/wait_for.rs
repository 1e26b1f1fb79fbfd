//! `wait_for`.

use std::fs;
use std::io::{ErrorKind, Read};
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::path::Path;
use std::time::{Duration, Instant};

use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::node;
use hostwright_host::step::spelt;
use hostwright_host::{Context, Intent, expand, text, wait};
use hostwright_proto as proto;
use hostwright_pyregex::{Flags, Regex};
use proto::wait_for::State;

use crate::driver::healing::Purpose;
use crate::driver::kinds::QueryModule;
use crate::driver::report::Report;
use crate::value::{to_map, to_value};

/// In the order of the kernel's numbers, from 1.
const TCP_STATES: [&str; 11] = [
    "ESTABLISHED",
    "SYN_SENT",
    "SYN_RECV",
    "FIN_WAIT1",
    "FIN_WAIT2",
    "TIME_WAIT",
    "CLOSE",
    "CLOSE_WAIT",
    "LAST_ACK",
    "LISTEN",
    "CLOSING",
];
/// The most that is searched of what a port sends.
const GREETING_LIMIT: usize = 1 << 20;

/// One task's wait.
struct Watch<'a> {
    task: &'a proto::WaitFor,
    context: &'a Context<'a>,
    pattern: Option<Regex>,
    deadline: Instant,
}

impl QueryModule for proto::WaitFor {
    type Returns = proto::WaitForResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        if context.intent == Intent::Preview {
            (report.skipped, report.msg) = (true, Some("remote module (wait_for) does not support check mode".into()));
            return Ok(());
        }
        check(self)?;
        let (start, path) = (Instant::now(), self.path.as_ref().map(|path| expand::path(path, context.environment)));
        let pattern = self
            .search_regex
            .as_ref()
            .map(|pattern| Regex::new(pattern, Flags { multiline: true, ..Flags::default() }));
        let watch = Watch {
            task: self,
            context,
            pattern: pattern.transpose()?,
            deadline: start + wait::seconds(self.timeout()),
        };
        report.returns = proto::WaitForResult {
            state: Some(spelt(self.state().as_str_name())),
            port: self.port,
            path: path.as_ref().map(|path| path.display().to_string()),
            search_regex: self.search_regex.clone(),
            match_groupdict: Some(proto::ValueMap::default()),
            ..Default::default()
        };
        let result = wait::sleep(wait::seconds(self.delay()), context)
            .and_then(|()| watch.run(path.as_deref(), &mut report.returns));
        report.returns.info = path.as_deref().and_then(node::info);
        if result.is_err() {
            report.returns = proto::WaitForResult::default();
        }
        report.returns.elapsed = Some(start.elapsed().as_secs().cast_signed());
        result
    }

    fn purpose(&self) -> Purpose<'_> {
        Purpose::Wait
    }
}

fn check(task: &proto::WaitFor) -> Result<()> {
    if u16::try_from(task.port()).is_err() {
        refuse!("port must be at most 65535");
    }
    match task.state() {
        State::Stopped | State::Drained if task.path.is_some() => {
            refuse!("stopped and drained are for a port, not a path")
        }
        State::Drained if task.port.is_none() => refuse!("state=drained needs a port"),
        state if state != State::Drained && !task.exclude_hosts.is_empty() => {
            refuse!("exclude_hosts needs state=drained")
        }
        _ => {}
    }
    match task.active_connection_states.iter().find(|state| !TCP_STATES.contains(&state.as_str())) {
        Some(state) => refuse!("'{state}' is not a TCP state: there are {}", TCP_STATES.join(", ")),
        None => Ok(()),
    }
}

impl Watch<'_> {
    fn run(&self, path: Option<&Path>, returns: &mut proto::WaitForResult) -> Result<()> {
        let task = self.task;
        if path.is_none() && task.port() == 0 {
            return wait::sleep(wait::seconds(task.timeout()), self.context);
        }
        let should_be_there = matches!(task.state(), State::Started | State::Present | State::Unspecified);
        loop {
            let is_there = match path {
                Some(path) => self.file_is_there(path, returns)?,
                None if task.state() == State::Drained => self.has_connections()?,
                None => self.port_answers(should_be_there)?,
            };
            if is_there == should_be_there {
                return Ok(());
            }
            let Some(left) = self.deadline.checked_duration_since(Instant::now()) else { break };
            wait::sleep(wait::seconds(task.sleep()).max(wait::TICK).min(left), self.context)?;
        }
        let place = path.map_or_else(|| format!("{}:{}", task.host(), task.port()), |path| path.display().to_string());
        let awaited = match (task.state(), &task.search_regex) {
            (State::Drained, _) => format!("{place} to drain"),
            _ if !should_be_there => format!("{place} to {}.", if path.is_some() { "be absent" } else { "stop" }),
            (_, Some(pattern)) => format!("search string {pattern} in {place}"),
            _ => format!("{}{place}", if path.is_some() { "file " } else { "" }),
        };
        Err(task.msg.clone().unwrap_or_else(|| format!("Timeout when waiting for {awaited}")).into())
    }

    fn file_is_there(&self, path: &Path, returns: &mut proto::WaitForResult) -> Result<bool> {
        match fs::metadata(path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(false),
            found => found.cannot("look at", path)?,
        };
        let Some(pattern) = &self.pattern else { return Ok(true) };
        let content = match node::read(path, text::LIMIT) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            content => content.cannot("read", path)?,
        };
        let content = hostwright_ostext::from_bytes(&content);
        let Some(found) = pattern.search(&content)? else { return Ok(false) };
        returns.match_groups = (1..=pattern.groups()).map(|index| to_value(found.group(index).into())).collect();
        let names = pattern.as_str().split("(?P<").skip(1).filter_map(|rest| Some(rest.split_once('>')?.0));
        returns.match_groupdict = Some(to_map(names.map(|name| (name.into(), found.named(name).into()))));
        Ok(true)
    }

    fn port_answers(&self, searches: bool) -> Result<bool> {
        let patience =
            wait::seconds(self.task.connect_timeout()).min(self.deadline.saturating_duration_since(Instant::now()));
        let connect =
            |address: SocketAddr| TcpStream::connect_timeout(&address, patience.max(Duration::from_secs(1))).ok();
        let addresses = (self.task.host(), self.task.port() as u16).to_socket_addrs();
        let Some(mut stream) = addresses.into_iter().flatten().find_map(connect) else { return Ok(false) };
        let Some(pattern) = self.pattern.as_ref().filter(|_| searches) else { return Ok(true) };
        stream.set_read_timeout(Some(wait::TICK)).cannot("listen to", self.task.host())?;
        let (mut heard, mut buffer) = (Vec::new(), [0; 4096]);
        while Instant::now() < self.deadline && heard.len() < GREETING_LIMIT && !self.context.link.cancelled() {
            match stream.read(&mut buffer) {
                Ok(length @ 1..) => heard.extend(&buffer[..length]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
                _ => break,
            }
            if pattern.is_match(&hostwright_ostext::from_bytes(&heard))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn has_connections(&self) -> Result<bool> {
        let resolve = |host: &str| -> Result<Vec<IpAddr>> {
            Ok((host, 0)
                .to_socket_addrs()
                .cannot("resolve", host)?
                .map(|address| address.ip().to_canonical())
                .collect())
        };
        let own = resolve(self.task.host())?;
        let excluded = self.task.exclude_hosts.iter().map(|host| resolve(host)).collect::<Result<Vec<_>>>()?.concat();
        let tables = fs::read_to_string("/proc/net/tcp").cannot("read", "/proc/net/tcp")?
            + &fs::read_to_string("/proc/net/tcp6").unwrap_or_default();
        Ok(tables.lines().filter_map(connection).any(|(local, peer, state)| {
            i64::from(local.port()) == self.task.port()
                && own.iter().any(|address| address.is_unspecified() || *address == local.ip())
                && self.task.active_connection_states.iter().any(|active| active == state)
                && !excluded.contains(&peer.ip())
        }))
    }
}

/// A line of `/proc/net/tcp`, where an address is 32-bit words in the host's byte order.
fn connection(line: &str) -> Option<(SocketAddr, SocketAddr, &'static str)> {
    let endpoint = |written: &str| {
        let (address, port) = written.split_once(':')?;
        let word = |at| Some(u32::from_str_radix(address.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
        let bytes = (0..address.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
        let address =
            <[u8; 4]>::try_from(&*bytes).map(IpAddr::from).or_else(|_| <[u8; 16]>::try_from(&*bytes).map(IpAddr::from));
        Some(SocketAddr::new(address.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
    };
    let [_, local, peer, state, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    Some((endpoint(local)?, endpoint(peer)?, TCP_STATES.get(usize::from_str_radix(state, 16).ok()?.checked_sub(1)?)?))
}
