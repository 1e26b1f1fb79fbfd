//! How modules reach servers: `download` fetches an address, and `http` makes a whole exchange.

pub(crate) mod download;
pub(crate) mod http;
