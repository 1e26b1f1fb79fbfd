//! What each kind of certificate says, and so what it can be used for.

use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, KeyUsagePurpose, PublicKeyData,
    SignatureAlgorithm,
};
use ring::digest::{SHA256, digest};

use super::DAY;

const AUTHORITY_DAYS: u32 = 30 * 365;

/// The name in a host's certificate. It is a hash, because an inventory name need not be a DNS name, and `Web` and
/// `web` are two hosts.
pub fn server_name(host: &str) -> String {
    format!("{}.hostwright.invalid", hex::encode(&digest(&SHA256, host.as_bytes()).as_ref()[..30]))
}

/// The key is in its name, so that a host can tell another authority from a forged signature.
pub(super) fn authority_name(key: &impl PublicKeyData) -> String {
    format!("hostwright authority {}", hex::encode(&digest(&SHA256, key.der_bytes()).as_ref()[..8]))
}

pub(super) fn authority(key: &impl PublicKeyData) -> CertificateParams {
    let mut params = named(&authority_name(key), DAY * AUTHORITY_DAYS);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

pub(super) fn controller(name: &str, life: Duration) -> CertificateParams {
    leaf(name, life, ExtendedKeyUsagePurpose::ClientAuth)
}

pub(super) fn host(name: &str, life: Duration) -> Result<CertificateParams, rcgen::Error> {
    let mut params = leaf(name, life, ExtendedKeyUsagePurpose::ServerAuth);
    params.subject_alt_names = vec![rcgen::SanType::DnsName(server_name(name).try_into()?)];
    Ok(params)
}

fn leaf(name: &str, life: Duration, purpose: ExtendedKeyUsagePurpose) -> CertificateParams {
    let mut params = named(name, life);
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![purpose];
    params.use_authority_key_identifier_extension = true;
    params
}

/// Valid since yesterday, for hosts whose clocks are behind.
fn named(name: &str, life: Duration) -> CertificateParams {
    let (mut params, now) = (CertificateParams::default(), SystemTime::now());
    params.distinguished_name.push(DnType::CommonName, name);
    (params.not_before, params.not_after) = ((now - DAY).into(), (now + life).into());
    params
}

/// A P-256 point from a host. It is all that a host contributes to its certificate.
pub(super) struct HostKey<'a>(pub(super) &'a [u8]);

impl PublicKeyData for HostKey<'_> {
    fn der_bytes(&self) -> &[u8] {
        self.0
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &rcgen::PKCS_ECDSA_P256_SHA256
    }
}
