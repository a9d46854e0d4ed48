//! SVG to PNG.

use arbiter_report::png;
use resvg::tiny_skia::Pixmap;

fn drawn(size: u32, body: &str) -> Pixmap {
    let svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{size}" height="20">{body}</svg>"#
    );
    Pixmap::decode_png(&png(&svg).unwrap()).unwrap()
}

fn is_blank(picture: &Pixmap) -> bool {
    picture.data().iter().all(|channel| *channel == 255)
}

#[test]
fn text_in_any_font_is_drawn_at_twice_the_size() {
    let picture = drawn(40, r#"<text y="15" font-family="No Such Font">Aé</text>"#);
    assert_eq!((picture.width(), picture.height()), (80, 40));
    assert!(!is_blank(&picture));
}

#[test]
fn a_file_that_the_svg_names_is_not_loaded() {
    let square = r#"<rect width="20" height="20"/>"#;
    assert!(!is_blank(&drawn(20, square)));
    let file = tempfile::Builder::new().suffix(".svg").tempfile().unwrap();
    let svg =
        format!(r#"<svg xmlns="http://www.w3.org/2000/svg" width="20" height="20">{square}</svg>"#);
    std::fs::write(&file, svg).unwrap();
    assert!(is_blank(&drawn(
        20,
        &format!(r#"<image width="20" height="20" href="{}"/>"#, file.path().display())
    )));
}

#[test]
fn a_huge_picture_is_scaled_down_and_a_broken_one_is_an_error() {
    assert_eq!(drawn(1_000_000_000, "").width(), 4096);
    assert!(png("<svg").unwrap_err().to_string().starts_with("cannot draw the SVG"));
}
