//! containerd's config with the files that it imports, and what a task makes of them.

use std::path::{Path, PathBuf};

use hostwright_proto as proto;
use proto::value::Kind;
use toml_edit::{Item, Value};

use super::daemon::Release;
use super::document::{self, Document};
use super::{layout, registries};
use crate::Context;
use crate::failure::{Result, refuse};
use crate::host::config_file::{ConfigFile, with_mode};

pub(super) const PATH: &str = "/etc/containerd/config.toml";
const DEFAULT_SOCKET: &str = "/run/containerd/containerd.sock";
const RUNC_KIND: &str = "io.containerd.runc.v2";
/// nvidia-ctk copies all of CRI's keys into this file, where they override the main file from then on.
const NVIDIA_DROP_IN: &str = "99-nvidia.toml";
const NEWEST_VERSION: i64 = 4;

/// One file of the config.
#[derive(Clone)]
pub(super) struct Layer {
    pub(super) path: PathBuf,
    pub(super) document: Document,
    pub(super) version: i64,
}

/// The main file, and then its imports in the order in which containerd reads them.
#[derive(Clone)]
pub(super) struct Config(pub(super) Vec<Layer>);

/// A key as tasks name it, and its value. `None` is no key.
pub(super) type Wish = (Vec<String>, Option<Value>);

impl Layer {
    pub(super) fn get(&self, path: &[&str]) -> Option<&Item> {
        self.document.get(&layout::placed(path, self.version))
    }

    fn set(&mut self, path: &[&str], value: Option<Value>) -> Result<()> {
        self.document.set(&layout::placed(path, self.version), value.as_ref())
    }

    /// containerd refuses `bin_dir` beside `bin_dirs`, which the generated config has from 2.1.
    fn fitted(&self, (path, value): Wish) -> Wish {
        let lists = self.get(&["cri", "cni", "bin_dirs"]).is_some();
        match value {
            Some(folder) if lists && path == ["cri", "cni", "bin_dir"] => {
                wish(&["cri", "cni", "bin_dirs"], Value::from_iter([folder]))
            }
            value => (path, value),
        }
    }

    /// The task's wishes for this file. `cgroups` is what runc does.
    fn wishes(&self, task: &proto::ContainerdSettings, cgroups: bool) -> Vec<Wish> {
        let of = |name: &str, key: &[&str], value: Value| {
            wish(&[&["cri", "containerd", "runtimes", name], key].concat(), value)
        };
        let cgroups_of = |name: &str, on: bool| of(name, &["options", "SystemdCgroup"], on.into());
        let mut wishes = Vec::new();
        for (name, program) in &task.runtimes {
            wishes.push(of(name, &["runtime_type"], RUNC_KIND.into()));
            wishes.push(of(name, &["options", "BinaryName"], program.into()));
            wishes.push(cgroups_of(name, cgroups));
        }
        wishes.extend(registries::wishes(task));
        wishes.extend(task.keys.iter().map(|key| (key.path.clone(), key.value.as_ref().and_then(document::to_toml))));
        if let Some(on) = task.systemd_cgroup {
            let kind = |name: &str| self.get(&["cri", "containerd", "runtimes", name, "runtime_type"])?.as_str();
            let names = document::names(self.get(&["cri", "containerd", "runtimes"]));
            let others = names.iter().map(String::as_str).filter(|name| kind(name) == Some(RUNC_KIND));
            wishes.extend(others.chain(["runc"]).map(|name| cgroups_of(name, on)));
        }
        wishes.into_iter().map(|wish| self.fitted(wish)).collect()
    }

    fn grant(&mut self, wishes: &[Wish]) -> Result<()> {
        for (path, value) in wishes {
            self.set(&borrowed(path), value.clone())?;
            let single = self.get(&["cri", "cni", "bin_dir"]).and_then(Item::as_str).unwrap_or_default();
            if value.is_some() && *path == ["cri", "cni", "bin_dirs"] && !single.is_empty() {
                self.set(&["cri", "cni", "bin_dir"], None)?;
            }
        }
        // Any table of runtimes replaces the built-in one, with its runc.
        let runc = ["cri", "containerd", "runtimes", "runc", "runtime_type"];
        if self.get(&runc[..3]).is_some() && self.get(&runc).is_none() {
            self.set(&runc, Some(RUNC_KIND.into()))?;
        }
        Ok(())
    }

    /// Whether this file has the last word on the key. Before 2.0, an import replaces a plugin's whole table.
    fn decides(&self, path: &[&str], release: &Release) -> bool {
        let path = layout::placed(path, self.version);
        let is_whole = release.major < 2 && path.len() > 2 && path[0] == "plugins";
        self.document.get(if is_whole { &path[..2] } else { &path }).is_some()
    }

    /// Gives the file a version, and lets CRI load. Docker's package has neither.
    fn enable_cri(&mut self) -> Result<()> {
        let disabled = document::texts(self.document.top("disabled_plugins"));
        if disabled.iter().any(|plugin| layout::is_cri(plugin)) {
            let rest = Value::from_iter(disabled.into_iter().filter(|plugin| !layout::is_cri(plugin)));
            self.set(&["disabled_plugins"], Some(rest))?;
        }
        self.set(&["version"], Some(self.version.into()))
    }
}

impl Config {
    /// Without a release it only finds out whether the files can be understood.
    pub(super) fn read(main: &Path, release: Option<&Release>, context: &Context) -> Result<Self> {
        let (mut layers, mut waiting) = (Vec::<Layer>::new(), vec![main.to_owned()]);
        while !waiting.is_empty() {
            let path = waiting.remove(0);
            if layers.iter().any(|layer| layer.path == path) {
                continue;
            }
            let document = Document::parse(&path, ConfigFile::observe(&path, None, context)?.text())?;
            let version = version_of(&path, &document, layers.first().map(|main| main.version), release)?;
            let folder = path.parent().unwrap_or(Path::new("/"));
            waiting.extend(document::texts(document.top("imports")).iter().flat_map(|one| matching(&folder.join(one))));
            layers.push(Layer { path, document, version });
        }
        Ok(Self(layers))
    }

    pub(super) fn main(&self) -> &Layer {
        &self.0[0]
    }

    pub(super) fn is_edited(&self) -> bool {
        self.0.iter().any(|layer| layer.document.is_edited)
    }

    pub(super) fn texts(&self) -> Vec<String> {
        self.0.iter().map(|layer| layer.document.text()).collect()
    }

    /// A key's value in the last file that has it.
    pub(super) fn get(&self, path: &[&str]) -> Option<&Item> {
        self.0.iter().rev().find_map(|layer| layer.get(path))
    }

    pub(super) fn socket(&self) -> &str {
        let address = |path: &[&str]| self.get(path)?.as_str().filter(|address| !address.is_empty());
        address(&["plugins", "io.containerd.server.v1.grpc", "address"])
            .or_else(|| address(&["grpc", "address"]))
            .unwrap_or(DEFAULT_SOCKET)
    }

    /// Whether the task's edits change what containerd does, and do not only spell out its defaults or its imports.
    pub(super) fn is_altered_by(
        &self,
        task: &proto::ContainerdSettings,
        release: &Release,
        kubelet_cgroups: bool,
    ) -> Result<bool> {
        let mut task = task.clone();
        task.keys.retain(|key| {
            let (path, value) = (borrowed(&key.path), key.value.as_ref().and_then(|value| value.kind.as_ref()));
            let is_default = match (&path[..], value) {
                (["cri", "enable_cdi"], Some(Kind::Boolean(on))) => *on == (release.major >= 2),
                (["cri", "containerd", "default_runtime_name"], Some(Kind::Text(name))) => name == "runc",
                _ => false,
            };
            !is_default || self.get(&path).is_some()
        });
        if self.edited(&task, release, kubelet_cgroups)?.0.0[1..].iter().any(|layer| layer.document.is_edited) {
            return Ok(true);
        }
        // What an import such as nvidia-ctk's says already, the main file only repeats.
        let is_imported = |(path, value): &Wish| {
            let has =
                |layer: &Layer| layer.document.has(&layout::placed(&borrowed(path), layer.version), value.as_ref());
            value.is_some() && self.0[1..].iter().any(has)
        };
        let mut main = self.main().clone();
        let mut wishes = main.wishes(&task, self.cgroups(&task, kubelet_cgroups));
        wishes.retain(|wish| !is_imported(wish));
        main.enable_cri()?;
        main.grant(&wishes)?;
        Ok(main.document.is_edited)
    }

    /// Whether runc uses systemd's cgroups.
    fn cgroups(&self, task: &proto::ContainerdSettings, of_kubelet: bool) -> bool {
        let of_runc = self.get(&["cri", "containerd", "runtimes", "runc", "options", "SystemdCgroup"]);
        task.systemd_cgroup.or(of_runc.and_then(Item::as_bool)).unwrap_or(of_kubelet)
    }

    /// The config as the task wants it, and all its wishes. `kubelet_cgroups` counts if the config says nothing.
    pub(super) fn edited(
        &self,
        task: &proto::ContainerdSettings,
        release: &Release,
        kubelet_cgroups: bool,
    ) -> Result<(Self, Vec<Wish>)> {
        let cgroups = self.cgroups(task, kubelet_cgroups);
        let (mut config, mut all) = (self.clone(), Vec::new());
        for (index, layer) in config.0.iter_mut().enumerate() {
            let mut wishes = layer.wishes(task, cgroups);
            if index == 0 {
                layer.enable_cri()?;
                layer.grant(&wishes)?;
                // The task's own `settings` may have brought further runtimes.
                wishes = layer.wishes(task, cgroups);
                layer.grant(&wishes)?;
            } else if layer.path.ends_with(NVIDIA_DROP_IN) {
                let has_plugin = |path: &[String]| layer.document.get(&path[..path.len().min(2)]).is_some();
                wishes.retain(|(path, _)| {
                    path[0] == "cri" && has_plugin(&layout::placed(&borrowed(path), layer.version))
                });
                layer.grant(&wishes)?;
            } else {
                wishes.retain(|(path, _)| layer.decides(&borrowed(path), release));
                refuse_override(layer, &wishes, release)?;
            }
            all.extend(wishes);
        }
        Ok((config, all))
    }
}

fn refuse_override(layer: &Layer, wishes: &[Wish], release: &Release) -> Result<()> {
    let file = layer.path.display();
    if document::texts(layer.document.top("disabled_plugins")).into_iter().any(layout::is_cri) {
        refuse!("{file} has CRI in disabled_plugins: take it out there");
    }
    let placed = wishes.iter().map(|(path, value)| (layout::placed(&borrowed(path), layer.version), value));
    // containerd joins the lists at the top of its files.
    let mut unmet =
        placed.filter(|(path, _)| !layer.document.get(path).is_some_and(|item| path.len() == 1 && item.is_array()));
    match unmet.find(|(path, value)| !layer.document.has(path, value.as_ref())) {
        Some((path, _)) if layer.document.get(&path).is_none() => refuse!(
            "{file} would hide {}: containerd {} lets an imported file replace a plugin's whole table. \
             Move that file's keys to {PATH}, or to `settings`",
            path.join("."),
            release.text
        ),
        Some((path, _)) => refuse!("{file} overrides {} with another value: remove the key there", path.join(".")),
        None => Ok(()),
    }
}

/// The version that a file has, or is about to get.
fn version_of(path: &Path, document: &Document, of_main: Option<i64>, release: Option<&Release>) -> Result<i64> {
    let (file, plugins) = (path.display(), document::names(document.top("plugins")));
    let newest = release.map_or(NEWEST_VERSION, Release::newest_config);
    let version = match document.top("version").map(Item::as_integer) {
        Some(None) => refuse!("version in {file} must be a number"),
        Some(Some(version @ 2..)) => version,
        _ => {
            let lists = ["disabled_plugins", "required_plugins"].map(|list| document::texts(document.top(list)));
            let listed = lists.into_iter().flatten().filter(|name| *name != "cri");
            if let Some(short) = plugins.iter().map(String::as_str).chain(listed).find(|name| !name.contains('.')) {
                refuse!(
                    "{file} is in config version 1, and names the plugin '{short}' in that way: give it \
                     `version = 2` and the plugins' full names, or move it away"
                );
            }
            let has = |plugin: &str| plugins.iter().any(|name| name == plugin);
            match of_main {
                _ if has(layout::RUNTIME) || has(layout::IMAGES) => of_main.unwrap_or(3).max(3),
                Some(version) => version,
                None if has(layout::SERVER) => 2,
                None => newest.min(3),
            }
        }
    };
    match release {
        _ if version > NEWEST_VERSION => refuse!("{file} is in config version {version}, and hostwright knows 2 to 4"),
        Some(release) if version > newest => {
            refuse!("{file} is in config version {version}, and containerd {} reads up to {newest}", release.text)
        }
        _ => Ok(version),
    }
}

/// The files that an entry of `imports` names.
fn matching(pattern: &Path) -> Vec<PathBuf> {
    if !pattern.to_string_lossy().contains('*') {
        return vec![pattern.into()];
    }
    let (Some(folder), Some(name)) = (pattern.parent(), pattern.file_name()) else { return Vec::new() };
    let entries = matching(folder).into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let fits = |entry: &std::fs::DirEntry| {
        hostwright_pyregex::fnmatch(&name.to_string_lossy(), &entry.file_name().to_string_lossy())
    };
    let mut found = Vec::from_iter(entries.filter(fits).map(|entry| entry.path()));
    found.sort();
    found
}

/// A file to be rewritten. One that gets a password is closed to other users.
pub(super) fn observe_file(path: &Path, is_private: bool, context: &Context) -> Result<ConfigFile> {
    let mode = if is_private { Some(0o600) } else { (!path.exists()).then_some(0o644) };
    ConfigFile::observe(path, mode.map(with_mode).as_ref(), context)
}

pub(super) fn wish(path: &[&str], value: Value) -> Wish {
    (path.iter().map(|name| (*name).into()).collect(), Some(value))
}

pub(super) fn borrowed(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}
