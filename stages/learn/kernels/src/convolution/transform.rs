//! Applies a small constant matrix to both sides of a square grid, for many channels at once.
#![allow(unsafe_code)]

use std::array::from_fn;

use crate::vector::{Arithmetic, Vector};

/// Not an `Option`, so that a grid's addresses can be computed as vectors.
const OFF_BOARD: usize = usize::MAX;

/// Where each cell of a square grid starts in a slice, unless it lies off the board.
pub(super) struct Grid<const SIZE: usize> {
    starts: [[usize; SIZE]; SIZE],
    last: usize,
}

impl<const SIZE: usize> Grid<SIZE> {
    pub(super) fn new(start: impl Fn(usize, usize) -> Option<usize>) -> Self {
        let starts: [[_; SIZE]; SIZE] = from_fn(|row| from_fn(|column| start(row, column)));
        let last = starts.as_flattened().iter().flatten().copied().max().unwrap_or(0);
        Self { starts: starts.map(|row| row.map(|start| start.unwrap_or(OFF_BOARD))), last }
    }

    /// Cells that follow each other `stride` values apart.
    pub(super) fn evenly(stride: usize) -> Self {
        Self::new(|row, column| Some((row * SIZE + column) * stride))
    }

    #[inline(always)]
    fn addresses(&self, first: *mut f32, off_board: *mut f32) -> [[*mut f32; SIZE]; SIZE] {
        let mut addresses = [[off_board; SIZE]; SIZE];
        for (address, start) in
            addresses.as_flattened_mut().iter_mut().zip(self.starts.as_flattened())
        {
            *address = if *start == OFF_BOARD { off_board } else { first.wrapping_add(*start) };
        }
        addresses
    }
}

/// Channels transformed at a time.
const RUN: usize = 128;

/// Writes `map × source × mapᵀ` to the target's cells, or adds it if `ADD`, for each of `width`
/// channels. Off the board, the source is zero and the result is dropped.
///
/// `map` must be a constant, so that its zeros cost nothing.
#[inline(always)]
pub(super) fn transform<V: Vector, const ADD: bool, const FROM: usize, const TO: usize>(
    map: &[[f32; FROM]; TO],
    (source, source_grid): (&[f32], &Grid<FROM>),
    (target, target_grid): (&mut [f32], &Grid<TO>),
    width: usize,
) {
    static ZEROS: [f32; RUN] = [0.0; RUN];
    assert!(source_grid.last + width <= source.len() && target_grid.last + width <= target.len());
    let mut dropped = [0.0; RUN];
    for first in (0..width).step_by(RUN) {
        let from =
            source_grid.addresses(source[first..].as_ptr().cast_mut(), ZEROS.as_ptr().cast_mut());
        let to = target_grid.addresses(target[first..].as_mut_ptr(), dropped.as_mut_ptr());
        let (whole, rest) = (RUN.min(width - first) / V::LANES, RUN.min(width - first) % V::LANES);
        // SAFETY: every cell has `width` values, as checked above, and each stand-in has a whole run.
        unsafe {
            for index in 0..whole {
                transform_lanes::<V, ADD, FROM, TO>(map, &from, &to, index * V::LANES, V::LANES);
            }
            if rest > 0 {
                transform_lanes::<V, ADD, FROM, TO>(map, &from, &to, whole * V::LANES, rest);
            }
        }
    }
}

/// # Safety
/// `count` values from `at` on must be readable at every address, and writable at those of `target`.
#[inline(always)]
unsafe fn transform_lanes<V: Vector, const ADD: bool, const FROM: usize, const TO: usize>(
    map: &[[f32; FROM]; TO],
    source: &[[*mut f32; FROM]; FROM],
    target: &[[*mut f32; TO]; TO],
    at: usize,
    count: usize,
) {
    // SAFETY: the caller vouches for every access.
    unsafe {
        let mut half = [[V::zero(); TO]; FROM];
        for (half, cells) in half.iter_mut().zip(source) {
            let mut row = [V::zero(); FROM];
            for (vector, cell) in row.iter_mut().zip(cells) {
                *vector = V::read(cell.add(at), count, 0.0);
            }
            *half = apply(map, row);
        }
        for index in 0..TO {
            let mut column = [V::zero(); FROM];
            for (vector, half) in column.iter_mut().zip(&half) {
                *vector = half[index];
            }
            for (&vector, cells) in apply(map, column).iter().zip(target) {
                let cell = cells[index].add(at);
                let vector = if ADD { vector + V::read(cell, count, 0.0) } else { vector };
                vector.write(cell, count);
            }
        }
    }
}

#[inline(always)]
pub(super) fn apply<V: Arithmetic, const FROM: usize, const TO: usize>(
    map: &[[f32; FROM]; TO],
    vectors: [V; FROM],
) -> [V; TO] {
    // Adding to minus zero changes nothing, so the compiler can drop each sum's first addition.
    let mut sums = [V::splat(-0.0); TO];
    for to in 0..TO {
        for from in 0..FROM {
            if map[to][from] != 0.0 {
                sums[to] = vectors[from].mul_add(V::splat(map[to][from]), sums[to]);
            }
        }
    }
    sums
}
