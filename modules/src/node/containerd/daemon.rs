//! The running containerd: its release, its restart, and whether CRI has the wanted settings.

use std::path::Path;
use std::time::{Duration, Instant};

use hostwright_proto as proto;

use super::config::{self, Config, Wish};
use super::cri;
use crate::driver::{Query, Report};
use crate::failure::{Result, refuse};
use crate::host::step::Step;
use crate::host::{program, wait};
use crate::{Context, Intent};

pub(super) const UNIT: &str = "containerd.service";
/// CRI answers only once it has found all the node's containers again.
const START_LIMIT: Duration = Duration::from_secs(120);

pub(super) struct Release {
    pub(super) text: String,
    pub(super) major: u32,
    minor: u32,
}

impl Release {
    /// `None` if containerd is not installed.
    pub(super) fn installed(context: &Context) -> Result<Option<Self>> {
        if program::find("containerd", context).is_none() {
            return Ok(None);
        }
        let said = Step::new("containerd --version").check(context)?;
        let release = said.split_whitespace().nth(2).and_then(Self::parse);
        release.map(Some).ok_or_else(|| format!("cannot read containerd's version in '{}'", said.trim()).into())
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('v').split(['~', '+', '-']).next()?;
        let mut numbers = text.split('.').map(|number| number.parse().ok());
        Some(Self { text: text.into(), major: numbers.next()??, minor: numbers.next()?? })
    }

    pub(super) fn newest_config(&self) -> i64 {
        match (self.major, self.minor) {
            (..2, _) => 2,
            (2, ..3) => 3,
            _ => 4,
        }
    }
}

pub(super) enum State {
    Stopped,
    /// It runs, and CRI does not answer.
    Silent,
    /// With the settings that CRI reports.
    Answers(serde_json::Value),
}

pub(super) fn state(socket: &str, context: &Context) -> Result<State> {
    Ok(match cri::live_config(socket) {
        Ok(live) => State::Answers(live),
        Err(_) if is_active(context)? => State::Silent,
        Err(_) => State::Stopped,
    })
}

fn is_active(context: &Context) -> Result<bool> {
    Ok(Step::new("systemctl is-active --quiet").arg(UNIT).run(context)?.rc == 0)
}

/// A wish about runtimes that the daemon does not follow. Other keys are reported differently by each release.
pub(super) fn unheeded(live: &serde_json::Value, wishes: &[Wish]) -> Option<String> {
    let of_runtimes = live.get("containerd")?;
    let is_unheeded = |(path, value): &&Wish| {
        let found = match config::borrowed(path)[..] {
            ["cri", "containerd", "default_runtime_name"] => &of_runtimes["defaultRuntimeName"],
            ["cri", "containerd", "runtimes", name, "options", key @ ("SystemdCgroup" | "BinaryName")] => {
                &of_runtimes["runtimes"][name]["options"][key]
            }
            _ => return false,
        };
        value.as_ref().is_some_and(|value| match value.as_bool() {
            Some(on) => found.as_bool().unwrap_or(false) != on,
            None => found.as_str().unwrap_or_default() != value.as_str().unwrap_or_default(),
        })
    };
    wishes.iter().find(is_unheeded).map(|(path, _)| path.join("."))
}

/// Gives the settings that CRI then reports. Containers go on running, since the unit kills only its main process.
pub(super) fn restart(socket: &str, context: &Context) -> Result<serde_json::Value> {
    // Earlier starts must not count against this one.
    Step::new("systemctl reset-failed").arg(UNIT).run(context)?;
    let since = format!("--since=@{}", jiff::Timestamp::now().as_second());
    let restarted = Step::new("systemctl restart").arg(UNIT).run(context)?;
    if restarted.rc != 0 {
        let log = Step::new("journalctl --no-pager --output=cat --unit").args([UNIT, &since]).check(context);
        let log = log.unwrap_or_default();
        let said = log.lines().rev().find_map(|line| line.strip_prefix("containerd: "));
        refuse!("containerd does not start: {}", said.map_or_else(|| restarted.complaint(), Into::into));
    }
    await_cri(socket, context)
}

/// It does not heed a cancellation, which would leave a bad config in place.
fn await_cri(socket: &str, context: &Context) -> Result<serde_json::Value> {
    let start = Instant::now();
    loop {
        let error = match cri::live_config(socket) {
            Ok(live) => return Ok(live),
            Err(error) => error,
        };
        if let Some(fault) = plugin_fault(socket, context) {
            refuse!("containerd runs, but its CRI plugin did not load: {fault}");
        } else if start.elapsed() > START_LIMIT || !is_active(context)? {
            refuse!("containerd's CRI does not answer at {socket}: {error}");
        }
        std::thread::sleep(2 * wait::TICK);
    }
}

fn plugin_fault(socket: &str, context: &Context) -> Option<String> {
    let ask =
        Step::new("ctr --connect-timeout=2s --timeout=5s --address").args([socket, "plugins", "ls", "--detailed"]);
    let listing = ask.check(context).ok()?;
    let is_cri =
        |plugin: &&str| plugin.split_whitespace().take(3).any(|word| ["cri", "io.containerd.cri.v1"].contains(&word));
    let mut plugins = listing.split("Type:").filter(is_cri).peekable();
    if plugins.peek().is_none() {
        return Some("it is disabled".into());
    }
    plugins.find_map(|plugin| Some(plugin.split_once("Message:")?.1.lines().next()?.trim().to_owned()))
}

impl Query for proto::CriAnswers {
    type Returns = proto::ContainerdResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let Some(release) = Release::installed(context)? else { return Ok(()) };
        let config = Config::read(Path::new(config::PATH), Some(&release), context)?;
        report.returns.version = Some(release.text);
        report.returns.config_version = Some(config.main().version);
        report.returns.socket = Some(format!("unix://{}", config.socket()));
        if context.intent == Intent::Apply { await_cri(config.socket(), context).map(drop) } else { Ok(()) }
    }
}
