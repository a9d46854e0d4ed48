//! Prints the element-wise formulas as WGSL, by running them on symbols in place of numbers.

use std::array::from_fn;
use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Sub};

use crate::activation::{self, Activation};
use crate::vector::{Arithmetic, Functions, ROOT_OF_HALF, Scalar, ln};
use crate::wide::Wide;
use crate::{convolution, gru, loss, optimiser, spread};

thread_local! {
    /// The expression of each symbol so far.
    static EXPRESSIONS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Copy)]
struct Symbol(usize);

impl Symbol {
    fn new(expression: String) -> Self {
        EXPRESSIONS.with_borrow_mut(|all| {
            all.push(expression);
            Self(all.len() - 1)
        })
    }

    fn call(function: &str, arguments: &[Self]) -> Self {
        Self::new(format!("{function}({})", list(arguments)))
    }
}

fn list(symbols: &[Symbol]) -> String {
    Vec::from_iter(symbols.iter().map(|symbol| format!("t{}", symbol.0))).join(", ")
}

macro_rules! operator {
    ($name:ident, $method:ident) => {
        impl $name for Symbol {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self::call(stringify!($method), &[self, other])
            }
        }
    };
}
operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);
operator!(Div, div);

impl Arithmetic for Symbol {
    fn splat(value: f32) -> Self {
        Self::new(format!("number({:#x}u)", value.to_bits()))
    }

    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self::call("mad", &[self, factor, addend])
    }

    fn max(self, other: Self) -> Self {
        Self::call("greater", &[self, other])
    }

    fn minus_magnitude(self) -> Self {
        Self::call("minus_magnitude", &[self])
    }

    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self::call("if_less", &[self, other, then, otherwise])
    }

    fn low_bits_as_exponent(self) -> Self {
        Self::new(format!("number(bits(t{}) << 23u)", self.0))
    }
}

impl Scalar for Symbol {
    fn root(self) -> Self {
        Self::call("root", &[self])
    }

    fn fraction_and_power(self) -> [Self; 2] {
        let bits = format!("(bits(t{}) - {ROOT_OF_HALF}u)", self.0);
        let fraction = format!("number(({bits} & 0x7fffffu) + {ROOT_OF_HALF}u)");
        [fraction, format!("f32(bitcast<i32>{bits} >> 23u)")].map(Self::new)
    }
}

/// A function of `N` numbers, which returns one or an array. If it has several `variants`, a first
/// argument chooses among them.
fn variants<const N: usize, const M: usize>(
    name: &str,
    variants: usize,
    formula: impl Fn(usize, [Symbol; N]) -> [Symbol; M],
) -> String {
    let mut arguments = Vec::from_iter((0..N).map(|at| format!("a{at}: f32")));
    if variants > 1 {
        arguments.insert(0, "variant: u32".to_owned());
    }
    let result = if M == 1 { "f32".to_owned() } else { format!("array<f32, {M}>") };
    let mut text = format!("fn {name}({}) -> {result} {{\n", arguments.join(", "));
    for variant in 0..variants {
        let results = list(&formula(variant, from_fn(|at| Symbol::new(format!("a{at}")))));
        let lines = EXPRESSIONS.take().into_iter().enumerate();
        let lines = String::from_iter(lines.map(|(at, value)| format!("let t{at} = {value};\n")));
        let body = format!("{lines}return {result}({results});\n");
        let is_last = variant + 1 == variants;
        text += &if is_last { body } else { format!("if variant == {variant}u {{\n{body}}}\n") };
    }
    text + "}\n"
}

fn function<const N: usize, const M: usize>(
    name: &str,
    formula: impl Fn([Symbol; N]) -> [Symbol; M],
) -> String {
    variants(name, 1, |_, arguments| formula(arguments))
}

/// The formulas as functions, and the constant `RAYS`.
///
/// They call `add`, `sub`, `mul`, `div`, `mad`, `root`, `greater`, `if_less` and `minus_magnitude`,
/// and `bits` and `number` to convert to and from `u32`. The caller defines those. A wide number is
/// two arguments. The variants of `winograd` are the maps of the input, the weight and the output,
/// each followed by its transpose.
pub fn formulas() -> String {
    let wide = |high, low| Wide::<Symbol> { high, low };
    let both = |wide: Wide<Symbol>| [wide.high, wide.low];
    let activations = Activation::ALL;
    let rays = spread::RAYS.map(|[rank, file]| format!("vec2i({rank}, {file})"));
    [
        format!("const RAYS = array({});\n", rays.join(", ")),
        function("exponential", |[x]| [x.exp()]),
        function("ln", |[x]| [ln(x)]),
        variants("activation", activations.len(), |at, [x]| [activations[at].value(x)]),
        variants("activation_slope", activations.len(), |at, [x]| [activations[at].slope(x)]),
        function("gated_silu", |[gate, value]| [activation::gated(gate, value)]),
        function("gated_silu_backward", |[gradient, gate, value]| {
            activation::gated_slopes(gradient, gate, value)
        }),
        function("gru_next", |[a, b, c, d, e, f, state]| [gru::next([a, b, c], [d, e, f], state)]),
        function("gru_slopes", |[a, b, c, d, e, f, state, gradient]| {
            gru::slopes([a, b, c], [d, e, f], state, gradient)
        }),
        variants("winograd", 6, convolution::apply_map),
        function("surprise", |[weight, logit, greatest, sum]| {
            both(loss::surprise(weight, logit, [greatest, sum]))
        }),
        function("binary_cross_entropy", |[logit, target, weight]| {
            loss::binary_term(logit, target, weight)
        }),
        function("wide_add", |[a, b, c, d]| both(wide(a, b) + wide(c, d))),
        function("wide_times", |[a, b, factor]| [wide(a, b).times(factor).high]),
        function("clipped", |[a, b, c, d, clip]| optimiser::clipped(wide(a, b), wide(c, d), clip)),
        function("trust", |[a, b, c, d]| [optimiser::trust(wide(a, b), wide(c, d))]),
        function("advanced", |[a, b, c, d, scale, constants @ ..]: [Symbol; 14]| {
            optimiser::advanced([a, b, c, d], scale, constants)
        }),
    ]
    .concat()
}
