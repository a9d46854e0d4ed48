//! Any bytes unpack to files with safe names, or give a printable error.
#![no_main]

use arbiter_artifacts::is_safe_relative_path;
use arbiter_bundle::{BundleError, Contents};
use arbiter_fuzz::{assert_printable, file_of};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = file_of(bytes);
    match Contents::open(file.path()) {
        Ok(contents) => assert!(contents.members().all(|(name, _)| is_safe_relative_path(name))),
        // That would blame the auditor's machine for what the archive did.
        Err(error @ BundleError::Io { .. }) => panic!("{error}"),
        Err(error) => assert_printable(&error.to_string()),
    }
});
