//! Any bytes give an error or a game, and a game that was copied out of its file can be read again.
#![no_main]

use arbiter_arena::copy_game;
use arbiter_fuzz::file_of;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // That would be read as a table of games.
    if bytes.starts_with(b"PAR1") {
        return;
    }
    let (file, copy) = (file_of(bytes), file_of(b""));
    for number in [1, 2] {
        if copy_game(file.path(), number, None, copy.path()).is_ok() {
            copy_game(copy.path(), 1, None, copy.path()).unwrap();
        }
    }
});
