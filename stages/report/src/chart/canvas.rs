//! What every figure is drawn on, and the head that every figure has.

use arbiter_stage::StageError;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::model::{Point, Symbol};
use super::{Colour, Shape};
use crate::text::{FAMILY, Face};

/// plotters draws on whole numbers, so a pixel is divided to keep lines smooth.
pub const UNITS: f64 = 4.0;
/// The width of a figure that takes one column of the page.
pub const NARROW: f64 = 560.0;
/// The width of a figure that takes the whole page.
pub const WIDE: f64 = 1116.0;
pub const MARGIN: f64 = 16.0;
const LEGEND_LINE: f64 = 21.0;
const LEGEND_SYMBOL: f64 = 25.0;

const TITLE: Face = Face { size: 16.0, bold: true };
pub const BODY: Face = Face::regular(13.0);
pub const STRONG: Face = Face { size: 13.0, bold: true };
pub const SMALL: Face = Face::regular(11.5);
pub const INK: RGBColor = RGBColor(0x1F, 0x29, 0x37);
pub const FAINT: RGBColor = RGBColor(0x55, 0x5E, 0x6B);
pub const GRID: RGBColor = RGBColor(0xE5, 0xE7, 0xEB);
pub const FRAME: RGBColor = RGBColor(0x9C, 0xA3, 0xAF);

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;
/// A place on the canvas, in units.
pub type Place = (i32, i32);

pub fn units(pixels: f64) -> i32 {
    (pixels * UNITS).round() as i32
}

pub fn at(x: f64, y: f64) -> Place {
    (units(x), units(y))
}

pub fn rgb(Colour([red, green, blue]): Colour) -> RGBColor {
    RGBColor(red, green, blue)
}

pub fn pen(colour: impl Color, pixels: f64) -> ShapeStyle {
    colour.stroke_width(units(pixels) as u32)
}

pub fn lettering(face: Face, colour: RGBColor, side: HPos) -> TextStyle<'static> {
    let weight = if face.bold { FontStyle::Bold } else { FontStyle::Normal };
    // The SVG backend divides every font size by 1.24.
    let font = FontDesc::new(FontFamily::Name(FAMILY), face.size * UNITS * 1.24, weight);
    font.color(&colour).pos(Pos::new(side, VPos::Center))
}

/// Lettering that reads upwards.
pub fn upright(face: Face, side: HPos) -> TextStyle<'static> {
    lettering(face, INK, side).transform(FontTransform::Rotate270)
}

pub fn widest<'a>(face: Face, lines: impl IntoIterator<Item = &'a String>) -> f64 {
    lines.into_iter().map(|line| face.width(line)).fold(0.0, f64::max)
}

/// Draws a straight line one pixel wide.
pub fn rule(area: &Area, from: Place, to: Place, colour: RGBColor) -> Drawn {
    area.draw(&PathElement::new([from, to], pen(colour, 1.0)))
}

/// Draws the border of the rectangle with these corners.
pub fn outline(area: &Area, [(left, top), (right, bottom)]: [Place; 2], colour: RGBColor) -> Drawn {
    let corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)];
    area.draw(&PathElement::new(corners, pen(colour, 1.0)))
}

/// Writes lines downwards, `step` pixels each, from the edge `top`, and gives the edge under them.
pub fn write_lines(
    area: &Area,
    lines: &[String],
    style: &TextStyle,
    (x, top): (f64, f64),
    step: f64,
) -> Drawn<f64> {
    let mut y = top;
    for line in lines {
        area.draw_text(line, style, at(x, y + step / 2.0))?;
        y += step;
    }
    Ok(y)
}

/// The SVG document of what `draw` puts on a white canvas of this size in pixels.
pub fn paint(width: f64, height: f64, draw: impl FnOnce(&Area) -> Drawn) -> Drawn<String> {
    let (width, height) = (width.ceil(), height.ceil());
    let size = (units(width) as u32, units(height) as u32);
    let mut text = String::new();
    {
        let area = SVGBackend::with_string(&mut text, size).into_drawing_area();
        area.fill(&WHITE)?;
        draw(&area)?;
        area.present()?;
    }
    // The view box stays in units; only the size at which it is shown goes back to pixels.
    let shown = format!(r#"width="{width}" height="{height}" stroke-linejoin="round""#);
    Ok(text.replacen(&format!(r#"width="{}" height="{}""#, size.0, size.1), &shown, 1))
}

/// A figure's title, subtitle and legend, laid out.
pub struct Head {
    title: Vec<String>,
    subtitle: Vec<String>,
    /// Each legend entry's symbol, offset, line and text.
    legend: Vec<(Symbol, f64, usize, String)>,
}

impl Head {
    /// The head of a figure that is `width` pixels wide.
    pub fn new(title: &str, subtitle: &str, entries: &[(Symbol, String)], width: f64) -> Self {
        let room = width - 2.0 * MARGIN;
        let (mut legend, mut offset, mut line) = (Vec::new(), 0.0, 0);
        for (symbol, text) in entries {
            let text = BODY.fit(text, room - LEGEND_SYMBOL);
            let width = LEGEND_SYMBOL + BODY.width(&text);
            if offset + width > room {
                (offset, line) = (0.0, line + 1);
            }
            legend.push((*symbol, offset, line, text));
            offset += width + 10.0;
        }
        Self { title: TITLE.wrap(title, room, 3), subtitle: BODY.wrap(subtitle, room, 3), legend }
    }

    fn under_titles(&self) -> f64 {
        MARGIN + self.title.len() as f64 * 21.0 + self.subtitle.len() as f64 * 18.0 + 6.0
    }

    /// Where the rest of the figure may begin.
    pub fn bottom(&self) -> f64 {
        let lines = self.legend.last().map_or(0, |entry| entry.2 + 1);
        self.under_titles() + lines as f64 * LEGEND_LINE + 10.0
    }

    pub fn draw(&self, area: &Area) -> Drawn {
        let [title, faint, body] = [(TITLE, INK), (BODY, FAINT), (BODY, INK)]
            .map(|(face, colour)| lettering(face, colour, HPos::Left));
        let under = write_lines(area, &self.title, &title, (MARGIN, MARGIN), 21.0)?;
        write_lines(area, &self.subtitle, &faint, (MARGIN, under), 18.0)?;
        for (symbol, offset, line, text) in &self.legend {
            let (x, y) =
                (MARGIN + offset, self.under_titles() + (*line as f64 + 0.5) * LEGEND_LINE);
            draw_symbol(area, *symbol, at(x + 9.0, y), 7.0)?;
            area.draw_text(text, &body, at(x + LEGEND_SYMBOL - 2.0, y))?;
        }
        Ok(())
    }
}

pub(super) fn finish(drawn: Drawn<String>) -> Result<String, StageError> {
    drawn.map_err(|error| StageError::new(format!("cannot draw the chart: {error}")))
}

/// The opacity of a bar or a shade, over which lines and dots must show.
pub(super) const FILL: f64 = 0.5;

pub(super) fn draw_dashes(area: &Area, from: Place, to: Place) -> Drawn {
    let (dx, dy) = (f64::from(to.0 - from.0), f64::from(to.1 - from.1));
    let length = (dx * dx + dy * dy).sqrt();
    let along = |distance: i32| {
        let share = (f64::from(distance) / length).min(1.0);
        (from.0 + (dx * share).round() as i32, from.1 + (dy * share).round() as i32)
    };
    for start in (0..length as i32).step_by(units(9.0) as usize) {
        let dash = [along(start), along(start + units(5.0))];
        area.draw(&PathElement::new(dash, pen(rgb(Colour::GREY), 1.25)))?;
    }
    Ok(())
}

/// `reach` is half the height of an upright symbol, in pixels.
pub fn draw_symbol(area: &Area, symbol: Symbol, (x, y): Place, reach: f64) -> Drawn {
    let around = |corners: &[(f64, f64)]| -> Vec<Place> {
        corners.iter().map(|(dx, dy)| (x + units(*dx), y + units(*dy))).collect()
    };
    match symbol {
        Symbol::Dot(colour, shape) => {
            let fill = rgb(colour).filled();
            let corners: &[(f64, f64)] = match shape {
                Shape::Circle => return area.draw(&Circle::new((x, y), units(4.25), fill)),
                Shape::Square => &[(-3.75, -3.75), (3.75, -3.75), (3.75, 3.75), (-3.75, 3.75)],
                Shape::Triangle => &[(0.0, -5.0), (5.0, 3.75), (-5.0, 3.75)],
                Shape::Diamond => &[(0.0, -5.5), (5.5, 0.0), (0.0, 5.5), (-5.5, 0.0)],
            };
            area.draw(&Polygon::new(around(corners), fill))
        }
        Symbol::Bar => {
            area.draw(&PathElement::new(around(&[(0.0, -reach), (0.0, reach)]), pen(INK, 2.5)))
        }
        Symbol::Line(colour) => {
            area.draw(&PathElement::new(around(&[(-9.0, 0.0), (9.0, 0.0)]), pen(rgb(colour), 2.5)))
        }
        Symbol::Dashes => draw_dashes(area, (x, y - units(reach)), (x, y + units(reach))),
        Symbol::Patch(colour) => {
            let corners = around(&[(-8.0, -5.5), (8.0, -5.5), (8.0, 5.5), (-8.0, 5.5)]);
            area.draw(&Polygon::new(corners, rgb(colour).mix(FILL).filled()))
        }
    }
}

/// The rectangle that holds the data.
pub struct Plot<'a> {
    /// Its top left and bottom right corners.
    pub corners: [Place; 2],
    /// Where a point of the data goes.
    pub place: &'a dyn Fn(Point) -> Place,
}
