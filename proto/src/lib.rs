//! The wire contract between the controller and the agent, generated from `hostwright/v1/*.proto`.
//!
//! `agent.proto` is the service, `task.proto` lists the modules, and `options.proto` holds the
//! annotations that make each module's message its one description.

mod any_module;
#[cfg(feature = "grpc")]
mod codec;
#[allow(clippy::all, clippy::unwrap_used, unreachable_pub, rustdoc::all)]
mod generated {
    use crate::{Detail, Task};

    include!(concat!(env!("OUT_DIR"), "/hostwright.v1.rs"));
}

pub use any_module::{Detail, Task};
pub use generated::*;

macro_rules! into_task {
    ($message:ident) => {
        impl $message {
            pub fn into_task(self) -> Task {
                Task { module: Some(task::Module::$message(self)) }
            }
        }
    };
}
include!(concat!(env!("OUT_DIR"), "/conversions.rs"));

impl kubeadm_reading_result::Member {
    /// The addresses at which its peers reach this member of etcd.
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        self.peer_urls
            .iter()
            .filter_map(|url| Some(url.split_once("://")?.1.rsplit_once(':')?.0.trim_matches(['[', ']'])))
    }
}

/// An encoded `FileDescriptorSet` of the contract, with its annotations.
pub static DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// [`DESCRIPTORS`] with the comments too, which make it slower to load.
pub static DOCUMENTED_DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/documented.bin"));

/// Every field and enum value that this build knows, one `Message.name` a line.
pub static VOCABULARY: &str = include_str!(concat!(env!("OUT_DIR"), "/vocabulary.txt"));

/// The most content that one `BlobChunk`, `Output` or `Part` carries; gRPC refuses messages over 4 MiB.
pub const CHUNK_BYTES: usize = 256 * 1024;
