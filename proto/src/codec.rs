//! Protobuf for gRPC, through plain slices and vectors.
//!
//! prost's code is generic over the buffer. With tonic's own buffer types, the agent's messages would be compiled
//! a second time.

use std::marker::PhantomData;

use prost::Message;
use prost::bytes::{Buf, BufMut};
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};

pub(crate) struct Protobuf<Out, In>(PhantomData<(Out, In)>);

impl<Out, In> Default for Protobuf<Out, In> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Out: Message + 'static, In: Message + Default + 'static> Codec for Protobuf<Out, In> {
    type Encode = Out;
    type Decode = In;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self::default()
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<Out: Message, In> Encoder for Protobuf<Out, In> {
    type Item = Out;
    type Error = Status;

    fn encode(&mut self, message: Out, into: &mut EncodeBuf<'_>) -> Result<(), Status> {
        into.put_slice(&message.encode_to_vec());
        Ok(())
    }
}

impl<Out, In: Message + Default> Decoder for Protobuf<Out, In> {
    type Item = In;
    type Error = Status;

    fn decode(&mut self, from: &mut DecodeBuf<'_>) -> Result<Option<In>, Status> {
        let bytes = from.copy_to_bytes(from.remaining());
        In::decode(&bytes[..]).map(Some).map_err(|error| Status::internal(error.to_string()))
    }
}
