//! `hostwright history`.

use std::time::Duration;

use clap::Args;
use hostwright_common::config::Setting;
use hostwright_common::fault::{Fault, Outcome, exit};
use hostwright_engine::{Keeper, Remote, Stop};
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_proto::{Record, history};
use hostwright_screen::{Paragraph, Screen, Tone};
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use super::fleet::Results;
use super::heal::{Flags, masked};
use super::session::Session;
use crate::report::history::{self as report, Entry};

const USUAL_LIMIT: u32 = 10;
const SHORTEST_ID: usize = 4;

#[derive(Args)]
pub(super) struct Arguments {
    /// The hosts
    #[arg(default_value = "all")]
    pattern: String,
    /// Only from this time on: a period such as 2h or 3d, or in UTC a date, a time or both
    #[arg(long, value_name = "TIME", value_parser = |text: &str| parse_time(text, Timestamp::now()))]
    since: Option<Timestamp>,
    /// Only the changes at or below this path
    #[arg(long, value_parser = parse_path)]
    path: Option<String>,
    /// Only the run whose id begins so, and its undos
    #[arg(long, value_name = "ID", value_parser = parse_id)]
    run: Option<String>,
    /// Show at most this many; 0 is all [default: 10, and with --since all]
    #[arg(short = 'n', value_name = "N")]
    number: Option<u32>,
    /// Show how files changed
    #[arg(short = 'D', long)]
    diff: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: Flags,
}

/// What one host has answered to a `List`.
pub(super) struct Listed {
    pub(super) keeper: Keeper,
    pub(super) records: Vec<Record>,
    older: u64,
    warnings: Vec<String>,
}

pub(super) fn main(arguments: &Arguments) -> Outcome<u8> {
    let session = Session::for_fleet(&arguments.flags.project, &arguments.flags.connection)?;
    let limit = arguments.number.unwrap_or(if arguments.since.is_some() { 0 } else { USUAL_LIMIT });
    // The fleet's newest are among each host's newest.
    let request = history::List {
        limit,
        since: arguments.since.map_or(0, Timestamp::as_millisecond),
        path: arguments.path.clone().unwrap_or_default(),
        id: arguments.run.clone().unwrap_or_default(),
        steps: true,
        diff: arguments.diff,
        without_repairs: false,
    };
    let results = session.each_host(&arguments.pattern, async |host| list(host, None, &request).await)?;
    let screen = &session.screen;
    warn_about(screen, &results);
    let mut entries = Entry::gather(records(&results));
    let shown = if limit == 0 { usize::MAX } else { limit as usize };
    let has_older = entries.len() > shown || answers(&results).any(|(_, listed)| listed.older > 0);
    entries.truncate(shown);

    let context = session.project.config.number(Setting::DiffContext).unwrap_or(3) as usize;
    if arguments.json {
        let operations = Vec::from_iter(entries.iter().map(|entry| report::json(entry, context, screen.masker())));
        let silent = results.iter().filter_map(|(host, result)| Some((host, result.as_ref().err()?)));
        let silent: serde_json::Map<_, _> =
            silent.map(|(host, stop)| (host.to_string(), stop.cause().into())).collect();
        let silent = masked(silent.into(), screen.masker());
        let whole = serde_json::json!({"operations": operations, "has_older": has_older, "unanswered": silent});
        screen.print_parts(&[Paragraph::masked(Tone::Plain, format!("{whole:#}"))]);
    } else {
        for entry in &entries {
            screen.print_parts(&report::lines(entry, context, screen.masker()));
        }
        if has_older {
            screen.print_parts(&[Paragraph::masked(Tone::Faint, "Older ones are left out: -n 0 shows all.")]);
        } else if entries.is_empty() && arguments.run.is_none() && answers(&results).next().is_some() {
            let is_narrowed = arguments.since.is_some() || arguments.path.is_some();
            let text = if is_narrowed { "No recorded change matches." } else { NOTHING_RECORDED };
            screen.print_parts(&[Paragraph::masked(Tone::Plain, text)]);
        }
    }
    match (session.report_stops(&results), &arguments.run) {
        (exit::OK, Some(id)) if entries.is_empty() && arguments.since.is_none() && arguments.path.is_none() => {
            Err(Fault::failed(unknown_run(id)))
        }
        (status, _) => Ok(status),
    }
}

const NOTHING_RECORDED: &str = "Nothing is recorded. A host that is not enrolled records only runs with --history.";

pub(super) fn unknown_run(id: &str) -> Error {
    Error::new(format!("no host knows the run {id}: it changed none of them, or its record has expired"))
        .hint("`hostwright history` lists those that are kept")
}

/// `keeper` is whom an earlier answer came from.
pub(super) async fn list(host: &Remote<'_>, keeper: Option<Keeper>, request: &history::List) -> Result<Listed, Stop> {
    let keeper = match keeper {
        Some(known) => known,
        None => host.keeper().await?,
    };
    let answer = host.ask_history(keeper, history::Verb::List(request.clone())).await?;
    Ok(Listed { keeper, records: answer.records, older: answer.older, warnings: answer.warnings })
}

pub(super) fn answers(results: &Results<Listed>) -> impl Iterator<Item = (&Name, &Listed)> {
    results.iter().filter_map(|(host, result)| Some((host, result.as_ref().ok()?)))
}

pub(super) fn records(results: &Results<Listed>) -> impl Iterator<Item = (&Name, &Record)> {
    answers(results).flat_map(|(host, listed)| listed.records.iter().map(move |record| (host, record)))
}

pub(super) fn warn_about(screen: &Screen, results: &Results<Listed>) {
    for (host, listed) in answers(results) {
        for warning in &listed.warnings {
            screen.warn(&Error::new(format!("{host}: {}", hostwright_agent::report::one_line(warning))));
        }
    }
    let without_root = answers(results).filter(|(_, listed)| listed.keeper == Keeper::Login);
    let without_root = Vec::from_iter(without_root.map(|(host, _)| host));
    if !without_root.is_empty() {
        let text =
            format!("cannot become root on {}, so only the login's own history is read", report::named(&without_root));
        screen.warn(&Error::new(text).hint("if sudo needs a password, give it with -K"));
    }
}

pub(super) fn parse_id(text: &str) -> Result<String, String> {
    if text.len() < SHORTEST_ID || !text.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Err(format!("give {SHORTEST_ID} digits or more of an id that `hostwright history` shows"));
    }
    Ok(text.to_lowercase())
}

fn parse_path(text: &str) -> Result<String, String> {
    if !text.starts_with('/') {
        return Err("give the whole path on the hosts, from /".into());
    }
    Ok(std::path::PathBuf::from_iter(std::path::Path::new(text).components()).display().to_string())
}

/// Without an offset a time is in UTC, as `history` prints it. A time of day is the last one that has been.
fn parse_time(text: &str, now: Timestamp) -> Result<Timestamp, String> {
    let in_utc = |time: civil::DateTime| TimeZone::UTC.to_timestamp(time).ok();
    let of_day = |time: civil::Time| {
        let today = in_utc(TimeZone::UTC.to_datetime(now).date().to_datetime(time))?;
        if today <= now { Some(today) } else { today.checked_sub(Duration::from_secs(24 * 60 * 60)).ok() }
    };
    let parsed = if let Ok(period) = hostwright_agent::period::parse(text) {
        now.checked_sub(period).ok()
    } else if let Ok(exact) = text.parse() {
        Some(exact)
    } else if let Ok(time) = text.parse() {
        in_utc(time)
    } else {
        text.parse().ok().filter(|_| text.contains(':')).and_then(of_day)
    };
    parsed.ok_or_else(|| {
        "give a period such as 2h or 3d, or a time such as 02:30, 2027-01-31 or '2027-01-31 02:30'".into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn since_takes_periods_dates_and_times() {
        let now = "2027-01-31T03:00:00Z".parse().unwrap();
        for (text, expected) in [
            ("2h", Some("2027-01-31T01:00:00Z")),
            ("3d", Some("2027-01-28T03:00:00Z")),
            ("2027-01-02", Some("2027-01-02T00:00:00Z")),
            ("2027-01-02 14:30", Some("2027-01-02T14:30:00Z")),
            ("2027-01-02T14:30:05Z", Some("2027-01-02T14:30:05Z")),
            ("2027-01-02T14:30+02:00", Some("2027-01-02T12:30:00Z")),
            ("02:30", Some("2027-01-31T02:30:00Z")),
            ("23:00", Some("2027-01-30T23:00:00Z")),
            ("12", None),
            ("yesterday", None),
            ("2027-02-30", None),
        ] {
            assert_eq!(parse_time(text, now).ok().map(|time| time.to_string()).as_deref(), expected, "{text}");
        }
    }
}
