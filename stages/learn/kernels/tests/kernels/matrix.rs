//! A product has the bits of the textbook loop, whatever its shape and layout.

use arbiter_kernels::matrix::{Matrix, product};

use crate::{assert_bits, values};

fn transpose(values: &[f32], columns: usize) -> Vec<f32> {
    (0..columns).flat_map(|column| values.iter().skip(column).step_by(columns).copied()).collect()
}

fn check(rows: usize, depth: usize, columns: usize) {
    let (left, right) = (values(rows * depth, 1), values(depth * columns, 2));
    let (left_turned, right_turned) = (transpose(&left, depth), transpose(&right, columns));
    // An operand that starts on a cache line may be read where it lies.
    let mut shifted = vec![0.0_f32; right.len() + 16];
    let aligned = shifted.as_ptr().align_offset(64);
    shifted[aligned..][..right.len()].copy_from_slice(&right);
    for bias in [Vec::new(), values(columns, 3)] {
        let element = |index: usize| {
            let (row, column) = (index / columns, index % columns);
            let start = bias.get(column).copied().unwrap_or(0.0);
            (0..depth).fold(start, |sum, at| {
                left[row * depth + at].mul_add(right[at * columns + column], sum)
            })
        };
        let expected: Vec<f32> = (0..rows * columns).map(element).collect();
        let name = format!("{rows} × {depth} × {columns}");
        for left in [Matrix::new(&left, depth), Matrix::new(&left_turned, rows).transposed()] {
            for right in [
                Matrix::new(&shifted[aligned..][..right.len()], columns),
                Matrix::new(&right, columns),
                Matrix::new(&right_turned, depth).transposed(),
            ] {
                assert_bits(&name, [&expected], || [product(left, right, &bias)]);
            }
        }
    }
}

#[test]
fn every_edge_of_a_tile() {
    for rows in 1..=13 {
        for columns in [1, 7, 8, 9, 15, 16, 17, 24, 32, 33, 48, 49, 63, 64, 65, 80, 129] {
            for depth in [1, 2, 8, 11] {
                check(rows, depth, columns);
            }
        }
    }
}

#[test]
fn several_blocks_in_each_direction() {
    check(277, 61, 19);
    check(7, 1031, 21);
    check(9, 5, 1043);
    check(139, 197, 391);
    check(20, 397, 400);
    check(544, 211, 18);
}

#[test]
fn a_product_by_hand() {
    let (left, right) = ([1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]);
    let result = product(Matrix::new(&left, 2), Matrix::new(&right, 2), &[100.0, 200.0]);
    assert_eq!(result, [119.0, 222.0, 143.0, 250.0]);
}

#[test]
fn no_rows_give_no_rows() {
    assert!(product(Matrix::new(&[], 2), Matrix::new(&[0.0; 6], 3), &[]).is_empty());
}

#[test]
#[should_panic(expected = "do not fit")]
fn shapes_that_do_not_fit_are_refused() {
    product(Matrix::new(&[0.0; 6], 3), Matrix::new(&[0.0; 6], 3), &[]);
}
