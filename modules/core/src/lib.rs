//! The everyday modules, and the [`driver`] that every module has. It knows no playbook, template or transport.
//!
//! Modules reach the system through `hostwright_host`, and servers through [`net`]. [`value`] serves what a task
//! returns. The other folders are subjects, and the list below ties each message to its code.

// Tests set their scenes without the door.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod accounts;
mod archives;
mod bridged;
pub mod certificates;
mod commands;
pub mod driver;
mod edits;
pub mod facts;
pub mod files;
pub mod firewall;
pub mod kernel;
pub mod live;
#[cfg(test)]
mod meeting_tests;
pub mod net;
mod openstack;
pub mod packages;
pub mod storage;
pub mod system;
#[cfg(test)]
mod testing;
mod transfers;
pub mod value;

register! {
    states: [
        Acl,
        Alternatives,
        Apt,
        AptKey,
        AptRepository,
        AptSource,
        Archive,
        Assemble,
        AuthorizedKey,
        BlockInFile,
        Capabilities,
        Copy,
        Cron,
        Deb822Repository,
        Debconf,
        Dnf,
        DnfVersionlock,
        DpkgSelections,
        File,
        Filesystem,
        Firewalld,
        GetUrl,
        Git,
        Group,
        Hostname,
        IniFile,
        Iptables,
        KernelBlacklist,
        KnownHosts,
        LineInFile,
        LocaleGen,
        Lvg,
        Lvol,
        Modprobe,
        Mount,
        OpensshKeypair,
        OpensslCsr,
        OpensslPrivatekey,
        OpenstackImage,
        OpenstackServerAction,
        PamLimits,
        Pamd,
        Parted,
        Pip,
        Replace,
        RpmKey,
        Seboolean,
        Sefcontext,
        Selinux,
        Seport,
        Service,
        Sudoers,
        Sysctl,
        Systemd,
        Timezone,
        Ufw,
        Unarchive,
        User,
        X509Certificate,
        YumRepository,
    ]
    acts: [
        Bridged,
        Command,
        Expect,
        Raw,
        Script,
        Shell,
        Synchronize,
        Tempfile,
        Uri,
    ]
    queries: [
        Fetch,
        Find,
        Getent,
        MountFacts,
        OpenstackImageInfo,
        PackageFacts,
        Ping,
        ServiceFacts,
        Setup,
        Slurp,
        Stat,
        WaitFor,
    ]
    recipes: []
}
