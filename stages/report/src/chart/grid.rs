//! Small charts side by side.

use arbiter_stage::StageError;
use plotters::coord::ranged1d::Ranged;
use plotters::style::text_anchor::HPos;

use super::canvas::{
    Area, BODY, Drawn, FAINT, FRAME, GRID, Head, INK, MARGIN, NARROW, Place, Plot, SMALL, STRONG,
    WIDE, at, finish, lettering, outline, paint, rule, units, upright, write_lines,
};
use super::marks::{draw_marks, stands, values};
use super::model::{Axis, Mark, Symbol};
use super::scale::Scale;

const GAP: f64 = 18.0;
const LINE: f64 = 16.0;
/// The room under a panel for its ticks.
const TICKS: f64 = 20.0;
/// The room for an axis's label.
const LABEL: f64 = 22.0;

/// A figure of small charts.
pub struct Grid {
    pub title: String,
    pub subtitle: String,
    pub legend: Vec<(Symbol, String)>,
    pub x: Axis,
    pub y: Axis,
    /// Whether the panels share their axes.
    pub shared: bool,
    /// The most panels in a row.
    pub across: usize,
    pub panels: Vec<Panel>,
}

/// One small chart.
pub struct Panel {
    pub caption: String,
    /// A second, lighter caption; may be empty.
    pub detail: String,
    pub marks: Vec<Mark>,
}

impl Grid {
    /// The figure as SVG, 1,116 pixels wide or, with one panel in a row, 560.
    pub fn to_svg(&self) -> Result<String, StageError> {
        let across = self.across.min(self.panels.len()).max(1);
        let width = if across > 1 { WIDE } else { NARROW };
        let head = Head::new(&self.title, &self.subtitle, &self.legend, width);
        // Panels that share their axes are one set, with one pair of scales.
        let sets = self.panels.chunks(if self.shared { usize::MAX } else { 1 });
        let vertical = sets.map(|set| {
            let marks = || set.iter().flat_map(|panel| &panel.marks);
            let (xs, ys) = values(marks());
            (xs, Scale::holding(&self.y, &ys, 6).grounded(stands(marks()), &ys))
        });
        let vertical: Vec<(Vec<f64>, Scale)> = vertical.collect();
        let ticks = 8.0 + vertical.iter().map(|(_, y)| y.label_width(SMALL)).fold(0.0, f64::max);
        let left = MARGIN + LABEL + ticks;
        let gap = if self.shared { GAP } else { GAP + ticks };
        let pitch = (width - MARGIN - 8.0 - left + gap) / across as f64;
        let inner = (pitch - gap).max(LINE);
        let scales =
            vertical.into_iter().map(|(xs, y)| (Scale::across(&self.x, &xs, SMALL, inner), y));
        let scales: Vec<(Scale, Scale)> = scales.collect();

        let wrap = |panel: &Panel| {
            (STRONG.wrap(&panel.caption, inner, 2), SMALL.wrap(&panel.detail, inner, 2))
        };
        let captions: Vec<(Vec<String>, Vec<String>)> = self.panels.iter().map(wrap).collect();
        let tall = (inner * 0.7).clamp(90.0, 230.0).round();
        let (mut tops, mut bottom) = (Vec::new(), head.bottom());
        for row in captions.chunks(across) {
            let lines = row.iter().map(|(bold, light)| bold.len() + light.len()).max();
            let top = bottom + lines.unwrap_or(0) as f64 * LINE + 4.0;
            tops.push(top);
            bottom = top + tall + if self.shared { 14.0 } else { TICKS + 12.0 };
        }
        let last = tops.last().map_or(bottom, |top| top + tall);

        finish(paint(width, last + TICKS + LABEL + MARGIN / 2.0, |area| {
            head.draw(area)?;
            for (index, (panel, (bold, light))) in self.panels.iter().zip(&captions).enumerate() {
                let (x, top) = (left + (index % across) as f64 * pitch, tops[index / across]);
                let start = top - 4.0 - (bold.len() + light.len()) as f64 * LINE;
                let under =
                    write_lines(area, bold, &lettering(STRONG, INK, HPos::Left), (x, start), LINE)?;
                write_lines(area, light, &lettering(SMALL, FAINT, HPos::Left), (x, under), LINE)?;
                let own = !self.shared;
                let labelled =
                    (own || index + across >= self.panels.len(), own || index % across == 0);
                let corners = [at(x, top), at(x + inner, top + tall)];
                let scales = &scales[if own { index } else { 0 }];
                draw_panel(area, &panel.marks, scales, corners, labelled)?;
            }
            let (first, right) = (head.bottom(), width - MARGIN);
            area.draw_text(
                &BODY.fit(&self.x.description(), right - left),
                &lettering(BODY, INK, HPos::Center),
                at((left + right) / 2.0, last + TICKS + LABEL / 2.0),
            )?;
            area.draw_text(
                &BODY.fit(&self.y.description(), last + TICKS - first),
                &upright(BODY, HPos::Center),
                at(MARGIN + 6.0, (first + last + TICKS) / 2.0),
            )
        }))
    }
}

/// `labelled` says whether the horizontal and the vertical ticks have their numbers.
fn draw_panel(
    area: &Area,
    marks: &[Mark],
    (x, y): &(Scale, Scale),
    corners: [Place; 2],
    labelled: (bool, bool),
) -> Drawn {
    let [(left, top), (right, bottom)] = corners;
    for (value, label) in &x.ticks {
        let x = x.map(value, (left, right));
        rule(area, (x, top), (x, bottom), GRID)?;
        if labelled.0 {
            // A long label at an end moves inwards, off its neighbour and the figure's edge.
            let overhang = units(SMALL.width(label) / 2.0 - GAP / 3.0).max(0);
            let place = (x.min(right - overhang).max(left + overhang), bottom + units(9.0));
            area.draw_text(label, &lettering(SMALL, FAINT, HPos::Center), place)?;
        }
    }
    for (value, label) in &y.ticks {
        let y = y.map(value, (bottom, top));
        rule(area, (left, y), (right, y), GRID)?;
        if labelled.1 {
            area.draw_text(label, &lettering(SMALL, FAINT, HPos::Right), (left - units(5.0), y))?;
        }
    }
    outline(area, corners, FRAME)?;
    let place = |(along, up)| (x.map(&along, (left, right)), y.map(&up, (bottom, top)));
    draw_marks(area, marks, &Plot { corners, place: &place })
}
