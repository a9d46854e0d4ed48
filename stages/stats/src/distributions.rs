//! The distributions that intervals and tests rest on.

/// The logarithm of the beta function.
fn ln_beta(a: f64, b: f64) -> f64 {
    libm::lgamma(a) + libm::lgamma(b) - libm::lgamma(a + b)
}

/// The continued fraction of the incomplete beta function, by Lentz's method. It converges quickly
/// for an `x` below the mean.
fn fraction(x: f64, a: f64, b: f64) -> f64 {
    let nonzero = |value: f64| if value.abs() < 1e-300 { 1e-300 } else { value };
    let (mut above, mut below) = (1.0, 1.0 / nonzero(1.0 - (a + b) * x / (a + 1.0)));
    let mut value = below;
    for m in (1..100_000).map(f64::from) {
        let before = value;
        let even = m * (b - m) * x / ((a + 2.0 * m - 1.0) * (a + 2.0 * m));
        let odd = -(a + m) * (a + b + m) * x / ((a + 2.0 * m) * (a + 2.0 * m + 1.0));
        for term in [even, odd] {
            below = 1.0 / nonzero(1.0 + term * below);
            above = nonzero(1.0 + term / above);
            value *= above * below;
        }
        if (value - before).abs() <= 1e-14 * value.abs() {
            break;
        }
    }
    value
}

/// The share of a beta distribution below `x`, and its density there times `x * (1 - x)`.
fn beta_at(x: f64, a: f64, b: f64) -> (f64, f64) {
    let front = libm::exp(a * libm::log(x) + b * libm::log1p(-x) - ln_beta(a, b));
    match x < (a + 1.0) / (a + b + 2.0) {
        true => (front * fraction(x, a, b) / a, front),
        false => (1.0 - front * fraction(1.0 - x, b, a) / b, front),
    }
}

/// The value below which `share` of the beta distribution with the shapes `a` and `b` lies.
pub(crate) fn beta_quantile(share: f64, a: f64, b: f64) -> f64 {
    let (mut low, mut high, mut x) = (0.0, 1.0, a / (a + b));
    // Newton's steps, or bisection where one would leave the bracket.
    for _ in 0..100 {
        let (below, front) = beta_at(x, a, b);
        *(if below < share { &mut low } else { &mut high }) = x;
        let step = (share - below) * x * (1.0 - x) / front;
        if step.abs() <= 1e-10 * x.min(1.0 - x) || high - low <= 1e-15 {
            break;
        }
        x = if low < x + step && x + step < high { x + step } else { (low + high) / 2.0 };
    }
    x
}

/// How far from 0 Student's t distribution holds `confidence` of its mass.
pub fn student_quantile(confidence: f64, degrees_of_freedom: f64) -> f64 {
    let share = beta_quantile(confidence, 0.5, degrees_of_freedom / 2.0);
    libm::sqrt(degrees_of_freedom * share / (1.0 - share))
}

/// The share of Student's t distribution that is further from 0 than `t`, on either side.
pub(crate) fn student_tails(t: f64, degrees_of_freedom: f64) -> f64 {
    beta_at(degrees_of_freedom / (degrees_of_freedom + t * t), degrees_of_freedom / 2.0, 0.5).0
}
