//! Gets collections, with those that they need.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hostwright_catalog as catalog;
use hostwright_common::paths;
use hostwright_lang::{Error, PluginKind, Result, Value};
use hostwright_screen::Tone;

use super::manifest::{self, Manifest};
use super::requirements::{Collection, Origin, at};
use super::resolve::{Need, Offers, Stock, resolve};
use super::server::Server;
use super::servers::first_with;
use super::versions::{self, Range};
use super::{Installer, Stage, archive, git, shown};

const REQUIREMENTS: &str = "the requirements";

/// Whether hostwright has some of this collection's modules or plugins itself. Kubespray is wanted for its playbooks.
fn is_built_in(collection: &str) -> bool {
    let modules = catalog::modules().iter().flat_map(|module| &module.spec.names).map(String::as_str);
    let registry = crate::plugins::for_listing();
    let plugins = [PluginKind::Filter, PluginKind::Test, PluginKind::Lookup].map(|kind| registry.names(kind));
    let mut names = modules.chain(plugins.iter().flatten().map(String::as_str));
    ["ansible.netcommon", "cloud.terraform"].contains(&collection)
        || (collection != "kubernetes_sigs.kubespray"
            && names.any(|name| name.rsplit_once('.').is_some_and(|(own, _)| own == collection)))
}

/// Where each version of a collection is. Only the first server that has the collection is asked about it.
type Listing = Option<(Rc<Server>, Vec<String>)>;

struct Shelf<'a> {
    installer: &'a Installer<'a>,
    stage: &'a mut Stage,
    /// What came from Git, an archive or a folder, with where it waits. No other version of it is considered.
    fetched: HashMap<String, (Manifest, PathBuf)>,
    /// The names that each such source gave.
    sources: HashMap<String, Vec<String>>,
    named: BTreeSet<String>,
    /// With why each cannot be had.
    passed_over: BTreeMap<String, String>,
    own_servers: HashMap<String, Rc<Server>>,
    listings: HashMap<String, Listing>,
    releases: HashMap<(String, String), Value>,
}

pub(super) fn stage(installer: &Installer, wanted: Vec<Collection>, stage: &mut Stage) -> Result<()> {
    let mut shelf = Shelf {
        installer,
        stage,
        fetched: HashMap::new(),
        sources: HashMap::new(),
        named: BTreeSet::new(),
        passed_over: BTreeMap::new(),
        own_servers: HashMap::new(),
        listings: HashMap::new(),
        releases: HashMap::new(),
    };
    let mut needs = Vec::new();
    for collection in wanted {
        let asked = shelf.ask_for(collection.origin, REQUIREMENTS).map_err(|error| at(error, collection.pos.as_ref()));
        needs.extend(installer.tolerate(asked)?);
    }
    shelf.named = needs.iter().map(|need| need.name.clone()).collect();
    let choice = resolve(&mut shelf, needs)?;
    for (name, cause) in &shelf.passed_over {
        let warning =
            Error::new(format!("collection {name} is not installed, so only its built-in part can be used: {cause}"));
        installer.screen.warn(&warning.hint("`hostwright check` tells whether a playbook needs more of it"));
    }
    for (name, (version, stock)) in &choice {
        let taken = shelf.take(name, version, *stock);
        installer.tolerate(taken.map_err(|error| error.context(format!("collection {name} {version}"))))?;
    }
    Ok(())
}

impl Shelf<'_> {
    fn home(&self) -> &Path {
        &self.installer.collection_folders[0]
    }

    fn scratch(&mut self) -> Result<PathBuf> {
        self.stage.scratch(&self.installer.collection_folders[0])
    }

    fn is_forced(&self, name: &str) -> bool {
        self.installer.force_dependencies || (self.installer.force && self.named.contains(name))
    }

    fn installed(&self, name: &str) -> Option<Manifest> {
        let mut places = self.installer.collection_folders.iter().map(|folder| folder.join(name.replace('.', "/")));
        manifest::read(&places.find(|place| place.is_dir())?).ok()
    }

    /// A collection that is built in, in part, is passed over if it is not installed and no server offers it.
    fn can_do_without(&mut self, name: &str) -> bool {
        if self.installer.with_built_in || !is_built_in(name) || self.is_installed(name) {
            return false;
        }
        if !self.passed_over.contains_key(name) {
            let cause = match self.listing(name) {
                Ok(Some(_)) => return false,
                Ok(None) => "no server has it".to_owned(),
                Err(error) => error.message().to_owned(),
            };
            self.passed_over.insert(name.to_owned(), cause);
        }
        true
    }

    fn is_installed(&self, name: &str) -> bool {
        let folders = self.installer.collection_folders.iter();
        folders.map(|folder| folder.join(name.replace('.', "/"))).any(|folder| manifest::is_collection(&folder))
    }

    fn ask_for(&mut self, origin: Origin, by: &str) -> Result<Vec<Need>> {
        let need = |name: String, range| Need { name, range, by: by.to_owned() };
        let (source, key) = match &origin {
            Origin::Server { name, range, server } => {
                let server = server.as_ref().map(|server| self.installer.servers.named(server)).transpose()?;
                self.own_servers.extend(server.map(|server| (name.clone(), server)));
                if self.can_do_without(name) {
                    return Ok(Vec::new());
                }
                return Ok(vec![need(name.clone(), range.clone())]);
            }
            Origin::Git { address, subfolder, revision } => (address, format!("{address}#{subfolder},{revision:?}")),
            Origin::Archive(source) | Origin::Folder(source) => (source, source.clone()),
        };
        if !self.sources.contains_key(&key) {
            let names = self.fetch(&origin).map_err(|error| error.context(format!("collection {}", shown(source))))?;
            self.sources.insert(key.clone(), names);
        }
        Ok(self.sources[&key].iter().map(|name| need(name.clone(), Range::default())).collect())
    }

    /// Returns the names of the collections that were there.
    fn fetch(&mut self, origin: &Origin) -> Result<Vec<String>> {
        let (scratch, servers) = (self.scratch()?, &self.installer.servers);
        let roots = match origin {
            Origin::Archive(source) => vec![self.unpack(&servers.fetch(source, &scratch)?)?],
            Origin::Folder(folder) => self.build_all(&paths::absolute(&paths::expand(folder)))?,
            Origin::Git { address, subfolder, revision } => {
                let clone = git::check_out(address, revision.as_deref(), servers.verifies(), &scratch)?;
                let inside = clone.join(subfolder).canonicalize().ok();
                let inside = inside.filter(|folder| clone.canonicalize().is_ok_and(|clone| folder.starts_with(clone)));
                self.build_all(&inside.ok_or_else(|| Error::new(format!("it has no folder '{subfolder}'")))?)?
            }
            Origin::Server { .. } => Vec::new(),
        };
        let mut names = Vec::new();
        for root in roots {
            let manifest = manifest::read(&root)?;
            names.push(manifest.name.clone());
            match self.fetched.entry(manifest.name.clone()).or_insert((manifest.clone(), root)) {
                (first, _) if first.version == manifest.version => {}
                (first, _) => {
                    let Manifest { name, version, .. } = manifest;
                    return Err(Error::new(format!(
                        "it is {name} {version}, and another source gives {}",
                        first.version
                    )));
                }
            }
        }
        Ok(names)
    }

    fn unpack(&mut self, packed: &Path) -> Result<PathBuf> {
        let root = self.scratch()?;
        archive::unpack(packed, &root).and_then(|()| manifest::verify(&root)).map(|()| root)
    }

    /// The collection in a folder, or else those in its subfolders.
    fn build_all(&mut self, folder: &Path) -> Result<Vec<PathBuf>> {
        let below =
            paths::names_in(folder).into_iter().collect::<BTreeSet<_>>().into_iter().map(|name| folder.join(name));
        let sources: Vec<PathBuf> = match manifest::is_collection(folder) {
            true => vec![folder.to_owned()],
            false => below.filter(|below| !below.is_symlink() && manifest::is_collection(below)).collect(),
        };
        if sources.is_empty() {
            return Err(Error::new("neither it nor a folder in it has a galaxy.yml or MANIFEST.json"));
        }
        sources
            .iter()
            .map(|source| self.scratch().and_then(|root| manifest::build(source, &root).map(|()| root)))
            .collect()
    }

    fn listing(&mut self, name: &str) -> Result<Listing> {
        if !self.listings.contains_key(name) {
            let servers = self.own_servers.get(name).map_or(&self.installer.servers.listed[..], std::slice::from_ref);
            let found = first_with(servers, self.installer.screen, |server| {
                let mut versions = server.versions(name)?;
                versions.sort_by_cached_key(|version| std::cmp::Reverse(versions::parse(version)));
                Ok(Some(versions).filter(|versions| !versions.is_empty()))
            })?;
            self.listings.insert(name.to_owned(), found);
        }
        Ok(self.listings[name].clone())
    }

    fn release(&mut self, name: &str, version: &str) -> Result<(Rc<Server>, Value)> {
        let (server, _) = self.listing(name)?.ok_or_else(|| Error::new(format!("no server has {name}")))?;
        let key = (name.to_owned(), version.to_owned());
        if !self.releases.contains_key(&key) {
            self.releases.insert(key.clone(), server.release(name, version)?);
        }
        Ok((server, self.releases[&key].clone()))
    }

    /// Puts the chosen version on the stage, unless it is installed.
    fn take(&mut self, name: &str, version: &str, stock: Stock) -> Result<()> {
        let fetched = self.fetched.get(name).cloned();
        let is_installed = self.installed(name).is_some_and(|installed| installed.version == version);
        // The files of a branch or a folder change while its version stays.
        let is_same = |root: &Path| {
            let [new, old] = [root, &self.home().join(name.replace('.', "/"))]
                .map(|root| std::fs::read(root.join("FILES.json")).ok());
            new == old
        };
        if is_installed && !self.is_forced(name) && fetched.as_ref().is_none_or(|(_, root)| is_same(root)) {
            self.installer.screen.print(Tone::Ok, &format!("collection {name} {version} is already installed"));
            return Ok(());
        }
        let root = match fetched.filter(|_| stock == Stock::Local) {
            Some((_, root)) => root,
            None => self.download(name, version)?,
        };
        let home = self.home().to_owned();
        let place = home.join(name.replace('.', "/"));
        if std::fs::read_dir(&place).is_ok_and(|mut files| files.next().is_some())
            && !place.join("MANIFEST.json").exists()
        {
            let error = Error::new(format!("{} has no MANIFEST.json, so it may be somebody's work", place.display()));
            return Err(error.hint("move it away, or install elsewhere"));
        }
        self.stage.add(root, &home, &name.replace('.', "/"), format!("collection {name} {version}"))
    }

    fn download(&mut self, name: &str, version: &str) -> Result<PathBuf> {
        let (server, release) = self.release(name, version)?;
        let url = release.get("download_url").and_then(Value::as_str);
        let wanted = release.get("artifact").and_then(|artifact| artifact.get("sha256")?.as_str());
        let (url, wanted) =
            url.zip(wanted).ok_or_else(|| Error::new("the server gives no address or no checksum for it"))?;
        let packed = server.download(url, &self.scratch()?)?;
        let found = manifest::sha256(&packed).map_err(super::cannot("read", &packed))?;
        if !found.eq_ignore_ascii_case(wanted) {
            return Err(Error::new(format!("the download's SHA-256 is {found}, but the server promised {wanted}")));
        }
        let root = self.unpack(&packed)?;
        match manifest::read(&root)? {
            own if own.name == name && own.version == version => Ok(root),
            own => Err(Error::new(format!("the download is {} {}", own.name, own.version))),
        }
    }
}

impl Offers for Shelf<'_> {
    fn versions(&mut self, name: &str, needs: &[&Need], stock: Stock) -> Result<Vec<String>> {
        if let Some((fetched, _)) = self.fetched.get(name) {
            return Ok(Vec::from_iter((stock == Stock::Local).then(|| fetched.version.clone())));
        }
        let installed = self.installed(name).filter(|_| !self.is_forced(name)).map(|installed| installed.version);
        if stock == Stock::Local && !(self.installer.upgrade && installed.is_some()) {
            return Ok(Vec::from_iter(installed));
        }
        let mut offered = self.listing(name)?.map(|(_, versions)| versions).unwrap_or_default();
        let takes_any = self.installer.pre_releases || needs.iter().any(|need| need.range.is_exact());
        offered.retain(|version| takes_any || versions::parse(version).is_some_and(|version| version.pre.is_empty()));
        // An upgrade keeps what is installed unless something newer fits.
        let newest = offered.iter().find(|version| needs.iter().all(|need| need.range.allows(version)));
        let is_newest = |own: &String| newest.is_none_or(|newest| versions::parse(newest) <= versions::parse(own));
        Ok(if stock == Stock::Local { Vec::from_iter(installed.filter(is_newest)) } else { offered })
    }

    fn needs(&mut self, name: &str, version: &str, stock: Stock) -> Result<Vec<Need>> {
        if !self.installer.with_dependencies {
            return Ok(Vec::new());
        }
        let local = self.fetched.get(name).map(|(manifest, _)| manifest.clone()).or_else(|| self.installed(name));
        let dependencies = match local.filter(|_| stock == Stock::Local) {
            Some(manifest) => manifest.dependencies,
            None => manifest::dependencies(self.release(name, version)?.1.get("metadata")),
        };
        let (mut needs, by) = (Vec::new(), format!("{name} {version}"));
        for (needed, range) in dependencies {
            // What a server says must not name this machine's files.
            let kind = (stock == Stock::Remote).then_some("galaxy");
            let asked = Collection::new(&needed, Some(range), kind, None).and_then(|one| self.ask_for(one.origin, &by));
            needs.extend(asked.map_err(|error| error.context(format!("a dependency of {by}")))?);
        }
        Ok(needs)
    }
}
