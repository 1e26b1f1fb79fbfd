//! A run of a system tool as a value, so that `decide` can plan it and a diff can show it.

use hostwright_proto as proto;

use crate::failure::{Result, refuse};
use crate::program::{Output, Program};
use crate::{Context, words};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    tool: String,
    args: Vec<String>,
}

impl Step {
    /// A tool's name and its fixed arguments, with spaces between them.
    pub fn new(fixed: &str) -> Self {
        let mut words = fixed.split(' ').map(String::from);
        Self { tool: words.next().unwrap_or_default(), args: words.collect() }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn arg(self, arg: impl AsRef<str>) -> Self {
        self.args([arg])
    }

    /// An option and its value, if there is a value.
    pub fn option(self, name: &str, value: Option<impl AsRef<str>>) -> Self {
        match value {
            Some(value) => self.arg(name).arg(value),
            None => self,
        }
    }

    pub fn program<'a>(&self, context: &Context<'a>) -> Result<Program<'a>> {
        Ok(Program::tool(&self.tool, context)?.args(&self.args))
    }

    /// Runs it, whatever its exit status.
    pub fn run(&self, context: &Context) -> Result<Output> {
        self.program(context)?.run()
    }

    /// Runs it, and gives what it printed if it succeeds.
    pub fn check(&self, context: &Context) -> Result<String> {
        Ok(self.program(context)?.check()?.stdout)
    }

    pub fn tool(&self) -> &str {
        &self.tool
    }

    pub fn line(&self) -> String {
        format!("{} {}", self.tool, words::join(&self.args))
    }

    pub fn diff(&self) -> Option<proto::Diff> {
        Some(proto::Diff { prepared: Some(format!("+ {}\n", self.line())), ..Default::default() })
    }
}

/// Refuses a name that a tool would take for an option, or for several names.
pub fn name<'a>(argument: &str, value: &'a str) -> Result<&'a str> {
    if value.is_empty() || value.starts_with('-') || value.contains(|c: char| c.is_whitespace() || c.is_control()) {
        refuse!("{argument} must be one word that does not begin with '-', and '{value}' is not");
    }
    Ok(value)
}

/// A choice as playbooks and most tools spell it: `ext4` for `TYPE_EXT4`.
pub fn spelt(constant: &str) -> String {
    constant.split_once('_').map_or(constant, |(_, choice)| choice).to_lowercase()
}
