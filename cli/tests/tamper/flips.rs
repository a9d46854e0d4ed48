//! Any change to any byte of any file is caught.

use std::fs;

use arbiter_audit::{Options, Outcome, audit_path};
use arbiter_bundle::Contents;
use arbiter_report::Pages;
use arbiter_stage::Level;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::lab::Lab;

fn outcome(path: &std::path::Path) -> Option<Outcome> {
    let mut options = Options::default();
    options.level = Level::Bytes;
    let registry = arbiter_cli::registry();
    audit_path(path, &registry, &Pages(&registry), &options).ok().map(|report| report.outcome)
}

/// Calls `check` while one byte of the file is changed, for `cases` places and masks.
fn flipping(file: &std::path::Path, cases: u32, check: impl Fn() -> bool) {
    let honest = fs::read(file).unwrap();
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(honest.len() as u64),
        failure_persistence: None,
        ..Config::default()
    };
    let place = prop_oneof![8 => any::<Index>().prop_map(Some), 1 => Just(None)];
    let result = TestRunner::new(config).run(&(place, 1..=255_u8), |(place, mask)| {
        let (mut bytes, at) =
            (honest.clone(), place.map_or(honest.len() - 1, |it| it.index(honest.len())));
        bytes[at] ^= mask;
        fs::write(file, bytes).unwrap();
        prop_assert!(check(), "byte {at} of {}", file.display());
        Ok(())
    });
    fs::write(file, honest).unwrap();
    result.unwrap();
}

#[test]
fn a_flip_in_any_file_of_a_frozen_signed_bundle_with_withheld_files_is_a_finding() {
    let (lab, _) = Lab::frozen(&[]);
    lab.sign("author");
    lab.export(&["--withhold", "questions", "--derived", "keep"]);
    assert_eq!(outcome(&lab.path("bundle")), Some(Outcome::Incomplete));
    for (name, _) in lab.contents().members() {
        // No other file holds a digest of these, so more is asked of how they are read.
        let cases = if name == "B3SUMS" || name.starts_with("signatures/") { 60 } else { 6 };
        flipping(&lab.file(name), cases, || outcome(&lab.path("bundle")) == Some(Outcome::Failed));
    }
}

#[test]
fn a_flip_in_an_archive_is_caught_unless_every_file_is_still_the_same() {
    let lab = Lab::houses();
    let digests = |contents: Contents| -> Vec<_> {
        contents
            .members()
            .map(|(name, member)| (name.to_owned(), member.digest().unwrap()))
            .collect()
    };
    let honest = digests(lab.contents());
    for name in ["b.zip", "b.tar", "b.tar.gz", "b.tar.zst"] {
        lab.succeed(&["export", "bundle", "--out", name]);
        let archive = lab.path(name);
        flipping(&archive, 30, || match outcome(&archive) {
            Some(Outcome::Failed) => true,
            Some(Outcome::Verified) => digests(Contents::open(&archive).unwrap()) == honest,
            _ => false,
        });
    }
}
