//! A stranger's SVG as a file that people can open.

use base64::Engine;
use resvg::usvg::roxmltree::{Document, Node, ParsingOptions};

const SVG: &str = "http://www.w3.org/2000/svg";
/// The namespaces of the metadata that plotting libraries and editors add, which browsers ignore.
const METADATA: [&str; 5] = [
    "http://creativecommons.org/ns#",
    "http://purl.org/dc/elements/1.1/",
    "http://sodipodi.sourceforge.net/DTD/sodipodi-0.dtd",
    "http://www.inkscape.org/namespaces/inkscape",
    "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
];
/// The elements that only draw.
const DRAWING: &str = "circle clipPath defs desc ellipse g image line linearGradient marker mask \
    metadata path pattern polygon polyline radialGradient rect stop style svg symbol text textPath \
    title tspan use";

/// The figure's own bytes if it is a PNG, or an SVG that only draws. Anything else becomes the image
/// of another SVG: a browser runs no script in an image, and loads nothing for it.
pub(crate) fn figure(bytes: Vec<u8>) -> Vec<u8> {
    if bytes.starts_with(b"\x89PNG\r\n\x1a\n") || str::from_utf8(&bytes).is_ok_and(only_draws) {
        return bytes;
    }
    let encoded = base64::engine::general_purpose::STANDARD.encode(bytes);
    let image = format!("href=\"data:image/svg+xml;base64,{encoded}\"");
    format!("<svg xmlns=\"{SVG}\"><image width=\"100%\" height=\"100%\" {image}/></svg>\n").into()
}

fn only_draws(text: &str) -> bool {
    // A document's own declarations could add attributes, and another encoding could hide markup.
    let declaration = text.split_once("?>").map_or("", |(start, _)| start).to_ascii_lowercase();
    let is_plain = !["<!ATTLIST", "<!ENTITY"].iter().any(|it| text.contains(it))
        && (!declaration.contains("encoding") || declaration.contains("utf-8"));
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    is_plain
        && Document::parse_with_options(text, options)
            .is_ok_and(|it| it.descendants().all(is_inert))
}

fn is_inert(node: Node) -> bool {
    if !node.is_element() {
        return !node.is_pi();
    }
    let (name, namespace) = (node.tag_name().name(), node.tag_name().namespace());
    let is_known = match namespace {
        None | Some(SVG) => DRAWING.split(' ').any(|known| known == name),
        Some(other) => METADATA.contains(&other),
    };
    let texts = node.children().filter(|child| name == "style" && child.is_text());
    let style: String = texts.filter_map(|child| child.text()).collect();
    let is_local = |address: &str| {
        ["#", "data:image/png", "data:image/jpeg"].iter().any(|start| address.starts_with(start))
    };
    is_known
        && loads_nothing(&style)
        && node.attributes().all(|attribute| match attribute.name().to_ascii_lowercase() {
            name if name == "href" => is_local(attribute.value()),
            name => !name.starts_with("on") && loads_nothing(attribute.value()),
        })
}

fn loads_nothing(css: &str) -> bool {
    let css = css.to_ascii_lowercase();
    !["\\", "@import", "image-set"].iter().any(|it| css.contains(it))
        && css
            .split("url(")
            .skip(1)
            .all(|rest| rest.trim_start_matches(['"', '\'']).starts_with('#'))
}
