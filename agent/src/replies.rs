//! The way back to the controller.

use hostwright_proto::{CHUNK_BYTES, Outcome, Part, Reply, reply};
use prost::Message;
use tokio::sync::mpsc;

/// Sending to a controller that has gone does nothing.
#[derive(Clone)]
pub(crate) struct Replies(mpsc::Sender<Reply>);

impl Replies {
    pub(crate) fn channel() -> (Self, mpsc::Receiver<Reply>) {
        let (sender, receiver) = mpsc::channel(16);
        (Self(sender), receiver)
    }

    /// Sends a reply of any size.
    pub(crate) async fn send(&self, id: u64, kind: reply::Kind) {
        let reply = Reply { id, kind: Some(kind) };
        if reply.encoded_len() <= 2 * CHUNK_BYTES {
            let _ = self.0.send(reply).await;
            return;
        }
        let encoded = reply.encode_to_vec();
        let mut chunks = encoded.chunks(CHUNK_BYTES).peekable();
        while let Some(data) = chunks.next() {
            let part = Part { data: data.to_vec(), last: chunks.peek().is_none() };
            let _ = self.0.send(Reply { id, kind: Some(reply::Kind::Part(part)) }).await;
        }
    }

    pub(crate) async fn fail(&self, id: u64, msg: impl Into<String>) {
        self.send(id, reply::Kind::Outcome(failure(msg))).await;
    }
}

pub(crate) fn failure(msg: impl Into<String>) -> Outcome {
    Outcome { failed: true, msg: Some(msg.into()), ..Outcome::default() }
}
