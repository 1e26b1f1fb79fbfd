//! Which tasks the controller may ask about before their turn.

use hostwright_proto::task::Module;
use hostwright_proto::{CommandOptions, Task};

use crate::Context;
use crate::failure::Result;

/// Whether the task observes only this host, quickly, and with no lock. Whatever else it may do then stops at
/// [`refuse_if_looking`].
pub fn may_be_look(task: &Task, is_preview: bool) -> bool {
    let may_not_run = |options: &Option<CommandOptions>| {
        is_preview || options.as_ref().is_some_and(|given| !given.creates().is_empty() || !given.removes().is_empty())
    };
    match &task.module {
        Some(Module::Command(command)) => may_not_run(&command.options),
        Some(Module::Shell(shell)) => may_not_run(&shell.options),
        Some(Module::Apt(apt)) => apt.deb.is_none(),
        Some(Module::Dnf(dnf)) => dnf.list.is_none() && !dnf.name.iter().any(|name| name.contains('/')),
        Some(Module::AuthorizedKey(key)) => !key.key().contains("://"),
        Some(
            Module::Alternatives(_)
            | Module::BlockInFile(_)
            | Module::Copy(_)
            | Module::Cron(_)
            | Module::DpkgSelections(_)
            | Module::File(_)
            | Module::Find(_)
            | Module::Group(_)
            | Module::Hostname(_)
            | Module::IniFile(_)
            | Module::KernelBlacklist(_)
            | Module::KnownHosts(_)
            | Module::LineInFile(_)
            | Module::Modprobe(_)
            | Module::PamLimits(_)
            | Module::Pamd(_)
            | Module::Ping(_)
            | Module::Replace(_)
            | Module::Selinux(_)
            | Module::Service(_)
            | Module::Slurp(_)
            | Module::Stat(_)
            | Module::Sudoers(_)
            | Module::Sysctl(_)
            | Module::Systemd(_)
            | Module::Timezone(_)
            | Module::User(_)
            | Module::YumRepository(_),
        ) => true,
        _ => false,
    }
}

/// Comes before a write, or an observation that is slow or takes a lock.
pub(crate) fn refuse_if_looking(context: &Context) -> Result<()> {
    if context.link.only_looks() { Err("a look goes no further".into()) } else { Ok(()) }
}
