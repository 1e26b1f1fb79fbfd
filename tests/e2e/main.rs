//! What a user sees of the real program, with local hosts and no root.

#![allow(clippy::unwrap_used)]

mod bad_agent;
mod bad_input;
mod bridge;
mod check;
mod commands;
mod expect;
mod galaxy;
mod gitlab;
mod hashi_vault;
mod history;
mod http;
mod limits;
mod look_ahead;
mod masking;
mod meeting;
mod mock_agent;
mod output;
mod pki;
mod plans;
mod previews;
mod project;
mod reports;
mod running;
mod secret_chains;
mod shards;
mod sops;
mod terraform;
mod vault;
mod web;
mod whole_values;
