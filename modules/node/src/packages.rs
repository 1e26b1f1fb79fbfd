//! The parts that give a host a vendor's packages or the distribution's own, with apt or with dnf.

use std::path::Path;

use hostwright_core_modules::facts::distribution;
use hostwright_core_modules::net::download;
use hostwright_core_modules::packages::{deb_versions, rpm_versions};
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::text::assigned;
use hostwright_host::{Context, program, step};
use hostwright_proto as proto;

use super::kubernetes::KUBELET_CONF;

const LOCK_TIMEOUT: i64 = 600;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    /// `name` is `ubuntu` or `debian`, as vendors name their folders.
    Apt {
        name: &'static str,
        codename: String,
    },
    Dnf {
        major: String,
    },
}

impl Family {
    pub(crate) fn of_host() -> Result<Self> {
        Self::of(&distribution::os_release())
    }

    pub(crate) fn is_apt(&self) -> bool {
        matches!(self, Self::Apt { .. })
    }

    fn of(os_release: &str) -> Result<Self> {
        let field = |name| assigned(os_release, name).unwrap_or_default();
        Ok(match (distribution::identify(os_release), assigned(os_release, "UBUNTU_CODENAME")) {
            ((_, "Debian"), Some(codename)) => Self::Apt { name: "ubuntu", codename: codename.into() },
            ((_, "Debian"), None) => Self::Apt { name: "debian", codename: field("VERSION_CODENAME").into() },
            ((_, "RedHat"), _) => Self::Dnf { major: field("VERSION_ID").split('.').next().unwrap_or_default().into() },
            ((name, _), _) => refuse!("node modules are for Rocky, Ubuntu and their kin, and this host runs {name}"),
        })
    }
}

/// A vendor's repository for one family.
#[derive(Default)]
pub(crate) struct Vendor<'a> {
    /// Names the repository and its files, after `hostwright-`.
    pub(crate) name: &'a str,
    /// The address that `mirror` replaces.
    pub(crate) base: &'a str,
    /// Below the base: the repository, and its key.
    pub(crate) path: String,
    pub(crate) key: String,
    /// For apt: the suite and its components. Empty for a flat repository.
    pub(crate) suite: String,
    /// For dnf: the packages that an upgrade of the system leaves alone.
    pub(crate) held: &'a [&'a str],
    /// For dnf: the vendor signs the repository's index and not each package.
    pub(crate) signs_index: bool,
}

/// Whether `install` is on.
pub(crate) fn installs(source: Option<&proto::PackageSource>) -> bool {
    source.and_then(|source| source.install).unwrap_or(true)
}

/// Whether the host is in a cluster, and has the program from elsewhere than this package.
pub(crate) fn is_foreign_on_a_node(program: &str, package: &str, context: &Context) -> Result<bool> {
    if !Path::new(KUBELET_CONF).exists() || program::find(program, context).is_none() {
        return Ok(false);
    }
    let is_apt = matches!(Family::of_host()?, Family::Apt { .. });
    let installed = if is_apt { deb_versions(&[package])? } else { rpm_versions(context)? };
    Ok(installed.iter().all(|(name, _)| name != package))
}

pub(crate) fn vendor_repository(
    family: &Family,
    source: Option<&proto::PackageSource>,
    vendor: &Vendor,
) -> Result<proto::Task> {
    let base = source.and_then(|source| source.mirror.as_deref()).unwrap_or(vendor.base).trim_end_matches('/');
    let key = given_key(source).unwrap_or_else(|| format!("{base}/{}", vendor.key));
    repository(family, vendor, &format!("{base}/{}", vendor.path), Some(key))
}

/// A program of the distribution's own, and its package in each family.
pub(crate) struct Need {
    pub(crate) program: &'static str,
    pub(crate) deb: &'static str,
    pub(crate) rpm: &'static str,
}

/// The parts that bring these programs, with the mirror's repository if there is one. `name` names that.
///
/// A program that came from elsewhere is used as it is. An installed package is named, so that a pin keeps it.
pub(crate) fn for_programs(
    source: Option<&proto::PackageSource>,
    name: &str,
    needs: &[Need],
    context: &Context,
) -> Result<Vec<proto::Task>> {
    let is_missing = |need: &Need| program::find(need.program, context).is_none();
    if !installs(source) {
        let lack = |need: &Need| format!("the program {} is not on this host, and install is false", need.program);
        return needs
            .iter()
            .find(|need| is_missing(need))
            .map_or(Ok(Vec::new()), |need| Err(Failure::missing(lack(need))));
    }
    let family = Family::of_host()?;
    let is_apt = family.is_apt();
    let package = |need: &Need| if is_apt { need.deb } else { need.rpm };
    let installed =
        if is_apt { deb_versions(&Vec::from_iter(needs.iter().map(package)))? } else { rpm_versions(context)? };
    let is_named = |need: &&Need| is_missing(need) || installed.iter().any(|(name, _)| name == package(need));
    let names: Vec<&str> = needs.iter().filter(is_named).map(package).collect();
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let mut parts = Vec::new();
    if let Some(mirror) = source.and_then(|source| source.mirror.as_deref()) {
        let (url, suite) = mirror.trim().split_once(' ').unwrap_or((mirror.trim(), ""));
        let vendor = Vendor { name, suite: suite.into(), ..Vendor::default() };
        parts.push(repository(&family, &vendor, url, given_key(source))?);
    }
    parts.push(packages(&family, &names));
    Ok(parts)
}

/// The part that installs these, as `apt` or `dnf` names them.
pub(crate) fn packages(family: &Family, names: &[&str]) -> proto::Task {
    let name = names.iter().map(|name| (*name).to_owned()).collect();
    match family {
        Family::Apt { .. } => proto::Apt { name, ..apt() }.into_task(),
        Family::Dnf { .. } => proto::Dnf { name, ..dnf() }.into_task(),
    }
}

/// An `apt` task with the defaults that a playbook's would have. The lists are refreshed only if there is work.
pub(crate) fn apt() -> proto::Apt {
    proto::Apt {
        update_cache: Some(true),
        update_cache_retries: Some(3),
        update_cache_retry_max_delay: Some(12),
        dpkg_options: Some("force-confdef,force-confold".into()),
        lock_timeout: Some(LOCK_TIMEOUT),
        ..Default::default()
    }
}

pub(crate) fn dnf() -> proto::Dnf {
    proto::Dnf {
        install_weak_deps: Some(true),
        installroot: Some("/".into()),
        sslverify: Some(true),
        validate_certs: Some(true),
        lock_timeout: Some(LOCK_TIMEOUT),
        ..Default::default()
    }
}

/// The ID of a vendor's dnf repository.
pub(crate) fn repository_id(name: &str) -> String {
    format!("hostwright-{name}")
}

fn given_key(source: Option<&proto::PackageSource>) -> Option<String> {
    let key = source?.mirror_key.as_ref()?;
    Some(if download::is_url(key) { key.clone() } else { format!("file://{key}") })
}

fn repository(family: &Family, vendor: &Vendor, url: &str, key: Option<String>) -> Result<proto::Task> {
    if !download::is_url(step::name("mirror", url)?) {
        refuse!("mirror must be an address such as https://mirror.example.org/{}", vendor.name);
    }
    let mut suite = vendor.suite.split_whitespace().map(String::from);
    Ok(match family {
        Family::Apt { .. } => proto::AptSource {
            name: vendor.name.into(),
            uri: url.into(),
            suite: suite.next().unwrap_or_else(|| "/".into()),
            components: suite.collect(),
            key,
        }
        .into_task(),
        Family::Dnf { .. } => proto::YumRepository {
            name: Some(repository_id(vendor.name)),
            description: Some(vendor.name.into()),
            reposdir: Some("/etc/yum.repos.d".into()),
            baseurl: vec![url.into()],
            enabled: Some(true),
            gpgcheck: Some(!vendor.signs_index),
            repo_gpgcheck: vendor.signs_index.then_some(true),
            gpgkey: key.into_iter().collect(),
            exclude: vendor.held.iter().map(|name| (*name).into()).collect(),
            ..Default::default()
        }
        .into_task(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_the_families_apart() {
        let apt = |name, codename: &str| Some(Family::Apt { name, codename: codename.into() });
        for (os_release, expected) in [
            ("ID=rocky\nVERSION_ID=\"9.4\"\n", Some(Family::Dnf { major: "9".into() })),
            ("ID=linuxmint\nID_LIKE=ubuntu\nVERSION_CODENAME=wilma\nUBUNTU_CODENAME=noble\n", apt("ubuntu", "noble")),
            ("ID=debian\nVERSION_CODENAME=trixie\n", apt("debian", "trixie")),
            ("ID=alpine\n", None),
        ] {
            assert_eq!(Family::of(os_release).ok(), expected);
        }
    }
}
