//! The certificates under which an auditor accepts time stamps.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use der::Decode;
use der::asn1::ObjectIdentifier;
use jiff::Timestamp;
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, UnixTime};
use webpki::{ALL_VERIFICATION_ALGS, EndEntityCert, KeyUsage, anchor_from_trusted_cert};
use x509_cert::Certificate;
use x509_cert::ext::pkix::ExtendedKeyUsage;

use crate::signatures::KeyError;

const TIME_STAMPING: &ObjectIdentifier = &ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.8");

/// The certificates that the auditor trusts. None is built in, and none comes from a bundle.
#[derive(Clone, Debug, Default)]
pub struct Roots(Vec<CertificateDer<'static>>);

impl Roots {
    /// Adds the certificates of a PEM file, or the one of a DER file.
    pub fn add_file(&mut self, path: &Path) -> Result<(), KeyError> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(16 << 20).read_to_end(&mut bytes));
        read.map_err(|error| KeyError::new(path, error, None))?;
        let text = String::from_utf8_lossy(&bytes).replace('\u{feff}', "");
        let text = Vec::from_iter(text.split(['\r', '\n']).map(str::trim)).join("\n");
        let mut found: Vec<_> = CertificateDer::pem_slice_iter(text.as_bytes()).flatten().collect();
        found.push(bytes.into());
        found.retain(|certificate| anchor_from_trusted_cert(certificate).is_ok());
        if found.is_empty() {
            let hint = "give the authority's root certificate, as DER or as PEM in UTF-8";
            return Err(KeyError::new(path, "it holds no certificate", Some(hint)));
        }
        self.0.append(&mut found);
        Ok(())
    }

    /// Whether no authority is trusted.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Says how `signer` falls short. Certificates count as they stood at `time`, so a time stamp
    /// outlives them. Revocation is not checked, as that needs the network.
    pub(super) fn check(
        &self,
        signer: &CertificateDer,
        others: &[CertificateDer],
        time: Timestamp,
    ) -> Result<(), String> {
        let malformed = |error: &dyn ToString| format!("is malformed: {}", error.to_string());
        let certificate =
            Certificate::from_der(signer).map_err(|it| malformed(&it))?.tbs_certificate;
        let usages = certificate.get::<ExtendedKeyUsage>().map_err(|it| malformed(&it))?;
        if !usages.is_some_and(|(_, usages)| usages.0.contains(TIME_STAMPING)) {
            return Err("has a certificate that is not for time stamps".to_owned());
        }
        let since_1970 = time.as_duration().try_into().unwrap_or_default();
        let (from, to) = (certificate.validity.not_before, certificate.validity.not_after);
        if !(from.to_unix_duration()..=to.to_unix_duration()).contains(&since_1970) {
            return Err(format!("had no valid certificate at {time}"));
        }
        if self.0.iter().any(|root| root[..] == signer[..]) {
            return Ok(());
        }
        let roots = Vec::from_iter(self.0.iter().flat_map(anchor_from_trusted_cert));
        let signer = EndEntityCert::try_from(signer).map_err(|it| malformed(&it))?;
        let time = UnixTime::since_unix_epoch(since_1970);
        // An intermediate need not name its usages; the signer's were demanded above.
        let usage = KeyUsage::required_if_present(TIME_STAMPING.as_bytes());
        match signer.verify_for_usage(
            ALL_VERIFICATION_ALGS,
            &roots,
            others,
            time,
            usage,
            None,
            None,
        ) {
            Ok(_) => Ok(()),
            Err(webpki::Error::UnknownIssuer) => Err("is under no root that you gave".to_owned()),
            Err(
                webpki::Error::InvalidSignatureForPublicKey
                | webpki::Error::UnsupportedSignatureAlgorithmForPublicKeyContext(_),
            ) => {
                Err("has no valid chain to a root that you gave: a certificate with its issuer's \
                      name has another key, or signs in a way that is not supported"
                    .to_owned())
            }
            Err(error) => Err(format!("has no valid chain to a root that you gave: {error}")),
        }
    }
}
