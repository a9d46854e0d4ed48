//! Each operation in burn's own tensor operations, as a reference that shares no code with the kernels.

use std::sync::Arc;

use arbiter_models::burn::tensor::ops::ConvOptions;
use arbiter_models::burn::tensor::{Bool, Device, Int, Tensor, TensorData, activation, module};
use arbiter_models::layers::operations::{
    Activation, RAYS, REACH, Rotation, Selection, SparseRows, Statistics, TAPS,
};

const SIDE: usize = 8;

fn upload<const D: usize>(values: Vec<f32>, shape: [usize; D], device: &Device) -> Tensor<D> {
    Tensor::from_data(TensorData::new(values, shape), device)
}

fn as_rows<const D: usize>(tensor: Tensor<D>) -> Tensor<2> {
    let (size, width) = (tensor.shape().num_elements(), width(&tensor));
    tensor.reshape([size / width, width])
}

/// `[groups, rows of a group, width]`.
fn as_groups<const D: usize>(tensor: Tensor<D>, groups: usize) -> Tensor<3> {
    let (size, width) = (tensor.shape().num_elements(), width(&tensor));
    tensor.reshape([groups, size / (groups * width), width])
}

pub fn linear<const D: usize>(
    input: Tensor<D>,
    weight: Tensor<2>,
    bias: Option<Tensor<1>>,
) -> Tensor<D> {
    let shape = with_width(&input, width(&weight));
    let product = as_rows(input).matmul(weight);
    match bias {
        Some(bias) => (product + bias.unsqueeze()).reshape(shape),
        None => product.reshape(shape),
    }
}

pub fn sparse_linear(input: SparseRows, weight: Tensor<2>, bias: Option<Tensor<1>>) -> Tensor<2> {
    let (rows, columns) = (input.rows().len(), weight.dims()[0]);
    let mut dense = vec![0.0; rows * columns];
    for (entries, row) in input.rows().zip(dense.chunks_exact_mut(columns)) {
        entries.iter().for_each(|&(column, value)| row[column as usize] += value);
    }
    linear(upload(dense, [rows, columns], &weight.device()), weight, bias)
}

pub fn selected_linear(
    input: Tensor<2>,
    weight: Tensor<2>,
    bias: Tensor<1>,
    selection: Selection,
) -> Tensor<2> {
    let (shape, device) = (with_width(&input, selection.most()), input.device());
    let (mut outputs, mut padded) = (vec![0; shape[0] * shape[1]], vec![true; shape[0] * shape[1]]);
    for (row, selected) in selection.rows().enumerate() {
        outputs[row * shape[1]..][..selected.len()].copy_from_slice(selected);
        padded[row * shape[1]..][..selected.len()].fill(false);
    }
    let outputs = Tensor::<2, Int>::from_data(TensorData::new(outputs, shape), &device);
    let padded = Tensor::<2, Bool>::from_data(TensorData::new(padded, shape), &device);
    let all = linear(input, weight.transpose(), Some(bias));
    all.gather(1, outputs).mask_fill(padded, Selection::PADDING)
}

pub fn gru_step(from_input: Tensor<2>, from_state: Tensor<2>, state: Tensor<2>) -> Tensor<2> {
    let width = width(&state);
    let gate = |gates: &Tensor<2>, index: usize| gates.clone().narrow(1, index * width, width);
    let [reset, update] = [0, 1]
        .map(|index| activation::sigmoid(gate(&from_input, index) + gate(&from_state, index)));
    let new = (gate(&from_input, 2) + reset * gate(&from_state, 2)).tanh();
    new.clone() + update * (state - new)
}

pub fn activate<const D: usize>(input: Tensor<D>, function: Activation) -> Tensor<D> {
    match function {
        Activation::Relu => activation::relu(input),
        Activation::Sigmoid => activation::sigmoid(input),
        Activation::Silu => activation::silu(input),
        Activation::Softplus => -activation::log_sigmoid(-input),
        Activation::Tanh => activation::tanh(input),
    }
}

pub fn gated_silu<const D: usize>(gate: Tensor<D>, value: Tensor<D>) -> Tensor<D> {
    activation::silu(gate) * value
}

pub fn gated_sum<const D: usize>(skip: Tensor<D>, branch: Tensor<D>, gate: Tensor<2>) -> Tensor<D> {
    let shape = skip.dims();
    skip + (as_groups(branch, shape[0]) * gate.unsqueeze_dim(1)).reshape(shape)
}

pub fn layer_norm<const D: usize>(
    input: Tensor<D>,
    scale: Tensor<2>,
    shift: Tensor<2>,
) -> Tensor<D> {
    let shape = input.dims();
    let input = as_groups(input, scale.dims()[0]);
    let centred = input.clone() - input.mean_dim(2);
    let deviation = (centred.clone().square().mean_dim(2) + EPSILON).sqrt();
    (centred / deviation * scale.unsqueeze_dim(1) + shift.unsqueeze_dim(1)).reshape(shape)
}

pub fn batch_norm<const D: usize>(
    input: Tensor<D>,
    [scale, shift]: [Tensor<1>; 2],
    given: Option<Statistics>,
    rectify: bool,
) -> (Tensor<D>, Statistics) {
    let shape = input.dims();
    let input = as_rows(input);
    let (mean, variance) = match given {
        Some(Statistics { mean, variance }) => (mean.unsqueeze(), variance.unsqueeze()),
        None => {
            let mean = input.clone().mean_dim(0);
            (mean.clone(), (input.clone() - mean).square().mean_dim(0))
        }
    };
    let factor = scale.unsqueeze() / (variance.clone() + EPSILON).sqrt();
    let output = ((input - mean.clone()) * factor + shift.unsqueeze()).reshape(shape);
    let [mean, variance] = [mean, variance].map(|row| row.detach().reshape([shape[D - 1]]));
    (if rectify { activation::relu(output) } else { output }, Statistics { mean, variance })
}

pub fn convolve(
    input: Tensor<3>,
    weight: Tensor<4>,
    bias: Option<Tensor<1>>,
    dilation: usize,
) -> Tensor<3> {
    let ([boards, squares, inputs], outputs) = (input.dims(), width(&weight));
    // Any wider dilation also leaves only the centre on the board, but would pad more.
    let dilation = [dilation.min(SIDE); 2];
    let planes = input.reshape([boards, SIDE, SIDE, inputs]).permute([0, 3, 1, 2]);
    let options = ConvOptions::new([1, 1], dilation, dilation, 1);
    let planes = module::conv2d(planes, weight.permute([3, 2, 0, 1]), bias, options);
    planes.permute([0, 2, 3, 1]).reshape([boards, squares, outputs])
}

pub fn spread(values: Tensor<3>, gates: Tensor<3>, weights: Tensor<2>) -> Tensor<3> {
    let (channels, window) = (width(&values), 2 * REACH + 1);
    let repeats = channels.div_ceil(width(&gates));
    let gates = Tensor::cat(vec![activation::sigmoid(gates); repeats], 2).narrow(2, 0, channels);
    let nearby = (0..TAPS).map(|tap| {
        look(values.clone(), [tap / window, tap % window].map(|at| at as isize - REACH as isize))
    });
    let brought = RAYS.into_iter().map(|step| {
        (1..SIDE).fold(values.zeros_like(), |brought, _| {
            look(values.clone() + gates.clone() * brought, step.map(|step| -step))
        })
    });
    nearby.chain(brought).enumerate().fold(values.zeros_like(), |sum, (row, term)| {
        sum + term * weights.clone().narrow(0, row, 1).unsqueeze()
    })
}

/// For each square, the one that is `up` ranks and `right` files from it, or zeros off the board.
fn look(boards: Tensor<3>, [up, right]: [isize; 2]) -> Tensor<3> {
    let (mut sources, mut present) = (Vec::new(), Vec::new());
    for square in 0..SIDE * SIDE {
        let moved = |at: usize, by| at.checked_add_signed(by).filter(|at| *at < SIDE);
        let source = moved(square / SIDE, up).zip(moved(square % SIDE, right));
        sources.push(source.map_or(square, |(rank, file)| rank * SIDE + file) as i32);
        present.push(f32::from(source.is_some()));
    }
    let device = boards.device();
    let sources = Tensor::<1, Int>::from_data(TensorData::new(sources, [SIDE * SIDE]), &device);
    boards.select(1, sources) * upload(present, [1, SIDE * SIDE, 1], &device)
}

pub fn summarise(input: Tensor<3>) -> Tensor<2> {
    Tensor::cat(vec![input.clone().mean_dim(1), input.max_dim(1)], 2).flatten(1, 2)
}

pub fn rotate(input: Tensor<3>, rotation: Arc<Rotation>) -> Tensor<3> {
    let [sequences, tokens, width] = input.dims();
    let [own, other] = rotation
        .factors()
        .map(|factors| upload(factors.to_vec(), [1, tokens, width], &input.device()));
    let swapped = input.clone().reshape([sequences, tokens, width / 2, 2]).flip([3]);
    input * own + swapped.reshape([sequences, tokens, width]) * other
}

pub fn attend(projections: [Tensor<3>; 3], heads: usize, bias: Option<Tensor<3>>) -> Tensor<3> {
    let [sequences, tokens, width] = projections[0].dims();
    let by_head = |tensor: Tensor<3>| {
        tensor.reshape([sequences, tokens, heads, width / heads]).swap_dims(1, 2)
    };
    let [queries, keys, values] = projections.map(by_head);
    let mut scores = queries.matmul(keys.swap_dims(2, 3)) / ((width / heads) as f32).sqrt();
    if let Some(bias) = bias {
        scores = scores + bias.unsqueeze();
    }
    softmax(scores).matmul(values).swap_dims(1, 2).reshape([sequences, tokens, width])
}

pub fn softmax<const D: usize>(logits: Tensor<D>) -> Tensor<D> {
    activation::softmax(logits, D - 1)
}

pub fn cross_entropy(logits: Tensor<2>, targets: &[u32], weights: &[f32]) -> Tensor<1> {
    let (shape, device) = ([targets.len(), 1], logits.device());
    let targets = Tensor::<2, Int>::from_data(TensorData::new(targets.to_vec(), shape), &device);
    let chosen = activation::log_softmax(logits, 1).gather(1, targets);
    -(chosen * upload(weights.to_vec(), shape, &device)).sum()
}

pub fn binary_cross_entropy(logits: Tensor<2>, targets: &[f32], weights: &[f32]) -> Tensor<1> {
    let [targets, weights] =
        [targets, weights].map(|values| upload(values.to_vec(), logits.dims(), &logits.device()));
    ((activate(logits.clone(), Activation::Softplus) - targets * logits) * weights).sum()
}

pub fn sum_of_squares(values: Tensor<2>, factor: f32) -> Tensor<1> {
    (values.clone() * values).sum().mul_scalar(factor)
}

pub fn weighted_sum(values: Tensor<2>, weights: &[f32]) -> Tensor<1> {
    (upload(weights.to_vec(), values.dims(), &values.device()) * values).sum()
}

pub fn add<const E: usize>(left: Tensor<3>, right: Tensor<E>) -> Tensor<3> {
    left + right.unsqueeze()
}

pub fn subtract<const E: usize>(left: Tensor<3>, right: Tensor<E>) -> Tensor<3> {
    left - right.unsqueeze()
}

pub fn multiply<const E: usize>(left: Tensor<3>, right: Tensor<E>) -> Tensor<3> {
    left * right.unsqueeze()
}

pub fn scale(input: Tensor<2>, factor: f32) -> Tensor<2> {
    input * factor
}

pub fn shift(input: Tensor<2>, term: f32) -> Tensor<2> {
    input + term
}

pub fn log(input: Tensor<2>) -> Tensor<2> {
    input.log()
}

pub fn columns(input: Tensor<3>, range: std::ops::Range<usize>) -> Tensor<3> {
    input.narrow(2, range.start, range.len())
}

/// Added to every variance, as PyTorch does by default.
const EPSILON: f32 = 1e-5;

fn width<const D: usize>(tensor: &Tensor<D>) -> usize {
    tensor.dims()[D - 1]
}

fn with_width<const D: usize>(tensor: &Tensor<D>, width: usize) -> [usize; D] {
    let mut shape = tensor.dims();
    shape[D - 1] = width;
    shape
}
