//! The names that `strategy`, `connection` and `become_method` take.

use hostwright_catalog::{short_name, without_builtin_prefix};
use hostwright_common::fault::with_suggestion;
use hostwright_lang::{Error, Result};
use hostwright_proto::r#become::Method;

#[derive(Clone, Copy, PartialEq)]
pub enum Strategy {
    Linear,
    Free,
    HostPinned,
}

impl Strategy {
    pub fn named(name: &str) -> Result<Self> {
        // Mitogen's strategies are the same ones, made faster.
        match short_name(name).trim_start_matches("mitogen_") {
            "linear" | "mitogen" => Ok(Self::Linear),
            "free" => Ok(Self::Free),
            "host_pinned" => Ok(Self::HostPinned),
            _ => {
                let error = Error::new(format!(
                    "the strategy '{name}' is not supported: there are linear, free and host_pinned"
                ));
                Err(with_suggestion(error, name, ["linear", "free", "host_pinned"]))
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    Local,
    Ssh,
    Agent,
}

pub fn transport(name: &str) -> Result<Transport> {
    match without_builtin_prefix(name) {
        "local" => Ok(Transport::Local),
        "ssh" | "smart" | "paramiko" | "paramiko_ssh" => Ok(Transport::Ssh),
        "agent" => Ok(Transport::Agent),
        _ => {
            let error = Error::new(format!("the connection '{name}' is not supported: there are ssh, agent and local"));
            Err(with_suggestion(error, name, ["ssh", "agent", "local"]))
        }
    }
}

pub fn become_method(name: &str) -> Result<Method> {
    match short_name(name) {
        "sudo" => Ok(Method::Sudo),
        "su" => Ok(Method::Su),
        _ => Err(Error::new(format!("become_method '{name}' is not supported: there are sudo and su"))),
    }
}
