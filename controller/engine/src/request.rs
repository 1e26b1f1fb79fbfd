//! A typed task that is ready for its host.

use hostwright_lang::{Error, Result};
use hostwright_proto::{self as proto, task};
use hostwright_transport::{Content, Offer};

/// A larger argument travels as a file does.
pub const INLINE_LIMIT: usize = 1 << 20;

pub struct Request {
    pub task: proto::Task,
    /// The content that the host may ask for.
    pub offer: Offer,
}

impl Request {
    pub fn new(module: task::Module, offer: Offer) -> Self {
        Self { task: proto::Task { module: Some(module) }, offer }
    }

    /// One that offers no content.
    pub fn plain(task: proto::Task) -> Self {
        Self { task, offer: Offer::new() }
    }
}

/// Has bytes travel as a file does, since they may be larger than a message.
pub fn offer_bytes(bytes: Vec<u8>, offer: &mut Offer) -> Result<proto::Blob> {
    let content = Content::Memory(bytes.into());
    let blob = content.blob().map_err(|error| Error::new(error.to_string()))?;
    offer.insert(blob.sha256.clone(), content);
    Ok(blob)
}
