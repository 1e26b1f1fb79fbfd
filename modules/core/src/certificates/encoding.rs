//! PEM, object identifiers, and the errors of DER.

use der::asn1::ObjectIdentifier;
use hostwright_host::failure::{Failure, Result};

pub(super) fn oid(dotted: &str) -> Result<ObjectIdentifier> {
    dotted.parse().map_err(|_| format!("'{dotted}' is not a known name, nor an object identifier").into())
}

/// For DER that was read.
pub(super) fn damaged(_: der::Error) -> Failure {
    "it is not a well-formed certificate or request".into()
}

/// For DER that is to be written.
pub(super) fn cannot_encode(error: der::Error) -> Failure {
    format!("cannot encode it in DER: {error}").into()
}

/// The first block whose label ends so. Text around it, and any line endings, are passed over.
pub(super) fn from_pem(text: &[u8], label: &str) -> Result<Vec<u8>> {
    let blocks = pem::parse_many(text).unwrap_or_default();
    let block = blocks.into_iter().find(|block| block.tag().ends_with(label));
    block.map(pem::Pem::into_contents).ok_or_else(|| format!("it holds no {} in PEM", label.to_lowercase()).into())
}

pub(super) fn to_pem(der: Vec<u8>, label: &str) -> Vec<u8> {
    pem::encode_config(&pem::Pem::new(label, der), pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF)).into()
}
