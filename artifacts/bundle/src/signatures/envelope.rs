//! A DSSE envelope, signed with an SSH key in the form that other verifiers expect.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use signature::{Signer, Verifier};
use ssh_key::{Algorithm, HashAlg, PrivateKey, PublicKey};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Envelope {
    payload_type: String,
    payload: String,
    signatures: [Seal; 1],
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Seal {
    keyid: String,
    sig: String,
}

impl Envelope {
    /// Signs `payload`: plain Ed25519, ECDSA in DER, or RSA PKCS#1 v1.5 with SHA-256.
    pub(super) fn seal(payload: &[u8], key: &PrivateKey) -> Result<Self, signature::Error> {
        let message = pre_authentication(payload);
        let signature = match key.key_data().rsa() {
            Some(rsa) => (rsa, Some(HashAlg::Sha256)).try_sign(&message)?,
            None => key.try_sign(&message)?,
        };
        let bytes = match key.algorithm() {
            Algorithm::Ecdsa { .. } => {
                to_der(signature.as_bytes()).ok_or_else(signature::Error::new)?
            }
            _ => signature.as_bytes().to_vec(),
        };
        let seal =
            Seal { keyid: super::keys::fingerprint(key.public_key()), sig: STANDARD.encode(bytes) };
        let payload = STANDARD.encode(payload);
        Ok(Self { payload_type: PAYLOAD_TYPE.to_owned(), payload, signatures: [seal] })
    }

    /// One line of JSON.
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec(self).expect("an envelope has text keys");
        bytes.push(b'\n');
        bytes
    }

    /// Reads an envelope. Its layout is not signed, so only the one that we write is accepted.
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let envelope: Self = serde_json::from_slice(bytes)
            .map_err(|error| format!("is not a DSSE envelope: {error}"))?;
        if envelope.payload_type != PAYLOAD_TYPE {
            return Err("does not hold an in-toto statement".to_owned());
        }
        if envelope.to_bytes() == bytes { Ok(envelope) } else { Err(respelled(bytes)) }
    }

    pub(super) fn key_id(&self) -> &str {
        &self.signatures[0].keyid
    }

    /// The payload, if `key` signed it.
    pub(super) fn open(&self, key: &PublicKey) -> Result<Vec<u8>, String> {
        let verified = || {
            let payload = STANDARD.decode(&self.payload).ok()?;
            let bytes = STANDARD.decode(&self.signatures[0].sig).ok()?;
            let (algorithm, bytes) = match key.algorithm() {
                Algorithm::Rsa { .. } => (Algorithm::Rsa { hash: Some(HashAlg::Sha256) }, bytes),
                ecdsa @ Algorithm::Ecdsa { .. } => (ecdsa, from_der(&bytes)?),
                other => (other, bytes),
            };
            let signature = ssh_key::Signature::new(algorithm, bytes).ok()?;
            key.key_data().verify(&pre_authentication(&payload), &signature).ok()?;
            Some(payload)
        };
        verified().ok_or_else(|| "has a signature that does not match its statement".to_owned())
    }
}

/// What DSSE signs.
fn pre_authentication(payload: &[u8]) -> Vec<u8> {
    let head = format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len());
    [head.as_bytes(), payload].concat()
}

/// SSH and DER spell ECDSA's two integers alike, and differ only in how they give the lengths.
fn to_der(mut ssh: &[u8]) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    for _ in 0..2 {
        let (length, rest) = ssh.split_first_chunk()?;
        let (integer, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        body.extend([0x02, u8::try_from(integer.len()).ok()?]);
        body.extend(integer);
        ssh = rest;
    }
    let length = u8::try_from(body.len()).ok()?;
    let head: &[u8] = if length < 0x80 { &[0x30, length] } else { &[0x30, 0x81, length] };
    Some([head, &body].concat())
}

fn from_der(der: &[u8]) -> Option<Vec<u8>> {
    let mut body = der.get(if der.get(1) == Some(&0x81) { 3 } else { 2 }..)?;
    let mut ssh = Vec::new();
    for _ in 0..2 {
        let ([_, length], rest) = body.split_first_chunk()?;
        let (integer, rest) = rest.split_at_checked(usize::from(*length))?;
        ssh.extend(u32::from(*length).to_be_bytes());
        ssh.extend(integer);
        body = rest;
    }
    // Writing it again checks every tag and length that was skipped.
    (to_der(&ssh)? == der).then_some(ssh)
}

pub(super) fn respelled(bytes: &[u8]) -> String {
    if bytes.ends_with(b"\r\n") {
        "has had its line ends converted to CRLF, as git does under core.autocrlf".to_owned()
    } else {
        "has been altered since it was written".to_owned()
    }
}
