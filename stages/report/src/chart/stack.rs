//! A network's layers, as boxes from top to bottom.

use arbiter_stage::StageError;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::Colour;
use super::canvas::{
    Area, BODY, Drawn, FAINT, FRAME, GRID, Head, INK, MARGIN, NARROW, SMALL, STRONG, WIDE, at,
    finish, lettering, outline, paint, pen, rgb, rule, write_lines,
};

/// The left and right edges of a layer's box.
const BOX: (f64, f64) = (MARGIN + 10.0, 326.0);
/// The right edges of the shapes and of the parameter counts.
const COLUMNS: [f64; 2] = [442.0, NARROW - MARGIN - 10.0];
const LINE: f64 = 16.0;
const ARROW: f64 = 16.0;
/// The room above a branch, for the headings.
const HEADINGS: f64 = 28.0;
/// The room inside a frame above its layers, and below them.
const FRAME_ROOM: (f64, f64) = (28.0, 10.0);
const WASH: RGBColor = RGBColor(0xF6, 0xF7, 0xF9);

/// A diagram of a network.
pub struct Stack {
    pub title: String,
    pub subtitle: String,
    /// The headings of the shapes and of the parameter counts.
    pub headings: [String; 2],
    /// Chains of blocks that do not read each other. Two stand side by side.
    pub branches: Vec<Vec<Block>>,
}

/// Consecutive layers.
pub struct Block {
    /// What is written on the left and on the right of its frame, if it has one.
    pub frame: Option<(String, String)>,
    pub layers: Vec<Layer>,
}

/// One box.
pub struct Layer {
    pub name: String,
    pub detail: String,
    pub shape: String,
    /// Its parameter count; empty if it has none.
    pub parameters: String,
}

impl Layer {
    /// The lines of its name, its detail and its shape.
    fn lines(&self) -> [Vec<String>; 3] {
        let room = BOX.1 - BOX.0 - 16.0;
        let shape = BODY.wrap(&self.shape, COLUMNS[0] - BOX.1 - 8.0, 2);
        [BODY.wrap(&self.name, room, 2), SMALL.wrap(&self.detail, room, 3), shape]
    }

    fn height(&self) -> f64 {
        let [name, detail, shape] = self.lines();
        (name.len() + detail.len()).max(shape.len()).max(1) as f64 * LINE + 10.0
    }

    fn draw(&self, area: &Area, top: f64) -> Drawn {
        let ([name, detail, shape], height) = (self.lines(), self.height());
        let corners = [at(BOX.0, top), at(BOX.1, top + height)];
        let (fill, edge) = match self.parameters.is_empty() {
            true => (WHITE, FRAME),
            false => (RGBColor(0xDC, 0xED, 0xF8), rgb(Colour::nth(0, 1))),
        };
        area.draw(&Rectangle::new(corners, fill.filled()))?;
        outline(area, corners, edge)?;
        let start = |lines: usize| top + (height - lines as f64 * LINE) / 2.0;
        let (middle, first) = ((BOX.0 + BOX.1) / 2.0, start(name.len() + detail.len()));
        let under =
            write_lines(area, &name, &lettering(BODY, INK, HPos::Center), (middle, first), LINE)?;
        write_lines(area, &detail, &lettering(SMALL, FAINT, HPos::Center), (middle, under), LINE)?;
        let right = lettering(BODY, INK, HPos::Right);
        write_lines(area, &shape, &right, (COLUMNS[0], start(shape.len())), LINE)?;
        let count = BODY.wrap(&self.parameters, COLUMNS[1] - COLUMNS[0] - 4.0, 1);
        write_lines(area, &count, &right, (COLUMNS[1], start(1)), LINE).map(drop)
    }
}

impl Block {
    fn room(&self) -> (f64, f64) {
        if self.frame.is_some() { FRAME_ROOM } else { (0.0, 0.0) }
    }

    fn height(&self) -> f64 {
        let layers: f64 = self.layers.iter().map(|layer| layer.height() + ARROW).sum();
        self.room().0 + layers - ARROW + self.room().1
    }

    fn draw(&self, area: &Area, top: f64) -> Drawn {
        if let Some((name, remark)) = &self.frame {
            let corners = [at(MARGIN, top), at(NARROW - MARGIN, top + self.height())];
            area.draw(&Rectangle::new(corners, WASH.filled()))?;
            outline(area, corners, FRAME)?;
            let (name, y) = (STRONG.fit(name, BOX.1 - BOX.0), top + FRAME_ROOM.0 / 2.0);
            area.draw_text(&name, &lettering(STRONG, INK, HPos::Left), at(BOX.0, y))?;
            let remark = SMALL.fit(remark, COLUMNS[1] - BOX.1 - 8.0);
            area.draw_text(&remark, &lettering(SMALL, FAINT, HPos::Right), at(COLUMNS[1], y))?;
        }
        let mut y = top + self.room().0;
        for (index, layer) in self.layers.iter().enumerate() {
            if index > 0 {
                draw_arrow(area, y)?;
            }
            layer.draw(area, y)?;
            y += layer.height() + ARROW;
        }
        Ok(())
    }
}

/// An arrow from above, with its tip at this height.
fn draw_arrow(area: &Area, tip: f64) -> Drawn {
    let x = (BOX.0 + BOX.1) / 2.0;
    area.draw(&PathElement::new([at(x, tip - ARROW), at(x, tip - 5.0)], pen(FAINT, 1.25)))?;
    let head = [at(x - 4.0, tip - 7.0), at(x + 4.0, tip - 7.0), at(x, tip - 0.5)];
    area.draw(&Polygon::new(head, FAINT.filled()))
}

impl Stack {
    /// The figure as SVG, 560 pixels wide or, with several branches, 1,116.
    pub fn to_svg(&self) -> Result<String, StageError> {
        let width = if self.branches.len() > 1 { WIDE } else { NARROW };
        let head = Head::new(&self.title, &self.subtitle, &[], width);
        let height = |blocks: &Vec<Block>| {
            HEADINGS + blocks.iter().map(|block| block.height() + ARROW).sum::<f64>()
        };
        let mut tops = vec![head.bottom()];
        for pair in self.branches.chunks(2) {
            tops.push(tops[tops.len() - 1] + pair.iter().map(height).fold(0.0, f64::max));
        }
        finish(paint(width, tops[tops.len() - 1], |area| {
            head.draw(area)?;
            for (index, blocks) in self.branches.iter().enumerate() {
                let corner = at((index % 2) as f64 * (WIDE - NARROW), tops[index / 2]);
                self.draw_branch(&area.clone().shrink(corner, at(NARROW, height(blocks))), blocks)?;
            }
            Ok(())
        }))
    }

    fn draw_branch(&self, area: &Area, blocks: &[Block]) -> Drawn {
        for (heading, right) in self.headings.iter().zip(COLUMNS) {
            let (heading, place) = (SMALL.fit(heading, 88.0), at(right, HEADINGS - 20.0));
            area.draw_text(&heading, &lettering(SMALL, FAINT, HPos::Right), place)?;
        }
        rule(area, at(MARGIN, HEADINGS - 9.0), at(NARROW - MARGIN, HEADINGS - 9.0), GRID)?;
        let mut y = HEADINGS;
        for (index, block) in blocks.iter().enumerate() {
            if index > 0 {
                draw_arrow(area, y)?;
            }
            block.draw(area, y)?;
            y += block.height() + ARROW;
        }
        Ok(())
    }
}
