//! What a script can call: Rhai's own functions, less the clock, files and the platform's maths.

use std::rc::Rc;

use rhai::packages::{
    ArithmeticPackage, BasicArrayPackage, BasicFnPackage, BasicIteratorPackage, BasicMapPackage,
    BasicMathPackage, BasicStringPackage, LogicPackage, MoreStringPackage, Package,
};
use rhai::{Array, Dynamic, Engine, EvalAltResult, ImmutableString, Map, OptimizationLevel};
use serde_json::Value;

use super::budget::Budget;

pub(super) type Outcome<T> = Result<T, Box<EvalAltResult>>;

/// The most bytes of text in one value, and the most items.
pub(super) const TEXT_LIMIT: usize = 1 << 20;
const ITEM_LIMIT: usize = 50_000;
pub(super) const TOO_LARGE: &str = "a value is past the limit of 1 MiB of text or 50,000 items";

pub(super) fn engine(budget: &Rc<Budget>) -> Engine {
    let mut engine = Engine::new_raw();
    // The language's core package is left out for its `sleep`.
    for package in [
        ArithmeticPackage::new().as_shared_module(),
        BasicArrayPackage::new().as_shared_module(),
        BasicFnPackage::new().as_shared_module(),
        BasicIteratorPackage::new().as_shared_module(),
        BasicMapPackage::new().as_shared_module(),
        BasicMathPackage::new().as_shared_module(),
        BasicStringPackage::new().as_shared_module(),
        LogicPackage::new().as_shared_module(),
        MoreStringPackage::new().as_shared_module(),
    ] {
        engine.register_global_module(package);
    }
    // Fast operators would bypass those registered here, and the optimiser runs code unmetered.
    engine.set_fast_operators(false).set_optimization_level(OptimizationLevel::None);
    engine.set_fail_on_invalid_map_property(true);
    engine.set_max_call_levels(64).set_max_expr_depths(64, 64);
    engine.set_max_string_size(TEXT_LIMIT);
    engine.set_max_array_size(ITEM_LIMIT).set_max_map_size(ITEM_LIMIT);
    engine.disable_symbol("eval");
    maths(&mut engine);
    division(&mut engine);
    comparisons(&mut engine);
    in_place(&mut engine);
    bounded(&mut engine, budget);
    engine.register_fn("parse_json", |text: &str| -> Outcome<Dynamic> {
        Ok(from_json(serde_json::from_str(text).map_err(|error| format!("not JSON: {error}"))?))
    });
    engine
}

fn from_json(value: Value) -> Dynamic {
    match value {
        Value::Null => Dynamic::UNIT,
        Value::Bool(truth) => truth.into(),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => whole.into(),
            None => number.as_f64().unwrap_or(f64::NAN).into(),
        },
        Value::String(text) => text.into(),
        Value::Array(items) => Dynamic::from_array(items.into_iter().map(from_json).collect()),
        Value::Object(fields) => {
            Dynamic::from_map(fields.into_iter().map(|it| (it.0.into(), from_json(it.1))).collect())
        }
    }
}

/// Replaces every function of Rhai's whose last bit depends on the platform.
fn maths(engine: &mut Engine) {
    macro_rules! of_one {
        ($($name:ident: $function:ident),*) => {$(
            engine.register_fn(stringify!($name), |x: f64| libm::$function(x));
            engine.register_fn(stringify!($name), |x: i64| libm::$function(x as f64));
        )*};
    }
    of_one!(sqrt: sqrt, exp: exp, ln: log, log: log10, log10: log10, log2: log2, erf: erf);
    of_one!(sin: sin, cos: cos, tan: tan, asin: asin, acos: acos, atan: atan, ln_1p: log1p);
    of_one!(sinh: sinh, cosh: cosh, tanh: tanh, asinh: asinh, acosh: acosh, atanh: atanh);
    let mut of_two = |name: &str, function: fn(f64, f64) -> f64| {
        engine.register_fn(name, move |x: f64, y: f64| function(x, y));
        engine.register_fn(name, move |x: f64, y: i64| function(x, y as f64));
        engine.register_fn(name, move |x: i64, y: f64| function(x as f64, y));
        // A whole number to a whole power stays whole.
        if name != "**" {
            engine.register_fn(name, move |x: i64, y: i64| function(x as f64, y as f64));
        }
    };
    of_two("**", libm::pow);
    of_two("atan", libm::atan2);
    of_two("hypot", libm::hypot);
    of_two("log", |x, base| libm::log(x) / libm::log(base));
    engine.register_fn("**=", |x: &mut f64, y: f64| *x = libm::pow(*x, y));
    engine.register_fn("**=", |x: &mut f64, y: i64| *x = libm::pow(*x, y as f64));
    // A column's type depends on its cells, so these take a number of either type.
    engine.register_fn("to_float", |x: f64| x).register_fn("to_float", |x: bool| f64::from(x));
    engine.register_fn("to_int", |x: i64| x).register_fn("to_int", |x: bool| i64::from(x));
    for name in ["round", "floor", "ceiling"] {
        engine.register_fn(name, |x: i64| x);
    }
}

/// Rhai drops the remainder of whole numbers, so that a metric would depend on whether a file has a
/// decimal point anywhere. A quotient without one stays whole, and can be an index.
fn division(engine: &mut Engine) {
    fn divide(x: i64, y: i64) -> Outcome<Dynamic> {
        match x.checked_rem(y) {
            Some(0) => Ok((x / y).into()),
            _ if y == 0 => Err(format!("Division by zero: {x} / 0").into()),
            _ => Ok((x as f64 / y as f64).into()),
        }
    }
    engine.register_fn("/", divide);
    engine.register_fn("/=", |x: &mut i64, y: i64| -> Outcome<()> {
        *x = divide(*x, y)?.as_int().map_err(|_| "`/=` leaves a remainder; write `x = x / y`")?;
        Ok(())
    });
}

/// In Rhai, values of different types are silently unequal and unordered. One `unknown` in a column
/// of numbers makes it text, and every row would then score as wrong.
fn comparisons(engine: &mut Engine) {
    const MIXED: &str = "it compares text with a number or a truth value; convert one, or list \
                         both columns under `text`";
    const EMPTY: &str = "it orders a number and an empty value; test for that first, with `== ()`";
    const TRUTH: &str = "it compares a truth value with a number; convert it with `to_int()`";
    macro_rules! refuse {
        ($operator:expr, $message:expr, $one:ty: $($other:ty),*) => {$(
            engine.register_fn($operator, |_: $one, _: $other| Outcome::<bool>::Err($message.into()));
            engine.register_fn($operator, |_: $other, _: $one| Outcome::<bool>::Err($message.into()));
        )*};
    }
    for operator in ["==", "!=", "<", "<=", ">", ">="] {
        refuse!(operator, MIXED, ImmutableString: i64, f64, bool);
        refuse!(operator, TRUTH, bool: i64, f64);
        if operator.starts_with(['<', '>']) {
            refuse!(operator, EMPTY, (): i64, f64);
        }
    }
    // It also compares fractions loosely, so that `1e-17 > 0` would be false.
    macro_rules! exactly {
        ($($operator:tt)*) => {$(
            engine.register_fn(stringify!($operator), |x: f64, y: f64| x $operator y);
            engine.register_fn(stringify!($operator), |x: f64, y: i64| x $operator (y as f64));
            engine.register_fn(stringify!($operator), |x: i64, y: f64| (x as f64) $operator y);
        )*};
    }
    exactly!(== != < <= > >=);
}

/// Rhai's forms of these change their value and return nothing, so that `a.trim() == b.trim()` would
/// hold for any two texts. These return the value too.
fn in_place(engine: &mut Engine) {
    engine.register_fn("trim", |text: &mut ImmutableString| {
        *text = text.trim().into();
        text.clone()
    });
    macro_rules! replacing {
        ($($old:ty, $new:ty;)*) => {$(
            engine.register_fn("replace", |text: &mut ImmutableString, old: $old, new: $new| {
                let (old, new) = (old.to_string(), new.to_string());
                if text.matches(&old).count() * new.len() > TEXT_LIMIT {
                    return Outcome::Err(TOO_LARGE.into());
                }
                *text = text.replace(&old, &new).into();
                Ok(text.clone())
            });
        )*};
    }
    replacing!(&str, &str; &str, char; char, &str; char, char;);
    engine.register_fn("reverse", |items: &mut Array| {
        items.reverse();
        items.clone()
    });
    engine.register_fn("sort", |items: &mut Array| -> Outcome<Array> {
        let number = |it: &Dynamic| it.as_float().or_else(|_| it.as_int().map(|x| x as f64)).ok();
        if items.iter().all(Dynamic::is_int) {
            items.sort_by_key(|it| it.as_int().ok());
        } else if let Some(numbers) = items.iter().map(number).collect::<Option<Vec<f64>>>() {
            let mut pairs = Vec::from_iter(numbers.into_iter().zip(items.drain(..)));
            pairs.sort_by(|one, other| one.0.total_cmp(&other.0));
            items.extend(pairs.into_iter().map(|pair| pair.1));
        } else if items.iter().all(|it| it.is_string() || it.is_char() || it.is_bool()) {
            items.sort_by_cached_key(Dynamic::to_string);
        } else {
            return Err("`sort` takes a list of numbers, or one of texts".into());
        }
        Ok(items.clone())
    });
}

/// Replaces the functions that could fill the memory within one operation.
fn bounded(engine: &mut Engine, budget: &Rc<Budget>) {
    let budget = budget.clone();
    engine.register_fn(
        "pad",
        move |items: &mut Array, length: i64, item: Dynamic| -> Outcome<()> {
            if length > ITEM_LIMIT as i64 {
                return Err(TOO_LARGE.into());
            }
            while (items.len() as i64) < length {
                budget.spend(0)?;
                items.push(item.clone());
            }
            Ok(())
        },
    );
    engine.register_fn("to_json", |_: &mut Map| Outcome::<()>::Err("there is no `to_json`".into()));
}
