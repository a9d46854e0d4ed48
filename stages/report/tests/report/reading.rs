//! Reads a figure back from its SVG, as a reader would: against the axes' tick labels.

use resvg::usvg::roxmltree::{Document, Node};

pub fn number(node: Node, attribute: &str) -> f64 {
    node.attribute(attribute).unwrap().parse().unwrap()
}

pub fn tagged<'a>(svg: &'a Document, tag: &str) -> Vec<Node<'a, 'a>> {
    svg.descendants().filter(|node| node.has_tag_name(tag)).collect()
}

pub fn texts(svg: &str) -> Vec<String> {
    let svg = Document::parse(svg).unwrap();
    tagged(&svg, "text").iter().map(|node| node.text().unwrap().trim().to_owned()).collect()
}

/// Turns a coordinate into a value, from the first and last tick labels with the given anchor.
pub fn ruler(svg: &Document, anchor: &str, coordinate: &str) -> impl Fn(f64) -> f64 + use<> {
    let labels = tagged(svg, "text")
        .into_iter()
        .filter(|node| node.attribute("text-anchor") == Some(anchor));
    let tick = |node: Node| {
        let value = node.text()?.trim().replace([',', '%'], "").parse::<f64>().ok()?;
        Some((number(node, coordinate), value))
    };
    let ticks: Vec<(f64, f64)> = labels.filter_map(tick).collect();
    let (first, last) = (ticks[0], ticks[ticks.len() - 1]);
    move |place| first.1 + (place - first.0) * (last.1 - first.1) / (last.0 - first.0)
}

/// Each curve's colour and points, in the data's units.
pub fn curves(svg: &str) -> Vec<(String, Vec<(f64, f64)>)> {
    let svg = Document::parse(svg).unwrap();
    let (x, y) = (ruler(&svg, "middle", "x"), ruler(&svg, "end", "y"));
    let lines = tagged(&svg, "polyline")
        .into_iter()
        .filter(|line| line.attribute("opacity") == Some("0.85"));
    let curve = |line: Node| {
        let points = corners(line).into_iter().map(|(a, b)| (x(a), y(b)));
        (line.attribute("stroke").unwrap().to_owned(), points.collect())
    };
    lines.map(curve).collect()
}

pub fn assert_close(found: impl IntoIterator<Item = f64>, expected: &[f64]) {
    let found: Vec<f64> = found.into_iter().collect();
    let close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.03);
    assert!(close && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

/// The corners of a polyline or a polygon.
pub fn corners(shape: Node) -> Vec<(f64, f64)> {
    let pairs = shape.attribute("points").unwrap().split_whitespace();
    let pairs = pairs.map(|pair| pair.split_once(',').unwrap());
    pairs.map(|(x, y)| (x.parse().unwrap(), y.parse().unwrap())).collect()
}

/// The element that holds exactly this text.
pub fn text<'a>(svg: &'a Document, wanted: &str) -> Node<'a, 'a> {
    let found = tagged(svg, "text").into_iter().find(|node| node.text().unwrap().trim() == wanted);
    found.unwrap_or_else(|| panic!("no text is `{wanted}`"))
}

pub fn assert_says(svg: &str, expected: &[&str]) {
    let texts = texts(svg);
    for expected in expected {
        assert!(texts.iter().any(|text| text == expected), "`{expected}` is not in {texts:?}");
    }
}

/// What stands on the board, with its column and its row from the top left.
pub fn contents(svg: &str) -> Vec<String> {
    let svg = Document::parse(svg).unwrap();
    let placed = tagged(&svg, "use").into_iter().filter(|node| node.has_attribute("x"));
    let at = |node, axis| number(node, axis) / 100.0;
    placed
        .map(|it| format!("{} {} {}", it.attribute("href").unwrap(), at(it, "x"), at(it, "y")))
        .collect()
}

/// A figure titled `</text><script>…` shows that as text, and clips nothing.
pub fn assert_contained(drawn: &str, kind: &str) {
    assert!(!drawn.contains("<script") && texts(drawn)[0].starts_with("</text>"), "{kind}");
    // Nothing is clipped if the outermost pixels are all white.
    let picture = arbiter_report::png(drawn).unwrap();
    let picture = resvg::tiny_skia::Pixmap::decode_png(&picture).unwrap();
    let (width, height) = (picture.width(), picture.height());
    let sides = (0..height).flat_map(|y| [(0, y), (2, y), (width - 3, y), (width - 1, y)]);
    let mut edge = sides.chain((0..width).flat_map(|x| [(x, 0), (x, height - 2)]));
    assert!(edge.all(|(x, y)| picture.pixel(x, y).unwrap().red() == 255), "{kind}");
}
