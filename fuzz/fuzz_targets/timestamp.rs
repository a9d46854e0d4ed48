//! Any bytes give an error or a time stamp, and none under the trusted root has another time.
#![no_main]

use std::sync::LazyLock;

use arbiter_bundle::timestamp::{Roots, Token};
use arbiter_fuzz::{STAMPED, assert_printable, file_of};

const ROOT: &[u8] = include_bytes!("../../cli/tests/fixtures/stamped/root.pem");

static ROOTS: LazyLock<Roots> = LazyLock::new(|| {
    let mut roots = Roots::default();
    roots.add_file(file_of(ROOT).path()).unwrap();
    roots
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let read = |name| STAMPED.get(name).unwrap().read().unwrap();
    let lock = read("plan.lock");
    let Ok(token) = Token::open(bytes, &lock) else { return };
    assert_printable(&token.authority);
    if token.check(&ROOTS).is_ok() {
        assert_eq!(token.time, Token::open(&read("plan.lock.tsr"), &lock).unwrap().time);
    }
});
