//! Figures as `data:` images. A browser runs no script in an image and loads nothing for it, so a
//! stranger's SVG stays a picture.

use std::fs::File;
use std::io::Read;

use arbiter_stage::{RunView, StageError};
use base64::Engine;
use serde::Serialize;

use super::{Capped, NAME, NOTE};
use crate::summary::{caption, figures, is_command, title};
use crate::text::shorten;

const MOST_FIGURES: usize = 100;
const MOST_BYTES_EACH: u64 = 4 << 20;
const MOST_BYTES: u64 = 16 << 20;

/// One figure on the page.
#[derive(Serialize)]
pub struct Figure {
    title: String,
    note: String,
    file: String,
    command: bool,
    /// The `data:` address, which holds only characters that need no escaping.
    data: Option<String>,
    /// Why there is no address.
    missing: &'static str,
}

/// The figures, in the manifest's order.
pub fn embed(run: &RunView) -> Result<Capped<Figure>, StageError> {
    let mut left = MOST_BYTES;
    let Capped { items, more } =
        Capped::of(figures(run.manifest), MOST_FIGURES, |(node, port, output)| {
            // A figure that was drawn again need not have the recorded size.
            let file = File::open((run.open)(output)?)?;
            let size = file.metadata()?.len();
            let (mut data, mut missing) = (None, "is too large for this page");
            if size <= left.min(MOST_BYTES_EACH) {
                left -= size;
                let mut bytes = Vec::new();
                file.take(size).read_to_end(&mut bytes)?;
                (data, missing) = (address(&bytes), "is neither an SVG nor a PNG");
            }
            Ok(Figure {
                title: shorten(&title(node, port), NAME),
                note: shorten(caption(node, "note").unwrap_or_default(), NOTE),
                file: shorten(&output.file, NAME),
                command: is_command(node),
                data,
                missing,
            })
        });
    Ok(Capped { items: items.into_iter().collect::<Result<_, StageError>>()?, more })
}

fn address(bytes: &[u8]) -> Option<String> {
    let media = if bytes.starts_with(b"\x89PNG\r\n\x1a\n") {
        "png"
    } else if bytes.windows(4).any(|start| matches!(start, b"<svg" | b":svg")) {
        "svg+xml"
    } else {
        return None;
    };
    Some(format!(
        "data:image/{media};base64,{}",
        base64::engine::general_purpose::STANDARD.encode(bytes)
    ))
}
