//! Users and groups, read through the C library and changed through the host's own programs; and the files
//! that say how they log in and what they may do.

mod authorized_key;
mod group;
mod home;
mod known_hosts;
mod pam_limits;
mod pamd;
mod ssh_key;
mod sudoers;
#[cfg(test)]
mod tests;
mod user;

use hostwright_host::Context;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::failure::{Result, refuse};
use hostwright_host::program::{Output, Program};

use crate::system::read_or_empty;

/// One run of an account program, such as `usermod`.
#[derive(Debug, PartialEq, Eq)]
pub struct Call {
    program: String,
    options: Vec<String>,
    name: String,
    /// What it changes of an account that exists: each property with its old and its new value.
    changes: Vec<(&'static str, String, String)>,
}

impl Call {
    /// With `local`, it is libuser's program of that name.
    fn new(program: &str, local: bool, name: &str) -> Self {
        let program = format!("{}{program}", if local { "l" } else { "" });
        Self { program, options: Vec::new(), name: name.into(), changes: Vec::new() }
    }

    fn flag(&mut self, flag: &str, wanted: bool) -> &mut Self {
        if wanted {
            self.options.push(flag.into());
        }
        self
    }

    fn option(&mut self, flag: &str, value: Option<impl ToString>) -> &mut Self {
        self.options.extend(value.into_iter().flat_map(|value| [flag.into(), value.to_string()]));
        self
    }

    /// An option that gives a property a new value, if there is one.
    fn update(
        &mut self,
        flag: &str,
        property: &'static str,
        old: impl ToString,
        new: Option<impl ToString>,
    ) -> &mut Self {
        let Some(new) = new.map(|new| new.to_string()) else { return self };
        self.note(property, old, &new).option(flag, Some(new))
    }

    fn note(&mut self, property: &'static str, old: impl ToString, new: impl ToString) -> &mut Self {
        self.changes.push((property, old.to_string(), new.to_string()));
        self
    }

    /// Overrides a setting of `/etc/login.defs`.
    fn setting(&mut self, key: &str, value: Option<impl ToString>) -> &mut Self {
        self.option("-K", value.map(|value| format!("{key}={}", value.to_string())))
    }

    fn adds_user(&self) -> bool {
        self.program.ends_with("useradd")
    }

    fn if_any_options(self) -> Option<Self> {
        (!self.options.is_empty()).then_some(self)
    }

    fn run(&self, context: &Context) -> Result<Output> {
        Program::tool(&self.program, context)?.args(&self.options).args(["--", &self.name]).run()
    }
}

/// The fields of an account's line in a file such as `/etc/shadow`.
pub(crate) fn record(file: &str, name: &str) -> Result<Option<Vec<String>>> {
    let content = read_or_empty(file)?;
    let line = content.lines().find(|line| line.split(':').next() == Some(name));
    Ok(line.map(|line| line.split(':').map(Into::into).collect()))
}

/// By this a preview tells later tasks where a new account's home would be.
fn home_of(user: &str) -> Claim {
    resource(crate::live::HOME_OF, user)
}

fn check_name(name: &str) -> Result<()> {
    if name.is_empty() || name.contains([':', '\n']) {
        refuse!("'{}' cannot be the name of an account", name.escape_debug());
    }
    Ok(())
}
