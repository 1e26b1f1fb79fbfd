//! The starts and stops that the copy has asked for, and what the host's systemd says of its own units.
//!
//! This is the one way from the copy to a program on the host, so all that it passes on only reads.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use hostwright_host::claim::{Claim, resource};
use hostwright_host::effect::Effect;
use hostwright_host::program::SYSTEM_PATH;
use hostwright_host::rehearsal::UNIT_STATES;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::process::Command;
use tokio::task::{JoinHandle, spawn_blocking};

use super::Step;

pub(super) const SOCKET: &str = "/dev/hostwright-rehearsal/units";
const QUESTION_LIMIT: u64 = 1 << 20;
const LISTING_FLAGS: [&str; 6] = ["--all", "-a", "--plain", "--no-legend", "--full", "--failed"];

#[derive(Serialize, Deserialize)]
pub(super) enum Question {
    /// The text of `systemctl show`. A user's units are not asked for, and show nothing.
    Show { unit: String },
    /// The text of `systemctl list-units`.
    List { options: Vec<String>, patterns: Vec<String> },
    /// `id` is the unit behind `unit`, which may be an alias.
    Transition { unit: String, id: String, was: String, to: Transition },
    /// Anything else that systemd was to do, such as `reboot`.
    Other { words: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Transition {
    Start,
    Stop,
    Restart,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Answer {
    pub(super) text: String,
    /// For each unit that the copy has started or stopped, whether it would run now.
    pub(super) running: HashMap<String, bool>,
}

#[derive(Default)]
pub(super) struct Units(Mutex<Record>);

#[derive(Default)]
struct Record {
    running: HashMap<String, bool>,
    effects: Vec<Effect>,
}

impl Units {
    pub(super) fn listen(self: Arc<Self>, folder: &Path) -> io::Result<JoinHandle<()>> {
        let bind = |inside: &str| {
            let path = folder.join(Path::new(inside).file_name().unwrap_or_default());
            let listener = UnixListener::bind(&path).cannot("listen for the copy's questions about units")?;
            fs::set_permissions(path, PermissionsExt::from_mode(0o666)).map(|()| listener)
        };
        let (of_systemctl, of_modules) = (bind(SOCKET)?, bind(UNIT_STATES)?);
        Ok(tokio::spawn(async move {
            loop {
                tokio::select! {
                    Ok((stream, _)) = of_systemctl.accept() => tokio::spawn(self.clone().serve(stream)),
                    Ok((stream, _)) = of_modules.accept() => tokio::spawn(self.clone().tell_state(stream)),
                    else => return,
                };
            }
        }))
    }

    /// It spares a converged task the start of two programs.
    async fn tell_state(self: Arc<Self>, mut stream: UnixStream) -> io::Result<()> {
        let mut unit = String::new();
        (&mut stream).take(QUESTION_LIMIT).read_to_string(&mut unit).await?;
        let recorded = self.record().running.get(&unit).copied();
        let state = match recorded {
            Some(is_running) => if is_running { "active" } else { "inactive" }.to_owned(),
            None => spawn_blocking(move || hostwright_modules::active_state(&unit)).await?.unwrap_or_default(),
        };
        stream.write_all(state.as_bytes()).await
    }

    /// Those since the last call.
    pub(super) fn take_effects(&self) -> Vec<Effect> {
        std::mem::take(&mut self.record().effects)
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn serve(self: Arc<Self>, mut stream: UnixStream) -> io::Result<()> {
        let mut question = Vec::new();
        (&mut stream).take(QUESTION_LIMIT).read_to_end(&mut question).await?;
        let mut text = String::new();
        match serde_json::from_slice(&question)? {
            Question::Show { unit } if unit.starts_with("user/") => {}
            Question::Show { unit } => text = ask_host("show", Vec::new(), vec![unit]).await?,
            Question::List { mut options, patterns } => {
                options.retain(|option| is_listing_option(option));
                text = ask_host("list-units", options, patterns).await?;
            }
            Question::Transition { unit, id, was, to } => self.record().transition(unit, id, &was, to),
            Question::Other { words } => {
                self.record().add(Effect::restart(resource("systemctl", words)).irreversible())
            }
        }
        let answer = Answer { text, running: self.record().running.clone() };
        stream.write_all(&serde_json::to_vec(&answer)?).await
    }
}

impl Record {
    fn transition(&mut self, unit: String, id: String, was: &str, to: Transition) {
        self.running.insert(id, to != Transition::Stop);
        let claim = Claim::UnitState(unit);
        self.add(match to {
            Transition::Start => Effect::update(claim).changing("state", was, "active"),
            Transition::Stop => Effect::update(claim).changing("state", was, "inactive"),
            Transition::Restart => Effect::restart(claim),
        });
    }

    fn add(&mut self, effect: Effect) {
        if !self.effects.contains(&effect) {
            self.effects.push(effect);
        }
    }
}

fn is_listing_option(option: &str) -> bool {
    LISTING_FLAGS.contains(&option) || option.starts_with("--type=") || option.starts_with("--state=")
}

async fn ask_host(verb: &str, options: Vec<String>, names: Vec<String>) -> io::Result<String> {
    let mut systemctl = Command::new("systemctl");
    systemctl.env_clear().env("PATH", SYSTEM_PATH).stdin(Stdio::null()).kill_on_drop(true);
    let output = systemctl.arg(verb).args(options).arg("--").args(names).output().await?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
