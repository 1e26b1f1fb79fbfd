//! Adds to a task's outcome what has happened in the copy and its module does not name, and whether a cap was met.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::Arc;

use hostwright_host::claim::Claim;
use hostwright_host::effect::{Effect, Kind};
use hostwright_ostext::{from_os, to_path};
use hostwright_proto::{self as proto, Diff, Outcome};
use prost::Message;

use super::cgroup::Cgroup;
use super::changes::{Change, Content, Overlay, Scan, State};
use super::init::{Init, Layer};
use super::units::Units;

const MOST_LISTED: usize = 100_000;
const MOST_DIFFS: usize = 100;
/// For the earlier side of later diffs.
const TEXT_BUDGET: usize = 32 << 20;
/// With less room than this, a write has probably failed.
const LEAST_ROOM: u64 = 64 << 10;
const OUT_OF_SPACE: [&str; 3] = ["No space left on device", "enough free space", "more space needed"];
/// What hostwright's own way in leaves: sudo's records, and jobs' files.
const OWN_FOLDERS: [&str; 4] = ["/run/sudo", "/run/sudo-rs", "/var/lib/sudo/lectured", "/run/faillock"];
const OWN_PREFIXES: [&str; 2] = [".hostwright", ".ansible_async"];

pub(super) struct Observer {
    /// Before `cgroup`, which is dropped only when this has ended the copy's processes.
    init: Init,
    cgroup: Cgroup,
    overlays: Vec<Overlay>,
    units: Arc<Units>,
    text_budget: usize,
    kills: u64,
}

impl Observer {
    pub(super) fn new(init: Init, cgroup: Cgroup, layers: Vec<Layer>, units: Arc<Units>) -> io::Result<Self> {
        let scratch = init.scratch();
        let overlay = |Layer { point, upper, lower }| {
            let lower = lower.map_or_else(|| to_path(&point), |name| scratch.join(name));
            Overlay::new(to_path(&point), scratch.join(upper), lower)
        };
        let overlays = layers.into_iter().map(overlay).collect();
        let mut observer = Self { init, cgroup, overlays, units, text_budget: TEXT_BUDGET, kills: 0 };
        observer.replace_systemctl()?;
        Ok(observer)
    }

    /// That is no task's change.
    fn replace_systemctl(&mut self) -> io::Result<()> {
        self.init.replace_systemctl()?;
        self.changes(false);
        Ok(())
    }

    fn changes(&mut self, is_for_command: bool) -> Vec<Change> {
        let mut scan = Scan::new(&mut self.text_budget, is_for_command);
        self.overlays.iter_mut().for_each(|overlay| overlay.scan(&mut scan));
        let mut changes = scan.changes;
        changes.retain(|change| !is_own(&change.path));
        changes.sort_by(|one, other| one.path.cmp(&other.path));
        changes
    }

    pub(super) fn complete(&mut self, outcome: &mut Outcome, wants_diffs: bool) {
        if outcome.idle {
            return;
        }
        let changes = self.changes(is_command(outcome));
        // A package may have brought the real one back.
        if changes.iter().any(|change| change.path.ends_with("bin/systemctl"))
            && let Err(error) = self.replace_systemctl()
        {
            outcome.warnings.push(error.to_string());
        }
        add(outcome, self.units.take_effects(), &changes, wants_diffs);
        if let Some(cause) = self.cap_met(outcome) {
            let said = outcome.msg.take().map(|said| format!("\n{said}")).unwrap_or_default();
            (outcome.failed, outcome.msg) = (true, Some(format!("{cause}{said}")));
        }
    }

    fn cap_met(&mut self, outcome: &Outcome) -> Option<String> {
        let (caps, kills) = (self.cgroup.caps, self.cgroup.kills());
        if std::mem::replace(&mut self.kills, kills) < kills {
            let cap = caps.memory_mib;
            return Some(format!("the rehearsal has reached its cap of {cap} MiB of memory: raise rehearsal_memory"));
        }
        let room = nix::sys::statvfs::statvfs(&self.init.scratch()).ok()?;
        // A program that finds no room often removes what it had written.
        let has_complained = outcome.failed && {
            let said = String::from_utf8_lossy(&outcome.encode_to_vec()).into_owned();
            OUT_OF_SPACE.iter().any(|words| said.contains(words))
        };
        let is_full = has_complained || room.blocks_available() * room.fragment_size() < LEAST_ROOM;
        let cap = caps.space_mib;
        is_full.then(|| format!("the rehearsal has reached its cap of {cap} MiB of files: raise rehearsal_space"))
    }

    pub(super) fn discard_copy(&mut self) {
        self.init.kill();
        self.cgroup.remove();
    }
}

fn is_own(path: &Path) -> bool {
    let has_own_name = |name: &std::ffi::OsStr| {
        OWN_PREFIXES.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
    };
    OWN_FOLDERS.iter().any(|folder| path.starts_with(folder)) || path.iter().any(has_own_name)
}

fn is_command(outcome: &Outcome) -> bool {
    outcome.effects.iter().any(|effect| effect.kind() == Kind::Opaque)
}

fn add(outcome: &mut Outcome, of_units: Vec<Effect>, changes: &[Change], wants_diffs: bool) {
    let own = outcome.effects.iter().filter_map(|effect| effect.claim.as_ref()?.kind.as_ref());
    let named = HashSet::<Claim>::from_iter(own.map(subject));
    let is_command = is_command(outcome);
    let mut unnamed = of_units
        .into_iter()
        .chain(changes.iter().map(|change| effect_of(change, wants_diffs && is_command)))
        .filter(|effect| effect.claim().is_some_and(|claim| !named.contains(&subject(claim))))
        // A history takes back what a module has done, and never what a command has.
        .map(|effect| if is_command { effect.irreversible() } else { effect });
    let mut diffs = Vec::new();
    for (effect, diff) in unnamed.by_ref().take(MOST_LISTED).map(Effect::into_parts) {
        outcome.effects.push(proto::Effect { side_effect: true, ..effect });
        diffs.extend(diff);
    }
    if diffs.len() > MOST_DIFFS {
        outcome.warnings.push(format!("of {} diffs, only the first {MOST_DIFFS} are shown", diffs.len()));
    }
    outcome.diffs.extend(diffs.into_iter().take(MOST_DIFFS));
    if let more @ 1.. = unnamed.count() {
        outcome.warnings.push(format!("the task changes {more} more paths than are listed"));
    }
}

/// All claims on one path are alike here.
fn subject(claim: &Claim) -> Claim {
    match claim {
        Claim::Path(path) | Claim::FileKey(proto::FileKey { path, .. }) => Claim::File(path.clone()),
        other => other.clone(),
    }
}

fn effect_of(Change { path, before, after }: &Change, with_diff: bool) -> Effect {
    if let Ok(name) = path.strip_prefix("/proc/sys") {
        let value = |state: &Option<State>| Some(state.as_ref()?.text.as_ref()?.trim().to_owned());
        let effect = Effect::update(Claim::Sysctl(from_os(name).replace('/', ".")));
        return effect.was_if_known("value", value(before)).becomes_if_given("value", value(after));
    }
    let name = from_os(path);
    let mut effect = match (before, after) {
        (None, Some(State { content: Content::Folder, .. })) => Effect::create(Claim::Path(name.clone())),
        (None, _) => Effect::create(Claim::File(name.clone())),
        (_, None) => Effect::delete(Claim::File(name.clone())),
        (Some(old), Some(new)) if old.content == new.content => Effect::update(Claim::Path(name.clone())),
        _ => Effect::update(Claim::File(name.clone())),
    };
    for (property, value) in before.iter().flat_map(properties) {
        effect = effect.was(property, value);
    }
    for (property, value) in after.iter().flat_map(properties) {
        effect = effect.becomes(property, value);
    }
    effect.shown_as(if with_diff { diff_of(&name, before.as_ref(), after.as_ref()) } else { None })
}

fn properties(state: &State) -> Vec<(&'static str, String)> {
    let mut properties = vec![
        ("mode", format!("{:04o}", state.mode)),
        ("owner", state.uid.to_string()),
        ("group", state.gid.to_string()),
    ];
    match &state.content {
        Content::Folder => properties.push(("state", "directory".into())),
        Content::Link(target) => properties.extend([("state", "link".into()), ("src", from_os(target))]),
        Content::Hashed(_) | Content::Large { .. } | Content::Special => properties.push(("state", "file".into())),
    }
    properties
}

/// Each side must be a public text, or missing.
fn diff_of(path: &str, before: Option<&State>, after: Option<&State>) -> Option<Diff> {
    let side = |state: Option<&State>| match state {
        Some(state) => Some((path.to_owned(), state.text.clone()?)),
        None => Some(Default::default()),
    };
    let ((before_header, before), (after_header, after)) = (side(before)?, side(after)?);
    (before != after).then_some(Diff { before_header, after_header, before, after, prepared: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_what_the_module_has_not_and_shows_only_public_text() {
        let file = |text: &str, is_public: bool| {
            let content = Content::Hashed(text.into());
            Some(State { content, mode: 0o644, uid: 0, gid: 0, text: is_public.then(|| text.to_owned()) })
        };
        let changes = [
            ("/named", file("a", true), file("b", true)),
            ("/new", None, file("b", true)),
            ("/opened", file("secret", false), file("b", true)),
            ("/proc/sys/vm/swappiness", file("60\n", true), file("1\n", true)),
            ("/removed", file("secret", false), None),
        ];
        let changes = changes.map(|(path, before, after)| Change { path: path.into(), before, after });
        let own = [Effect::opaque(), Effect::update(Claim::Path("/named".into()))];
        let mut outcome = Outcome { effects: own.map(|effect| effect.into_parts().0).into(), ..Outcome::default() };
        add(&mut outcome, Vec::new(), &changes, true);

        let added = outcome.effects.iter().filter(|effect| effect.side_effect);
        let added = Vec::from_iter(added.map(|effect| (effect.kind(), effect.claim.clone().unwrap().kind.unwrap())));
        let expected = [
            (Kind::Create, Claim::File("/new".into())),
            (Kind::Update, Claim::File("/opened".into())),
            (Kind::Update, Claim::Sysctl("vm.swappiness".into())),
            (Kind::Delete, Claim::File("/removed".into())),
        ];
        assert_eq!(added, expected);
        assert_eq!(Vec::from_iter(outcome.diffs.iter().map(|diff| &diff.after_header)), ["/new"]);
    }
}
