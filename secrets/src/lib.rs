//! Where a project keeps its secrets: Ansible Vault, SOPS and HashiCorp Vault.
//!
//! - [`vault`]: the format of `ansible-vault`, and the passwords that the language is given to open it.
//! - [`sops`]: files that are encrypted with age.
//! - `hashi_vault`: the lookups that read from a Vault server.
//!
//! Whatever is decrypted or read here is added to the run's mask.

mod hashi_vault;
pub mod sops;
pub mod vault;

use hostwright_lang::plugin::{BUILTIN, PluginKind, Table};

/// The filters and lookups of all three. Those of one table share their logins.
pub fn plugins() -> Table {
    let mut table = Table::default();
    table.add(PluginKind::Filter, BUILTIN, vault::filters::FILTERS);
    table.add(PluginKind::Filter, "community.sops", sops::plugins::FILTERS);
    table.add(PluginKind::Lookup, "community.sops", sops::plugins::LOOKUPS);
    table.add(PluginKind::Lookup, "community.hashi_vault", &hashi_vault::lookups());
    table
}
