//! `package_facts`.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use hostwright_host::claim::Claim;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::foresight;
use hostwright_host::program::{self, Program};
use hostwright_host::{Context, expand};
use hostwright_proto as proto;
use proto::package_facts::Strategy;
use serde_json::{Value, json};

use super::apt::{STATUS, fields};
use super::dnf::rpm;
use crate::driver::kinds::QueryModule;
use crate::driver::report::Report;
use crate::system::read_or_empty;
use crate::value::to_map;

impl QueryModule for proto::PackageFacts {
    type Returns = proto::PackageFactsResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        foresight::note_search(Claim::Package(String::new()), context);
        let own_first: &[&str] =
            if Path::new("/etc/debian_version").exists() { &["apt", "rpm"] } else { &["rpm", "apt"] };
        let mut managers = Vec::new();
        for name in &self.manager {
            let meant = match name.to_lowercase().as_str() {
                "auto" => own_first,
                "apt" => &["apt"],
                "rpm" | "dnf" | "dnf5" | "yum" | "zypper" => &["rpm"],
                _ => refuse!("the package manager '{name}' is not supported: there are apt and rpm"),
            };
            let new: Vec<_> = meant.iter().filter(|manager| !managers.contains(manager)).collect();
            managers.extend(new);
        }
        let (mut packages, mut found) = (BTreeMap::<String, Vec<Value>>::new(), false);
        for manager in managers {
            let listed = match *manager {
                "apt" if Path::new(STATUS).exists() => debs(context)?,
                "rpm" if program::find("rpm", context).is_some() => rpms(context)?,
                _ => continue,
            };
            found = true;
            listed.into_iter().for_each(|(name, package)| packages.entry(name).or_default().push(package));
            if self.strategy() != Strategy::All && !packages.is_empty() {
                break;
            }
        }
        if !found {
            refuse!("this host has none of the package managers {}", self.manager.join(", "));
        }
        report.returns.ansible_facts = Some(to_map([("packages".into(), json!(packages))]));
        Ok(())
    }
}

fn rpms(context: &Context) -> Result<Vec<(String, Value)>> {
    let describe = |rpm::Package { name, epoch, version, release, arch }| {
        // Ansible gives Python's word for what is not set.
        let (arch, epoch) = (arch.replace("(none)", "None"), epoch.map_or("None".into(), |epoch| epoch.to_string()));
        let about = json!({ "name": name, "version": version, "release": release, "epoch": epoch, "arch": arch, "source": "rpm" });
        (name, about)
    };
    Ok(rpm::installed("/", context)?.into_iter().map(describe).collect())
}

fn debs(context: &Context) -> Result<Vec<(String, Value)>> {
    let status = String::from_utf8_lossy(&fs::read(STATUS).cannot("read", STATUS)?).into_owned();
    let records =
        status.split("\n\n").map(|record| fields(record, ["Package", "Version", "Architecture", "Section", "Status"]));
    let is_there =
        |status: &str| !status.is_empty() && !status.ends_with("not-installed") && !status.ends_with("config-files");
    let records: Vec<_> = records.filter(|[.., status]| is_there(status)).collect();
    let native = records.iter().find(|[name, ..]| *name == "dpkg").map_or("", |record| record[2]);
    let origins = origins(&records.iter().map(|[name, version, ..]| (*name, *version)).collect(), context)?;
    let describe = |[name, version, arch, section, _]: &[&str; 5]| {
        let origin = origins.get(*name).map_or("", String::as_str);
        let name = if ["all", native].contains(arch) { (*name).into() } else { format!("{name}:{arch}") };
        let about = json!({ "name": name, "version": version, "arch": arch, "category": section, "origin": origin, "source": "apt" });
        (name, about)
    };
    Ok(records.iter().map(describe).collect())
}

/// Who publishes the installed version of each package, going by the lists that apt has fetched.
fn origins(versions: &HashMap<&str, &str>, context: &Context) -> Result<HashMap<String, String>> {
    let (lists, mut origins) = (Path::new("/var/lib/apt/lists"), HashMap::new());
    for release in expand::glob(lists, "*Release") {
        let text = read_or_empty(&release)?;
        let ([origin], name) = (fields(&text, ["Origin"]), release.to_string_lossy());
        let prefix = name.trim_end_matches("Release").trim_end_matches("In");
        let own =
            ["*_Packages", "*_Packages.[glxz][z4s]*"].into_iter().flat_map(|pattern| expand::glob(lists, pattern));
        for list in own.filter(|list| list.to_string_lossy().starts_with(prefix)) {
            let mut package = None;
            for_each_line(&list, context, |line| {
                if let Some(name) = line.strip_prefix("Package: ") {
                    package = versions.get_key_value(name);
                } else if let Some((name, _)) =
                    package.filter(|(_, version)| line.strip_prefix("Version: ") == Some(version))
                {
                    origins.entry((*name).to_owned()).or_insert_with(|| origin.to_owned());
                }
            })?;
        }
    }
    Ok(origins)
}

/// A list may be larger than a program's output can be, so one that is compressed is read as it is unpacked.
fn for_each_line(list: &Path, context: &Context, mut take: impl FnMut(&str)) -> Result<()> {
    let mut read = |source: &mut dyn Read| {
        let mut lines = BufReader::new(source).split(b'\n');
        lines.try_for_each(|line| line.map(|line| take(&hostwright_ostext::from_bytes(&line)))).cannot("read", list)
    };
    if list.to_string_lossy().ends_with("_Packages") {
        return read(&mut File::open(list).cannot("read", list)?);
    }
    let mut helper = Program::users("/usr/lib/apt/apt-helper", context).arg("cat-file").arg(list).start()?;
    let unpacked = helper.stdout.take().map_or(Ok(()), |mut output| read(&mut output));
    let ended = helper.wait_with_output().cannot("unpack", list)?;
    if !ended.status.success() {
        refuse!("cannot unpack {}: {}", list.display(), String::from_utf8_lossy(&ended.stderr).trim());
    }
    unpacked
}
