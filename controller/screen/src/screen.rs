//! The one exit for text. It masks secrets, disarms terminal escapes, and copes with a closed pipe.

use std::cell::Cell;
use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anstyle::AnsiColor;
use hostwright_common::config::{Config, Setting};
use hostwright_common::terminal::{self, Echo};
use hostwright_inventory::Name;
use hostwright_lang::mask::Secrecy;
use hostwright_lang::{Error, Value, vault};

use super::masker::Masker;
use super::progress::Progress;
use super::sections::{Sections, is_gitlab};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
const CLEAR_LINE: &str = "\r\x1b[K";

thread_local! {
    static WARNINGS_MUTED: Cell<bool> = const { Cell::new(false) };
}

/// Drops this thread's warnings while it does `work`.
pub fn without_warnings<T>(work: impl FnOnce() -> T) -> T {
    let before = WARNINGS_MUTED.replace(true);
    let done = work();
    WARNINGS_MUTED.set(before);
    done
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tone {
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
pub enum Weight {
    Routine,
    Notable,
}

#[derive(Clone)]
pub struct Paragraph {
    pub tone: Tone,
    /// Our own words, hosts' names and data that is masked already. No secret may garble them.
    pub lead: String,
    pub text: String,
}

impl Paragraph {
    pub fn new(tone: Tone, text: impl Into<String>) -> Self {
        Self::after(tone, "", text)
    }

    /// Only `text` is masked.
    pub fn after(tone: Tone, lead: impl Into<String>, text: impl Into<String>) -> Self {
        Self { tone, lead: lead.into(), text: text.into() }
    }

    /// For text that has been through a [`Masker`], or that holds only our own words and hosts' names.
    pub fn masked(tone: Tone, lead: impl Into<String>) -> Self {
        Self::after(tone, lead, "")
    }
}

pub struct Screen {
    secrets: Arc<vault::Secrets>,
    /// `--show-secrets`.
    shows_decrypted: bool,
    has_sections: bool,
    /// For standard output and standard error.
    colours: [bool; 2],
    state: Mutex<State>,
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
    pub fn new(config: &Config, secrets: Arc<vault::Secrets>, shows_decrypted: bool) -> Self {
        let forbidden =
            config.flag(Setting::NoColor) || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let has_sections = is_gitlab();
        let colours = [io::stdout().is_terminal(), io::stderr().is_terminal()]
            .map(|is_terminal| has_sections || (is_terminal && !is_dumb()))
            .map(|is_possible| config.flag(Setting::ForceColor) || (is_possible && !forbidden));
        let screen = Self { secrets, shows_decrypted, has_sections, colours, state: Mutex::default() };
        if let Some(path) = config.path(Setting::LogPath) {
            match File::options().append(true).create(true).open(&path) {
                Ok(log) => screen.state().log = Some(log),
                Err(error) => screen.warn(&Error::new(format!("cannot write the log {}: {error}", path.display()))),
            }
        }
        screen
    }

    /// Masks a password or a secret argument from now on.
    pub fn hide(&self, secret: &str) {
        self.secrets.mask.add(secret, Secrecy::Password);
    }

    pub fn hide_decrypted(&self, text: &str) {
        self.secrets.mask.add(text, Secrecy::Decrypted);
    }

    pub fn hide_words_of_secrets_in(&self, command: &str) {
        self.secrets.mask.add_words_of(command);
    }

    /// Masks the values of every Kubernetes Secret in some data.
    pub fn hide_cluster_secrets(&self, value: &Value, is_written: bool) {
        super::cluster_secrets::add(value, is_written, &self.secrets.mask);
    }

    pub fn masker(&self) -> Masker<'_> {
        let least = if self.shows_decrypted { Secrecy::Password } else { Secrecy::Decrypted };
        Masker { least, ..self.masker_for_keeping() }
    }

    /// For a report or a baseline, which outlives the run: `--show-secrets` does not reach it.
    pub fn masker_for_keeping(&self) -> Masker<'_> {
        Masker { mask: &self.secrets.mask, least: Secrecy::Decrypted }
    }

    pub fn has_secret(&self, bytes: &[u8]) -> bool {
        let mask = &self.secrets.mask;
        !mask.is_empty() && !mask.find_in_value(&hostwright_ostext::from_bytes(bytes), Secrecy::Decrypted).is_empty()
    }

    /// The secrets that occur in some data, for a host that has to mask them itself.
    pub fn secrets_in(&self, bytes: &[u8]) -> BTreeSet<String> {
        let text = hostwright_ostext::from_bytes(bytes);
        self.secrets.mask.find(&text, Secrecy::Decrypted).into_iter().map(|found| text[found.span].to_owned()).collect()
    }

    pub fn print(&self, tone: Tone, text: &str) {
        self.print_parts(&[Paragraph::new(tone, text)]);
    }

    /// Prints text after a host's name.
    pub fn print_about(&self, tone: Tone, host: &str, text: &str) {
        self.print_parts(&[Paragraph::after(tone, format!("{host}: "), text)]);
    }

    fn cleaned(&self, text: &str) -> String {
        disarm(&self.masker().text(text))
    }

    /// Prints several paragraphs with nothing from another host between them.
    pub fn print_parts(&self, parts: &[Paragraph]) {
        self.print_as(Weight::Notable, parts);
    }

    pub fn print_as(&self, weight: Weight, parts: &[Paragraph]) {
        if parts.is_empty() {
            return;
        }
        let lines: Vec<String> = parts.iter().map(|part| self.painted(part, self.colours[0])).collect();
        self.state().write(&mut io::stdout(), weight, &lines.join("\n"));
    }

    fn painted(&self, Paragraph { tone, lead, text }: &Paragraph, colours: bool) -> String {
        paint(*tone, &(disarm(lead) + &self.cleaned(text)), colours)
    }

    /// In GitLab, routine text after this header is collapsed under it, until anything else is printed.
    pub fn open_section(&self, header: Paragraph) {
        if !self.has_sections {
            return self.print_parts(&[header]);
        }
        let header = self.painted(&header, false);
        let mut state = self.state();
        state.close_section();
        let _ = io::stdout().write_all(state.sections.open().as_bytes());
        state.write(&mut io::stdout(), Weight::Routine, header.trim_start());
    }

    pub fn close_section(&self) {
        if self.has_sections {
            self.state().close_section();
        }
    }

    /// Prints a line whose pieces hold only our own words and figures, which no secret may garble.
    pub fn print_figures(&self, pieces: &[(Tone, String)]) {
        let line: String = pieces.iter().map(|(tone, text)| paint(*tone, &disarm(text), self.colours[0])).collect();
        self.state().write(&mut io::stdout(), Weight::Notable, &line);
    }

    /// Says each thing once, however many hosts give cause.
    pub fn warn(&self, warning: &Error) {
        let text = format!("[WARNING]: {}", warning.report());
        if !WARNINGS_MUTED.get() && self.state().warned.insert(text.clone()) {
            self.complain(Tone::Warning, &text);
        }
    }

    pub fn error(&self, error: &Error) {
        self.complain(Tone::Failed, &format!("[ERROR]: {}", error.report()));
    }

    pub fn complain(&self, tone: Tone, text: &str) {
        self.complain_with(&Paragraph::new(tone, text));
    }

    pub fn complain_with(&self, paragraph: &Paragraph) {
        let text = self.painted(paragraph, self.colours[1]);
        let weight = if paragraph.tone == Tone::Faint { Weight::Routine } else { Weight::Notable };
        self.state().write(&mut io::stderr(), weight, &text);
    }

    pub fn ask(&self, question: &str, echo: Echo) -> io::Result<String> {
        self.close_section();
        self.state().clear_progress();
        terminal::ask_or_read(&self.cleaned(question), echo)
    }

    /// On a terminal, keeps a line at the bottom that names the hosts still at work.
    pub fn show_progress(self: &Arc<Self>) {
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

    pub fn set_working(&self, host: &Name, working: bool) {
        let progress = &mut self.state().progress;
        if working { progress.start(host) } else { progress.finish(host) }
    }

    pub fn width(&self) -> usize {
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

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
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

/// Shows control characters, which a host could use to rewrite the terminal or the log above, and stray bytes.
pub fn disarm(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\n' | '\t' => safe.push(character),
            _ if let Some(byte) = hostwright_ostext::escaped_byte(character) => safe += &format!("\\x{byte:02x}"),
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
