//! The one HTTP client, for modules on hosts and for lookups and Galaxy on the controller.
//!
//! - `client`: a [`Client`] makes one exchange. It goes by the rule in `proxy`, and trusts whom `trust` says.
//! - `connector` and `tls`: the links that it gives ureq.
//! - `request`: a [`Request`] with its redirects, cookies and `login`.
//! - `address`: URLs, with their credentials kept apart. `git` hands those to Git.

mod address;
mod client;
mod connector;
mod git;
mod login;
mod proxy;
mod request;
mod tls;
mod trust;

use std::collections::BTreeMap;

pub use address::{Address, shown};
pub use client::{Body, Client, Settings};
pub use git::GitLogin;
pub use login::{Login, basic};
pub use proxy::{Proxy, is_exempt};
pub use request::{Redirects, Request, Response, retry_after};
pub use trust::{Authorities, Trust};
pub use ureq::http;

/// Variables that outrank the process's own, such as a task's `environment`.
pub type Environment = BTreeMap<String, String>;

fn variable(name: &str, environment: &Environment) -> Option<String> {
    environment.get(name).cloned().or_else(|| std::env::var(name).ok())
}
