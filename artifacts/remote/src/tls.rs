//! Which servers' certificates are trusted: those that the system's authorities or the user's have
//! signed, and those that the user has named themselves.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use arbiter_store::RemoteError;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::oid::db::{rfc4519, rfc5280};

use crate::fault::wrong_call;

/// The settings of a client that also trusts the certificates in the PEM file `bundle`.
pub(crate) fn config(bundle: Option<&str>) -> Result<ClientConfig, RemoteError> {
    let read = |file: &str| {
        let all = CertificateDer::pem_file_iter(file).ok();
        let all = all.and_then(|all| all.collect::<Result<Vec<_>, _>>().ok());
        all.filter(|all| !all.is_empty()).ok_or_else(|| {
            wrong_call(format!("the CA bundle {file} holds no PEM certificate"), None)
        })
    };
    let named = bundle.map(read).transpose()?.unwrap_or_default();
    #[allow(deprecated, reason = "ring lacks only post-quantum key exchange, and builds quickly")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| wrong_call(format!("TLS cannot be set up: {error}"), None))?;
    let verifier = Arc::new(Verifier { named, provider, chains: OnceLock::new() });
    Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

#[derive(Debug)]
struct Verifier {
    named: Vec<CertificateDer<'static>>,
    provider: Arc<CryptoProvider>,
    /// Made at the first handshake, so that plain HTTP needs no authorities.
    chains: OnceLock<Result<rustls_platform_verifier::Verifier, Error>>,
}

impl Verifier {
    /// Whether these very bytes are in the bundle, in `SSL_CERT_FILE` or in the system's store.
    fn is_named(&self, certificate: &CertificateDer) -> bool {
        let is_it = |known: &CertificateDer| known.as_ref() == certificate.as_ref();
        self.named.iter().any(is_it)
            || rustls_native_certs::load_native_certs().certs.iter().any(is_it)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        server: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let chains = self.chains.get_or_init(|| {
            let (roots, provider) = (self.named.clone(), self.provider.clone());
            rustls_platform_verifier::Verifier::new_with_extra_roots(roots, provider)
        });
        let chains = chains.as_ref().map_err(Error::clone)?;
        match chains.verify_server_cert(certificate, intermediates, server, ocsp, now) {
            // `openssl req -x509` marks its certificate as an authority's, which no chain may end in.
            Err(_) if self.is_named(certificate) => check_named(certificate, server, now),
            other => other,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

/// A certificate that is trusted by itself must still be in date, and be this server's. As with
/// curl, its common name counts only if it has no alternative names.
fn check_named(
    bytes: &CertificateDer,
    server: &ServerName,
    now: UnixTime,
) -> Result<ServerCertVerified, Error> {
    let parsed = ParsedCertificate::try_from(bytes)?;
    let certificate = Certificate::from_der(bytes).map_err(|_| CertificateError::BadEncoding)?;
    let fields = certificate.tbs_certificate;
    if now.as_secs() < fields.validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now.as_secs() > fields.validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired.into());
    }
    let mut extensions = fields.extensions.iter().flatten();
    if extensions.any(|it| it.extn_id == rfc5280::ID_CE_SUBJECT_ALT_NAME) {
        rustls::client::verify_server_name(&parsed, server)?;
        return Ok(ServerCertVerified::assertion());
    }
    let host = match server {
        ServerName::IpAddress(address) => IpAddr::from(*address).to_string(),
        name => name.to_str().into_owned(),
    };
    let mut subject = fields.subject.0.iter().flat_map(|part| part.0.iter());
    if subject
        .any(|it| it.oid == rfc4519::CN && it.value.value().eq_ignore_ascii_case(host.as_bytes()))
    {
        Ok(ServerCertVerified::assertion())
    } else {
        Err(CertificateError::NotValidForName.into())
    }
}
