//! The texts of `--report`. Everything is masked first, then cut to size, and only then escaped for its format.

mod code_quality;
mod effects;
mod html;
mod junit;
mod markdown;
mod trace;

use std::path::{Path, PathBuf};

pub(crate) use code_quality::code_quality;
use hostwright_common::fault::exit;
use hostwright_screen::{Paragraph, Screen, disarm};
use serde::Serialize;
use serde_json::json;

use super::change::Change;
use super::record::{Entry, Mode, Record};
use super::summary::Summary;

/// Of the JSON report. It changes only if a field changes its meaning or goes.
const FORMAT: u32 = 1;
/// In bytes, as are the other limits here.
const LONGEST_NAME: usize = 200;
const LONGEST_TEXT: usize = 32_000;
/// The widget shows no larger count.
const LARGEST_COUNT: usize = 999_999;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Json,
    Junit,
    Plan,
    Markdown,
    Html,
    Trace,
    Effects,
}

/// A record that is fit to be kept.
pub(crate) struct Masked(Record);

#[derive(Serialize)]
struct PlanCounts {
    create: usize,
    update: usize,
    delete: usize,
}

impl Masked {
    /// At the end of the run, when every secret is known.
    pub(crate) fn new(mut record: Record, screen: &Screen) -> Self {
        let masker = screen.masker_for_keeping();
        let own_name = |name: &mut String| *name = shorten_name(printable(name).replace(['\n', '\t'], " "));
        let name = |name: &mut String| {
            *name = masker.text(name);
            own_name(name);
        };
        let text = |text: &mut String| *text = shorten(printable(&masker.text(text)));
        // What reads a report finds hosts, modules and files by their names, which are no secrets.
        record.playbooks.iter_mut().chain(record.hosts.iter_mut().map(|host| &mut host.name)).for_each(own_name);
        record.errors.iter_mut().for_each(text);
        for undone in &mut record.undone {
            own_name(&mut undone.host);
            undone.lines.iter_mut().for_each(text);
        }
        for (host, things) in &mut record.pruned {
            own_name(host);
            things.iter_mut().for_each(text);
        }
        for Entry {
            host,
            play,
            task,
            module,
            file,
            outcome,
            items,
            delegate,
            line: _,
            seconds: _,
            span: _,
            was_unreachable: _,
        } in &mut record.entries
        {
            [host, module, file].into_iter().chain(delegate).for_each(own_name);
            [play, task].into_iter().for_each(name);
            for outcome in items.iter_mut().chain([outcome]) {
                outcome.item.iter_mut().for_each(name);
                outcome.effects.iter_mut().for_each(|effect| effect.edit_texts(text));
                outcome
                    .warnings
                    .iter_mut()
                    .chain([&mut outcome.message, &mut outcome.command, &mut outcome.source])
                    .for_each(text);
                outcome.diff = shorten(printable(&super::diff::mask_again(&outcome.diff, masker)));
            }
        }
        Self(record)
    }

    pub(crate) fn summary(&self, names_every_file: bool) -> Vec<Paragraph> {
        Summary::of(&self.0, names_every_file).paragraphs()
    }

    pub(crate) fn render(&self, format: Format) -> std::io::Result<String> {
        let record = &self.0;
        Ok(match format {
            Format::Json => json(record)? + "\n",
            Format::Junit => junit::render(record).map_err(std::io::Error::other)?,
            Format::Plan => plan(record)? + "\n",
            Format::Markdown => markdown::render(record),
            Format::Html => html::render(record),
            Format::Trace => trace::render(record),
            Format::Effects => effects::render(record),
        })
    }
}

impl PlanCounts {
    fn of(record: &Record) -> Self {
        let outcomes = || record.entries.iter().flat_map(Entry::outcomes);
        let count = |change| outcomes().filter(|outcome| outcome.change == Some(change)).take(LARGEST_COUNT).count();
        Self { create: count(Change::Create), update: count(Change::Update), delete: count(Change::Delete) }
    }

    fn is_empty(&self) -> bool {
        self.create + self.update + self.delete == 0
    }
}

/// GitLab shows any file with the three counts as a success, and one without them as a plan that failed.
fn plan(record: &Record) -> serde_json::Result<String> {
    match (verdict(record), gap(record)) {
        (word @ ("failed" | "interrupted"), _) => serde_json::to_string(&json!({"error": word})),
        (_, Some(gap)) => serde_json::to_string(&json!({"error": gap})),
        _ => serde_json::to_string(&PlanCounts::of(record)),
    }
}

/// Why a run that did not fail still cannot say what its hosts need.
fn gap(record: &Record) -> Option<&'static str> {
    if record.entries.iter().any(|entry| entry.was_unreachable) {
        Some("a host was unreachable")
    } else if record.hosts.is_empty() && !record.may_have_no_host {
        Some("no task ran on any host")
    } else {
        None
    }
}

fn json(record: &Record) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Report<'a> {
        #[serde(flatten)]
        summary: serde_json::Value,
        results: &'a [Entry],
    }
    let summary = json!({
        "format": FORMAT,
        "playbooks": record.playbooks,
        "check_mode": record.mode != Mode::Real,
        "started": record.started.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        "seconds": record.seconds,
        "exit_code": record.exit_code,
        "status": verdict(record),
        "plan": PlanCounts::of(record),
        "hosts": record.hosts,
        "errors": record.errors,
        "run": hostwright_engine::holder().run,
        "undone": record.undone,
    });
    serde_json::to_string(&Report { summary, results: &record.entries })
}

fn verdict(record: &Record) -> &'static str {
    match record.exit_code {
        exit::OK | exit::CHANGED if PlanCounts::of(record).is_empty() => "ok",
        exit::OK | exit::CHANGED => "changed",
        exit::INTERRUPTED | exit::TERMINATED => "interrupted",
        _ => "failed",
    }
}

/// XML has no place for the last two characters of Unicode's first plane.
fn printable(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n'));
    if is_plain { text.to_owned() } else { disarm(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}") }
}

fn shorten_name(name: String) -> String {
    if name.len() <= LONGEST_NAME { name } else { format!("{}...", &name[..name.floor_char_boundary(LONGEST_NAME)]) }
}

/// Keeps both ends, since a command's complaint is usually its last words.
fn shorten(text: String) -> String {
    if text.len() <= LONGEST_TEXT {
        return text;
    }
    let head = text.floor_char_boundary(LONGEST_TEXT / 2);
    let tail = text.ceil_char_boundary(text.len() - LONGEST_TEXT / 2);
    format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..])
}

/// The folder that GitLab's links to files start from.
pub(super) struct Repository(PathBuf);

impl Repository {
    pub(super) fn find() -> Self {
        let here = hostwright_common::paths::absolute(Path::new("."));
        let named = std::env::var_os("CI_PROJECT_DIR").and_then(|folder| Path::new(&folder).canonicalize().ok());
        let cloned = || here.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned);
        Self(named.or_else(cloned).unwrap_or(here))
    }

    pub(super) fn name_of(&self, file: &Path) -> String {
        let file = hostwright_common::paths::absolute(file);
        file.strip_prefix(&self.0).unwrap_or(&file).display().to_string()
    }
}
