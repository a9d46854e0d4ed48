use std::fs;
use std::os::unix::fs::MetadataExt;

use arbiter_artifacts::Digest;
use arbiter_bundle::{Admitted, BundleError, Contents, Destination, Member, Replace, write};

use crate::run::{Run, files, files_at};

const DESTINATIONS: [&str; 5] = ["b", "b.zip", "b.tar", "b.tar.gz", "b.tar.zst"];

/// Writes `run` over a bundle of `earlier`, which stays at hand.
fn replace(earlier: &Run, run: &Run, path: &std::path::Path) -> Result<(), BundleError> {
    let replace = Replace { copies: &[&earlier.contents()], overwrite: false };
    Admitted::new(Destination::survey(path)?, run.contents(), replace)?.write(&|| false)
}

#[test]
fn a_bundle_holds_the_documents_and_the_regular_files_of_every_artifact() {
    let run = Run::new("Ada\n");
    write(&run.contents(), &run.path("deep/b")).unwrap();
    let written = files_at(&run.path("deep/b"));
    let names = [
        "B3SUMS",
        "inputs/notes/Thumbs.db",
        "inputs/notes/a.txt",
        "inputs/patients",
        "manifest.json",
        "outputs/clean/out",
        "outputs/count/out",
        "outputs/score/out",
        "plan.yaml",
        "receipt.json",
        "report.html",
        "summary.json",
    ];
    assert_eq!(written.keys().collect::<Vec<_>>(), names);
    let line = |name: &&str| format!("{}  {name}\n", blake3::hash(&written[*name]));
    assert_eq!(
        String::from_utf8_lossy(&written["B3SUMS"]),
        names[1..].iter().map(line).collect::<String>()
    );
    assert_eq!(fs::metadata(run.path("deep/b/inputs/patients")).unwrap().nlink(), 1);
    assert_eq!(fs::read_dir(run.path("deep")).unwrap().count(), 1);
}

#[test]
fn every_form_opens_as_what_was_written_and_archives_are_reproducible() {
    let (run, again) = (Run::new("Ada\n"), Run::new("Ada\n"));
    for name in DESTINATIONS {
        write(&run.contents(), &run.path(name)).unwrap();
        assert_eq!(files_at(&run.path(name)), files(&run.contents()), "{name}");
    }
    for name in &DESTINATIONS[1..] {
        write(&Contents::open(&run.path("b")).unwrap(), &again.path(name)).unwrap();
        assert_eq!(
            fs::read(run.path(name)).unwrap(),
            fs::read(again.path(name)).unwrap(),
            "{name}"
        );
    }
}

#[test]
fn a_damaged_or_lost_object_is_named_and_leaves_the_earlier_bundle_whole() {
    let (earlier, run) = (Run::new("Ada\n"), Run::new("Bo\n"));
    let digest = Digest::of(b"rows\n");
    let object = run.path(&format!("objects/{digest}"));
    for name in DESTINATIONS {
        write(&earlier.contents(), &earlier.path(name)).unwrap();
        for damage in [Some("rowz\n"), Some("row"), None] {
            damage
                .map_or_else(|| fs::remove_file(&object), |text| fs::write(&object, text))
                .unwrap();
            let error = replace(&earlier, &run, &earlier.path(name)).unwrap_err();
            assert!(
                matches!(error, BundleError::Damaged { digest: named } if named == digest),
                "{error}"
            );
            assert_eq!(files_at(&earlier.path(name)), files(&earlier.contents()));
        }
    }
    assert_eq!(fs::read_dir(earlier.path("")).unwrap().count(), 1 + DESTINATIONS.len());
}

#[test]
fn a_new_run_replaces_an_earlier_bundle_and_keeps_the_checkout_around_it() {
    let (earlier, mut run) = (Run::new("Ada\n"), Run::new("Bo\n"));
    run.manifest.nodes.pop();
    write(&earlier.contents(), &run.path("b")).unwrap();
    fs::create_dir_all(run.path("b/.git/objects")).unwrap();
    for name in [".git/HEAD", ".gitattributes", "outputs/.DS_Store"] {
        fs::write(run.path("b").join(name), name).unwrap();
    }
    replace(&earlier, &run, &run.path("b")).unwrap();
    assert_eq!(fs::read(run.path("b/inputs/patients")).unwrap(), b"Bo\n");
    assert!(!run.path("b/outputs/count").exists());
    assert!(run.path("b/.git/objects").is_dir());
    for name in [".git/HEAD", ".gitattributes", "outputs/.DS_Store"] {
        assert_eq!(fs::read_to_string(run.path("b").join(name)).unwrap(), name);
    }
    assert_eq!(fs::read_dir(run.path("")).unwrap().count(), 2);
}

#[test]
fn a_bundle_with_a_damaged_manifest_is_replaced_if_the_user_says_so() {
    let run = Run::new("Ada\n");
    write(&run.contents(), &run.path("b")).unwrap();
    fs::write(run.path("b/manifest.json"), "{").unwrap();
    let error = write(&run.contents(), &run.path("b")).unwrap_err();
    assert!(matches!(error, BundleError::Irreplaceable { .. }), "{error}");
    let (there, replace) =
        (Destination::survey(&run.path("b")).unwrap(), Replace { copies: &[], overwrite: true });
    Admitted::new(there, run.contents(), replace).unwrap().write(&|| false).unwrap();
    assert_eq!(files_at(&run.path("b")), files(&run.contents()));
}

#[test]
fn nothing_that_is_not_a_bundles_own_is_ever_deleted() {
    let run = Run::new("Ada\n");
    write(&run.contents(), &run.path("b")).unwrap();
    fs::create_dir(run.path("project")).unwrap();
    let cases = [
        ("b", "b/outputs/thesis.tex"),
        ("project", "project/plan.yaml"),
        ("x.zip", "x.zip"),
        ("x", "x"),
    ];
    for (destination, file) in cases {
        fs::write(run.path(file), "mine").unwrap();
        let error = write(&run.contents(), &run.path(destination)).unwrap_err();
        assert!(
            matches!(error, BundleError::Occupied { .. } | BundleError::Irreplaceable { .. }),
            "{error}"
        );
        assert!(error.to_string().contains(file.rsplit('/').next().unwrap()), "{error}");
        assert_eq!(fs::read(run.path(file)).unwrap(), b"mine");
    }
}

#[test]
fn a_bundle_is_not_written_over_itself() {
    let run = Run::new("Ada\n");
    write(&run.contents(), &run.path("b")).unwrap();
    let mut contents = Contents::open(&run.path("b")).unwrap();
    contents.remove("inputs/patients");
    assert!(matches!(write(&contents, &run.path("b/../b")), Err(BundleError::Occupied { .. })));
    assert!(run.path("b/inputs/patients").exists());
}

#[test]
fn signatures_stay_with_the_same_run_and_stop_another_from_replacing_it() {
    let (run, other) = (Run::new("Ada\n"), Run::new("Bo\n"));
    let mut signed = run.contents();
    signed.insert("signatures/mine.sig", Member::in_memory(b"signed".to_vec()));
    for name in DESTINATIONS {
        write(&signed, &run.path(name)).unwrap();
        write(&run.contents(), &run.path(name)).unwrap();
        let error = replace(&run, &other, &run.path(name)).unwrap_err();
        assert!(error.to_string().contains("vouch for another run"), "{error}");
        assert_eq!(files_at(&run.path(name)), files(&signed));
    }
}

#[test]
fn a_large_file_has_the_digest_that_hashing_it_in_one_piece_gives() {
    let run = Run::new("");
    let bytes: Vec<u8> = (0..13_u32 << 18).flat_map(u32::to_le_bytes).collect();
    for size in [4 << 20, (4 << 20) + 1, 8 << 20, (12 << 20) + 1025] {
        fs::write(run.path("large"), &bytes[..size]).unwrap();
        let expected = (blake3::hash(&bytes[..size]).into(), size as u64);
        assert_eq!(Member::on_disk(run.path("large")).digest().unwrap(), expected);
    }
}
