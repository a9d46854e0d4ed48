//! A heat map.

use arbiter_stage::StageError;
use plotters::coord::ranged1d::Ranged;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::Colour;
use super::canvas::{
    Area, BODY, Drawn, FAINT, FRAME, Head, INK, MARGIN, NARROW, SMALL, WIDE, at, finish, lettering,
    outline, paint, rgb, rule, units, upright, widest,
};
use super::model::Axis;
use super::scale::Scale;
use crate::number::Style;

const LONGEST_LABEL: f64 = 170.0;
const KEY_WIDTH: f64 = 300.0;
const KEY_HEIGHT: f64 = 62.0;
/// How many colours the ramp is cut into.
const SHADES: i32 = 100;

/// A table of numbers, shown as colours.
pub struct Matrix {
    pub title: String,
    pub subtitle: String,
    pub rows: Vec<String>,
    pub columns: Vec<String>,
    /// The row, the column and the value of each cell that is not blank.
    pub cells: Vec<(usize, usize, f64)>,
    /// What the colours measure.
    pub key: Axis,
    /// How the values are written, if all of them fit into their cells.
    pub style: Style,
}

fn heat(shade: i32) -> RGBColor {
    rgb(Colour::heat(shade as usize, SHADES as usize))
}

impl Matrix {
    /// The figure as SVG, at least 560 pixels wide.
    pub fn to_svg(&self) -> Result<String, StageError> {
        let fit = |names: &[String]| -> Vec<String> {
            names.iter().map(|name| SMALL.fit(name, LONGEST_LABEL)).collect()
        };
        let (rows, columns) = (fit(&self.rows), fit(&self.columns));
        let (across, down) = (columns.len() as f64, rows.len() as f64);
        let left = (MARGIN + widest(SMALL, &rows) + 6.0).ceil();
        let page = if columns.len() <= 16 { NARROW } else { WIDE };
        let wide = ((page - MARGIN - left) / across).floor().clamp(13.0, 64.0);
        let tall = wide.min((700.0 / down).floor()).clamp(13.0, 40.0);
        let width = (left + wide * across + MARGIN).max(NARROW);
        let head = Head::new(&self.title, &self.subtitle, &[], width);
        let longest = widest(SMALL, &columns);
        let turned = longest + 6.0 > wide;
        let top = (head.bottom() + if turned { longest + 6.0 } else { 20.0 }).ceil();
        let bottom = top + tall * down;

        let values: Vec<f64> = self.cells.iter().map(|cell| cell.2).collect();
        let scale = Scale::across(&self.key, &values, SMALL, KEY_WIDTH);
        let texts: Vec<String> = values.iter().map(|value| self.style.write(*value)).collect();
        let written = tall >= 16.0 && widest(SMALL, &texts) + 3.0 <= wide;

        finish(paint(width, bottom + KEY_HEIGHT + MARGIN, |area| {
            head.draw(area)?;
            for (row, name) in rows.iter().enumerate() {
                let place = at(left - 6.0, top + (row as f64 + 0.5) * tall);
                area.draw_text(name, &lettering(SMALL, INK, HPos::Right), place)?;
            }
            let (style, rise) = match turned {
                true => (upright(SMALL, HPos::Left), 6.0),
                false => (lettering(SMALL, INK, HPos::Center), 11.0),
            };
            for (column, name) in columns.iter().enumerate() {
                area.draw_text(name, &style, at(left + (column as f64 + 0.5) * wide, top - rise))?;
            }
            for ((row, column, value), text) in self.cells.iter().zip(&texts) {
                let (x, y) = (left + *column as f64 * wide, top + *row as f64 * tall);
                let shade = scale.map(value, (0, SHADES - 1));
                let corners = [at(x + 0.5, y + 0.5), at(x + wide - 0.5, y + tall - 0.5)];
                area.draw(&Rectangle::new(corners, heat(shade).filled()))?;
                if written {
                    let ink = if shade > SHADES * 5 / 8 { WHITE } else { INK };
                    let middle = at(x + wide / 2.0, y + tall / 2.0);
                    area.draw_text(text, &lettering(SMALL, ink, HPos::Center), middle)?;
                }
            }
            outline(area, [at(left, top), at(left + wide * across, bottom)], FRAME)?;
            let start = left.max(MARGIN + scale.label_width(SMALL) / 2.0);
            self.draw_key(area, &scale, start, bottom + 18.0)
        }))
    }

    fn draw_key(&self, area: &Area, scale: &Scale, left: f64, top: f64) -> Drawn {
        let (right, bottom) = (left + KEY_WIDTH, top + 10.0);
        for shade in 0..SHADES {
            // Each shade runs to the end, under the later ones, so that no seam shows.
            let start = left + KEY_WIDTH * f64::from(shade) / f64::from(SHADES);
            area.draw(&Rectangle::new([at(start, top), at(right, bottom)], heat(shade).filled()))?;
        }
        for (value, label) in &scale.ticks {
            let x = scale.map(value, (units(left), units(right)));
            rule(area, (x, units(bottom)), (x, units(bottom + 4.0)), FRAME)?;
            area.draw_text(
                label,
                &lettering(SMALL, FAINT, HPos::Center),
                (x, units(bottom + 12.0)),
            )?;
        }
        area.draw_text(
            &BODY.fit(&self.key.description(), KEY_WIDTH),
            &lettering(BODY, INK, HPos::Center),
            at((left + right) / 2.0, bottom + 30.0),
        )
    }
}
