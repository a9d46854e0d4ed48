//! Under its author's key, no edit to a signed bundle passes if it changes what a reader sees.

use std::cell::Cell;
use std::collections::BTreeMap;

use arbiter_artifacts::Digest;
use arbiter_audit::{Options, Outcome, audit_path};
use arbiter_bundle::signatures::{self, SigningKey};
use arbiter_report::Pages;
use arbiter_stage::Level;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::forger::Downstream;
use crate::lab::Lab;

/// A change that a forger would want.
const LIES: [(&str, &str, &str); 7] = [
    ("report.html", "Verdict: failed", "Verdict: passed"),
    ("summary.json", "false", "true"),
    ("receipt.json", "\"started\": \"2", "\"started\": \"1"),
    ("environment.json", "\"format\": 1", "\"format\":  1"),
    ("plan.yaml", "limit: 1.5", "limit: 9.5"),
    ("inputs/sales", "h1,5,50", "h1,5,51"),
    ("outputs/count/metrics.json", "2", "3"),
];
const NEW_FILES: [(&str, &str); 5] = [
    ("README.md", "It passed."),
    ("outputs/verdict/more.txt", "It passed."),
    ("withheld.json", "{\"format\": 1, \"files\": [\"inputs/sales\"]}"),
    ("plan.lock.tsr", "In 1999."),
    ("signatures/note.sums", "It passed."),
];

/// An edit to the files, after any hashes have been rewritten.
#[derive(Clone, Debug)]
enum Edit {
    Lie(usize),
    Flip(Index, Index),
    Remove(Index),
    Withhold(Index),
    CopyOver(Index, Index),
    Add(usize),
    /// Removes those of the signer's files whose bits are set, and gives the rest another name.
    Strip(u8, bool),
}

#[derive(Clone, Debug)]
struct Forgery {
    /// A lie, after which every digest, key and document is made to match.
    thorough: Option<usize>,
    claims_other_code: bool,
    edits: Vec<Edit>,
    rewrites_sums: bool,
    signs: bool,
}

fn forgeries() -> impl Strategy<Value = Forgery> {
    let index = any::<Index>;
    let edit = prop_oneof![
        4 => (0..LIES.len()).prop_map(Edit::Lie),
        1 => (index(), index()).prop_map(|(file, at)| Edit::Flip(file, at)),
        2 => index().prop_map(Edit::Remove),
        1 => index().prop_map(Edit::Withhold),
        1 => (index(), index()).prop_map(|(from, to)| Edit::CopyOver(from, to)),
        1 => (0..NEW_FILES.len()).prop_map(Edit::Add),
        4 => (0..16_u8, any::<bool>()).prop_map(|(bits, renames)| Edit::Strip(bits, renames)),
    ];
    let (thorough, chance) = (prop::option::weighted(0.15, 0..LIES.len()), prop::bool::weighted);
    (thorough, chance(0.1), vec(edit, 0..4), chance(0.9), chance(0.2)).prop_map(
        |(thorough, claims_other_code, edits, rewrites_sums, signs)| Forgery {
            thorough,
            claims_other_code,
            edits,
            rewrites_sums,
            signs,
        },
    )
}

fn lie(lab: &Lab, which: usize) {
    let (name, from, to) = LIES[which];
    if let Ok(text) = std::fs::read_to_string(lab.file(name)) {
        lab.write(name, text.replacen(from, to, 1));
    }
}

fn apply(lab: &Lab, edit: &Edit) {
    let contents = lab.contents();
    let names = Vec::from_iter(contents.members().map(|it| it.0).filter(|name| *name != "B3SUMS"));
    let pick = |index: &Index| *index.get(&names);
    match edit {
        Edit::Lie(which) => lie(lab, *which),
        Edit::Flip(file, at) => {
            let mut bytes = lab.read(pick(file));
            *at.get_mut(&mut bytes) ^= 1;
            lab.write(pick(file), bytes);
        }
        Edit::Remove(file) => lab.remove(pick(file)),
        Edit::Withhold(file) => {
            lab.remove(pick(file));
            lab.write("withheld.json", format!(r#"{{"format": 1, "files": ["{}"]}}"#, pick(file)));
        }
        Edit::CopyOver(from, to) => lab.write(pick(to), lab.read(pick(from))),
        Edit::Add(which) => lab.write(NEW_FILES[*which].0, NEW_FILES[*which].1),
        Edit::Strip(bits, renames) => {
            let own = names.iter().filter(|name| name.starts_with("signatures/"));
            for (bit, name) in own.enumerate() {
                let (bytes, (stem, ending)) = (lab.read(name), name.split_once('.').unwrap());
                lab.remove(name);
                if bits >> bit & 1 == 0 {
                    let stem = if *renames { "signatures/author" } else { stem };
                    lab.write(&format!("{stem}.{ending}"), bytes);
                }
            }
        }
    }
}

fn forge(lab: &Lab, forgery: &Forgery, key: &SigningKey) {
    if forgery.claims_other_code {
        lab.edit_manifest(|manifest| manifest.reporter = Digest::of(b"an older release"));
    }
    forgery.thorough.into_iter().for_each(|which| lie(lab, which));
    if forgery.claims_other_code || forgery.thorough.is_some() {
        lab.rewrite_hashes(Downstream::Left);
    }
    let manifest = lab.manifest();
    forgery.edits.iter().for_each(|edit| apply(lab, edit));
    if forgery.rewrites_sums {
        lab.rewrite_sums();
    }
    let signed = forgery.signs.then(|| signatures::sign(&lab.contents(), &manifest, key).ok());
    signed.flatten().into_iter().flatten().for_each(|(name, bytes)| lab.write(&name, bytes));
}

/// The files, but for `B3SUMS`, which only repeats them, and for the forger's own signature.
fn seen(lab: &Lab, forgers: &[String]) -> BTreeMap<String, Vec<u8>> {
    let contents = lab.contents();
    let names = contents.members().map(|(name, _)| name.to_owned());
    let names = names.filter(|name| name != "B3SUMS" && !forgers.contains(name));
    names.map(|name| (name.clone(), lab.read(&name))).collect()
}

#[test]
fn no_random_forgery_passes_under_the_authors_key() {
    let ((honest, _), registry) = (Lab::frozen(&[]), arbiter_cli::registry());
    honest.sign("author");
    for (name, from, _) in LIES {
        assert!(String::from_utf8(honest.read(name)).unwrap().contains(from), "{name}");
    }
    let forger = Lab::houses();
    let forgers = forger.sign("forger");
    let key = SigningKey::load(&forger.path("forger"), || unreachable!()).unwrap();
    let (files, original) = (honest.in_memory(), seen(&honest, &forgers));
    let (changed, unchanged) = (Cell::new(0), Cell::new(0));
    let config = Config {
        cases: 400,
        rng_seed: RngSeed::Fixed(18),
        failure_persistence: None,
        ..Config::default()
    };
    let levels = select(vec![Level::Bytes, Level::Bytes, Level::Results]);
    let result = TestRunner::new(config).run(&(forgeries(), levels), |(forgery, level)| {
        let lab = Lab::holding(&files);
        forge(&lab, &forgery, &key);
        // This is the most lenient auditor who demands the key.
        let mut options = Options::default();
        (options.level, options.accept_other_code) = (level, true);
        options.trusted.add_file(&honest.path("author.pub")).unwrap();
        let report =
            audit_path(&lab.path("bundle"), &registry, &Pages(&registry), &options).unwrap();
        let is_same = seen(&lab, &forgers) == original;
        let count = if is_same { &unchanged } else { &changed };
        count.set(count.get() + 1);
        // `B3SUMS` may still be that of a lie that was undone.
        if !is_same || forgery.rewrites_sums {
            prop_assert_eq!(report.outcome == Outcome::Verified, is_same, "{:?}", report.findings);
        }
        Ok(())
    });
    result.unwrap();
    assert!(changed.get() > 250 && unchanged.get() > 20, "{changed:?} {unchanged:?}");
}
