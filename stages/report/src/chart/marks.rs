//! Draws the data of a chart or of a panel.

use plotters::prelude::*;

use super::Shape;
use super::canvas::{Area, Drawn, FILL, Place, Plot, draw_dashes, draw_symbol, pen, rgb, units};
use super::model::{Mark, Point, Symbol};
use super::names::draw_names;

/// What the marks need on the horizontal axis, and on the vertical one.
pub fn values<'a>(marks: impl IntoIterator<Item = &'a Mark>) -> (Vec<f64>, Vec<f64>) {
    let mut values = (Vec::new(), Vec::new());
    for mark in marks {
        match mark {
            Mark::Line(_, points) | Mark::Shade(_, points) => values.extend(points.iter().copied()),
            Mark::At(_, at) | Mark::Spot { at, .. } | Mark::Name(at, _) => values.extend([*at]),
            Mark::Interval { low, high, y, .. } => values.extend([(*low, *y), (*high, *y)]),
            Mark::Reference(x) => values.0.push(*x),
            Mark::Bar { value, y, .. } => values.extend([(0.0, *y), (*value, *y)]),
            Mark::Remark(y, _) => values.1.push(*y),
            Mark::Diagonal(low, high) => values.extend([(*low, *low), (*high, *high)]),
            Mark::Room(xs, ys) => {
                values.0.extend(xs);
                values.1.extend(ys);
            }
        }
    }
    values
}

/// Whether something is filled upwards from zero, which then belongs on the horizontal axis.
pub fn stands<'a>(marks: impl IntoIterator<Item = &'a Mark>) -> bool {
    marks.into_iter().any(|mark| matches!(mark, Mark::Shade(..)))
}

/// Draws the marks in order, and their names over them.
pub fn draw_marks(area: &Area, marks: &[Mark], plot: &Plot) -> Drawn {
    let place = plot.place;
    let path = |points: &[Point]| {
        let mut path: Vec<Place> = points.iter().copied().map(place).collect();
        path.dedup();
        path
    };
    for mark in marks {
        match mark {
            Mark::Line(colour, points) => {
                let path = path(points);
                match path[..] {
                    [] => {}
                    [only] => draw_symbol(area, Symbol::Dot(*colour, Shape::Circle), only, 0.0)?,
                    _ => area.draw(&PathElement::new(path, pen(rgb(*colour).mix(0.85), 1.5)))?,
                }
            }
            Mark::At(symbol, point) => draw_symbol(area, *symbol, place(*point), 15.0)?,
            Mark::Interval { colour, low, high, y } => {
                let ends = [place((*low, *y)), place((*high, *y))];
                area.draw(&PathElement::new(ends, pen(rgb(*colour).mix(0.7), 1.5)))?;
            }
            Mark::Reference(x) => {
                let (x, [(_, top), (_, bottom)]) = (place((*x, 0.0)).0, plot.corners);
                draw_dashes(area, (x, top), (x, bottom))?;
            }
            Mark::Bar { colour, value, y, thickness } => {
                let (from, to) = ((0.0, y - thickness / 2.0), (*value, y + thickness / 2.0));
                let fill = rgb(*colour).mix(FILL).filled();
                area.draw(&Rectangle::new([place(from), place(to)], fill))?;
            }
            Mark::Shade(colour, points) => {
                area.draw(&Polygon::new(path(points), rgb(*colour).mix(FILL).filled()))?;
            }
            Mark::Spot { colour, at, radius } => {
                let fill = rgb(*colour).mix(0.65).filled();
                area.draw(&Circle::new(place(*at), units(*radius), fill))?;
            }
            Mark::Diagonal(low, high) => {
                draw_dashes(area, place((*low, *low)), place((*high, *high)))?;
            }
            // Text is laid out apart, and room is never seen.
            Mark::Name(..) | Mark::Remark(..) | Mark::Room(..) => {}
        }
    }
    draw_names(area, marks, plot)
}
