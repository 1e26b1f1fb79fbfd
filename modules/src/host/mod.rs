//! How modules reach the system.

pub(crate) mod config_file;
pub(crate) mod download;
pub(crate) mod expand;
pub(crate) mod http;
pub(crate) mod names;
pub(crate) mod program;
pub(crate) mod step;
pub(crate) mod wait;
pub(crate) mod words;

pub(crate) fn random<const N: usize>() -> crate::failure::Result<[u8; N]> {
    Ok(ring::rand::generate(&ring::rand::SystemRandom::new()).map_err(|_| "the host has no random numbers")?.expose())
}
