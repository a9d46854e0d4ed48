//! Lays a chart out and draws it with plotters.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::scale::Scale;
use super::{Chart, Colour, Mark, Shape, Symbol, Vertical};
use crate::text::Face;

/// plotters draws on whole numbers, so a pixel is divided to keep lines smooth.
const UNITS: f64 = 4.0;
const WIDTH: f64 = 560.0;
const MARGIN: f64 = 16.0;
const LEGEND_LINE: f64 = 21.0;
const LEGEND_SYMBOL: f64 = 25.0;
const ROW_LINE: f64 = 15.0;
/// The room under the plot, for ticks and the axis's label.
const FOOT: f64 = 46.0;

const FAMILY: &str = "Helvetica, Arial, DejaVu Sans, sans-serif";
const TITLE: Face = Face { size: 16.0, bold: true };
const BODY: Face = Face::regular(13.0);
const INK: RGBColor = RGBColor(0x1F, 0x29, 0x37);
const FAINT: RGBColor = RGBColor(0x55, 0x5E, 0x6B);
const GRID: RGBColor = RGBColor(0xE5, 0xE7, 0xEB);
const FRAME: RGBColor = RGBColor(0x9C, 0xA3, 0xAF);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;
/// A place on the canvas, in units.
type Place = (i32, i32);

fn units(pixels: f64) -> i32 {
    (pixels * UNITS).round() as i32
}

fn at(x: f64, y: f64) -> Place {
    (units(x), units(y))
}

fn rgb(Colour([red, green, blue]): Colour) -> RGBColor {
    RGBColor(red, green, blue)
}

fn pen(colour: impl Color, pixels: f64) -> ShapeStyle {
    colour.stroke_width(units(pixels) as u32)
}

fn lettering(face: Face, colour: RGBColor, side: HPos) -> TextStyle<'static> {
    let weight = if face.bold { FontStyle::Bold } else { FontStyle::Normal };
    // The SVG backend divides every font size by 1.24.
    let font = FontDesc::new(FontFamily::Name(FAMILY), face.size * UNITS * 1.24, weight);
    font.color(&colour).pos(Pos::new(side, VPos::Center))
}

fn widest<'a>(lines: impl IntoIterator<Item = &'a String>) -> f64 {
    lines.into_iter().map(|line| BODY.width(line)).fold(0.0, f64::max)
}

/// Where everything goes, in pixels.
struct Layout {
    title: Vec<String>,
    subtitle: Vec<String>,
    /// Each legend entry's offset, line and text.
    legend: Vec<(f64, usize, String)>,
    /// The lines of each row's label.
    rows: Vec<Vec<String>>,
    x: Scale,
    y: Scale,
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
}

impl Layout {
    fn of(chart: &Chart) -> Self {
        let room = WIDTH - 2.0 * MARGIN;
        let (title, subtitle) =
            (TITLE.wrap(&chart.title, room, 3), BODY.wrap(&chart.subtitle, room, 3));
        let (mut legend, mut offset, mut line) = (Vec::new(), 0.0, 0);
        for (_, text) in &chart.legend {
            let text = BODY.fit(text, room - LEGEND_SYMBOL);
            let width = LEGEND_SYMBOL + BODY.width(&text);
            if offset + width > room {
                (offset, line) = (0.0, line + 1);
            }
            legend.push((offset, line, text));
            offset += width + 10.0;
        }
        let legend_lines = legend.last().map_or(0, |entry| entry.1 + 1);
        let top = Self::under_titles(&title, &subtitle) + legend_lines as f64 * LEGEND_LINE + 10.0;

        let (xs, ys) = values(&chart.marks);
        let (mut rows, mut remarks) = (Vec::new(), 0.0);
        let (y, left, height) = match &chart.y {
            Vertical::Numbers(axis) => {
                let y = Scale::holding(axis, &ys, 7);
                let left = MARGIN + 28.0 + widest(y.ticks.iter().map(|tick| &tick.1));
                (y, left, 250.0)
            }
            Vertical::Rows(named) => {
                rows = named.iter().map(|row| BODY.wrap(&row.label, 170.0, 2)).collect();
                remarks = 12.0 + widest(named.iter().map(|row| &row.remark)).min(120.0);
                let count = named.len().max(1) as f64;
                let height = (268.0 / count).clamp(34.0, 134.0) * count;
                let left = MARGIN + 10.0 + widest(rows.iter().flatten());
                (Scale::rows(vec![String::new(); named.len()]), left, height)
            }
        };
        // Fewer ticks are tried until their labels clear each other.
        let span = WIDTH - MARGIN - left - f64::max(remarks, 12.0);
        let label_width = |x: &Scale| widest(x.ticks.iter().map(|tick| &tick.1));
        let x = (3..=8)
            .rev()
            .map(|most| Scale::holding(&chart.x, &xs, most))
            .find(|x| (label_width(x) + 12.0) * (x.ticks.len() + 1) as f64 <= span);
        let x = x.unwrap_or_else(|| Scale::holding(&chart.x, &xs, 2));
        let right = WIDTH - (MARGIN + remarks).max(label_width(&x) / 2.0 + 4.0);
        Self { title, subtitle, legend, rows, x, y, left, right, top, bottom: top + height }
    }

    fn under_titles(title: &[String], subtitle: &[String]) -> f64 {
        MARGIN + title.len() as f64 * 21.0 + subtitle.len() as f64 * 18.0 + 6.0
    }

    fn height(&self) -> f64 {
        (self.bottom + FOOT + MARGIN / 2.0).ceil()
    }
}

/// What the marks need on the horizontal axis, and on the vertical one.
fn values(marks: &[Mark]) -> (Vec<f64>, Vec<f64>) {
    let mut values = (Vec::new(), Vec::new());
    for mark in marks {
        match mark {
            Mark::Line(_, points) => values.extend(points.iter().copied()),
            Mark::At(_, point) => values.extend([*point]),
            Mark::Interval { low, high, y, .. } => values.extend([(*low, *y), (*high, *y)]),
            Mark::Reference(x) => values.0.push(*x),
        }
    }
    values
}

/// The chart as an SVG document.
pub fn svg(chart: &Chart) -> Drawn<String> {
    let layout = Layout::of(chart);
    let (width, height) = (units(WIDTH) as u32, units(layout.height()) as u32);
    let mut text = String::new();
    {
        let area = SVGBackend::with_string(&mut text, (width, height)).into_drawing_area();
        area.fill(&WHITE)?;
        draw_head(&area, chart, &layout)?;
        draw_plot(&area, chart, &layout)?;
        area.present()?;
    }
    // The view box stays in units; only the size at which it is shown goes back to pixels.
    let shown = format!(r#"width="{WIDTH}" height="{}" stroke-linejoin="round""#, layout.height());
    Ok(text.replacen(&format!(r#"width="{width}" height="{height}""#), &shown, 1))
}

fn draw_head(area: &Area, chart: &Chart, layout: &Layout) -> Drawn {
    let mut y = MARGIN;
    for (lines, face, colour, step) in
        [(&layout.title, TITLE, INK, 21.0), (&layout.subtitle, BODY, FAINT, 18.0)]
    {
        for line in lines {
            area.draw_text(line, &lettering(face, colour, HPos::Left), at(MARGIN, y + step / 2.0))?;
            y += step;
        }
    }
    let top = Layout::under_titles(&layout.title, &layout.subtitle);
    for ((symbol, _), (offset, line, text)) in chart.legend.iter().zip(&layout.legend) {
        let (x, y) = (MARGIN + offset, top + (*line as f64 + 0.5) * LEGEND_LINE);
        draw_symbol(area, *symbol, at(x + 9.0, y), 7.0)?;
        area.draw_text(text, &lettering(BODY, INK, HPos::Left), at(x + LEGEND_SYMBOL - 2.0, y))?;
    }
    Ok(())
}

fn draw_plot(area: &Area, chart: &Chart, layout: &Layout) -> Drawn {
    let &Layout { left, right, top, bottom, .. } = layout;
    let mut plot = ChartBuilder::on(area)
        .margin_left(units(MARGIN))
        .margin_right(units(WIDTH - right))
        .margin_top(units(top))
        .margin_bottom(units(layout.height() - bottom - FOOT))
        .y_label_area_size(units(left - MARGIN))
        .x_label_area_size(units(FOOT))
        .build_cartesian_2d(layout.x.clone(), layout.y.clone())?;
    let (x_label, y_label) = (|x: &f64| layout.x.label(*x), |y: &f64| layout.y.label(*y));
    let describe = |axis: &super::Axis, room: f64| {
        BODY.fit(&(axis.label.clone() + if axis.logarithmic { " (log scale)" } else { "" }), room)
    };
    let mut mesh = plot.configure_mesh();
    mesh.bold_line_style(pen(GRID, 1.0))
        .axis_style(pen(FRAME, 1.0))
        .set_all_tick_mark_size(units(4.0))
        .label_style(lettering(BODY, FAINT, HPos::Center))
        .axis_desc_style(lettering(BODY, INK, HPos::Center))
        .x_label_formatter(&x_label)
        .y_label_formatter(&y_label)
        .x_desc(describe(&chart.x, right - left));
    match &chart.y {
        Vertical::Numbers(axis) => mesh.y_desc(describe(axis, bottom - top + FOOT)).draw()?,
        Vertical::Rows(_) => mesh.disable_y_mesh().disable_y_axis().draw()?,
    }

    let place = |x: f64, y: f64| plot.backend_coord(&(x, y));
    if let Vertical::Rows(rows) = &chart.y {
        for (index, (row, lines)) in rows.iter().zip(&layout.rows).enumerate() {
            let (edge, middle) = (place(0.0, index as f64 - 0.5).1, place(0.0, index as f64).1);
            area.draw(&PathElement::new(
                [(units(MARGIN), edge), (units(WIDTH - MARGIN), edge)],
                pen(GRID, 1.0),
            ))?;
            for (number, line) in lines.iter().enumerate() {
                let y = middle + units((number as f64 - (lines.len() - 1) as f64 / 2.0) * ROW_LINE);
                area.draw_text(line, &lettering(BODY, INK, HPos::Left), (units(MARGIN), y))?;
            }
            let remark = BODY.fit(&row.remark, 120.0);
            area.draw_text(
                &remark,
                &lettering(BODY, INK, HPos::Right),
                (units(WIDTH - MARGIN), middle),
            )?;
        }
    }
    for mark in &chart.marks {
        match mark {
            Mark::Line(colour, points) => {
                let mut path: Vec<Place> = points.iter().map(|(x, y)| place(*x, *y)).collect();
                path.dedup();
                match path[..] {
                    [] => {}
                    [only] => draw_symbol(area, Symbol::Dot(*colour, Shape::Circle), only, 0.0)?,
                    _ => area.draw(&PathElement::new(path, pen(rgb(*colour).mix(0.85), 1.5)))?,
                }
            }
            Mark::At(symbol, (x, y)) => draw_symbol(area, *symbol, place(*x, *y), 15.0)?,
            Mark::Interval { colour, low, high, y } => {
                let ends = [place(*low, *y), place(*high, *y)];
                area.draw(&PathElement::new(ends, pen(rgb(*colour).mix(0.7), 1.5)))?;
            }
            Mark::Reference(x) => draw_dashes(area, place(*x, 0.0).0, units(top), units(bottom))?,
        }
    }
    Ok(())
}

fn draw_dashes(area: &Area, x: i32, top: i32, bottom: i32) -> Drawn {
    for start in (top..bottom).step_by(units(9.0) as usize) {
        let dash = [(x, start), (x, (start + units(5.0)).min(bottom))];
        area.draw(&PathElement::new(dash, pen(rgb(Colour::GREY), 1.25)))?;
    }
    Ok(())
}

/// `reach` is half the height of an upright symbol, in pixels.
fn draw_symbol(area: &Area, symbol: Symbol, (x, y): Place, reach: f64) -> Drawn {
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
        Symbol::Dashes => draw_dashes(area, x, y - units(reach), y + units(reach)),
    }
}
