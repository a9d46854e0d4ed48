//! Rewriting any shell script only inserts text, and never a line's end.
#![no_main]

// The rewriter is private to its crate, and needs nothing else of it.
#[path = "../../engine/exec/src/strict/rewrite.rs"]
mod rewrite;
#[path = "../../engine/exec/src/strict/words.rs"]
mod words;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(script) = str::from_utf8(bytes) else { return };
    let Some((rewritten, programs)) = rewrite::Rewriter::rewrite(script) else { return };
    let mut rest = rewritten.chars();
    assert!(script.chars().all(|kept| rest.any(|it| it == kept)));
    assert_eq!(rewritten.matches('\n').count(), script.matches('\n').count());
    assert!(programs.iter().all(|(_, at)| script.is_char_boundary(*at)));
});
