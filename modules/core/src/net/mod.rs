//! How modules reach servers: `download` fetches an address, and `http` makes a whole exchange.

pub mod download;
pub mod http;
