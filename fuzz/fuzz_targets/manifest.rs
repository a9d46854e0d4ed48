//! Any bytes, as the manifest of a bundle whose `B3SUMS` agrees, give a printable report.
#![no_main]

use arbiter_artifacts::Digest;
use arbiter_audit::Verified;
use arbiter_bundle::{Contents, Member, sums};
use arbiter_fuzz::{REGISTRY, assert_printable};

/// The plan that the seed is a run of.
const PLAN: &[u8] = include_bytes!("../seeds/plan/houses.yaml");

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut contents = Contents::default();
    let mut listed = sums::Sums::new();
    for (name, bytes) in [("manifest.json", bytes), ("plan.yaml", PLAN)] {
        listed.insert(name.to_owned(), Digest::of(bytes));
        contents.insert(name, Member::in_memory(bytes.to_vec()));
    }
    contents.insert("B3SUMS", Member::in_memory(sums::to_bytes(&listed)));
    let Err(report) = Verified::open(&contents, &REGISTRY) else {
        panic!("a bundle without a summary was accepted");
    };
    for finding in &report.findings {
        assert_printable(&finding.subject);
        assert_printable(&finding.message);
    }
});
