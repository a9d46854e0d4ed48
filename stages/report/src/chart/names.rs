//! Finds room beside points for their names.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{Area, Drawn, FAINT, INK, Place, Plot, SMALL, lettering, pen, units};
use super::model::Mark;

/// A name's top left and bottom right corners.
type Room = [Place; 2];

const SIDES: [(i32, i32); 8] =
    [(1, 0), (-1, 0), (1, -1), (-1, -1), (1, 1), (-1, 1), (0, -1), (0, 1)];
/// How far from its point a name may stand, in pixels.
const DISTANCES: [f64; 4] = [6.0, 16.0, 30.0, 48.0];

fn overlap(one: Room, other: Room) -> bool {
    one[0].0 < other[1].0 && other[0].0 < one[1].0 && one[0].1 < other[1].1 && other[0].1 < one[1].1
}

fn around((x, y): Place) -> Room {
    let reach = units(3.0);
    [(x - reach, y - reach), (x + reach, y + reach)]
}

/// Writes each [`Mark::Name`] inside the plot, where it hides least, with a line to its point.
pub fn draw_names(area: &Area, marks: &[Mark], plot: &Plot) -> Drawn {
    let (mut names, mut data) = (Vec::new(), Vec::new());
    for mark in marks {
        match mark {
            Mark::Name(at, text) => names.push(((plot.place)(*at), text)),
            Mark::Spot { at, .. } | Mark::At(_, at) => data.push(around((plot.place)(*at))),
            Mark::Line(_, points) => data.extend(points.iter().map(|at| around((plot.place)(*at)))),
            _ => {}
        }
    }
    let mut taken: Vec<Room> = names.iter().map(|(point, _)| around(*point)).collect();
    let [(left, top), (right, bottom)] = plot.corners;
    for ((x, y), text) in names {
        let text = SMALL.fit(text, 300.0);
        let (width, height) = (units(SMALL.width(&text) + 4.0), units(14.0));
        let rooms = DISTANCES.iter().flat_map(|distance| {
            SIDES.map(|(across, down)| {
                let start = |middle: i32, side: i32, size: i32| {
                    middle + side * (units(*distance) + size / 2) - size / 2
                };
                let x = start(x, across, width).min(right - width).max(left);
                let y = start(y, down, height).min(bottom - height).max(top);
                (*distance as usize, [(x, y), (x + width, y + height)])
            })
        });
        let cost = |(distance, room): &(usize, Room)| {
            let hidden = |all: &[Room]| all.iter().filter(|it| overlap(*room, **it)).count();
            (hidden(&taken), 12 * hidden(&data) + distance)
        };
        let Some((_, room @ [from, to])) = rooms.min_by_key(cost) else { continue };
        taken.push(room);
        let nearest = (x.clamp(from.0, to.0), y.clamp(from.1, to.1));
        area.draw(&PathElement::new([(x, y), nearest], pen(FAINT, 0.75)))?;
        area.draw(&Circle::new((x, y), units(1.75), INK.filled()))?;
        area.draw(&Rectangle::new(room, WHITE.mix(0.7).filled()))?;
        // A narrower font than the measured one must leave its gap on the far side.
        let (side, edge) = match nearest.0 {
            edge if edge == to.0 => (HPos::Right, edge - units(2.0)),
            edge if edge == from.0 => (HPos::Left, edge + units(2.0)),
            _ => (HPos::Center, (from.0 + to.0) / 2),
        };
        area.draw_text(&text, &lettering(SMALL, INK, side), (edge, (from.1 + to.1) / 2))?;
    }
    Ok(())
}
