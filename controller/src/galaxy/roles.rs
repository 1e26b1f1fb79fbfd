//! Gets roles, and then the roles that they need.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use hostwright_common::paths;
use hostwright_lang::yaml::{self, Node};
use hostwright_lang::{Error, Result, Value};
use hostwright_screen::Tone;

use super::requirements::{self, Role, at, field, read_yaml};
use super::servers::first_with;
use super::{Installer, Stage, archive, cannot, git, is_web, shown, versions};

const RECORD: &str = "meta/.galaxy_install_info";

pub(super) fn stage(installer: &Installer, named: Vec<Role>, stage: &mut Stage) -> Result<()> {
    let mut pending: VecDeque<(Role, Option<String>)> = named.into_iter().map(|role| (role, None)).collect();
    let mut seen: HashMap<String, Option<String>> = HashMap::new();
    while let Some((role, needed_by)) = pending.pop_front() {
        let title =
            needed_by.iter().fold(format!("role {}", role.name), |title, by| format!("{title}, which {by} needs"));
        if let Some(chosen) = seen.get(&role.name) {
            if let Some(other) = role.version.as_ref().filter(|_| role.version != *chosen) {
                installer
                    .screen
                    .warn(&Error::new(format!("{title}: {other} is passed over, since it was named before")));
            }
            continue;
        }
        seen.insert(role.name.clone(), role.version.clone());
        let force = installer.force_dependencies || (installer.force && needed_by.is_none());
        let needs = stage_one(installer, &role, force, stage)
            .map_err(|error| at(error.context(title), role.pos.as_ref().filter(|_| needed_by.is_none())));
        let needs = installer.tolerate(needs)?;
        pending.extend(needs.into_iter().map(|need| (need, Some(role.name.clone()))));
    }
    Ok(())
}

/// Returns what the role needs.
fn stage_one(installer: &Installer, role: &Role, force: bool, stage: &mut Stage) -> Result<Vec<Role>> {
    let home = &installer.roles_folder;
    let place = home.join(&role.name);
    if place.exists() && !force {
        let have = read_yaml(&place.join(RECORD)).ok().and_then(|record| field(&record, "version"));
        let installed = format!("role {}{} is already installed", role.name, spaced(have.as_ref()));
        match role.version.as_ref().filter(|_| role.version != have) {
            Some(wanted) => {
                installer.screen.warn(&Error::new(installed).hint(format!("--force replaces it with {wanted}")))
            }
            None => installer.screen.print(Tone::Ok, &installed),
        }
        return Ok(Vec::new());
    } else if place.exists() && file(&place, "meta/main").is_none() {
        return Err(Error::new(format!("{} has no meta/main.yml, so it is not replaced", place.display())));
    }
    let scratch = stage.scratch(home)?;
    let (packed, version) = fetch(installer, role, &scratch)?;
    let unpacked = stage.scratch(home)?;
    archive::unpack(&packed, &unpacked)?;
    let root = find_root(&unpacked).ok_or_else(|| Error::new("it has no meta/main.yml, so it is no role"))?;
    archive::refuse_escaping_links(&root)?;
    let needs = if installer.with_dependencies { dependencies(&root)? } else { Vec::new() };

    let now = jiff::Timestamp::now().strftime("%a %b %e %H:%M:%S %Y").to_string();
    let record = yaml::dump(&Value::map([("install_date", now), ("version", version.clone().unwrap_or_default())]))?;
    std::fs::write(root.join(RECORD), record).map_err(cannot("write", &place.join(RECORD)))?;
    stage.add(root, home, &role.name, format!("role {}{}", role.name, spaced(version.as_ref())))?;
    Ok(needs)
}

fn spaced(version: Option<&String>) -> String {
    version.map(|version| format!(" {version}")).unwrap_or_default()
}

fn file(role: &Path, stem: &str) -> Option<PathBuf> {
    ["yml", "yaml"].into_iter().map(|extension| role.join(stem).with_extension(extension)).find(|path| path.is_file())
}

/// The outermost folder that is a role.
fn find_root(unpacked: &Path) -> Option<PathBuf> {
    let folders = walkdir::WalkDir::new(unpacked).sort_by_file_name().into_iter().flatten();
    let roles = folders.filter(|entry| entry.file_type().is_dir() && file(entry.path(), "meta/main").is_some());
    roles.min_by_key(walkdir::DirEntry::depth).map(walkdir::DirEntry::into_path)
}

fn dependencies(role: &Path) -> Result<Vec<Role>> {
    let [meta, listed] =
        ["meta/main", "meta/requirements"].map(|stem| file(role, stem).map(|path| read_yaml(&path)).transpose());
    let (meta, listed) = (meta?, listed?);
    let declared = meta.as_ref().and_then(|meta| meta.get("dependencies")).and_then(Node::as_list).unwrap_or_default();
    // A plain name or a path is a role of the project's own, and one with two dots is in a collection.
    let is_elsewhere = |entry: &&Node| {
        let name = entry.as_str().map(str::to_owned).or_else(|| field(entry, "role")).or_else(|| field(entry, "name"));
        let name = name.unwrap_or_default();
        let name = name.split(',').next().unwrap_or_default();
        entry.get("src").is_some()
            || name.contains([':', '+'])
            || (name.matches('.').count() == 1 && !name.contains(['/', '{']))
    };
    let mut needs = declared.iter().filter(is_elsewhere).map(Role::of).collect::<Result<Vec<_>>>()?;
    needs.extend(requirements::roles(
        listed.as_ref().and_then(|root| root.as_list().map_or(root.get("roles"), |_| Some(root))),
        0,
    )?);
    Ok(needs)
}

/// The archive, and the version that it holds.
fn fetch(installer: &Installer, role: &Role, scratch: &Path) -> Result<(PathBuf, Option<String>)> {
    let Role { source, version, .. } = role;
    if role.is_git {
        let clone = git::check_out(source, version.as_deref(), installer.servers.verifies(), scratch)?;
        return Ok((git::export(&clone)?, version.clone()));
    } else if is_web(source) || source.starts_with("file://") || paths::expand(source).is_file() {
        return Ok((installer.servers.fetch(source, scratch)?, version.clone()));
    }
    let Some((owner, name)) = source.rsplit_once('.').filter(|_| !source.contains('/') && !source.contains(".tar"))
    else {
        let error = Error::new(format!("'{}' is neither OWNER.ROLE nor an archive that exists", shown(source)));
        return Err(error.hint("a Git repository needs `scm: git`"));
    };
    let listed = &installer.servers.listed;
    let Some((server, (record, releases))) = first_with(listed, installer.screen, |server| server.role(owner, name))?
    else {
        let asked: Vec<String> = listed.iter().map(|server| server.address()).collect();
        return Err(Error::new(format!("it was not found on {}", asked.join(" or "))));
    };
    let text =
        |value: &Value, key| value.get(key).and_then(Value::as_str).filter(|text| !text.is_empty()).map(str::to_owned);
    let names: Vec<String> = releases.iter().filter_map(|release| text(release, "name")).collect();
    let branch = text(&record, "github_branch").unwrap_or_else(|| "master".into());
    let latest = names.iter().max_by_key(|name| versions::rank_of_tag(name));
    let version = version.as_ref().or(latest).unwrap_or(&branch);
    if !names.is_empty() && !names.contains(version) && *version != branch {
        return Err(Error::new(format!("{} has no version {version}, only {}", server.address(), names.join(", "))));
    }
    let release = releases.iter().find(|release| text(release, "name").as_ref() == Some(version));
    let repository = text(&record, "github_user").zip(text(&record, "github_repo"));
    let on_github = repository.map(|(user, name)| format!("https://github.com/{user}/{name}/archive/{version}.tar.gz"));
    let url = release.and_then(|release| text(release, "download_url")).or(on_github);
    let url = url.ok_or_else(|| Error::new(format!("{} does not say where it is", server.address())))?;
    Ok((server.download(&url, scratch)?, Some(version.clone())))
}
