//! `Task` and `Detail`, which hold the message of any one module.
//!
//! What prost derives is generic or inline, so each crate that encodes or clones one of these two would compile that
//! code for all modules again. Here it is compiled once.

use prost::bytes::{Buf, BufMut};
use prost::encoding::{DecodeContext, WireType, skip_field};
use prost::{DecodeError, Message};

macro_rules! any_module {
    ($name:ident, $oneof:ident, $tags:ident) => {
        #[derive(Debug, Default)]
        pub struct $name {
            pub module: Option<crate::$oneof::Module>,
        }

        impl $name {
            #[inline(never)]
            fn write(&self, into: &mut dyn BufMut) {
                if let Some(module) = &self.module {
                    module.encode(&mut &mut *into);
                }
            }

            #[inline(never)]
            fn read(&mut self, tag: u32, kind: WireType, from: &mut dyn Buf, depth: DecodeContext) -> Decoded {
                if crate::$tags.contains(&tag) {
                    crate::$oneof::Module::merge(&mut self.module, tag, kind, &mut &mut *from, depth)
                } else {
                    skip_field(kind, tag, &mut &mut *from, depth)
                }
            }
        }

        impl Message for $name {
            fn encode_raw(&self, into: &mut impl BufMut) {
                self.write(into);
            }

            fn merge_field(&mut self, tag: u32, kind: WireType, from: &mut impl Buf, depth: DecodeContext) -> Decoded {
                self.read(tag, kind, from, depth)
            }

            #[inline(never)]
            fn encoded_len(&self) -> usize {
                self.module.as_ref().map_or(0, |module| module.encoded_len())
            }

            fn clear(&mut self) {
                self.module = None;
            }
        }

        impl Clone for $name {
            #[inline(never)]
            fn clone(&self) -> Self {
                Self { module: self.module.clone() }
            }
        }

        impl PartialEq for $name {
            #[inline(never)]
            fn eq(&self, other: &Self) -> bool {
                self.module == other.module
            }
        }
    };
}

type Decoded = Result<(), DecodeError>;

any_module!(Task, task, TASK_TAGS);
any_module!(Detail, detail, DETAIL_TAGS);
