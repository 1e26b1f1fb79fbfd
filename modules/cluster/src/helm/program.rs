//! The `helm` program, and what it says of a release.

use hostwright_core_modules::net::download;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::program::{self, Program};
use hostwright_host::{Context, expand};
use hostwright_proto as proto;
use serde_json::Value;

use crate::api::Access;
use crate::json::{self, items};
use crate::shown::without_quotes;

pub(super) const EVERY_STATE: [&str; 6] =
    ["--deployed", "--failed", "--pending", "--uninstalled", "--uninstalling", "--superseded"];

/// Helm's words for a kind that the cluster does not serve.
pub(super) const NO_CRDS: &str = "ensure CRDs are installed";

pub(crate) struct Helm {
    path: String,
    access: Access,
    /// Major and minor.
    pub(super) version: (u32, u32),
}

/// A release's namespace and name.
pub(super) type Name<'a> = (&'a str, &'a str);

impl Helm {
    pub(super) fn find(
        binary_path: &Option<String>,
        access: &Option<proto::ClusterAccess>,
        context: &Context,
    ) -> Result<Self> {
        let named = binary_path.as_deref().map_or("helm".into(), |path| expand::text(path, context.environment));
        let why =
            format!("the program {named} is not installed on this host: install it, or name it with `binary_path`");
        let path =
            program::find(&named, context).ok_or_else(|| Failure::lacks_program(&named, why))?.display().to_string();
        let mut helm = Self { path, access: Access::new(access, &None, context)?, version: (0, 0) };
        let said = helm.command(&["version", "--template={{.Version}}"], context)?.check()?.stdout;
        let mut numbers = said.trim().trim_start_matches('v').split('.').map(|part| part.parse().unwrap_or(0));
        helm.version = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        if helm.version < (3, 13) {
            refuse!("{} is version {}: install Helm 3.13 or later", helm.path, said.trim());
        }
        Ok(helm)
    }

    pub(super) fn command<'a>(&self, words: &[&str], context: &Context<'a>) -> Result<Program<'a>> {
        Ok(self.access.for_helm(Program::tool(&self.path, context)?).args(words))
    }

    pub(super) fn within<'a>(&self, namespace: &str, words: &[&str], context: &Context<'a>) -> Result<Program<'a>> {
        self.access.require(context)?;
        Ok(self.command(words, context)?.arg(format!("--namespace={namespace}")))
    }

    /// Asks about a release, as in `helm get values`.
    pub(super) fn ask(&self, (namespace, name): Name, words: &[&str], context: &Context) -> Result<String> {
        output_of(self.within(namespace, words, context)?.args(["--", name]))
    }

    /// Its line of `helm list`, or null.
    pub(super) fn listed(&self, (namespace, name): Name, flags: &[&str], context: &Context) -> Result<Value> {
        let filter = format!("--filter=^{}$", name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "."));
        let all = json::parse(&output_of(
            self.within(namespace, &["list", "--output=json", &filter], context)?.args(flags),
        )?)?;
        Ok(items(&all).iter().find(|release| release["name"] == name).cloned().unwrap_or_default())
    }

    /// As [`Self::listed`], with its `values`.
    pub(super) fn status(&self, name: Name, flags: &[&str], all_values: bool, context: &Context) -> Result<Value> {
        let mut status = self.listed(name, flags, context)?;
        if status.is_object() {
            let values =
                self.ask(name, &["get", "values", "--output=json", &format!("--all={all_values}")], context)?;
            status["values"] = mapping(&json::parse(&values)?);
            status["release_values"] = status["values"].clone();
        }
        Ok(status)
    }

    /// Fetches the indexes. Having no repository is no fault.
    pub(super) fn update_repositories(&self, context: &Context) -> Result<()> {
        match output_of(self.command(&["repo", "update"], context)?) {
            Err(failure) if !failure.msg.contains("no repositories") => Err(failure),
            _ => Ok(()),
        }
    }
}

/// Helm has null for no values.
pub(super) fn mapping(values: &Value) -> Value {
    values.as_object().cloned().unwrap_or_default().into()
}

/// Helm's complaint, and what to try. It counts as missing if an earlier task might have put it right.
pub(super) fn failure(complaint: &str) -> Failure {
    let says = |words: &str| complaint.contains(words);
    let (remedy, missing) = if says("cluster unreachable") {
        ("; check that the API server runs, and that the kubeconfig has its address and authority", false)
    } else if says(NO_CRDS) || says("no such file") || (says("path \"") && says("not found")) {
        ("", true)
    } else if (says("repo ") && says("not found")) || says("no repositories") {
        ("; add it with helm_repository", true)
    } else if says("no cached repo") || says("not found in") || says("missing in charts/") {
        ("; set `update_repo_cache` or `dependency_update`", true)
    } else if says("namespaces \"") && says("not found") {
        ("; set `create_namespace`", true)
    } else if says("conflict with") || says("conflicts with") {
        ("; something else has changed these fields: undo that, or set `force_conflicts`", false)
    } else {
        ("", false)
    };
    let complaint = without_logins(&without_quotes(complaint.trim_start_matches("Error: ")));
    Failure { missing, ..format!("helm failed: {complaint}{remedy}").into() }
}

/// Helm quotes an address whole.
fn without_logins(text: &str) -> String {
    text.split_inclusive(char::is_whitespace).map(download::without_credentials).collect()
}

pub(super) fn output_of(helm: Program) -> Result<String> {
    let output = helm.run()?;
    if output.rc == 0 { Ok(output.stdout) } else { Err(failure(&output.complaint())) }
}

/// Runs it as the task's operation, whose command and output are returned.
pub(super) fn perform(helm: Program, returns: &mut proto::HelmResult) -> Result<()> {
    returns.command = Some(helm.line());
    let output = helm.run()?;
    let done = if output.rc == 0 { Ok(()) } else { Err(failure(&output.complaint())) };
    (returns.stdout, returns.stderr) = (Some(output.stdout), Some(without_logins(&without_quotes(&output.stderr))));
    done
}

/// What is returned when Helm was not run.
pub(super) fn silence() -> proto::HelmResult {
    let nothing = Some(String::new());
    proto::HelmResult { command: nothing.clone(), stdout: nothing.clone(), stderr: nothing, ..Default::default() }
}
