//! Kernel modules and SELinux.

mod blacklist;
pub(crate) mod modprobe;
mod policy;
mod seboolean;
mod sefcontext;
mod selinux;
mod seport;

use hostwright_host::locks::Lock;
use hostwright_proto::PortProtocol;

/// The kernel takes `-` and `_` in a module's name for the same.
fn normal(module: &str) -> String {
    module.replace('-', "_")
}

/// Whether a line of `modprobe.d` or `modules-load.d` is about a module, and then the words after its name.
fn about<'a>(line: &'a str, command: Option<&str>, module: &str) -> Option<Vec<&'a str>> {
    let mut words = line.trim_start_matches('\u{feff}').split_whitespace().take_while(|word| !word.starts_with('#'));
    let is_about =
        command.is_none_or(|command| words.next() == Some(command)) && normal(words.next()?) == normal(module);
    is_about.then(|| words.collect())
}

/// Every change to SELinux's store rewrites all of it, and its programs wait only seconds for each other.
pub fn policy_lock() -> Lock {
    Lock::Named("SELinux policy".into())
}

pub(crate) fn protocol_name(protocol: PortProtocol) -> &'static str {
    match protocol {
        PortProtocol::Tcp | PortProtocol::Unspecified => "tcp",
        PortProtocol::Udp => "udp",
        PortProtocol::Dccp => "dccp",
        PortProtocol::Sctp => "sctp",
    }
}
