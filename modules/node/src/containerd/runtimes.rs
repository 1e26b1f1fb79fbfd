//! The runtimes that pods can get, with the older tables of containerd 1 that outrank `runtimes`.

use hostwright_host::failure::{Result, refuse};
use hostwright_proto as proto;
use toml_edit::{Item, Value};

use super::config::{Config, Layer, Wish, borrowed, wish};
use super::document;

pub(super) const RUNC_KIND: &str = "io.containerd.runc.v2";
/// The kinds that have the option `SystemdCgroup`.
const RUNC_KINDS: [&str; 2] = [RUNC_KIND, "io.containerd.runc.v1"];
/// The only kind that goes by [`OBSOLETE_CGROUP_KEY`]. With any other default runtime, that key keeps CRI from loading.
const OLDEST_KIND: &str = "io.containerd.runtime.v1.linux";
const OBSOLETE_CGROUP_KEY: [&str; 2] = ["cri", "systemd_cgroup"];
const RUNTIMES: [&str; 3] = ["cri", "containerd", "runtimes"];
const DEFAULT_NAME: [&str; 3] = ["cri", "containerd", "default_runtime_name"];
const DEFAULT_TABLE: [&str; 3] = ["cri", "containerd", "default_runtime"];
const UNTRUSTED_TABLE: [&str; 3] = ["cri", "containerd", "untrusted_workload_runtime"];
const KIND: &[&str] = &["runtime_type"];
const CGROUPS: &[&str] = &["options", "SystemdCgroup"];

fn named(name: &str) -> Vec<&str> {
    [&RUNTIMES[..], &[name]].concat()
}

fn kind<'a>(config: &'a Config, table: &[&str]) -> Option<&'a str> {
    config.get(&[table, KIND].concat())?.as_str().filter(|kind| !kind.is_empty())
}

fn has_default_table(config: &Config) -> bool {
    config.main().is_before_2 && kind(config, &DEFAULT_TABLE).is_some()
}

/// The table of the runtime that a pod gets unless it names one.
fn default_table(config: &Config) -> Vec<&str> {
    if has_default_table(config) {
        return DEFAULT_TABLE.into();
    }
    named(config.get(&DEFAULT_NAME).and_then(Item::as_str).unwrap_or("runc"))
}

fn cgroups_of(config: &Config, table: &[&str]) -> Option<bool> {
    match kind(config, table) {
        Some(OLDEST_KIND) => Some(config.get(&OBSOLETE_CGROUP_KEY).and_then(Item::as_bool).unwrap_or(false)),
        _ => config.get(&[table, CGROUPS].concat())?.as_bool(),
    }
}

/// Whether ordinary pods get systemd's cgroups.
pub(super) fn default_cgroups(config: &Config) -> bool {
    cgroups_of(config, &default_table(config)).unwrap_or(false)
}

/// Whether runc uses systemd's cgroups, if the config says.
pub(super) fn runc_cgroups(config: &Config) -> Option<bool> {
    cgroups_of(config, &if has_default_table(config) { DEFAULT_TABLE.into() } else { named("runc") })
}

/// The keys that bring the task's own runtimes.
pub(super) fn added(task: &proto::ContainerdSettings, cgroups: bool) -> Vec<Wish> {
    let mut wishes = Vec::new();
    for (name, program) in &task.runtimes {
        let of = |key: &[&str], value: Value| wish(&[&named(name), key].concat(), value);
        wishes.push(of(KIND, RUNC_KIND.into()));
        wishes.push(of(&["options", "BinaryName"], program.into()));
        wishes.push(of(CGROUPS, cgroups.into()));
    }
    wishes
}

/// What one file needs for every runtime of runc's kind to make cgroups as the task says. `sources` are the files
/// whose runtimes it speaks for.
pub(super) fn cgroup_wishes(config: &Config, layer: &Layer, sources: &[&Layer], wanted: Option<bool>) -> Vec<Wish> {
    let mut wishes = Vec::new();
    let has_obsolete_key = layer.is_before_2 && layer.get(&OBSOLETE_CGROUP_KEY).and_then(Item::as_bool) == Some(true);
    if has_obsolete_key && kind(config, &default_table(config)) != Some(OLDEST_KIND) {
        wishes.push((OBSOLETE_CGROUP_KEY.map(Into::into).into(), None));
    }
    let Some(on) = wanted else { return wishes };
    for source in sources {
        let names = document::names(source.get(&RUNTIMES));
        let mut tables = Vec::from_iter(names.iter().map(|name| named(name)));
        if source.is_before_2 {
            tables.extend([DEFAULT_TABLE.into(), UNTRUSTED_TABLE.into()]);
        }
        for table in tables.iter().filter(|table| source.get(table).is_some()) {
            let own_kind = source.get(&[table, KIND].concat()).and_then(Item::as_str);
            if own_kind.or_else(|| kind(config, table)).is_some_and(|kind| RUNC_KINDS.contains(&kind)) {
                wishes.push(wish(&[table, CGROUPS].concat(), on.into()));
            }
        }
    }
    wishes.push(wish(&[&named("runc"), CGROUPS].concat(), on.into()));
    wishes
}

/// Refuses an edited config in which an older table would still keep pods from what the task wants.
pub(super) fn check(config: &Config, task: &proto::ContainerdSettings) -> Result<()> {
    let names_default = task.keys.iter().any(|key| borrowed(&key.path) == DEFAULT_NAME);
    if names_default && has_default_table(config) {
        refuse!(
            "containerd's config has the older table containerd.default_runtime, which outranks \
             default_runtime_name: move its keys to containerd.runtimes.runc"
        );
    }
    let is_oldest = kind(config, &default_table(config)) == Some(OLDEST_KIND);
    if is_oldest && task.systemd_cgroup.is_some_and(|on| on != default_cgroups(config)) {
        refuse!("containerd's default runtime is {OLDEST_KIND}, which ignores SystemdCgroup: make it {RUNC_KIND}");
    }
    Ok(())
}
