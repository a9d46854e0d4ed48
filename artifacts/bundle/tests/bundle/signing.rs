//! `checks/test_signatures.py` gives the same files to outside verifiers, with every type of key.

use std::fs;

use arbiter_bundle::signatures::{self, Checked, SigningKey, TrustedKeys};
use arbiter_bundle::{Contents, Member};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey, SshSig};

use crate::run::Run;

fn key(seed: u8) -> PrivateKey {
    Ed25519Keypair::from_seed(&[seed; 32]).into()
}

fn signed(run: &Run) -> Contents {
    fs::write(run.path("key"), key(1).to_openssh(LineEnding::LF).unwrap().replace('\n', " \r\n"))
        .unwrap();
    let key = SigningKey::load(&run.path("key"), || unreachable!()).unwrap();
    let mut contents = run.contents();
    for (name, bytes) in signatures::sign(&contents, &run.manifest, &key).unwrap() {
        contents.insert(name, Member::in_memory(bytes));
    }
    contents
}

fn check(contents: &Contents, trusted: &TrustedKeys) -> Checked {
    let manifest = contents.get("manifest.json").unwrap().read().unwrap();
    signatures::check(contents, &manifest, trusted, &|name| contents.get(name).is_some())
}

#[test]
fn a_change_to_any_byte_of_a_signature_or_an_envelope_is_caught_though_nobody_trusts_the_key() {
    let run = Run::new("Ada\n");
    let contents = signed(&run);
    assert!(check(&contents, &TrustedKeys::default()).invalid.is_empty());
    for (name, member) in contents.members().filter(|(name, _)| name.starts_with("signatures/")) {
        let bytes = member.read().unwrap();
        // The middle of an envelope is its payload, where every byte is like any other.
        let places =
            (0..bytes.len()).filter(|at| *at < 300 || at + 300 > bytes.len() || at % 61 == 0);
        for (at, mask) in places.flat_map(|at| [(at, 1), (at, 0x20)]) {
            let (mut flipped, mut bytes) = (contents.clone(), bytes.clone());
            bytes[at] ^= mask;
            flipped.insert(name, Member::in_memory(bytes));
            let invalid = check(&flipped, &TrustedKeys::default()).invalid;
            assert_eq!(
                invalid.iter().map(|(name, _)| name).collect::<Vec<_>>(),
                [&name.replace(".sums", ".sshsig")],
                "byte {at}"
            );
        }
    }
}

#[test]
fn bytes_added_to_the_reserved_field_of_a_signature_are_caught() {
    let run = Run::new("Ada\n");
    let contents = signed(&run);
    let (name, member) = contents.members().find(|(name, _)| name.ends_with(".sshsig")).unwrap();
    let text = String::from_utf8(member.read().unwrap()).unwrap();
    let body = String::from_iter(text.lines().filter(|line| !line.starts_with('-')));
    let blob = STANDARD.decode(body).unwrap();
    // The field follows the namespace, and starts with its length.
    let at = blob.windows(7).position(|it| it == b"arbiter").unwrap() + 7;
    let body = STANDARD.encode([&blob[..at], &[0, 0, 0, 1, b'x'][..], &blob[at + 4..]].concat());
    let lines = body.as_bytes().chunks(70).map(|line| std::str::from_utf8(line).unwrap());
    let body = Vec::from_iter(lines).join("\n");
    let text = format!("-----BEGIN SSH SIGNATURE-----\n{body}\n-----END SSH SIGNATURE-----\n");
    let signature = SshSig::from_pem(text).unwrap();
    assert_eq!(signature.reserved(), b"x");

    let mut altered = contents.clone();
    altered.insert(name, Member::in_memory(signature.to_pem(LineEnding::LF).unwrap().into_bytes()));
    let invalid = check(&altered, &TrustedKeys::default()).invalid;
    assert_eq!(invalid, [(name.to_owned(), "has been altered since it was written".to_owned())]);
}

#[test]
fn the_statement_covers_the_page_and_survives_withholding() {
    let run = Run::new("Ada\n");
    let mut contents = signed(&run);
    contents.remove("inputs/patients");
    assert!(check(&contents, &TrustedKeys::default()).invalid.is_empty());
    contents.insert("report.html", Member::in_memory(b"<p>Better\n".to_vec()));
    assert!(
        check(&contents, &TrustedKeys::default()).invalid[0].1.contains("another `report.html`")
    );
}

#[test]
fn a_key_is_trusted_as_far_as_its_line_allows() {
    let run = Run::new("Ada\n");
    let contents = signed(&run);
    let [ours, other] = [1, 2].map(|seed| key(seed).public_key().to_openssh().unwrap());
    let cases = [
        (format!("{ours} my laptop"), Some("my laptop")),
        (format!("a@example.org\t{ours}"), Some("a@example.org")),
        (
            format!("a@example.org NameSpaces=\"git,arb*\",valid-after=\"20200101\" {ours}"),
            Some("a@example.org"),
        ),
        (format!("a@example.org namespaces=\"git\" {ours}"), None),
        (format!("a@example.org namespaces=\"*,!arbiter\" {ours}"), None),
        (format!("a@example.org valid-before=\"202001011200Z\" {ours}"), None),
        (format!("a@example.org valid-after=\"29990101\" {ours}"), None),
        (format!("*@example.org cert-authority {ours}"), None),
        (format!("# {ours}"), None),
    ];
    for (line, name) in cases {
        fs::write(run.path("trusted"), format!("\u{feff}{other}\r\n\r\n{line}\r\n")).unwrap();
        let mut trusted = TrustedKeys::default();
        trusted.add_file(&run.path("trusted")).unwrap();
        assert_eq!(check(&contents, &trusted).signers[0].trusted_as.as_deref(), name, "{line}");
    }
}

#[test]
fn a_file_with_no_usable_key_is_an_error_rather_than_no_anchor() {
    let run = Run::new("Ada\n");
    let public = key(1).public_key().to_openssh().unwrap();
    let private = key(1).to_openssh(LineEnding::LF).unwrap().to_string();
    let cases = [
        (String::new(), "holds no key"),
        (private, "private key"),
        (format!("a surely {public}"), "line 1"),
    ];
    for (text, cause) in cases {
        fs::write(run.path("trusted"), text).unwrap();
        let error = TrustedKeys::default().add_file(&run.path("trusted")).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
