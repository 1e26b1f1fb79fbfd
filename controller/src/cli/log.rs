//! The debug log of `-vvvv` and `HOSTWRIGHT_LOG`. It leaves through the screen, which masks it like any other text.

use std::io;
use std::sync::Arc;

use hostwright_common::config::{Config, Setting};
use hostwright_lang::{Error, Result};
use hostwright_screen::{Screen, Tone};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const VARIABLE: &str = "HOSTWRIGHT_LOG";
const LEAST_VERBOSITY: u64 = 4;

/// Gets each entry in one piece, so that a secret of several lines is masked whole.
struct ToScreen(Arc<Screen>);

impl io::Write for ToScreen {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        self.0.complain(Tone::Faint, String::from_utf8_lossy(entry).trim_end());
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn start(config: &Config, screen: &Arc<Screen>) -> Result<()> {
    let filter = match std::env::var(VARIABLE).ok().filter(|text| !text.is_empty()) {
        Some(text) => text.parse::<Targets>().map_err(|error| {
            Error::new(format!("{VARIABLE}: {error}")).hint("write a level or TARGET=LEVEL, such as hostwright=debug")
        })?,
        None if config.number(Setting::Verbosity) >= Some(LEAST_VERBOSITY) => {
            Targets::new().with_target("hostwright", Level::DEBUG)
        }
        None => return Ok(()),
    };
    let screen = screen.clone();
    let entries = tracing_subscriber::fmt::layer().with_writer(move || ToScreen(screen.clone()));
    tracing_subscriber::registry().with(entries).with(filter).try_init().map_err(|error| Error::new(error.to_string()))
}
