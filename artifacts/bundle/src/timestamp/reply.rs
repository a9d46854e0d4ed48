//! Reading a `TimeStampResp` (RFC 3161), and checking the signature in it (RFC 5652).
//!
//! The outer layers are split into their fields by hand. The libraries' types for them refuse what
//! real authorities send: fractions of a second, a certificate given twice, attribute certificates.

use cms::signed_data::{EncapsulatedContentInfo, SignerInfo};
use der::asn1::{AnyRef, ObjectIdentifier, OctetStringRef};
use der::{Decode, Encode, ErrorKind, Reader, SliceReader, Tag, TagNumber, Tagged};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use rustls_pki_types::{CertificateDer, SignatureVerificationAlgorithm};
use sha2::{Digest, Sha256, Sha384, Sha512};
use signature::hazmat::PrehashVerifier;
use webpki::{EndEntityCert, ring};
use x509_cert::Certificate;
use x509_tsp::MessageImprint;

const SIGNED_DATA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.7.2");
const TST_INFO: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.16.1.4");
const CONTENT_TYPE: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.3");
const MESSAGE_DIGEST: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.4");
/// The tag `[0]`: of the certificates in `SignedData`, and of the signed attributes in `SignerInfo`.
const FIRST: Tag = Tag::ContextSpecific { constructed: true, number: TagNumber::N0 };
/// The most certificates in a reply.
const CERTIFICATES: usize = 16;

/// The hashes that count. SHA-1 does not.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hash {
    Sha256,
    Sha384,
    Sha512,
}

impl Hash {
    pub fn oid(self) -> ObjectIdentifier {
        ObjectIdentifier::new_unwrap(match self {
            Self::Sha256 => "2.16.840.1.101.3.4.2.1",
            Self::Sha384 => "2.16.840.1.101.3.4.2.2",
            Self::Sha512 => "2.16.840.1.101.3.4.2.3",
        })
    }

    pub fn named(oid: ObjectIdentifier) -> Result<Self, String> {
        let found =
            [Self::Sha256, Self::Sha384, Self::Sha512].into_iter().find(|it| it.oid() == oid);
        found.ok_or_else(|| format!("it uses the hash {oid}, not SHA-256, SHA-384 or SHA-512"))
    }

    pub fn of(self, bytes: &[u8]) -> Vec<u8> {
        match self {
            Self::Sha256 => Sha256::digest(bytes).to_vec(),
            Self::Sha384 => Sha384::digest(bytes).to_vec(),
            Self::Sha512 => Sha512::digest(bytes).to_vec(),
        }
    }

    /// The signatures over this hash. A certificate's key fits at most two of them.
    fn algorithms(self) -> Vec<&'static dyn SignatureVerificationAlgorithm> {
        match self {
            Self::Sha256 => vec![
                ring::RSA_PKCS1_2048_8192_SHA256,
                ring::RSA_PSS_2048_8192_SHA256_LEGACY_KEY,
                ring::ECDSA_P256_SHA256,
                ring::ECDSA_P384_SHA256,
            ],
            Self::Sha384 => vec![
                ring::RSA_PKCS1_2048_8192_SHA384,
                ring::RSA_PSS_2048_8192_SHA384_LEGACY_KEY,
                ring::ECDSA_P256_SHA384,
                ring::ECDSA_P384_SHA384,
            ],
            Self::Sha512 => {
                vec![ring::RSA_PKCS1_2048_8192_SHA512, ring::RSA_PSS_2048_8192_SHA512_LEGACY_KEY]
            }
        }
    }
}

/// A granted request. Nothing in it has been checked.
pub(super) struct Reply {
    pub imprint: MessageImprint,
    pub time: Timestamp,
    /// Empty if there is none.
    pub nonce: Vec<u8>,
    pub certificates: Vec<CertificateDer<'static>>,
    /// The `TSTInfo` that the first three were read from.
    content: Vec<u8>,
    info: SignerInfo,
    /// The signed attributes, as they were signed.
    signed: Vec<u8>,
}

impl Reply {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let malformed = |error| format!("it is no time stamp of RFC 3161: {error}");
        let outer = || {
            let reply = AnyRef::from_der(bytes)?;
            Ok((field(field(reply, 0)?, 0)?.decode_as::<u8>()?, reply))
        };
        match outer().map_err(malformed)? {
            (0 | 1, reply) => field(reply, 1).and_then(Self::of_token).map_err(malformed),
            (status, reply) => {
                let text = field(reply, 0).and_then(|it| field(field(it, 1)?, 0));
                let text = text.map(|it| format!(": {}", String::from_utf8_lossy(it.value())));
                let text = arbiter_artifacts::shortened(&text.unwrap_or_default(), 200);
                Err(format!("it is a refusal with status {status}{text}"))
            }
        }
    }

    fn of_token(token: AnyRef) -> der::Result<Self> {
        demand(field(token, 0)?.decode_as::<ObjectIdentifier>()? == SIGNED_DATA)?;
        let data = field(field(token, 1)?, 0)?;
        let inner: EncapsulatedContentInfo = field(data, 2)?.decode_as()?;
        demand(inner.econtent_type == TST_INFO)?;
        let content = inner.econtent.ok_or(ErrorKind::Failed)?;
        let content = content.decode_as::<OctetStringRef>()?.as_bytes().to_vec();

        let data = fields(data)?;
        let carried = data.iter().find(|it| it.tag() == FIRST).map(|it| fields(*it)).transpose()?;
        let carried = carried.into_iter().flatten().filter(|it| it.tag() == Tag::Sequence);
        let certificates = carried.take(CERTIFICATES).map(|it| it.to_der().map(Into::into));
        let signers = fields(*data.last().ok_or(ErrorKind::Failed)?)?;
        let [signer] = signers[..] else { return Err(ErrorKind::Failed.into()) };
        let attributes = field(signer, 3)?;
        attributes.tag().assert_eq(FIRST)?;

        let stamp = AnyRef::from_der(&content)?;
        let nonce = fields(stamp)?.into_iter().skip(5).find(|it| it.tag() == Tag::Integer);
        Ok(Self {
            imprint: field(stamp, 2)?.decode_as()?,
            time: time(field(stamp, 4)?).ok_or(ErrorKind::DateTime)?,
            nonce: nonce.map(|it| it.value().to_vec()).unwrap_or_default(),
            certificates: certificates.collect::<der::Result<_>>()?,
            info: signer.decode_as()?,
            signed: AnyRef::new(Tag::Set, attributes.value())?.to_der()?,
            content,
        })
    }

    /// The certificate whose key signed the time stamp.
    pub fn signer(&self) -> Result<&CertificateDer<'static>, String> {
        let hash = Hash::named(self.info.digest_alg.oid)?;
        let attribute = |oid| {
            let mut attributes = self.info.signed_attrs.iter().flat_map(|all| all.iter());
            Some(attributes.find(|it| it.oid == oid)?.values.get(0)?.value())
        };
        if attribute(CONTENT_TYPE) != Some(TST_INFO.as_bytes())
            || attribute(MESSAGE_DIGEST) != Some(&hash.of(&self.content)[..])
        {
            return Err("it was altered after it was signed".to_owned());
        }
        if self.certificates.is_empty() {
            return Err("it holds no certificate; ask with `openssl ts -query -cert`".to_owned());
        }
        let (signed, signature) = (&self.signed, self.info.signature.as_bytes());
        let has_signed = |certificate: &&CertificateDer| {
            let by_ring = EndEntityCert::try_from(*certificate).is_ok_and(|key| {
                hash.algorithms()
                    .iter()
                    .any(|it| key.verify_signature(*it, signed, signature).is_ok())
            });
            by_ring || hash == Hash::Sha512 && verify_p384(certificate, signed, signature).is_some()
        };
        self.certificates.iter().find(has_signed).ok_or_else(|| {
            "none of its certificates signed it with RSA of 2048 bits or more, P-256 or P-384"
                .into()
        })
    }
}

/// ECDSA on P-384 over SHA-512, which ring lacks.
fn verify_p384(certificate: &[u8], signed: &[u8], signature: &[u8]) -> Option<()> {
    use p384::ecdsa::{Signature, VerifyingKey};
    let key = Certificate::from_der(certificate).ok()?.tbs_certificate.subject_public_key_info;
    let key = VerifyingKey::from_sec1_bytes(key.subject_public_key.as_bytes()?).ok()?;
    key.verify_prehash(&Hash::Sha512.of(signed), &Signature::from_der(signature).ok()?).ok()
}

/// `YYYYMMDDhhmmss[.fraction]Z`.
fn time(value: AnyRef) -> Option<Timestamp> {
    let text =
        str::from_utf8(value.value()).ok().filter(|_| value.tag() == Tag::GeneralizedTime)?;
    let seconds = text.strip_suffix('Z')?.split('.').next()?;
    Offset::UTC.to_timestamp(DateTime::strptime("%Y%m%d%H%M%S", seconds).ok()?).ok()
}

/// What a sequence or a set holds.
fn fields(outer: AnyRef<'_>) -> der::Result<Vec<AnyRef<'_>>> {
    demand(outer.tag().is_constructed())?;
    let (mut reader, mut fields) = (SliceReader::new(outer.value())?, Vec::new());
    while !reader.is_finished() {
        fields.push(AnyRef::decode(&mut reader)?);
    }
    Ok(fields)
}

fn field(outer: AnyRef<'_>, index: usize) -> der::Result<AnyRef<'_>> {
    Ok(*fields(outer)?.get(index).ok_or(ErrorKind::Failed)?)
}

fn demand(holds: bool) -> der::Result<()> {
    if holds { Ok(()) } else { Err(ErrorKind::Failed.into()) }
}
