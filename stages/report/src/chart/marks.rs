//! Draws the data of a chart or of a panel.

use plotters::prelude::*;

use super::canvas::{Area, Drawn, INK, Place, pen, rgb, units};
use super::names::draw_names;
use super::{Colour, Mark, Point, Shape, Symbol};

/// The opacity of a bar or a shade, over which lines and dots must show.
const FILL: f64 = 0.5;

/// The rectangle that holds the data.
pub struct Plot<'a> {
    /// Its top left and bottom right corners.
    pub corners: [Place; 2],
    /// Where a point of the data goes.
    pub place: &'a dyn Fn(Point) -> Place,
}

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

fn draw_dashes(area: &Area, from: Place, to: Place) -> Drawn {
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
