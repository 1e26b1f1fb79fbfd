//! The helper process, which forks a worker for each socket that it is handed.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, Read, Seek};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use hostwright_common::config::{Config, Setting};
use hostwright_lang::{Error, Result};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

use crate::Installation;

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../helper/", $name, ".py")))),*] };
}

/// Each imports only those before it.
const SOURCES: [(&str, &str); 9] = sources![
    "hostwright_series",
    "hostwright_wire",
    "hostwright_variables",
    "hostwright_project",
    "hostwright_templates",
    "hostwright_modules",
    "hostwright_actions",
    "hostwright_inventory",
    "hostwright_helper"
];
const START: &str = include_str!("../helper/start.py");
const START_PATIENCE: Duration = Duration::from_secs(120);

/// It ends by itself when `control` closes, however the controller has ended, and kills its workers.
pub(crate) struct Helper {
    control: UnixStream,
    process: Child,
}

/// The variables that have Ansible read the settings and the collections that hostwright does.
pub(crate) fn settings(config: &Config) -> Vec<(&'static str, OsString)> {
    let joined = |setting, usual| std::env::join_paths(config.search_path(setting, usual)).ok();
    let given = [
        ("ANSIBLE_CONFIG", config.file.clone().map(OsString::from)),
        ("ANSIBLE_COLLECTIONS_PATH", joined(Setting::CollectionsPath, "collections")),
        ("ANSIBLE_LIBRARY", joined(Setting::Library, "plugins/modules")),
    ];
    given.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

impl Helper {
    pub(crate) fn start(installation: &Installation, settings: &[(&str, OsString)]) -> Result<Self> {
        tracing::debug!(python = %installation.python.display(), "starting the helper");
        Self::spawn(installation, settings).map_err(|cause| {
            Error::new(format!("{} cannot load Ansible: {cause}", installation.python.display()))
                .hint(installation.remedy())
        })
    }

    fn spawn(installation: &Installation, settings: &[(&str, OsString)]) -> io::Result<Self> {
        let (mut control, theirs) = UnixStream::pair()?;
        let mut complaints = File::from(memfd_create("hostwright", MemfdFlags::CLOEXEC)?);
        let mut process = Command::new(&installation.python)
            .args(["-c", START])
            .env("HOSTWRIGHT_HELPER", serde_json::to_string(&SOURCES)?)
            .envs([("ANSIBLE_NOCOLOR", "1"), ("ANSIBLE_FORCE_COLOR", "0"), ("ANSIBLE_LOG_PATH", "/dev/null")])
            .envs(settings.iter().cloned())
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(complaints.try_clone()?)
            // Ctrl-C is for the controller, which lets running tasks finish.
            .process_group(0)
            .spawn()?;
        control.set_read_timeout(Some(START_PATIENCE))?;
        let Err(error) = control.read_exact(&mut [0]) else { return Ok(Self { control, process }) };
        if error.kind() == ErrorKind::WouldBlock {
            process.kill()?;
        }
        let (status, mut said) = (process.wait()?, Vec::new());
        complaints.rewind()?;
        complaints.read_to_end(&mut said)?;
        let last_words = String::from_utf8_lossy(&said).trim().lines().last().map(str::to_owned);
        Err(io::Error::other(last_words.unwrap_or_else(|| format!("it ended ({status})"))))
    }

    /// A socket to a new worker.
    pub(crate) fn fork(&mut self) -> io::Result<UnixStream> {
        if self.process.try_wait()?.is_some() {
            return Err(ErrorKind::BrokenPipe.into());
        }
        let (ours, theirs) = UnixStream::pair()?;
        let files = [theirs.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(&files));
        sendmsg(&self.control, &[IoSlice::new(b"\n")], &mut attached, SendFlags::NOSIGNAL)?;
        Ok(ours)
    }
}
