//! Square pictures in rows, with captions and headings.

use arbiter_stage::StageError;
use plotters::style::text_anchor::HPos;

use super::canvas::{
    BODY, FAINT, GRID, Head, INK, MARGIN, NARROW, SMALL, STRONG, UNITS, WIDE, at, finish,
    lettering, paint, rule, write_lines,
};

const GAP: f64 = 14.0;
const LINE: f64 = 16.0;
const HEADING: f64 = 30.0;

/// A figure of pictures.
pub struct Gallery<T> {
    pub title: String,
    pub subtitle: String,
    /// The most pictures in a row.
    pub across: usize,
    /// The side of a picture in pixels, unless it is to fill the width.
    pub size: Option<f64>,
    /// Each group's heading, which may be empty, and its pictures.
    pub groups: Vec<(String, Vec<Tile<T>>)>,
}

/// One picture.
pub struct Tile<T> {
    pub picture: T,
    /// What stands under it: a caption, then remarks in lighter type.
    pub captions: Vec<String>,
}

impl<T> Tile<T> {
    /// The lines of its caption and of its remarks.
    fn lines(&self, room: f64) -> (Vec<String>, Vec<String>) {
        let wrap = |(caption, remarks): (&String, &[String])| {
            let remarks = remarks.iter().flat_map(|remark| SMALL.wrap(remark, room, 4));
            (BODY.wrap(caption, room, 3), remarks.collect())
        };
        self.captions.split_first().map(wrap).unwrap_or_default()
    }
}

impl<T> Gallery<T> {
    /// The figure as SVG, at least 560 pixels wide. `draw` gives a picture's element, from its side
    /// in pixels and its left, top and side in the SVG's units. It may refer to `definitions`.
    pub fn to_svg(
        &self,
        definitions: &str,
        draw: impl Fn(&T, f64, [f64; 3]) -> String,
    ) -> Result<String, StageError> {
        let fullest = self.groups.iter().map(|(_, pictures)| pictures.len()).max().unwrap_or(0);
        let across = self.across.min(fullest).max(1);
        let edges = 2.0 * MARGIN + (across - 1) as f64 * GAP;
        let page = if across <= 2 { NARROW } else { WIDE };
        let size =
            self.size.unwrap_or(((page - edges) / across as f64).floor().clamp(120.0, 280.0));
        let width = (edges + across as f64 * size).max(NARROW);
        let head = Head::new(&self.title, &self.subtitle, &[], width);

        let (mut headings, mut placed, mut y) = (Vec::new(), Vec::new(), head.bottom());
        for (heading, pictures) in &self.groups {
            if !heading.is_empty() {
                headings.push((STRONG.fit(heading, width - 2.0 * MARGIN), y));
                y += HEADING;
            }
            for row in pictures.chunks(across) {
                let mut most = 0;
                for (column, tile) in row.iter().enumerate() {
                    let lines = tile.lines(size);
                    most = most.max(lines.0.len() + lines.1.len());
                    placed.push((&tile.picture, lines, MARGIN + column as f64 * (size + GAP), y));
                }
                y += size + 4.0 + most as f64 * LINE + GAP;
            }
        }
        let mut svg = finish(paint(width, y, |area| {
            head.draw(area)?;
            for (heading, y) in &headings {
                rule(area, at(MARGIN, *y), at(width - MARGIN, *y), GRID)?;
                let place = at(MARGIN, y + HEADING / 2.0);
                area.draw_text(heading, &lettering(STRONG, INK, HPos::Left), place)?;
            }
            let (dark, light) =
                (lettering(BODY, INK, HPos::Left), lettering(SMALL, FAINT, HPos::Left));
            for (_, (caption, remarks), x, y) in &placed {
                let under = write_lines(area, caption, &dark, (*x, y + size + 4.0), LINE)?;
                write_lines(area, remarks, &light, (*x, under), LINE)?;
            }
            Ok(())
        }))?;
        let mut pictures = definitions.to_owned();
        for (picture, _, x, y) in placed {
            pictures += &draw(picture, size, [x * UNITS, y * UNITS, size * UNITS]);
        }
        svg.insert_str(svg.rfind("</svg>").unwrap_or(svg.len()), &pictures);
        Ok(svg)
    }
}
