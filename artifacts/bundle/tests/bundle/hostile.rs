//! Archives and folders that no honest writer makes.

use std::fs;
use std::io::{Cursor, Write};
use std::os::unix::fs::symlink;

use arbiter_bundle::{BundleError, Contents};
use tar::{EntryType, Header};
use tempfile::TempDir;
use zip::write::SimpleFileOptions;

use crate::run::{Run, files};

/// One entry of a tar archive, whose header may say anything.
fn entry(kind: EntryType, name: &str, size: u64, body: &[u8]) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_link_name_literal("manifest.json").unwrap();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    let mut bytes = [header.as_bytes(), body].concat();
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

fn file(name: &str) -> Vec<u8> {
    entry(EntryType::Regular, name, 2, b"{}")
}

fn zip_of(names: &[&str]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in names {
        writer.start_file(name, SimpleFileOptions::default()).unwrap();
        writer.write_all(&[b'x'; 4000]).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// The same bytes with the first `count` places that spell `from` changed to `to`.
fn respell(mut bytes: Vec<u8>, from: &[u8], to: &[u8], count: usize) -> Vec<u8> {
    for _ in 0..count {
        let at = bytes.windows(from.len()).position(|window| window == from).unwrap();
        bytes[at..at + to.len()].copy_from_slice(to);
    }
    bytes
}

fn open(bytes: &[u8]) -> Result<Contents, BundleError> {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("upload"), bytes).unwrap();
    Contents::open(&folder.path().join("upload"))
}

#[track_caller]
fn assert_broken(bytes: &[u8], cause: &str) {
    match open(bytes) {
        Err(BundleError::Broken(message)) => assert!(message.contains(cause), "{message}"),
        other => panic!("{other:?}"),
    }
}

#[test]
fn names_that_leave_the_bundle_are_listed_and_never_written() {
    let outside = TempDir::new().unwrap();
    let absolute = format!("{}/x", outside.path().display());
    let climbing = format!("../../../../..{absolute}");
    for name in [&absolute, &climbing, "a/../../x", "a//b", "bell\x07"] {
        for archive in
            [[file("manifest.json"), file(name)].concat(), zip_of(&["manifest.json", name])]
        {
            let contents = open(&archive).unwrap();
            assert_eq!(contents.irregular().keys().collect::<Vec<_>>(), [name]);
            assert_eq!(contents.members().count(), 1);
        }
    }
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
}

#[test]
fn links_and_devices_in_an_archive_are_listed_and_never_made() {
    for kind in [EntryType::Symlink, EntryType::Fifo, EntryType::Char, EntryType::Link] {
        let contents = open(&[entry(kind, "odd", 0, b""), file("manifest.json")].concat()).unwrap();
        assert_eq!(contents.irregular().keys().collect::<Vec<_>>(), ["odd"]);
    }
    let mut writer = zip::ZipWriter::new_append(Cursor::new(zip_of(&["manifest.json"]))).unwrap();
    writer.add_symlink("odd", "../elsewhere", SimpleFileOptions::default()).unwrap();
    assert!(open(writer.finish().unwrap().get_ref()).unwrap().irregular()["odd"].contains("link"));
}

#[test]
fn a_hard_link_to_an_earlier_file_is_that_file() {
    let contents =
        open(&[file("manifest.json"), entry(EntryType::Link, "twin", 0, b"")].concat()).unwrap();
    assert_eq!(files(&contents)["twin"], b"{}");
}

#[test]
fn links_and_pipes_in_a_folder_are_listed_and_never_followed() {
    let run = Run::new("Ada\n");
    arbiter_bundle::write(&run.contents(), &run.path("b")).unwrap();
    symlink(run.path("objects"), run.path("b/inputs/more")).unwrap();
    let mode = rustix::fs::Mode::RUSR;
    rustix::fs::mknodat(rustix::fs::CWD, run.path("b/pipe"), rustix::fs::FileType::Fifo, mode, 0)
        .unwrap();
    let contents = Contents::open(&run.path("b")).unwrap();
    assert_eq!(contents.irregular().keys().collect::<Vec<_>>(), ["inputs/more", "pipe"]);
    assert_eq!(files(&contents), files(&run.contents()));
}

#[test]
fn an_archive_that_two_programs_could_unpack_differently_is_broken() {
    assert_broken(
        &[file("manifest.json"), file("./manifest.json")].concat(),
        "two files of one name",
    );
    let zip = zip_of(&["manifest.json", "manifest.jsoo"]);
    assert_broken(&respell(zip.clone(), b"jsoo", b"json", 2), "two files of one name");
    assert_broken(&respell(zip, b"jsoo", b"json", 1), "broken");
    assert_broken(
        &[file("manifest.json"), vec![0; 1024], file("hidden")].concat(),
        "after its end",
    );
}

#[test]
fn a_bomb_is_refused_before_it_is_unpacked() {
    assert_broken(&entry(EntryType::Regular, "manifest.json", 1 << 40, b""), "limit of 1 GiB");
    let name = entry(EntryType::GNULongName, "././@LongLink", 1 << 40, &vec![b'a'; 2 << 20]);
    assert_broken(&zstd::encode_all(&name[..], 1).unwrap(), "limit of 1 MiB");
    let understated =
        respell(zip_of(&["manifest.json"]), &4000_u32.to_le_bytes(), &10_u32.to_le_bytes(), 2);
    assert_broken(&understated, "broken");
}

#[test]
fn an_archive_that_is_cut_short_is_broken() {
    let run = Run::new("Ada\n");
    for name in ["b.zip", "b.tar.gz", "b.tar.zst"] {
        arbiter_bundle::write(&run.contents(), &run.path(name)).unwrap();
        let bytes = fs::read(run.path(name)).unwrap();
        for size in [8, bytes.len() / 2, bytes.len() - 3] {
            assert_broken(&bytes[..size], "broken");
        }
    }
}

#[test]
fn wrapping_folders_and_backslashes_are_seen_through() {
    let names = [
        "__MACOSX/study/._manifest.json",
        ".DS_Store",
        "study\\v1\\manifest.json",
        "study/v1/inputs/a",
        "study/.git/HEAD",
    ];
    let contents = open(&zip_of(&names)).unwrap();
    assert_eq!(files(&contents).keys().collect::<Vec<_>>(), ["inputs/a", "manifest.json"]);
    assert_eq!(
        contents.litter_folders().iter().collect::<Vec<_>>(),
        [".DS_Store", ".git", "__MACOSX"]
    );
}

#[test]
fn what_has_no_manifest_is_not_a_bundle() {
    for bytes in [b"version: 1\n".to_vec(), Vec::new(), zip_of(&["thesis.tex"])] {
        assert!(matches!(open(&bytes), Err(BundleError::NotABundle { .. })));
    }
}
