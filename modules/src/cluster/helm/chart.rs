//! A chart and its values, as Helm's flags. Values reach Helm through files in memory.

use hostwright_proto::helm_chart::setting::Type;
use hostwright_proto::{self as proto};

use super::program::{Helm, output_of};
use crate::Context;
use crate::cluster::json;
use crate::failure::{Result, refuse};
use crate::files::scratch::Scratch;
use crate::host::expand;

pub(super) struct Chart {
    pub(super) flags: Vec<String>,
    pub(super) reference: String,
    _files: Vec<Scratch>,
}

impl Chart {
    pub(super) fn new(given: &Option<proto::HelmChart>, context: &Context) -> Result<Self> {
        let (given, mut files) = (given.clone().unwrap_or_default(), Vec::new());
        let mut stash = |content: &str| {
            let file = Scratch::in_memory(content.as_bytes())?;
            let path = file.path().display().to_string();
            files.push(file);
            Result::Ok(path)
        };
        let mut flags = Vec::from_iter(
            given.values_files.iter().map(|file| format!("--values={}", expand::text(file, context.environment))),
        );
        match json::given(&given.release_values)? {
            serde_json::Value::Null => {}
            values if values.is_object() => flags.push(format!("--values={}", stash(&values.to_string())?)),
            _ => refuse!("`values` must be a mapping"),
        }
        for setting in &given.set_values {
            flags.push(match (setting.value_type(), setting.value().split_once('=')) {
                (Type::Json, _) => format!("--set-json={}", setting.value()),
                (Type::File, _) => format!("--set-file={}", setting.value()),
                (how, Some((key, value))) if is_plain_text(key, value, how) => {
                    format!("--set-file={key}={}", stash(value)?)
                }
                (Type::String, _) => format!("--set-string={}", setting.value()),
                _ => format!("--set={}", setting.value()),
            });
        }
        let named = [("repo", &given.chart_repo_url), ("version", &given.chart_version)];
        flags.extend(named.into_iter().filter_map(|(flag, value)| {
            Some(format!("--{flag}={}", value.as_ref().filter(|value| !value.is_empty())?))
        }));
        let switches = [
            (given.disable_hook(), "--no-hooks"),
            (given.insecure_skip_tls_verify(), "--insecure-skip-tls-verify"),
            (given.plain_http(), "--plain-http"),
        ];
        flags.extend(switches.into_iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag.into()));
        Ok(Self { flags, reference: expand::text(given.chart_ref(), context.environment), _files: files })
    }
}

/// Whether Helm would take the setting for one piece of text, which a file can then give it instead.
fn is_plain_text(key: &str, value: &str, how: Type) -> bool {
    let is_typed = value.parse::<i64>().is_ok() || ["true", "false", "null"].contains(&&*value.to_lowercase());
    let has_syntax = key.contains(',') || key.ends_with('\\') || value.contains([',', '\\']) || value.starts_with('{');
    !value.is_empty() && !has_syntax && (how == Type::String || !is_typed)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Intent;
    use crate::testing::Bench;

    #[test]
    fn text_values_stay_off_the_command_line() {
        let setting = |value: &str| proto::helm_chart::Setting { value: Some(value.into()), value_type: 0 };
        let given = proto::HelmChart {
            release_values: Some(proto::Json { text: r#"{"a": "hunter2"}"#.into() }),
            set_values: ["b=hunter2", "c=7", "d=x,e=y", "f={x}"].map(setting).into(),
            ..Default::default()
        };
        let chart = Chart::new(&Some(given), &Bench::new().context(Intent::Apply)).unwrap();
        assert_eq!(std::fs::read_to_string(chart.flags[1].strip_prefix("--set-file=b=").unwrap()).unwrap(), "hunter2");
        assert_eq!(chart.flags[2..], ["--set=c=7", "--set=d=x,e=y", "--set=f={x}"]);
        assert!(!chart.flags.concat().contains("hunter2"));
    }
}
