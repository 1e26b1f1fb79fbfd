//! A host's answers in words and as JSON. The controller and the host's own command line share them.

use std::collections::BTreeMap;
use std::time::Duration;

use hostwright_proto::finding::Kind;
use hostwright_proto::host_status::Suspended;
use hostwright_proto::ledger::Pause;
use hostwright_proto::{Commit, Finding, HostStatus, NodeStatus, Steered};
use jiff::fmt::friendly::SpanPrinter;
use serde_json::{Value, json};

/// The exit status for a host that [`needs_attention`].
pub const EXIT_ATTENTION: u8 = 10;
const CERTIFICATE_WARNING_DAYS: i64 = 30;
const DAY: i64 = 24 * 60 * 60;
const NAME_LIMIT: usize = 64;

/// A baseline's name is also that of its file.
pub fn check_name(name: &str) -> Result<String, String> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if is_plain && name.len() <= NAME_LIMIT && name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Ok(name.into());
    }
    Err(format!("a baseline's name is a letter or digit, then letters, digits, '.', '_' or '-', {NAME_LIMIT} at most"))
}

pub fn needs_attention(status: &HostStatus) -> bool {
    !status.drift.is_empty() || !status.suspended.is_empty() || status.overdue || !status.running
}

/// Of certificates that are near their end, and of baselines that need a new pin.
pub fn warnings(status: &HostStatus) -> impl Iterator<Item = String> {
    let outdated = status.baselines.iter().filter(|baseline| baseline.needs_pin).map(|baseline| {
        format!(
            "the baseline '{0}' is from an earlier hostwright, so its repairs do not heed conditions, sources on the \
             host or `serial`: pin it again, with a full run and `--pin {0}`",
            baseline.name
        )
    });
    let of_node = status.node.as_ref().and_then(|node| node_warning(node, status.now));
    certificate_warning(status).into_iter().chain(of_node).chain(outdated)
}

/// How a restart under `serial` or `throttle` is made.
pub(super) fn in_turns(at_once: u32) -> String {
    format!("by `heal now`, {at_once} {} at a time", if at_once == 1 { "host" } else { "hosts" })
}

fn certificate_warning(status: &HostStatus) -> Option<String> {
    let left = status.certificate_expires?.saturating_sub(status.now);
    let when = match left / DAY {
        _ if left <= 0 => "has expired".into(),
        _ if left > CERTIFICATE_WARNING_DAYS * DAY => return None,
        0 => "expires within a day".into(),
        1 => "expires in 1 day".into(),
        days => format!("expires in {days} days"),
    };
    Some(format!("the certificate {when}: run `hostwright enroll` to renew it"))
}

/// The first line sums the others up.
pub fn lines(status: &HostStatus) -> Vec<String> {
    let troubles = [
        (!status.running, "agent stopped"),
        (status.overdue, "check overdue"),
        (!status.drift.is_empty(), "drift"),
        (!status.suspended.is_empty(), "suspended"),
        (status.paused_until.is_some() || !status.pauses.is_empty(), "paused"),
        (status.baselines.iter().any(|baseline| baseline.needs_pin), "needs a new pin"),
    ];
    let troubles: Vec<&str> = troubles.into_iter().filter(|(holds, _)| *holds).map(|(_, word)| word).collect();
    let mut lines = vec![if troubles.is_empty() { "ok".into() } else { troubles.join(", ") }];
    let every = SpanPrinter::new().unsigned_duration_to_string(&Duration::from_millis(status.heal_every_ms));
    let mode = if status.report_only { "reports" } else { "repairs" };
    lines.push(format!("agent {}, {mode} every {every}", status.version));
    lines.extend(status.certificate_expires.map(|end| format!("certificate valid until {}", time(end))));
    lines.extend(status.node.iter().map(|node| node_line(node, status.now)));
    if status.baselines.is_empty() {
        lines.push("nothing is pinned".into());
    }
    lines.extend(status.baselines.iter().map(|baseline| {
        let counts = format!("keeps {} in place, watches {}", baseline.repaired, baseline.watched);
        let from = baseline.commit.as_ref().map(|commit| format!(" from {}", commit_words(commit))).unwrap_or_default();
        let (name, when) = (&baseline.name, time(baseline.pinned_at));
        format!("baseline {name}: {counts}; pinned {when}{from} by {}", baseline.pinned_by)
    }));
    lines.push(
        status.last_check.map_or_else(|| "no check since boot".into(), |end| format!("last check {}", time(end))),
    );
    let is_explained = status.pauses.iter().any(|pause| pause.only.is_empty());
    lines.extend(status.paused_until.filter(|_| !is_explained).map(|end| format!("paused until {}", time(end))));
    lines.extend(status.pauses.iter().map(describe_pause));
    lines.extend(status.notified.iter().map(|one| {
        format!("the next run of {} owes the handler '{}' (since {})", one.playbook, one.title, time(one.since))
    }));
    lines.extend(status.lock_holder.iter().map(|holder| format!("locked by {holder}")));
    lines.extend(open_lines(status));
    lines.iter().map(|line| one_line(line)).collect()
}

pub(super) fn short_commit(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}

pub fn commit_words(commit: &Commit) -> String {
    format!("{}{}", short_commit(&commit.id), if commit.is_dirty { " (dirty)" } else { "" })
}

/// Whole days, which are negative once it has expired.
fn days_left(end: i64, now: i64) -> i64 {
    end.saturating_sub(now).div_euclid(DAY)
}

fn soonest(ends: &BTreeMap<String, i64>, now: i64) -> Option<(&str, i64)> {
    ends.iter().min_by_key(|(_, end)| **end).map(|(name, end)| (name.as_str(), days_left(*end, now)))
}

fn time_left((name, days): (&str, i64)) -> String {
    match days {
        _ if days < 0 => format!("expired ({name})"),
        1 => format!("1 day left ({name})"),
        days => format!("{days} days left ({name})"),
    }
}

/// A node's kubelet, and the first of its certificates and of its authorities to expire.
pub fn node_line(node: &NodeStatus, now: i64) -> String {
    let mut line = format!("kubelet {}", node.kubelet.as_deref().unwrap_or("is missing"));
    for (kind, ends) in [("Kubernetes certificates", &node.certificates), ("authorities", &node.authorities)] {
        line.extend(soonest(ends, now).map(|first| format!("; {kind}: {}", time_left(first))));
    }
    one_line(&line)
}

pub fn node_warning(node: &NodeStatus, now: i64) -> Option<String> {
    let first = [&node.certificates, &node.authorities].into_iter().filter_map(|ends| soonest(ends, now));
    let first = first.min_by_key(|(_, days)| *days).filter(|(_, days)| *days < CERTIFICATE_WARNING_DAYS)?;
    Some(one_line(&format!("a Kubernetes certificate needs renewing: {}", time_left(first))))
}

pub fn node_json(node: &NodeStatus, now: i64) -> Value {
    let each = |ends: &BTreeMap<String, i64>| {
        let mut all = json!({});
        for (name, end) in ends {
            all[name] = json!({"expires": time(*end), "days_left": days_left(*end, now)});
        }
        all
    };
    json!({
        "kubelet": node.kubelet,
        "days_left": soonest(&node.certificates, now).map(|(_, days)| days),
        "certificates": each(&node.certificates),
        "authorities": each(&node.authorities),
    })
}

/// What a verb of `heal` did, and after a check what is still open.
pub fn answer(steered: &Steered) -> Vec<String> {
    let mut lines: Vec<String> = steered.lines.iter().map(|line| one_line(line)).collect();
    if let Some(status) = &steered.status {
        let open = open_lines(status);
        lines.push(match open.len() {
            0 if status.baselines.is_empty() => "nothing is pinned".into(),
            0 => "everything is as pinned".into(),
            count => format!("{count} open:"),
        });
        lines.extend(open.iter().map(|line| format!("  {line}")));
    }
    lines
}

/// What is not as pinned.
fn open_lines(status: &HostStatus) -> Vec<String> {
    let drift = status.drift.iter().map(|finding| format!("{} (since {})", describe(finding), time(finding.since)));
    let suspended =
        status.suspended.iter().map(|one| format!("{} (since {})", describe_suspended(one), time(one.since)));
    drift.chain(suspended).map(|line| one_line(&line)).collect()
}

pub(super) fn describe_suspended(Suspended { baseline, subject, by, taken_back, .. }: &Suspended) -> String {
    if taken_back.is_empty() {
        return format!("suspended: {subject} ({baseline}): changed by {by}");
    }
    format!(
        "taken back: {subject} ({baseline}): after its repair {taken_back}; \
         it is left alone until the next pin or `heal resume --suspended`"
    )
}

pub(super) fn describe_pause(Pause { only, until, by, reason }: &Pause) -> String {
    let what = if only.is_empty() { "healing" } else { only };
    let why = if reason.is_empty() { String::new() } else { format!(": {reason}") };
    format!("{what} is paused until {}, by {by}{why}", time(*until))
}

pub(super) fn describe(finding: &Finding) -> String {
    let label = match finding.kind() {
        Kind::Reported => "drift",
        Kind::Failed => "failed",
        Kind::SecondOwner => "second owner",
        Kind::Damaged => "damaged",
    };
    let Finding { baseline, title, subject, detail, .. } = finding;
    let task = if title.is_empty() { String::new() } else { format!(" ({baseline}: {title})") };
    format!("{label}: {subject}{task}: {detail}")
}

pub fn to_json(status: &HostStatus) -> Value {
    let baselines = status.baselines.iter().map(|one| {
        json!({"name": one.name, "pinned_at": time(one.pinned_at), "pinned_by": one.pinned_by,
               "repaired": one.repaired, "watched": one.watched, "needs_pin": one.needs_pin,
               "commit": one.commit.as_ref().map(|commit| &commit.id),
               "dirty": one.commit.as_ref().is_some_and(|commit| commit.is_dirty)})
    });
    let drift = status.drift.iter().map(|one| {
        let kind = one.kind().as_str_name().trim_start_matches("KIND_").to_lowercase();
        json!({"kind": kind, "baseline": one.baseline, "task": one.title, "subject": one.subject,
               "detail": one.detail, "since": time(one.since)})
    });
    let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    let suspended = status.suspended.iter().map(|one| {
        json!({"baseline": one.baseline, "subject": one.subject, "by": one.by, "since": time(one.since),
               "taken_back": given(&one.taken_back)})
    });
    let pauses = status.pauses.iter().map(
        |one| json!({"only": given(&one.only), "until": time(one.until), "by": one.by, "reason": given(&one.reason)}),
    );
    let notified = status
        .notified
        .iter()
        .map(|one| json!({"playbook": one.playbook, "handler": one.title, "since": time(one.since)}));
    json!({
        "ok": !needs_attention(status),
        "version": status.version,
        "running": status.running,
        "mode": if status.report_only { "report" } else { "repair" },
        "heal_every_seconds": Duration::from_millis(status.heal_every_ms).as_secs_f64(),
        "certificate_expires": status.certificate_expires.map(time),
        "certificate_warning": certificate_warning(status),
        "kubernetes": status.node.as_ref().map(|node| node_json(node, status.now)),
        "baselines": Vec::from_iter(baselines),
        "last_check": status.last_check.map(time),
        "checks": status.checks,
        "overdue": status.overdue,
        "paused_until": status.paused_until.map(time),
        "pauses": Vec::from_iter(pauses),
        "locked_by": status.lock_holder,
        "drift": Vec::from_iter(drift),
        "suspended": Vec::from_iter(suspended),
        "owed_handlers": status.owed_handlers,
        "owed_by_runs": Vec::from_iter(notified),
    })
}

pub(super) fn time(seconds: i64) -> String {
    jiff::Timestamp::from_second(seconds).map_or_else(|_| seconds.to_string(), |time| time.to_string())
}

/// A path or a program's message must not pass for another line, or steer a terminal.
pub fn one_line(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warns_thirty_days_before_the_certificate_expires() {
        for (left, expected) in [(30 * DAY + 1, ""), (30 * DAY, "in 30 days"), (5, "within a day"), (0, "has expired")]
        {
            let status = HostStatus { now: 100, certificate_expires: Some(100 + left), ..HostStatus::default() };
            let warning = certificate_warning(&status).unwrap_or_default();
            assert!(warning.contains(expected) && warning.is_empty() == expected.is_empty(), "{left}: {warning}");
        }
    }

    #[test]
    fn a_node_shows_its_first_certificate_to_expire() {
        for (left, said, days, warns) in [
            (364 * DAY + 5, "364 days left", 364, false),
            (30 * DAY, "30 days left", 30, false),
            (2 * DAY - 1, "1 day left", 1, true),
            (-1, "expired", -1, true),
        ] {
            let node = NodeStatus {
                kubelet: Some("1.34.3".into()),
                certificates: [("admin.conf".into(), 400 * DAY), ("kubelet".into(), left)].into(),
                authorities: [("ca".into(), 3000 * DAY)].into(),
            };
            let line =
                format!("kubelet 1.34.3; Kubernetes certificates: {said} (kubelet); authorities: 3000 days left (ca)");
            assert_eq!(node_line(&node, 0), line);
            assert_eq!(node_json(&node, 0)["days_left"], days);
            assert_eq!(node_warning(&node, 0).is_some(), warns);
        }
    }

    #[test]
    fn a_name_cannot_leave_its_folder() {
        for name in ["", "..", "../a", "a/b", ".a", "-a", "a b", "é", &"a".repeat(65)] {
            assert!(check_name(name).is_err(), "{name}");
        }
        assert_eq!(check_name("node_1.b-2").unwrap(), "node_1.b-2");
    }

    #[test]
    fn a_finding_stays_on_one_line() {
        let drift = vec![Finding { subject: "/a\nok\x1b[2J".into(), detail: "d".into(), ..Finding::default() }];
        let status = HostStatus { drift, ..HostStatus::default() };
        assert_eq!(open_lines(&status), [r"drift: /a\nok\u{1b}[2J: d (since 1970-01-01T00:00:00Z)"]);
    }
}
