//! Keys, signing requests and certificates.
//!
//! `openssl` makes keys and signatures with the host's own program. What is signed is put together here with
//! `x509-cert`, from `names` and `extensions`. So no user's text passes through OpenSSL's configuration language, and a
//! file can be compared with what is wanted. `encoding` has PEM, and `output` the file that three of the modules share.

mod certificate;
mod encoding;
mod extensions;
mod names;
mod openssl;
mod output;
mod private_key;
mod request;
mod ssh_key;
mod summary;

use hostwright_host::failure::{Result, refuse};
use hostwright_proto::Regenerate;

pub use summary::Summary;

/// How a key that exists was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fit {
    Fits,
    /// Another algorithm, size or format.
    Differs,
    /// It is damaged, or has another passphrase.
    Unreadable,
}

fn replaces(policy: Regenerate, fit: Fit, path: &str) -> Result<bool> {
    match (policy, fit) {
        (Regenerate::Always, _) | (Regenerate::FullIdempotence, Fit::Unreadable) => Ok(true),
        (_, Fit::Unreadable) => {
            refuse!("cannot read the key {path}: it is damaged, or has another passphrase; `force` replaces it")
        }
        (Regenerate::Fail, Fit::Differs) => refuse!("the key {path} is not as asked, and `regenerate` is fail"),
        (Regenerate::Never, _) | (_, Fit::Fits) => Ok(false),
        (_, Fit::Differs) => Ok(true),
    }
}
