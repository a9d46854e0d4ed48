//! Any other bytes in place of one of a signer's files make the bundle's signatures invalid.
#![no_main]

use arbiter_bundle::signatures::{TrustedKeys, check};
use arbiter_bundle::{Member, names};
use arbiter_fuzz::STAMPED;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let manifest = STAMPED.get(names::MANIFEST).unwrap().read().unwrap();
    for (name, signed) in STAMPED.members().filter(|it| it.0.starts_with(names::SIGNATURES)) {
        let mut contents = STAMPED.clone();
        contents.insert(name, Member::in_memory(bytes.to_vec()));
        let checked = check(&contents, &manifest, &TrustedKeys::default(), &|_| true);
        assert_eq!(checked.invalid.is_empty(), signed.read().unwrap() == bytes, "{name}");
    }
});
