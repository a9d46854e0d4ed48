//! Signing a bundle with an SSH key, and checking its signatures.
//!
//! A signer adds a list of the digests of all files, and an SSH signature of that list. For other
//! tools they also add an SSH signature of `manifest.json` and an in-toto statement. The list names
//! those two, and they demand the list, so none can be taken out alone.

mod envelope;
mod keys;
mod list;
mod statement;

use std::collections::BTreeMap;

use arbiter_artifacts::Digest;
use arbiter_artifacts::manifest::Manifest;
use envelope::{Envelope, respelled};
use keys::fingerprint;
pub use keys::{KeyError, NAMESPACE, SigningKey, TrustedKeys};
use list::LIST_ENDING;
pub(crate) use list::{has_list, lists_hold};
use serde::Serialize;
use ssh_key::{HashAlg, LineEnding, PublicKey, SshSig};
use statement::{Hashes, Statement, unreadable};

use crate::names::{
    ENVIRONMENT, MANIFEST, RECEIPT, REPORT, SIGNATURES, SUMMARY, TIMESTAMP, WITHHELD, is_litter,
};
use crate::{BundleError, Contents, Member, limits, sums};

const SIGNATURE_ENDING: &str = ".sig";
const ENVELOPE_ENDING: &str = ".intoto.jsonl";
const LIST_SIGNATURE_ENDING: &str = ".sshsig";
/// Far more than any real key needs, and little enough to bound the arithmetic.
const SIGNATURE_SIZE: u64 = 16 << 10;
/// A signature of the manifest under this hash says that its key signed a list too. The name of
/// the hash is signed, and is the only such field that `ssh-keygen -Y verify` lets us choose.
/// OpenSSH's default is SHA-512, but a signer may have chosen this one by hand.
const WITH_LIST: HashAlg = HashAlg::Sha256;
/// The files that the manifest has no digest of.
const BEYOND_MANIFEST: [&str; 6] = [SUMMARY, REPORT, RECEIPT, ENVIRONMENT, TIMESTAMP, WITHHELD];

/// The files that vouch for a bundle, by name: the signature of the manifest, the envelope, the
/// list and the list's signature. The caller has verified `contents`.
pub fn sign(
    contents: &Contents,
    manifest: &Manifest,
    key: &SigningKey,
) -> Result<[(String, Vec<u8>); 4], BundleError> {
    let failed =
        |cause: &dyn ToString| BundleError::Broken(format!("cannot sign: {}", cause.to_string()));
    let signature = |hash, bytes: &[u8]| {
        let signature = key.0.sign(NAMESPACE, hash, bytes).map_err(|e| failed(&e))?;
        signature.to_pem(LineEnding::LF).map(String::into_bytes).map_err(|e| failed(&e))
    };
    let missing = || failed(&"the bundle has no manifest");
    let bytes = contents.get(MANIFEST).ok_or_else(missing)?.read().map_err(|e| failed(&e))?;
    let statement =
        Statement::of(contents, manifest, Digest::of(&bytes)).map_err(|e| failed(&e))?;
    let envelope = Envelope::seal(&statement.to_bytes(), &key.0).map_err(|e| failed(&e))?;
    let name = |ending| file_of(key.0.public_key(), ending);
    let own = [
        (name(SIGNATURE_ENDING), signature(WITH_LIST, &bytes)?),
        (name(ENVELOPE_ENDING), envelope.to_bytes()),
    ];
    let list = list::of(contents, &own).map_err(|e| failed(&e))?;
    let of_list = (name(LIST_SIGNATURE_ENDING), signature(HashAlg::Sha512, &list)?);
    let [of_manifest, envelope] = own;
    Ok([of_manifest, envelope, (name(LIST_ENDING), list), of_list])
}

fn file_of(key: &PublicKey, ending: &str) -> String {
    let stem = statement::hex(&key.fingerprint(HashAlg::Sha256).as_bytes()[..8]);
    format!("{SIGNATURES}{stem}{ending}")
}

/// A key that has signed the bundle.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Signer {
    /// The key's fingerprint, as `ssh-keygen -l` prints it.
    pub fingerprint: String,
    /// The name under which the auditor trusts the key; none if they do not.
    pub trusted_as: Option<String>,
    /// The fingerprint of the authority, if the key signed with an SSH certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certified_by: Option<String>,
    /// The strongest form in which it signed.
    pub covers: Cover,
    /// The bundle's files that it does not vouch for.
    pub unsigned: Vec<&'static str>,
}

/// What a signer signed, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cover {
    /// The manifest, and through it the plan, the lock, the inputs and the outputs.
    Manifest,
    /// Also a statement, which has the summary and the page.
    Statement,
    /// A list of all files.
    Bundle,
}

/// What the files under `signatures/` turned out to be.
#[derive(Debug, Default)]
pub struct Checked {
    /// Who signed.
    pub signers: Vec<Signer>,
    /// The files that are not valid, each with a clause that says why.
    pub invalid: Vec<(String, String)>,
    /// The valid signatures of the manifest that may have lost their list, or been made by hand with
    /// the hash that marks one. Each comes with its key's fingerprint.
    pub doubtful: Vec<(String, String)>,
}

/// Checks every signature, whoever made it. What is signed is compared only with the files for
/// which `is_intact` holds, since the others have been reported already or are withheld.
pub fn check(
    contents: &Contents,
    manifest: &[u8],
    trusted: &TrustedKeys,
    is_intact: &(dyn Fn(&str) -> bool + Sync),
) -> Checked {
    let files =
        contents.members().filter(|(name, _)| name.starts_with(SIGNATURES) && !is_litter(name));
    let files = Vec::from_iter(files);
    if files.len() > limits::SIGNATURES {
        let cause = format!("holds more than the limit of {} files", limits::SIGNATURES);
        return Checked { invalid: vec![(SIGNATURES.to_owned(), cause)], ..Checked::default() };
    }
    let mut checker = Checker {
        contents,
        trusted,
        is_intact,
        hashes: Hashes::new(contents),
        signers: BTreeMap::new(),
        promised: Vec::new(),
        invalid: Vec::new(),
    };
    // An envelope's key is in a signature of the manifest, and a list names both.
    let endings = [SIGNATURE_ENDING, ENVELOPE_ENDING, LIST_SIGNATURE_ENDING, LIST_ENDING];
    let mut files = Vec::from_iter(files.into_iter().map(|(name, member)| {
        (endings.into_iter().enumerate().find(|(_, it)| name.ends_with(it)), name, member)
    }));
    files.sort_by_key(|(ending, ..)| *ending);
    for (ending, name, member) in files {
        let checked = match ending.map(|(_, ending)| ending) {
            Some(SIGNATURE_ENDING) => checker.of_manifest(name, member, manifest),
            Some(ENVELOPE_ENDING) => checker.envelope(member),
            Some(LIST_SIGNATURE_ENDING) => checker.of_list(name, member),
            Some(_) => checker.beside(name, LIST_ENDING, LIST_SIGNATURE_ENDING).map(drop),
            None => Err("is no SSH signature, envelope or list of digests".to_owned()),
        };
        checker.invalid.extend(checked.err().map(|cause| (name.to_owned(), cause)));
    }
    checker.finish()
}

struct Checker<'a> {
    contents: &'a Contents,
    trusted: &'a TrustedKeys,
    is_intact: &'a (dyn Fn(&str) -> bool + Sync),
    hashes: Hashes<'a>,
    /// By fingerprint.
    signers: BTreeMap<String, (PublicKey, Signer)>,
    /// The signatures that say that their key signed more: the file, the key, and how much.
    promised: Vec<(String, String, Cover)>,
    invalid: Vec<(String, String)>,
}

impl<'a> Checker<'a> {
    fn of_manifest(&mut self, name: &str, member: &Member, manifest: &[u8]) -> Result<(), String> {
        let signature = verify(member, manifest, "this manifest")?;
        let (key, signer) = self.signer(&signature);
        let promised = match signature.hash_alg() {
            WITH_LIST => Cover::Bundle,
            _ if name == file_of(key, SIGNATURE_ENDING) => Cover::Statement,
            _ => Cover::Manifest,
        };
        let promise = (name.to_owned(), signer.fingerprint.clone(), promised);
        self.promised.push(promise);
        Ok(())
    }

    fn envelope(&mut self, member: &Member) -> Result<(), String> {
        let envelope = Envelope::parse(&member.read().map_err(unreadable)?)?;
        let Some((key, signer)) = self.signers.get_mut(envelope.key_id()) else {
            // Its key may be in a signature that has been reported already.
            return match self.invalid.is_empty() {
                true => Err("is signed by a key that did not sign the manifest".to_owned()),
                false => Ok(()),
            };
        };
        let stated = Statement::check(&envelope.open(key)?, &mut self.hashes, self.is_intact)?;
        signer.covers = signer.covers.max(Cover::Statement);
        signer.unsigned.retain(|name| !stated.iter().any(|it| it == name));
        Ok(())
    }

    fn of_list(&mut self, name: &str, member: &Member) -> Result<(), String> {
        let list = self.beside(name, LIST_SIGNATURE_ENDING, LIST_ENDING)?;
        let bytes = list.read().map_err(unreadable)?;
        let signature = verify(member, &bytes, "the list beside it")?;
        let list = sums::parse(&bytes).map_err(|cause| format!("signs no list: {cause}"))?;
        let is_open = |name: &str| match name.starts_with(SIGNATURES) {
            true => self.invalid.iter().all(|(invalid, _)| invalid != name),
            false => name == MANIFEST || (self.is_intact)(name),
        };
        list::check(&list, self.contents, &is_open)?;
        let withheld = self.contents.get(WITHHELD).map(Member::digest);
        let withheld = withheld.transpose().map_err(unreadable)?.map(|(digest, _)| digest);
        let (_, signer) = self.signer(&signature);
        signer.covers = Cover::Bundle;
        signer.unsigned.retain(|name| *name == WITHHELD && list.get(*name) != withheld.as_ref());
        Ok(())
    }

    /// The file whose name has `other` in place of `ending`.
    fn beside(&self, name: &str, ending: &str, other: &str) -> Result<&'a Member, String> {
        let other = format!("{}{other}", name.strip_suffix(ending).unwrap_or(name));
        self.contents.get(&other).ok_or_else(|| format!("has no `{other}` beside it"))
    }

    /// The entry of the key that made a valid signature.
    fn signer(&mut self, signature: &SshSig) -> &mut (PublicKey, Signer) {
        let key = keys::plain(signature.public_key());
        let unsigned = BEYOND_MANIFEST.into_iter().filter(|name| self.contents.get(name).is_some());
        let new = Signer {
            fingerprint: fingerprint(&key),
            trusted_as: None,
            certified_by: None,
            covers: Cover::Manifest,
            unsigned: unsigned.collect(),
        };
        let entry = self.signers.entry(new.fingerprint.clone()).or_insert((key, new));
        if let Some(name) = self.trusted.name_of(signature.public_key()) {
            entry.1.trusted_as = Some(name);
        }
        if let Some(certificate) = signature.public_key().certificate() {
            entry.1.certified_by = Some(fingerprint(&keys::plain(certificate.signature_key())));
        }
        entry
    }

    fn finish(mut self) -> Checked {
        let mut doubtful = Vec::new();
        // A part that is there and invalid has been reported.
        if self.invalid.is_empty() {
            for (name, key, promised) in self.promised {
                let (public, signer) = &self.signers[&key];
                if signer.covers >= promised {
                    continue;
                }
                if name != file_of(public, SIGNATURE_ENDING) {
                    doubtful.push((name, key));
                } else {
                    let part = match promised {
                        Cover::Bundle => "a signed list of all files",
                        _ => "a statement",
                    };
                    self.invalid.push((name, format!("was made with {part}, which was taken out")));
                }
            }
        }
        let signers = self.signers.into_values().map(|(_, signer)| signer).collect();
        Checked { signers, invalid: self.invalid, doubtful }
    }
}

/// The SSH signature in `member`, if it is one of `message`, which messages call `what`.
fn verify(member: &Member, message: &[u8], what: &str) -> Result<SshSig, String> {
    if member.size().map_err(unreadable)? > SIGNATURE_SIZE {
        return Err("is too large for an SSH signature".to_owned());
    }
    let bytes = member.read().map_err(unreadable)?;
    let signature =
        SshSig::from_pem(&bytes).map_err(|error| format!("is not an SSH signature: {error}"))?;
    // Neither the armour nor the version is signed, and `reserved` is verified as empty whatever it
    // holds, so only one spelling of each is accepted.
    let spelled = signature.to_pem(LineEnding::LF).unwrap_or_default();
    if signature.version() != SshSig::VERSION
        || !signature.reserved().is_empty()
        || spelled.as_bytes() != bytes
    {
        return Err(respelled(&bytes));
    }
    if signature.namespace() != NAMESPACE {
        return Err(format!(
            "was made for the namespace `{}`, not `{NAMESPACE}`",
            signature.namespace()
        ));
    }
    if signature.public_key().certificate().is_some_and(|it| it.verify_signature().is_err()) {
        return Err("has a certificate that its authority did not sign".to_owned());
    }
    let signed = SshSig::signed_data(NAMESPACE, signature.hash_alg(), message).unwrap_or_default();
    let key = keys::plain(signature.public_key());
    match signature::Verifier::verify(key.key_data(), &signed, signature.signature()) {
        Ok(()) if !signed.is_empty() => Ok(signature),
        _ => Err(format!("is not a signature of {what}")),
    }
}
