//! A game as a GIF, in which each frame holds only the pixels that change.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use arbiter_report::pixels;
use arbiter_stage::{Context, StageError};
use gif::{DisposalMethod, Encoder, EncodingError, Frame, Repeat};
use resvg::tiny_skia::Pixmap;

use super::card::Card;

/// How long a frame stays, in hundredths of a second.
const MOVE_DELAY: u16 = 70;
const FINAL_DELAY: u16 = 400;
/// The palette's entry for a pixel that stays as it was.
const UNCHANGED: u8 = 0;

type Colour = [u8; 4];

/// Writes the first `frames` pictures of a card, to be repeated for ever.
pub fn write(card: &Card, frames: usize, path: &Path, context: &Context) -> Result<(), StageError> {
    let failed = |error: EncodingError| StageError::new(format!("cannot write the GIF: {error}"));
    let mut shown = pixels(&card.svg(0), 1.0)?;
    let (width, height) = (shown.width() as u16, shown.height() as u16);
    let mut encoder = Encoder::new(Vec::new(), width, height, &[]).map_err(failed)?;
    encoder.set_repeat(Repeat::Infinite).map_err(failed)?;
    for ply in 0..frames {
        context.advance(ply as u64, frames as u64)?;
        let mut frame = if ply == 0 {
            frame(&changes(None, &shown))
        } else {
            let before = std::mem::replace(&mut shown, pixels(&card.svg(ply), 1.0)?);
            frame(&changes(Some(&before), &shown))
        };
        frame.delay = if ply + 1 == frames { FINAL_DELAY } else { MOVE_DELAY };
        encoder.write_frame(&frame).map_err(failed)?;
    }
    Ok(std::fs::write(path, encoder.into_inner().map_err(failed)?)?)
}

/// Neighbouring pixels of one row that change to the same colour.
struct Run {
    x: usize,
    y: usize,
    length: usize,
    colour: Colour,
}

/// The pixels of `after` that are not those of `before`, from the top.
fn changes(before: Option<&Pixmap>, after: &Pixmap) -> Vec<Run> {
    /// So many pixels are compared at once, since most stretches stay as they are.
    const STRETCH: usize = 16;
    let (width, mut runs) = (after.width() as usize, Vec::<Run>::new());
    let old: Option<&[Colour]> = before.map(|before| before.data().as_chunks().0);
    for (index, stretch) in after.data().as_chunks::<4>().0.chunks(STRETCH).enumerate() {
        let start = index * STRETCH;
        if old.is_some_and(|old| old[start..].as_flattened().starts_with(stretch.as_flattened())) {
            continue;
        }
        for (at, colour) in (start..).zip(stretch.iter().copied()) {
            let (x, y) = (at % width, at / width);
            match runs.last_mut() {
                _ if old.is_some_and(|old| old[at] == colour) => {}
                Some(run) if (run.x + run.length, run.y, run.colour) == (x, y, colour) => {
                    run.length += 1;
                }
                _ => runs.push(Run { x, y, length: 1, colour }),
            }
        }
    }
    runs
}

/// The smallest frame that holds the runs. With none it is one transparent pixel.
fn frame(runs: &[Run]) -> Frame<'static> {
    let left = runs.iter().map(|run| run.x).min().unwrap_or(0);
    let width = runs.iter().map(|run| run.x + run.length).max().unwrap_or(1) - left;
    let top = runs.first().map_or(0, |run| run.y);
    let height = runs.last().map_or(0, |run| run.y) + 1 - top;
    let (palette, entries) = palette(runs);
    let mut indices = vec![UNCHANGED; width * height];
    for run in runs {
        indices[(run.y - top) * width + run.x - left..][..run.length].fill(entries[&run.colour]);
    }
    Frame {
        left: left as u16,
        top: top as u16,
        dispose: DisposalMethod::Keep,
        ..Frame::from_palette_pixels(width as u16, height as u16, indices, palette, Some(UNCHANGED))
    }
}

/// The 255 most frequent colours, and the nearest entry for every colour. The squares and the pieces
/// thus keep their exact colours; a learned palette would tint each changed square differently.
fn palette(runs: &[Run]) -> (Vec<u8>, BTreeMap<Colour, u8>) {
    let mut counts = BTreeMap::<Colour, usize>::new();
    for run in runs {
        *counts.entry(run.colour).or_default() += run.length;
    }
    let mut colours: Vec<(Colour, usize)> = counts.into_iter().collect();
    colours.sort_by_key(|(_, count)| Reverse(*count));
    let kept = &colours[..colours.len().min(255)];
    let entry = |(rank, (colour, _)): (usize, &(Colour, usize))| {
        let distance = |other: &usize| -> u32 {
            (0..3).map(|at| u32::from(colour[at].abs_diff(kept[*other].0[at])).pow(2)).sum()
        };
        let nearest =
            if rank < kept.len() { Some(rank) } else { (0..kept.len()).min_by_key(distance) };
        (*colour, nearest.map_or(UNCHANGED, |rank| rank as u8 + 1))
    };
    let channels = kept.iter().flat_map(|([red, green, blue, _], _)| [*red, *green, *blue]);
    (
        [255; 3].into_iter().chain(channels).collect(),
        colours.iter().enumerate().map(entry).collect(),
    )
}
