//! The settings of a run's templates, and those of one template file.

use std::path::Path;
use std::sync::Arc;

use crate::python::path;
use crate::{Error, ErrorKind, Map, Result, Value, vault};

/// The ansible-core series whose answers are given, where the series differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AnsibleVersion {
    V2_17,
    V2_18,
    V2_19,
    #[default]
    V2_22,
}

/// Gives the hosts that a pattern matches.
pub type HostMatcher = Arc<dyn Fn(&str) -> Result<Vec<String>> + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    pub version: AnsibleVersion,
    /// A condition that is not a boolean counts by its truth, with a warning. Otherwise it is an error.
    pub allow_broken_conditionals: bool,
    pub secrets: Arc<vault::Secrets>,
    pub warn: Arc<dyn Fn(Error) + Send + Sync>,
    /// Settings by their Ansible names, for the `config` lookup, and those of collections as `section.key`.
    pub config: Arc<Map>,
    /// For the `inventory_hostnames` lookup.
    pub match_hosts: Option<HostMatcher>,
    /// Matters before 2.19 only.
    pub jinja2_native: bool,
    /// Comes before anything that runs a program, writes a file or uses the network, and may refuse it.
    pub before_effect: fn() -> Result<()>,
}

impl Options {
    /// A collection's setting in `ansible.cfg`. A path starts at that file's folder.
    pub fn plugin_setting(&self, section: &str, key: &str, is_path: bool) -> Option<String> {
        let written = self.config.get(&format!("{section}.{key}"))?.to_string();
        match self.config.get("CONFIG_FILE").and_then(Value::as_str) {
            Some(file) if is_path => {
                Some(Path::new(file).with_file_name(path::expand_user(&written)).display().to_string())
            }
            _ => Some(written),
        }
    }
}

impl Default for Options {
    fn default() -> Options {
        Options {
            version: AnsibleVersion::default(),
            allow_broken_conditionals: true,
            secrets: Arc::default(),
            warn: Arc::new(|_| {}),
            config: Arc::default(),
            match_hosts: None,
            jinja2_native: false,
            before_effect: || Ok(()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileOptions {
    pub trim_blocks: bool,
    pub lstrip_blocks: bool,
    pub newline_sequence: String,
    pub block_start: String,
    pub block_end: String,
    pub variable_start: String,
    pub variable_end: String,
    pub comment_start: String,
    pub comment_end: String,
    /// Empty for none.
    pub line_statement_prefix: String,
}

impl Default for FileOptions {
    fn default() -> FileOptions {
        FileOptions {
            trim_blocks: true,
            lstrip_blocks: false,
            newline_sequence: "\n".into(),
            block_start: "{%".into(),
            block_end: "%}".into(),
            variable_start: "{{".into(),
            variable_end: "}}".into(),
            comment_start: "{#".into(),
            comment_end: "#}".into(),
            line_statement_prefix: String::new(),
        }
    }
}

impl FileOptions {
    /// Sets an option by its Jinja name.
    pub fn set(&mut self, name: &str, value: &Value) -> Result<()> {
        match name {
            "trim_blocks" => self.trim_blocks = value.to_bool().unwrap_or(value.is_truthy()),
            "lstrip_blocks" => self.lstrip_blocks = value.to_bool().unwrap_or(value.is_truthy()),
            "newline_sequence" => self.newline_sequence = value.to_string(),
            "block_start_string" => self.block_start = value.to_string(),
            "block_end_string" => self.block_end = value.to_string(),
            "variable_start_string" => self.variable_start = value.to_string(),
            "variable_end_string" => self.variable_end = value.to_string(),
            "comment_start_string" => self.comment_start = value.to_string(),
            "comment_end_string" => self.comment_end = value.to_string(),
            "line_statement_prefix" => self.line_statement_prefix = value.as_str().unwrap_or_default().into(),
            "keep_trailing_newline" if value.is_truthy() => {}
            _ => {
                return Err(Error::of_kind(
                    ErrorKind::Syntax,
                    format!("the template option '{name}' is not supported"),
                ));
            }
        }
        Ok(())
    }

    /// Applies what follows `#jinja2:` on a template's first line.
    pub(crate) fn apply_header(&mut self, header: &str) -> Result<()> {
        for setting in header.split(',').filter(|setting| !setting.trim().is_empty()) {
            let parsed = setting.split_once(':').and_then(|(name, value)| Some((name, Value::from_literal(value)?)));
            let (name, value) = parsed.ok_or_else(|| {
                Error::of_kind(ErrorKind::Syntax, format!("cannot read '{}' in the #jinja2 line", setting.trim()))
                    .hint("write it as in #jinja2: trim_blocks: False, variable_start_string: '[%'")
            })?;
            self.set(name.trim(), &value)?;
        }
        Ok(())
    }
}
