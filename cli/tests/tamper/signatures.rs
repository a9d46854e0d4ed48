//! What a signature covers, and forgers who take part of it away.

use std::path::PathBuf;

use arbiter_artifacts::Digest;
use arbiter_bundle::Contents;
use serde_json::json;
use ssh_key::{HashAlg, LineEnding, PrivateKey};

use crate::lab::{Lab, assert_says, listed, source};

const TRUST: [&str; 2] = ["--trust", "author.pub"];
const BYTES: [&str; 4] = ["--trust", "author.pub", "--level", "bytes"];

fn fixture(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// A fixture's bundle as a folder, and its signer's key as `author.pub`.
fn unpacked(name: &str) -> Lab {
    let lab = Lab::holding(&Contents::open(&fixture(name).join("bundle.zip")).unwrap());
    std::fs::copy(fixture(name).join("signer.pub"), lab.path("author.pub")).unwrap();
    lab
}

fn ending(lab: &Lab, ending: &str) -> String {
    lab.contents().members().find(|(name, _)| name.ends_with(ending)).unwrap().0.to_owned()
}

/// Signs a file of the bundle as `ssh-keygen -Y sign` does.
fn sign_by_hand(lab: &Lab, hash: HashAlg, file: &str, name: &str) {
    lab.make_key("author");
    let key = PrivateKey::from_openssh(std::fs::read(lab.path("author")).unwrap()).unwrap();
    let signature = key.sign("arbiter", hash, &lab.read(file)).unwrap();
    lab.write(name, signature.to_pem(LineEnding::LF).unwrap());
}

#[test]
fn an_author_who_edits_the_page_and_claims_other_code_passes_under_no_anchor() {
    let (lab, lock) = Lab::frozen(&[]);
    lab.edit_manifest(|manifest| manifest.reporter = Digest::of(b"an older release"));
    lab.rewrite_documents();
    lab.replace("report.html", "Verdict: failed", "Verdict: passed");
    lab.rewrite_sums();
    lab.sign("author");
    let report =
        lab.audit(&[&["--expect", &lab.id(), "--expect-lock", &lock], &TRUST[..]].concat(), 3);
    assert_eq!(listed(&report["unchecked"], "reason"), ["other_code report.html"]);
    assert_eq!(report["passed"], false);
}

#[test]
fn no_document_of_a_signed_bundle_can_be_rewritten_or_taken_out() {
    let honest = Lab::houses();
    let [.., of_list] = honest.sign("author");
    let found = format!("signature {of_list}");
    for name in ["receipt.json", "environment.json"] {
        let lab = Lab::holding(&honest.contents());
        lab.replace(name, "\"format\"", " \"format\"");
        lab.rewrite_sums();
        assert_says(&lab.assert_caught("bytes", &[&found]), &format!("another `{name}`"));
    }
    honest.remove("environment.json");
    honest.rewrite_sums();
    assert_says(&honest.assert_caught("bytes", &[&found]), "taken out");
}

#[test]
fn no_part_of_a_signature_can_be_taken_out_whatever_the_rest_is_called() {
    let honest = Lab::houses();
    let files = honest.sign("author");
    assert_eq!(honest.audit(&BYTES, 0)["signers"][0]["covers"], "bundle");
    for (kept, is_renamed) in (0..15).flat_map(|kept| [(kept, false), (kept, true)]) {
        let lab = Lab::holding(&honest.contents());
        std::fs::copy(honest.path("author.pub"), lab.path("author.pub")).unwrap();
        for (bit, name) in files.iter().enumerate() {
            lab.remove(name);
            if kept >> bit & 1 == 1 {
                let other = format!("signatures/author.{}", name.split_once('.').unwrap().1);
                lab.write(if is_renamed { &other } else { name }, honest.read(name));
            }
        }
        // Under another name, a signature of the manifest may have been made by hand.
        let is_doubtful = is_renamed && [0b01, 0b11].contains(&kept);
        lab.audit(&BYTES, if is_doubtful { 3 } else { 1 });
    }
}

#[test]
fn a_bundle_signed_by_the_first_release_verifies_for_what_that_covered() {
    let lab = unpacked("format-1");
    let signer = lab.audit(&BYTES, 0)["signers"][0].take();
    assert_eq!(
        (&signer["covers"], &signer["unsigned"]),
        (&json!("statement"), &json!(["receipt.json"]))
    );
    let text = lab.succeed(&[&["audit", "bundle"], &BYTES[..]].concat());
    assert!(text.contains("but not receipt.json") && text.contains("under no signature"), "{text}");
}

#[test]
fn an_older_bundles_page_cannot_be_edited_by_deleting_its_statement() {
    let lab = unpacked("format-1");
    let signature = ending(&lab, ".sig");
    lab.replace("report.html", "Verdict: passed", "Verdict: passed twice");
    lab.remove(&ending(&lab, ".intoto.jsonl"));
    lab.rewrite_sums();
    assert_says(&lab.assert_found(&BYTES, &[&format!("signature {signature}")]), "taken out");

    // Under another name it is a signature that somebody made by hand.
    lab.write("signatures/author.sig", lab.read(&signature));
    lab.remove(&signature);
    for level in ["bytes", "results"] {
        let lenient = [&TRUST[..], &["--level", level, "--accept", "other_code"]].concat();
        let gaps = listed(&lab.audit(&lenient, 3)["unchecked"], "reason");
        assert!(gaps.contains(&"unsigned report.html".to_owned()), "{gaps:?}");
    }
}

#[test]
fn a_signature_of_the_manifest_alone_counts_where_the_page_is_made_again() {
    let lab = Lab::houses();
    sign_by_hand(&lab, HashAlg::Sha512, "manifest.json", "signatures/author.sig");
    assert_eq!(lab.audit(&TRUST, 0)["signers"][0]["covers"], "manifest");
    let gaps = listed(&lab.audit(&BYTES, 3)["unchecked"], "reason");
    assert_eq!(gaps, ["unsigned summary.json", "unsigned report.html"]);
}

#[test]
fn a_signature_made_by_hand_with_sha256_is_no_finding_and_no_full_anchor() {
    let lab = Lab::houses();
    sign_by_hand(&lab, HashAlg::Sha256, "manifest.json", "signatures/author.sig");
    assert!(lab.audit(&[], 0)["notes"].to_string().contains("hashalg=sha256"));
    let gaps = listed(&lab.audit(&TRUST, 3)["unchecked"], "reason");
    assert_eq!(gaps, ["unsigned signatures/author.sig"]);
    lab.sign("author");
    lab.audit(&TRUST, 0);
}

#[test]
fn a_copy_of_the_sums_signed_by_hand_covers_every_file_and_survives_withholding() {
    let lab = Lab::houses();
    lab.write("signatures/me.sums", lab.read("B3SUMS"));
    sign_by_hand(&lab, HashAlg::Sha512, "B3SUMS", "signatures/me.sshsig");
    assert_eq!(lab.audit(&BYTES, 0)["signers"][0]["unsigned"], json!([]));
    lab.export(&["--withhold", "sales", "--derived", "keep"]);
    assert_eq!(listed(&lab.audit(&BYTES, 3)["unchecked"], "reason"), ["withheld inputs/sales"]);
    let copy = format!("sales={}", source("houses/sales.csv"));
    lab.audit(&[&TRUST[..], &["--supply", &copy]].concat(), 0);
}

#[test]
fn writing_the_same_run_over_its_signed_bundle_keeps_the_signed_receipt() {
    let lab = Lab::houses();
    lab.sign("author");
    let receipt = lab.read("receipt.json");
    lab.succeed(&["run", &source("houses/plan.yaml"), "--out", "bundle", "-j", "7"]);
    assert_eq!(lab.read("receipt.json"), receipt);
    lab.audit(&TRUST, 0);
}

#[test]
fn an_older_bundle_that_is_signed_today_is_exported_as_it_was_signed() {
    let lab = unpacked("format-1");
    lab.sign("author");
    let done = lab.arbiter(&["export", "bundle", "--out", "copy.zip"]);
    assert!(done.stderr.contains("the receipt is signed"), "{}", done.stderr);
    lab.audit_of("copy.zip", &BYTES, 0);
}

#[test]
fn a_stored_bundle_with_a_signed_list_and_a_time_stamp_verifies() {
    let (lab, root) = (unpacked("stamped"), fixture("stamped/root.pem"));
    let demands = [&BYTES[..], &["--timestamp-root", root.to_str().unwrap()]].concat();
    let report = lab.audit(&demands, 0);
    assert_eq!(report["signers"][0]["covers"], "bundle");
    assert_eq!(report["timestamp"]["authority"], "CN=Test authority");

    // No change to the time stamp gives another time, though nobody signed the bundle.
    let (reply, lock) = (lab.read("plan.lock.tsr"), lab.read("plan.lock"));
    let mut roots = arbiter_bundle::timestamp::Roots::default();
    roots.add_file(&root).unwrap();
    for at in (0..reply.len()).filter(|at| *at < 250 || at % 11 == 0) {
        let mut flipped = reply.clone();
        flipped[at] ^= 1;
        let token = arbiter_bundle::timestamp::Token::open(&flipped, &lock);
        if let Some(token) = token.ok().filter(|token| token.check(&roots).is_ok()) {
            assert_eq!(report["timestamp"]["time"], token.time.to_string(), "byte {at}");
            assert_eq!(token.authority, "CN=Test authority", "byte {at}");
        }
    }
}

#[test]
fn an_input_by_reference_that_was_signed_in_place_stays_in_the_bundle() {
    let lab = Lab::empty();
    let plan = format!(
        "inputs: {{ rows: {{ url: 'https://example.invalid/rows', blake3: '{}', bundle: reference }} }}
stages: {{ count: {{ in: {{ rows: inputs.rows }}, run: wc -l < in/rows > out/n, out: [n] }} }}",
        Digest::of(b"a\nb\n")
    );
    std::fs::write(lab.path("plan.yaml"), plan).unwrap();
    std::fs::write(lab.path("rows"), "a\nb\n").unwrap();
    lab.succeed(&["run", "plan.yaml", "--input=rows=rows", "--out", "bundle", "--keep", "rows"]);
    let [.., of_list] = lab.sign("author");
    lab.export(&[]);
    lab.audit(&TRUST, 0);
    lab.remove("inputs/rows");
    lab.rewrite_sums();
    assert_says(&lab.assert_found(&TRUST, &[&format!("signature {of_list}")]), "taken out");
}
