//! The one exit for text. It masks secrets, disarms terminal escapes, and copes with a closed pipe.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anstyle::AnsiColor;
use hostwright_inventory::Name;
use hostwright_lang::{Error, vault};

use super::mask::{Mask, SHORTEST_DECRYPTED, SHORTEST_PASSWORD};
use super::progress::Progress;
use super::sections::{Sections, is_gitlab};
use crate::config::{Config, Setting};
use crate::terminal::{self, Echo};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tone {
    Plain,
    Ok,
    Changed,
    Skipped,
    Failed,
    Warning,
    Faint,
}

/// Whether text may stay inside a collapsed section of GitLab's log.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Weight {
    Routine,
    Notable,
}

pub(crate) struct Screen {
    decrypted: Arc<vault::Secrets>,
    /// `--show-secrets`.
    shows_decrypted: bool,
    has_sections: bool,
    /// For standard output and standard error.
    colours: [bool; 2],
    /// Apart from the state, so that reports can be written while a full pipe holds up the output.
    masks: Mutex<Masks>,
    state: Mutex<State>,
}

#[derive(Default)]
struct Masks {
    passwords: Mask,
    everything: Mask,
    decrypted_count: usize,
}

#[derive(Default)]
struct State {
    sections: Sections,
    warned: HashSet<String>,
    log: Option<File>,
    progress: Progress,
    progress_is_shown: bool,
}

impl Screen {
    pub(crate) fn new(config: &Config, decrypted: Arc<vault::Secrets>, shows_decrypted: bool) -> Self {
        let forbidden =
            config.flag(Setting::NoColor) || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let has_sections = is_gitlab();
        let colours = [io::stdout().is_terminal(), io::stderr().is_terminal()]
            .map(|is_terminal| has_sections || (is_terminal && !is_dumb()))
            .map(|is_possible| config.flag(Setting::ForceColor) || (is_possible && !forbidden));
        let (masks, state) = Default::default();
        let screen = Self { decrypted, shows_decrypted, has_sections, colours, masks, state };
        if let Some(path) = config.path(Setting::LogPath) {
            match File::options().append(true).create(true).open(&path) {
                Ok(log) => screen.state().log = Some(log),
                Err(error) => screen.warn(&Error::new(format!("cannot write the log {}: {error}", path.display()))),
            }
        }
        screen
    }

    /// Masks a password or a secret argument from now on.
    pub(crate) fn hide(&self, secret: &str) {
        let mut masks = self.masks();
        masks.everything.add(secret, SHORTEST_PASSWORD);
        if self.shows_decrypted {
            masks.passwords.add(secret, SHORTEST_PASSWORD);
        }
    }

    pub(crate) fn hide_decrypted(&self, text: &str) {
        self.masks().everything.add(text, SHORTEST_DECRYPTED);
    }

    pub(crate) fn print(&self, tone: Tone, text: &str) {
        self.print_parts(&[(tone, text.to_owned())]);
    }

    /// Text as it may be shown, for output that must not be lost in silence.
    pub(crate) fn cleaned(&self, text: &str) -> String {
        disarm(&self.masked(text))
    }

    pub(crate) fn masked(&self, text: &str) -> String {
        self.masks().in_use(self.shows_decrypted).apply(text)
    }

    /// For a report or a baseline, which outlives the run: `--show-secrets` does not reach it.
    pub(crate) fn masked_for_keeping(&self, text: &str) -> String {
        self.masks().everything.apply(text)
    }

    /// The secrets that occur in some data, for a host that has to mask them itself.
    pub(crate) fn secrets_in(&self, bytes: &[u8]) -> BTreeSet<String> {
        self.masks().everything.found_in(bytes)
    }

    /// Prints several paragraphs with nothing from another host between them.
    pub(crate) fn print_parts(&self, parts: &[(Tone, String)]) {
        self.print_as(Weight::Notable, parts);
    }

    pub(super) fn print_as(&self, weight: Weight, parts: &[(Tone, String)]) {
        if parts.is_empty() {
            return;
        }
        let lines: Vec<String> =
            parts.iter().map(|(tone, text)| paint(*tone, &self.cleaned(text), self.colours[0])).collect();
        self.state().write(&mut io::stdout(), weight, &lines.join("\n"));
    }

    /// In GitLab, routine text after this header is collapsed under it, until anything else is printed.
    pub(super) fn open_section(&self, header: &str) {
        if !self.has_sections {
            return self.print(Tone::Plain, header);
        }
        let header = self.cleaned(header.trim_start());
        let mut state = self.state();
        state.close_section();
        let _ = io::stdout().write_all(state.sections.open().as_bytes());
        state.write(&mut io::stdout(), Weight::Routine, &header);
    }

    pub(crate) fn close_section(&self) {
        if self.has_sections {
            self.state().close_section();
        }
    }

    /// Prints a line whose pieces hold only our own words and figures, which no secret may garble.
    pub(crate) fn print_figures(&self, pieces: &[(Tone, String)]) {
        let line: String = pieces.iter().map(|(tone, text)| paint(*tone, &disarm(text), self.colours[0])).collect();
        self.state().write(&mut io::stdout(), Weight::Notable, &line);
    }

    /// Says each thing once, however many hosts give cause.
    pub(crate) fn warn(&self, warning: &Error) {
        let text = format!("[WARNING]: {}", warning.report());
        // A task that is only guessed at may never run.
        if !crate::engine::ahead::is_scouting() && self.state().warned.insert(text.clone()) {
            self.complain(Tone::Warning, &text);
        }
    }

    pub(crate) fn error(&self, error: &Error) {
        self.complain(Tone::Failed, &format!("[ERROR]: {}", error.report()));
    }

    pub(crate) fn complain(&self, tone: Tone, text: &str) {
        let text = paint(tone, &self.cleaned(text), self.colours[1]);
        let weight = if tone == Tone::Faint { Weight::Routine } else { Weight::Notable };
        self.state().write(&mut io::stderr(), weight, &text);
    }

    pub(crate) fn ask(&self, question: &str, echo: Echo) -> io::Result<String> {
        self.close_section();
        self.state().clear_progress();
        terminal::ask_or_read(&self.cleaned(question), echo)
    }

    /// On a terminal, keeps a line at the bottom that names the hosts still at work.
    pub(crate) fn show_progress(self: &Arc<Self>) {
        if !io::stderr().is_terminal() || !io::stdout().is_terminal() || is_dumb() {
            return;
        }
        let screen = Arc::downgrade(self);
        std::thread::spawn(move || {
            while let Some(screen) = screen.upgrade() {
                screen.draw_progress();
                drop(screen);
                std::thread::sleep(PROGRESS_INTERVAL);
            }
        });
    }

    pub(super) fn set_working(&self, host: &Name, working: bool) {
        let progress = &mut self.state().progress;
        if working { progress.start(host) } else { progress.finish(host) }
    }

    pub(super) fn width(&self) -> usize {
        terminal_size::terminal_size_of(io::stdout()).map_or(80, |(width, _)| usize::from(width.0))
    }

    fn draw_progress(&self) {
        let mut state = self.state();
        match state.progress.line(self.width()).filter(|_| !terminal::is_asking()) {
            Some(line) => {
                let _ = write!(io::stderr(), "{CLEAR_LINE}{}", paint(Tone::Faint, &disarm(&line), self.colours[1]));
                state.progress_is_shown = true;
            }
            None => state.clear_progress(),
        }
    }

    /// With everything that has been decrypted so far.
    fn masks(&self) -> MutexGuard<'_, Masks> {
        let mut masks = self.masks.lock().unwrap_or_else(PoisonError::into_inner);
        let count = self.decrypted.revealed_count();
        if std::mem::replace(&mut masks.decrypted_count, count) != count {
            self.decrypted.revealed().iter().for_each(|secret| masks.everything.add(secret, SHORTEST_DECRYPTED));
        }
        masks
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Masks {
    fn in_use(&mut self, shows_decrypted: bool) -> &mut Mask {
        if shows_decrypted { &mut self.passwords } else { &mut self.everything }
    }
}

impl State {
    /// A reader that has gone, as after `| head`, must not stop a run half-way.
    fn write(&mut self, to: &mut dyn Write, weight: Weight, text: &str) {
        self.clear_progress();
        if weight == Weight::Notable {
            self.close_section();
        }
        let _ = to.write_all(format!("{text}\n").as_bytes());
        if let Some(log) = &mut self.log {
            let time = jiff::ZonedDateTime::now().strftime("%Y-%m-%d %H:%M:%S");
            let plain: String = text
                .split('\x1b')
                .enumerate()
                .map(|(i, part)| part.split_once('m').filter(|_| i > 0).map_or(part, |(_, rest)| rest))
                .collect();
            let _ = log.write_all(format!("{time} p={} | {}\n", std::process::id(), plain.trim_start()).as_bytes());
        }
    }

    fn close_section(&mut self) {
        if let Some(marker) = self.sections.close() {
            let _ = io::stdout().write_all(marker.as_bytes());
        }
    }

    fn clear_progress(&mut self) {
        if std::mem::take(&mut self.progress_is_shown) {
            let _ = io::stderr().write_all(CLEAR_LINE.as_bytes());
        }
    }
}

fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|term| term == "dumb")
}

/// Shows control characters, which a host could use to rewrite the terminal or the log above.
pub(super) fn disarm(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\n' | '\t' => safe.push(character),
            _ if character.is_control() => safe += &format!("\\x{:02x}", u32::from(character)),
            _ => safe.push(character),
        }
    }
    safe
}

fn paint(tone: Tone, text: &str, colours: bool) -> String {
    let style = match tone {
        _ if !colours => return text.to_owned(),
        Tone::Plain => return text.to_owned(),
        Tone::Ok => AnsiColor::Green,
        Tone::Changed => AnsiColor::Yellow,
        Tone::Skipped => AnsiColor::Cyan,
        Tone::Failed => AnsiColor::Red,
        Tone::Warning => AnsiColor::BrightMagenta,
        Tone::Faint => AnsiColor::BrightBlack,
    }
    .on_default();
    // Line by line, because CI log viewers reset the colour at each.
    text.split('\n').map(|line| format!("{style}{line}{style:#}")).collect::<Vec<_>>().join("\n")
}
