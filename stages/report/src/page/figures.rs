//! Figures as `data:` images. A browser runs no script in an image and loads nothing for it, so a
//! stranger's SVG stays a picture.

use std::fs::File;
use std::io::Read;

use arbiter_stage::{RunView, StageError};
use base64::Engine;
use serde::Serialize;

use super::capped::{Capped, NAME, NOTE};
use crate::summary::{caption, figures, is_command, title};
use crate::text::shorten;

const MOST_FIGURES: usize = 100;
const MOST_BYTES_EACH: u64 = 4 << 20;
const MOST_BYTES: u64 = 16 << 20;
/// A wider figure takes both columns of the page.
const COLUMN_WIDTH: u32 = 640;
/// The height of a usual chart with its caption. A figure several times as tall stands beside as
/// many others.
const ROW_HEIGHT: u32 = 460;
const CAPTION_HEIGHT: u32 = 60;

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
    /// For a wide figure, the width in pixels below which it scrolls and shrinks no further.
    least_width: Option<u32>,
    /// How many rows of the page it takes.
    rows: u32,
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
            let (mut width, mut height) = (0, 0);
            if size <= left.min(MOST_BYTES_EACH) {
                left -= size;
                let mut bytes = Vec::new();
                file.take(size).read_to_end(&mut bytes)?;
                (data, missing) = (address(&bytes), "is neither an SVG nor a PNG");
                (width, height) = stated_size(&bytes).unwrap_or_default();
            }
            let rows = height.saturating_add(CAPTION_HEIGHT + ROW_HEIGHT / 2) / ROW_HEIGHT;
            Ok(Figure {
                title: shorten(&title(node, port), NAME),
                note: shorten(caption(node, "note").unwrap_or_default(), NOTE),
                file: shorten(&output.file, NAME),
                command: is_command(node),
                data,
                missing,
                least_width: (width > COLUMN_WIDTH).then_some(width.min(1200) * 3 / 4),
                rows: if width > COLUMN_WIDTH { 1 } else { rows.clamp(1, 8) },
            })
        });
    Ok(Capped { items: items.into_iter().collect::<Result<_, StageError>>()?, more })
}

/// The size in pixels of an SVG that begins as the chart layer's do.
fn stated_size(bytes: &[u8]) -> Option<(u32, u32)> {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(60)]);
    let (width, rest) = start.strip_prefix("<svg width=\"")?.split_once("\" height=\"")?;
    Some((width.parse().ok()?, rest.split_once('"')?.0.parse().ok()?))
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
