//! An outside authority's word on when a lock existed: a time stamp of RFC 3161.
//!
//! The authority's whole reply is kept, as `openssl ts` reads it. Nothing here opens a connection.

mod reply;
mod roots;

use std::io;
use std::path::{Path, PathBuf};

use arbiter_artifacts::printable;
use der::asn1::{Int, OctetString};
use der::{Any, Decode, Encode};
use jiff::Timestamp;
use reply::{Hash, Reply};
pub use roots::Roots;
use rustls_pki_types::CertificateDer;
use x509_cert::Certificate;
use x509_cert::spki::AlgorithmIdentifier;
use x509_tsp::{MessageImprint, TimeStampReq, TspVersion};

use crate::limits;

/// Where the time stamp of the lock at `lock` lies.
pub fn path_beside(lock: &Path) -> PathBuf {
    let mut path = lock.as_os_str().to_owned();
    path.push(".tsr");
    path.into()
}

/// A question to an authority. It shows only the lock's SHA-256.
pub struct Request<'a> {
    lock: &'a [u8],
    nonce: [u8; 8],
    /// What is sent, as `application/timestamp-query`.
    pub bytes: Vec<u8>,
}

impl<'a> Request<'a> {
    /// Asks for a time stamp of `lock`, with the authority's certificates.
    pub fn new(lock: &'a [u8]) -> io::Result<Self> {
        let mut nonce = [0; 8];
        getrandom::fill(&mut nonce).map_err(|error| io::Error::other(error.to_string()))?;
        // This makes it a positive integer in its shortest form.
        nonce[0] = nonce[0] & 0x3f | 0x40;
        let encode = || {
            let hash_algorithm =
                AlgorithmIdentifier { oid: Hash::Sha256.oid(), parameters: Some(Any::null()) };
            let hashed_message = OctetString::new(Hash::Sha256.of(lock))?;
            let request = TimeStampReq {
                version: TspVersion::V1,
                message_imprint: MessageImprint { hash_algorithm, hashed_message },
                req_policy: None,
                nonce: Some(Int::new(&nonce)?),
                cert_req: true,
                extensions: None,
            };
            request.to_der()
        };
        Ok(Self { lock, nonce, bytes: encode().map_err(io::Error::other)? })
    }

    /// The token in the authority's `reply`, if that answers this very request.
    pub fn accept(&self, reply: &[u8]) -> Result<Token, String> {
        let token = Token::open(reply, self.lock)?;
        match token.nonce == self.nonce {
            true => Ok(token),
            false => Err("it answers another request".to_owned()),
        }
    }
}

/// A time stamp of a lock, signed by a certificate that it holds. Anyone can make one of those:
/// only [`Token::check`] says whose it is.
pub struct Token {
    /// When the lock was shown to the authority, to the second.
    pub time: Timestamp,
    /// The subject of the signing certificate, safe to print.
    pub authority: String,
    nonce: Vec<u8>,
    signer: CertificateDer<'static>,
    certificates: Vec<CertificateDer<'static>>,
}

impl Token {
    /// Reads an authority's reply, or says in a sentence why it is no time stamp of `lock`.
    pub fn open(bytes: &[u8], lock: &[u8]) -> Result<Self, String> {
        if bytes.len() as u64 > limits::TIMESTAMP {
            return Err(format!("it is larger than the limit of {} KiB", limits::TIMESTAMP >> 10));
        }
        let reply = Reply::parse(bytes)?;
        let signer = reply.signer()?.clone();
        let imprint = &reply.imprint;
        if Hash::named(imprint.hash_algorithm.oid)?.of(lock) != imprint.hashed_message.as_bytes() {
            return Err("it is a time stamp of another lock".to_owned());
        }
        let certificate = Certificate::from_der(&signer)
            .map_err(|error| format!("its certificate is malformed: {error}"))?;
        let authority = printable(&certificate.tbs_certificate.subject.to_string());
        let Reply { time, nonce, certificates, .. } = reply;
        Ok(Self { time, authority, nonce, signer, certificates })
    }

    /// Fails unless its signer was, at its time, an authority for time stamps under one of `roots`.
    pub fn check(&self, roots: &Roots) -> Result<(), String> {
        let checked = roots.check(&self.signer, &self.certificates, self.time);
        checked.map_err(|cause| format!("its authority, {}, {cause}", self.authority))
    }
}
