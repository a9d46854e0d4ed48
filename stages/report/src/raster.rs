//! SVG to PNG.

use arbiter_stage::StageError;
use resvg::tiny_skia::{Color, Pixmap, Transform};
use resvg::usvg::{self, Font, FontData, FontKey, FontResolver, ImageHrefResolver};

const SCALE: f32 = 2.0;
const LONGEST_SIDE: f32 = 4096.0;

/// DejaVu Sans, whatever font is asked for.
struct Embedded;

impl FontResolver for Embedded {
    fn select_font(&self, font: &Font) -> Option<FontKey> {
        Some(FontKey(u64::from(font.weight() >= 600)))
    }

    fn select_fallback(&self, _: char, _: &Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, key: FontKey) -> Option<FontData> {
        let bytes = if key.0 == 1 { dejavu::sans::bold() } else { dejavu::sans::regular() };
        Some(FontData::new(bytes, 0))
    }
}

/// Draws an SVG on white at twice its size, or smaller if a side would pass 4,096 pixels.
///
/// Text is set in the embedded DejaVu Sans, and no file, address or image that the SVG names is
/// loaded. Filters and references can make an SVG slow to draw, so give it only figures that this
/// build made.
pub fn png(svg: &str) -> Result<Vec<u8>, StageError> {
    pixels(svg, SCALE)?.encode_png().map_err(|error| failed(&error))
}

fn failed(cause: &dyn std::fmt::Display) -> StageError {
    StageError::new(format!("cannot draw the SVG: {cause}"))
}

/// The opaque pixels of an SVG at `scale` times its size, on the same terms as [`png`].
pub fn pixels(svg: &str, scale: f32) -> Result<Pixmap, StageError> {
    let image_href = ImageHrefResolver {
        resolve_data: Box::new(|_, _, _, _| None),
        resolve_string: Box::new(|_, _, _| None),
    };
    let resolvers = usvg::Resolvers { image_href, font: &Embedded };
    let tree = usvg::Tree::from_str(svg, &usvg::Options::default(), &resolvers)
        .map_err(|error| failed(&error))?;
    let (width, height) = (tree.size().width(), tree.size().height());
    let scale = scale.min(LONGEST_SIDE / width.max(height));
    let pixels = |side: f32| ((side * scale).round() as u32).max(1);
    let mut pixmap =
        Pixmap::new(pixels(width), pixels(height)).ok_or_else(|| failed(&"it has no size"))?;
    pixmap.fill(Color::WHITE);
    resvg::render(&tree, Transform::from_scale(scale, scale), &mut pixmap.as_mut());
    Ok(pixmap)
}
