//! The plugins of Ansible's collections that playbooks commonly use.

pub(super) mod addresses;
pub(super) mod certificate;
pub(super) mod data;
pub(super) mod difference;
mod network;
mod oids;
mod public_key;
mod query;
mod query_order;
mod toml;
