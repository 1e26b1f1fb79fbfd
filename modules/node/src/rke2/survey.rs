//! What a host has of RKE2.

use std::fs;
use std::path::{Path, PathBuf};

use hostwright_core_modules::driver::kinds::QueryModule;
use hostwright_core_modules::driver::report::Report;
use hostwright_core_modules::storage::device::entries;
use hostwright_core_modules::system::read_or_empty;
use hostwright_host::Context;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::program::Program;
use hostwright_host::step::Step;
use hostwright_proto as proto;
use proto::rke2::Role;
use proto::rke2_survey_result::{File, Node};

use super::{DATA, unit};
use crate::Nodes;

const CONFIG: &str = "/etc/rancher/rke2/config.yaml";
const KUBECONFIG: &str = "/etc/rancher/rke2/rke2.yaml";

/// Where the tarball or the RPM has put it.
pub(super) fn program() -> Option<PathBuf> {
    ["/usr/local", "/opt/rke2", "/usr"].iter().map(|top| Path::new(top).join("bin/rke2")).find(|path| path.is_file())
}

pub(super) fn version(context: &Context) -> Option<String> {
    let said = Program::users(program()?, context).arg("--version").check().ok()?.stdout;
    said.split_whitespace().nth(2).map(Into::into)
}

pub(super) fn member_as() -> Role {
    let has = |path: &str| Path::new(DATA).join(path).exists();
    let names_other_store =
        |file: &File| ["datastore-endpoint", "disable-etcd"].iter().any(|key| file.text.contains(key));
    let has_other_store = || has("server/token") && config_files().unwrap_or_default().iter().any(names_other_store);
    if has("server/db/etcd/member") || has_other_store() {
        Role::Server
    } else if has("server/token") {
        // A server that has lost etcd's data has to join afresh.
        Role::Unspecified
    } else if has("agent/client-kubelet.crt") {
        Role::Agent
    } else {
        Role::Unspecified
    }
}

pub(super) fn state(role: Role, context: &Context) -> Result<String> {
    Ok(Step::new("systemctl is-active").arg(unit(role)).run(context)?.stdout.trim().into())
}

fn may_start(context: &Context) -> Result<bool> {
    let is_enabled = Step::new("systemctl is-enabled").arg(unit(Role::Server)).run(context)?.stdout.trim() == "enabled";
    Ok(is_enabled || state(Role::Server, context)?.starts_with("activ"))
}

pub(super) fn config_files() -> Result<Vec<File>> {
    let is_yaml = |path: &PathBuf| path.extension().is_some_and(|end| end == "yaml" || end == "yml");
    let mut further = Vec::from_iter(entries(format!("{CONFIG}.d").as_ref()).filter(is_yaml));
    further.sort();
    let read = |path: PathBuf| {
        Ok(File { text: fs::read_to_string(&path).cannot("read", &path)?, path: path.display().to_string() })
    };
    [CONFIG.into()].into_iter().chain(further).filter(|path: &PathBuf| path.is_file()).map(read).collect()
}

fn if_any(path: &str) -> Result<Option<String>> {
    Ok(Some(read_or_empty(path)?).filter(|text| !text.is_empty()))
}

fn node(name: &str, context: &Context) -> Result<Node> {
    let kubectl = Program::users(format!("{DATA}/bin/kubectl"), context).args(["--kubeconfig", KUBECONFIG]);
    let options = ["--cache-dir=/proc/none", "--request-timeout=20s", "--ignore-not-found", "--output=json"];
    let printed = kubectl.args(["get", "node"]).args(options).args(["--", name]).check()?.stdout;
    if printed.trim().is_empty() {
        return Ok(Node::Absent);
    }
    // A node that is not ready may be deleted, so an answer that cannot be read must not pass for one.
    let node: hostwright_kubeapi::Node =
        serde_json::from_str(&printed).map_err(|error| format!("kubectl gave no node: {error}"))?;
    Ok(if node.is_ready() { Node::Ready } else { Node::NotReady })
}

fn complaint(context: &Context) -> Option<String> {
    let log = Step::new("journalctl --no-pager --output=cat --lines=200 --unit=rke2-server --unit=rke2-agent");
    let log = log.check(context).ok()?;
    let last = |level: &str| log.lines().rev().find(|line| line.contains(level));
    last("level=fatal").or_else(|| last("level=error")).map(Into::into)
}

impl QueryModule<Nodes> for proto::Rke2Survey {
    type Returns = proto::Rke2SurveyResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        if !nix::unistd::geteuid().is_root() {
            refuse!("only root can set up RKE2: set `become: true`");
        }
        let role = member_as();
        let is_up = role != Role::Unspecified && state(role, context)? == "active";
        report.returns = proto::Rke2SurveyResult {
            files: config_files()?,
            member_as: role.into(),
            is_up,
            may_start: role == Role::Unspecified && program().is_some() && may_start(context)?,
            host_name: nix::unistd::gethostname().unwrap_or_default().to_string_lossy().to_lowercase(),
            version: version(context),
            token: if_any(&format!("{DATA}/server/token"))?,
            kubeconfig: if_any(KUBECONFIG)?,
            complaint: (!is_up && program().is_some()).then(|| complaint(context)).flatten(),
            ..Default::default()
        };
        if let Some(name) = self.about.as_deref().filter(|_| is_up && role == Role::Server) {
            report.returns.set_node(node(name, context)?);
        }
        Ok(())
    }
}
