//! Lays a chart out and draws it with plotters.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{
    Area, BODY, Drawn, FAINT, FRAME, GRID, Head, INK, MARGIN, NARROW, Plot, SMALL, at, lettering,
    paint, pen, rule, units, widest,
};
use super::marks::{draw_marks, stands, values};
use super::model::{Axis, Chart, Mark, Row, Vertical};
use super::scale::Scale;

const ROW_LINE: f64 = 15.0;
/// The widest line of a bar's label.
const BAR_LABEL: f64 = 230.0;
/// The room under the plot, for ticks and the axis's label.
const FOOT: f64 = 46.0;

/// Where everything goes, in pixels.
struct Layout {
    head: Head,
    /// The lines of each row's label.
    rows: Vec<Vec<String>>,
    x: Scale,
    y: Scale,
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
}

/// The height of each row, and the width and the lines that its label may take. Bars
/// stand closer together than points do.
fn row_room(marks: &[Mark], rows: &[Row]) -> (f64, f64, usize) {
    let count = rows.len().max(1) as f64;
    let thicknesses = marks.iter().filter_map(|mark| match mark {
        Mark::Bar { thickness, .. } => Some(thickness.max(0.01)),
        _ => None,
    });
    let Some(thinnest) = thicknesses.reduce(f64::min) else {
        return ((268.0 / count).clamp(34.0, 134.0), 170.0, 2);
    };
    let long = widest(BODY, rows.iter().map(|row| &row.label)) > BAR_LABEL;
    let least = if long { 2.0 * ROW_LINE + 4.0 } else { 18.0 };
    let height = (280.0 / count).clamp(least, 44.0).max(12.0 / thinnest).round();
    (height, BAR_LABEL, if height > 2.0 * ROW_LINE { 2 } else { 1 })
}

fn small_remarks(marks: &[Mark]) -> impl Iterator<Item = (f64, &String)> {
    marks.iter().filter_map(|mark| match mark {
        Mark::Remark(y, text) => Some((*y, text)),
        _ => None,
    })
}

impl Layout {
    fn of(chart: &Chart) -> Self {
        let head = Head::new(&chart.title, &chart.subtitle, &chart.legend, NARROW);
        let top = head.bottom();
        let (xs, ys) = values(&chart.marks);
        let (mut rows, mut remarks) = (Vec::new(), 0.0);
        let (y, left, height) = match &chart.y {
            Vertical::Numbers(axis) => {
                let y = Scale::holding(axis, &ys, 7).grounded(stands(&chart.marks), &ys);
                let left = MARGIN + 28.0 + y.label_width(BODY);
                let scattered = chart.marks.iter().any(|mark| matches!(mark, Mark::Spot { .. }));
                (y, left, if scattered { 340.0 } else { 250.0 })
            }
            Vertical::Rows(named) => {
                let count = named.len().max(1) as f64;
                let (height, width, lines) = row_room(&chart.marks, named);
                rows = named.iter().map(|row| BODY.wrap(&row.label, width, lines)).collect();
                let small = widest(SMALL, small_remarks(&chart.marks).map(|(_, text)| text));
                let large = widest(BODY, named.iter().map(|row| &row.remark));
                remarks = 12.0 + large.max(small).min(120.0);
                let left = MARGIN + 10.0 + widest(BODY, rows.iter().flatten());
                (Scale::rows(vec![String::new(); named.len()]), left, height * count)
            }
        };
        let span = NARROW - MARGIN - left - f64::max(remarks, 12.0);
        let x = Scale::across(&chart.x, &xs, BODY, span);
        let right = NARROW - (MARGIN + remarks).max(x.label_width(BODY) / 2.0 + 4.0);
        Self { head, rows, x, y, left, right, top, bottom: top + height }
    }

    fn height(&self) -> f64 {
        (self.bottom + FOOT + MARGIN / 2.0).ceil()
    }
}

/// The chart as an SVG document.
pub fn svg(chart: &Chart) -> Drawn<String> {
    let layout = Layout::of(chart);
    paint(NARROW, layout.height(), |area| {
        layout.head.draw(area)?;
        draw_plot(area, chart, &layout)
    })
}

fn draw_plot(area: &Area, chart: &Chart, layout: &Layout) -> Drawn {
    let &Layout { left, right, top, bottom, .. } = layout;
    let mut plot = ChartBuilder::on(area)
        .margin_left(units(MARGIN))
        .margin_right(units(NARROW - right))
        .margin_top(units(top))
        .margin_bottom(units(layout.height() - bottom - FOOT))
        .y_label_area_size(units(left - MARGIN))
        .x_label_area_size(units(FOOT))
        .build_cartesian_2d(layout.x.clone(), layout.y.clone())?;
    let (x_label, y_label) = (|x: &f64| layout.x.label(*x), |y: &f64| layout.y.label(*y));
    let describe = |axis: &Axis, room: f64| BODY.fit(&axis.description(), room);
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

    let place = |point| plot.backend_coord(&point);
    if let Vertical::Rows(rows) = &chart.y {
        for (index, (row, lines)) in rows.iter().zip(&layout.rows).enumerate() {
            let [edge, middle] = [-0.5, 0.0].map(|shift| place((0.0, index as f64 + shift)).1);
            rule(area, (units(MARGIN), edge), (units(NARROW - MARGIN), edge), GRID)?;
            for (number, line) in lines.iter().enumerate() {
                let y = middle + units((number as f64 - (lines.len() - 1) as f64 / 2.0) * ROW_LINE);
                area.draw_text(line, &lettering(BODY, INK, HPos::Left), (units(MARGIN), y))?;
            }
            let remark = BODY.fit(&row.remark, 120.0);
            area.draw_text(
                &remark,
                &lettering(BODY, INK, HPos::Right),
                (units(NARROW - MARGIN), middle),
            )?;
        }
        for (y, text) in small_remarks(&chart.marks) {
            let place = (units(NARROW - MARGIN), place((0.0, y)).1);
            area.draw_text(&SMALL.fit(text, 120.0), &lettering(SMALL, INK, HPos::Right), place)?;
        }
    }
    let corners = [at(left, top), at(right, bottom)];
    draw_marks(area, &chart.marks, &Plot { corners, place: &place })
}
