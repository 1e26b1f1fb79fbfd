//! A chart and its values, as Helm's flags. Values and logins reach Helm through files in memory.

use hostwright_core_modules::net::download;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::scratch::Scratch;
use hostwright_host::program::Program;
use hostwright_host::{Context, expand};
use hostwright_proto as proto;

use super::logins::{Entry, OneRepository, is_private};
use super::program::{Helm, output_of};
use super::set_values::{self, Flag};
use crate::json;

/// Helm's name for a `chart_repo_url` that holds a login.
const OWN_REPOSITORY: &str = "hostwright-private";

pub(super) struct Chart {
    pub(super) reference: String,
    /// The flags that say where it is.
    source: Vec<String>,
    /// Those that say what to make of it.
    values: Vec<String>,
    repository: Option<OneRepository>,
    files: Vec<Scratch>,
}

impl Chart {
    pub(super) fn new(given: &Option<proto::HelmChart>, helm: &Helm, context: &Context) -> Result<Self> {
        let given = given.clone().unwrap_or_default();
        let mut chart = Self {
            reference: String::new(),
            source: Vec::new(),
            values: Vec::new(),
            repository: None,
            files: Vec::new(),
        };
        chart.take_values(&given, context)?;
        chart.take_source(&given, helm, context)?;
        Ok(chart)
    }

    /// Tells a command where the chart is.
    pub(super) fn source_for<'a>(&self, helm: Program<'a>) -> Program<'a> {
        match &self.repository {
            Some(repository) => repository.known_to(helm).args(&self.source),
            None => helm.args(&self.source),
        }
    }

    /// Tells it that, and the values.
    pub(super) fn flags_for<'a>(&self, helm: Program<'a>) -> Program<'a> {
        self.source_for(helm.args(&self.values))
    }

    fn take_values(&mut self, given: &proto::HelmChart, context: &Context) -> Result<()> {
        for file in &given.values_files {
            let path = self.reachable(&expand::text(file, context.environment), given, context)?;
            self.values.push(format!("--values={path}"));
        }
        let own = match json::given(&given.release_values)? {
            serde_json::Value::Null => None,
            values if values.is_object() => Some(Flag::Values(values.to_string())),
            _ => refuse!("`values` must be a mapping"),
        };
        for flag in own.into_iter().chain(set_values::flags(&given.set_values)?) {
            let flag = match flag {
                Flag::Values(text) => format!("--values={}", self.keep(Scratch::in_memory(text.as_bytes())?)),
                Flag::Text { key, text } => {
                    format!("--set-file={key}={}", self.keep(Scratch::in_memory(text.as_bytes())?))
                }
                Flag::File { key, source } => {
                    let path = self.reachable(&source, given, context)?;
                    format!("--set-file={key}={}", path.replace('\\', r"\\").replace(',', r"\,"))
                }
                Flag::Plain(flag) => flag,
            };
            self.values.push(flag);
        }
        if given.disable_hook() {
            self.values.push("--no-hooks".into());
        }
        Ok(())
    }

    fn take_source(&mut self, given: &proto::HelmChart, helm: &Helm, context: &Context) -> Result<()> {
        self.reference = self.reachable(&expand::text(given.chart_ref(), context.environment), given, context)?;
        match given.chart_repo_url() {
            "" => {}
            url if !is_private(url) => self.source.push(format!("--repo={url}")),
            url => {
                let is_insecure = given.insecure_skip_tls_verify();
                let entry = Entry {
                    name: OWN_REPOSITORY,
                    url,
                    username: "",
                    password: "",
                    passes_credentials: false,
                    is_insecure,
                };
                self.repository = Some(OneRepository::fetch(&entry, helm, context)?);
                self.reference = format!("{OWN_REPOSITORY}/{}", self.reference);
            }
        }
        let switches = [
            (!given.chart_version().is_empty(), &*format!("--version={}", given.chart_version())),
            (given.insecure_skip_tls_verify(), "--insecure-skip-tls-verify"),
            (given.plain_http(), "--plain-http"),
        ];
        self.source.extend(switches.into_iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag.into()));
        Ok(())
    }

    /// A path or an address that may stand on a command line. What is behind a login is downloaded first.
    fn reachable(&mut self, source: &str, given: &proto::HelmChart, context: &Context) -> Result<String> {
        if !is_private(source) {
            return Ok(source.to_owned());
        } else if source.starts_with("oci://") {
            refuse!("an oci:// address cannot hold a login: use `helm registry login --password-stdin`");
        } else if !source.starts_with("http") {
            // The scheme of a plugin, which has its own use for a query.
            return Ok(source.to_owned());
        }
        let mut file = Scratch::in_memory(b"")?;
        // Helm sends a login unasked, and some servers hide what they have from a request without one.
        let validate_certs = Some(!given.insecure_skip_tls_verify());
        let options = proto::HttpOptions { validate_certs, force_basic_auth: Some(true), ..Default::default() };
        download::fetch(source, options, &mut file.0, context).cannot("download", hostwright_web::shown(source))?;
        Ok(self.keep(file))
    }

    fn keep(&mut self, file: Scratch) -> String {
        let path = file.path().display().to_string();
        self.files.push(file);
        path
    }
}

pub(super) fn needs_refresh(given: &Option<proto::HelmChart>) -> bool {
    given.as_ref().is_some_and(|chart| chart.update_repo_cache() || chart.dependency_update())
}

pub(super) fn refresh(helm: &Helm, given: &Option<proto::HelmChart>, context: &Context) -> Result<()> {
    let Some(given) = given else { return Ok(()) };
    if given.update_repo_cache() {
        helm.update_repositories(context)?;
    }
    let folder = expand::path(given.chart_ref(), context.environment);
    if given.dependency_update() && folder.is_dir() {
        output_of(helm.command(&["dependency", "update", "--"], context)?.arg(folder))?;
    }
    Ok(())
}
