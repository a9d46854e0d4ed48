//! Boards in rows, with captions and headings.

use arbiter_stage::StageError;
use plotters::style::text_anchor::HPos;

use super::canvas::{
    BODY, FAINT, GRID, Head, INK, MARGIN, NARROW, SMALL, STRONG, UNITS, WIDE, at, lettering, paint,
    rule, write_lines,
};
use super::finish;
use crate::board::{Board, definitions};

const GAP: f64 = 14.0;
const LINE: f64 = 16.0;
const HEADING: f64 = 30.0;
/// The smallest board whose coordinates can be read.
const LEGIBLE: f64 = 190.0;

/// A figure of boards.
pub struct Gallery {
    pub title: String,
    pub subtitle: String,
    /// The most boards in a row.
    pub across: usize,
    /// The side of a board in pixels, unless it is to fill the width.
    pub size: Option<f64>,
    /// Whether boards have coordinates, unless that is to follow from their size.
    pub coordinates: Option<bool>,
    /// Each group's heading, which may be empty, and its boards.
    pub groups: Vec<(String, Vec<Exhibit>)>,
}

/// One board.
pub struct Exhibit {
    pub board: Board,
    /// What stands under it: a caption, then remarks in lighter type.
    pub captions: Vec<String>,
}

impl Exhibit {
    /// The lines of its caption and of its remarks.
    fn lines(&self, room: f64) -> (Vec<String>, Vec<String>) {
        let wrap = |(caption, remarks): (&String, &[String])| {
            let remarks = remarks.iter().flat_map(|remark| SMALL.wrap(remark, room, 4));
            (BODY.wrap(caption, room, 3), remarks.collect())
        };
        self.captions.split_first().map(wrap).unwrap_or_default()
    }
}

impl Gallery {
    /// The figure as SVG, at least 560 pixels wide.
    pub fn to_svg(&self) -> Result<String, StageError> {
        let fullest = self.groups.iter().map(|(_, boards)| boards.len()).max().unwrap_or(0);
        let across = self.across.min(fullest).max(1);
        let edges = 2.0 * MARGIN + (across - 1) as f64 * GAP;
        let page = if across <= 2 { NARROW } else { WIDE };
        let size =
            self.size.unwrap_or(((page - edges) / across as f64).floor().clamp(120.0, 280.0));
        let width = (edges + across as f64 * size).max(NARROW);
        let head = Head::new(&self.title, &self.subtitle, &[], width);

        let (mut headings, mut placed, mut y) = (Vec::new(), Vec::new(), head.bottom());
        for (heading, boards) in &self.groups {
            if !heading.is_empty() {
                headings.push((STRONG.fit(heading, width - 2.0 * MARGIN), y));
                y += HEADING;
            }
            for row in boards.chunks(across) {
                let mut most = 0;
                for (column, exhibit) in row.iter().enumerate() {
                    let lines = exhibit.lines(size);
                    most = most.max(lines.0.len() + lines.1.len());
                    placed.push((&exhibit.board, lines, MARGIN + column as f64 * (size + GAP), y));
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
        let coordinates = self.coordinates.unwrap_or(size >= LEGIBLE);
        let mut boards = definitions();
        for (board, _, x, y) in placed {
            let board = board.clone().coordinates(coordinates);
            boards += &board.element(x * UNITS, y * UNITS, size * UNITS);
        }
        svg.insert_str(svg.rfind("</svg>").unwrap_or(svg.len()), &boards);
        Ok(svg)
    }
}
