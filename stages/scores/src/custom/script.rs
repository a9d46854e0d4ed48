//! A stranger's script, compiled and called within its budget.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::rc::Rc;

use arbiter_artifacts::{printable, shortened};
use arbiter_stage::{Progress, StageError};
use rhai::{AST, Dynamic, Engine, EvalAltResult, Map, Scope};

use super::budget::Budget;
use super::library::{self, Outcome, TOO_LARGE};
use super::patterns;
use super::results::Results;
use super::signs::negated_power;

const PORT: &str = "`script`";
const SCRIPT_LIMIT: u64 = 256 << 10;
/// Values nest as deeply as their size allows, and Rhai copies and drops them by recursion. Only
/// the part that is used takes memory.
const STACK: usize = 256 << 20;
/// Rhai drops the line of an error that ends a script outright. So for this many operations past a
/// limit, only reading a variable fails, which keeps the line.
const GRACE: u32 = 32;
/// How many calls are made between reports of progress.
const BATCH: usize = 1024;

/// A function that a script defines.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Function {
    Score,
    Finish,
}

impl Function {
    fn signature(self) -> (&'static str, usize) {
        if self == Self::Score { ("score", 2) } else { ("finish", 1) }
    }

    /// The loop is in Rhai because each call from outside would look up every operator anew.
    fn driver(self) -> String {
        let (name, count) = self.signature();
        let arguments = Vec::from_iter((0..count).map(|it| format!("calls.next_argument({it})")));
        let call = format!("{name}({})", arguments.join(", "));
        format!("while calls.start_next() {{ let returned = {call}; calls.keep_next(returned); }}")
    }
}

/// The calls of one function, as the driver sees them.
struct Calls {
    function: Function,
    count: usize,
    /// How many have returned, and at how many the driver stops.
    done: Cell<usize>,
    end: Cell<usize>,
    /// Gives one argument of one call.
    argument: Box<dyn Fn(usize, usize) -> Map>,
    results: RefCell<Results>,
    /// What is wrong with the last value returned.
    fault: RefCell<Option<String>>,
}

fn register_calls(engine: &mut Engine, budget: &Rc<Budget>) {
    let its = budget.clone();
    engine.register_fn("start_next", move |calls: &mut Rc<Calls>| {
        let goes_on = calls.done.get() < calls.end.get() && calls.fault.borrow().is_none();
        if goes_on {
            its.start_call(calls.count);
        }
        goes_on
    });
    engine.register_fn("next_argument", |calls: &mut Rc<Calls>, place: i64| {
        (calls.argument)(calls.done.get(), place as usize)
    });
    let its = budget.clone();
    engine.register_fn("keep_next", move |calls: &mut Rc<Calls>, returned: Dynamic| {
        let is_finite = calls.function == Function::Score;
        match its.apart(|| calls.results.borrow_mut().add(&returned, calls.count, is_finite)).0 {
            Ok(()) => calls.done.set(calls.done.get() + 1),
            Err(fault) => *calls.fault.borrow_mut() = Some(fault),
        }
    });
}

pub(super) struct Script {
    engine: Engine,
    functions: AST,
    pub budget: Rc<Budget>,
}

fn read(path: &Path) -> Result<String, StageError> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(SCRIPT_LIMIT + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > SCRIPT_LIMIT {
        return Err(StageError::new("it is longer than the limit of 256 KiB"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        _ => Err(StageError::new("it is not UTF-8").with_hint("save it as UTF-8")),
    }
}

impl Script {
    /// Does `work` with the script, on a thread of its own.
    pub fn with<T: Send>(
        path: &Path,
        work: impl FnOnce(&Self) -> Result<T, StageError> + Send,
    ) -> Result<T, StageError> {
        let text = read(path).map_err(|error| error.at(PORT))?;
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK);
            let thread = thread.spawn_scoped(scope, || work(&Self::new(&text)?))?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Runs the statements outside functions once. Their variables are then constants everywhere,
    /// so no row's score can depend on the rows before it.
    fn new(text: &str) -> Result<Self, StageError> {
        if let Some(line) = negated_power(text) {
            return Err(StageError::new(format!(
                "{PORT}, line {line}: a power follows a minus sign"
            ))
            .with_hint("write `-(x ** 2)` or `(-x) ** 2`, whichever you mean"));
        }
        let budget = Rc::new(Budget::new());
        let constants = Rc::new(RefCell::new(BTreeMap::<String, Dynamic>::new()));
        let (script, _) = budget.apart(|| {
            let mut engine = library::engine(&budget);
            patterns::register(&mut engine, &budget);
            register_calls(&mut engine, &budget);
            let its = budget.clone();
            engine.on_progress(move |_| {
                its.spend(0).err().and(its.passed()).filter(|it| it.1 >= GRACE).map(|_| ().into())
            });
            let (its, constants) = (budget.clone(), constants.clone());
            engine.on_var(move |name, place, context| match its.passed() {
                Some((limit, _)) => Err(limit.into()),
                None if place > 0 || context.scope().contains(name) => Ok(None),
                None => Ok(constants.borrow().get(name).cloned()),
            });
            Outcome::Ok(Self { functions: engine.compile(text)?, engine, budget: budget.clone() })
        });
        let mut script = script.map_err(|error| explain(&error, &budget, PORT))?;
        let mut scope = Scope::new();
        let outcome = script.engine.run_ast_with_scope(&mut scope, &script.functions);
        script.verdict(outcome, || PORT.to_owned())?;
        let variables = scope.iter_raw().map(|it| (it.0.to_owned(), it.2.flatten_clone()));
        constants.borrow_mut().extend(variables);
        script.functions.clear_statements();
        let is_misfit = |(name, count)| {
            script.functions.iter_functions().any(|it| it.name == name && it.params.len() != count)
        };
        if !script.has(Function::Score) {
            return Err(StageError::new("`script` has no function `score(truth, prediction)`"));
        } else if !script.has(Function::Finish) && is_misfit(Function::Finish.signature()) {
            return Err(StageError::new(
                "in `script`, `finish` must take one map: `finish(means)`",
            ));
        }
        Ok(script)
    }

    pub fn has(&self, function: Function) -> bool {
        self.functions.iter_functions().any(|it| (it.name, it.params.len()) == function.signature())
    }

    /// A script can catch the error of a limit, so that is looked at even after a success.
    fn verdict(&self, outcome: Outcome<()>, place: impl Fn() -> String) -> Result<(), StageError> {
        let outcome =
            outcome.and_then(|()| self.budget.passed().map_or(Ok(()), |it| Err(it.0.into())));
        outcome.map_err(|error| explain(&error, &self.budget, &place()))
    }

    /// Calls `function` so many times. `argument` gives each call's arguments by their place, and
    /// `about` says in an error what a call was for.
    pub fn call(
        &self,
        function: Function,
        count: usize,
        argument: Box<dyn Fn(usize, usize) -> Map>,
        about: impl Fn(usize) -> String,
        monitor: &dyn Progress,
    ) -> Result<Results, StageError> {
        let driver = self.engine.compile(function.driver()).expect("it is valid Rhai");
        let program = self.functions.merge(&driver);
        let (done, end, results, fault) = Default::default();
        let calls = Rc::new(Calls { function, count, done, end, argument, results, fault });
        let place = || {
            let (name, about) = (function.signature().0, about(calls.done.get().min(count - 1)));
            format!("`{name}` of `script`, {about}")
        };
        while calls.end.get() < count {
            calls.end.set(count.min(calls.end.get() + BATCH));
            let mut scope = Scope::new();
            scope.push("calls", calls.clone());
            self.verdict(self.engine.run_ast_with_scope(&mut scope, &program), place)?;
            if calls.done.get() != calls.end.get() {
                let fault = calls.fault.take().unwrap_or_else(|| "it was not called".to_owned());
                return Err(StageError::new(fault).at(place()));
            }
            self.budget.apart(|| monitor.progress(calls.done.get() as u64, count as u64));
            if monitor.interrupted() {
                return Err(StageError::Interrupted);
            }
        }
        let results = calls.results.take();
        // The arguments were never counted as the script's.
        self.budget.apart(|| drop(calls));
        Ok(results)
    }
}

/// The innermost error, with its line if Rhai has kept that.
fn explain(error: &EvalAltResult, budget: &Budget, place: &str) -> StageError {
    let (mut inner, mut line) = (error, None);
    // In a call, the outermost line is the driver's.
    if place == PORT {
        line = error.position().line();
    }
    while let EvalAltResult::ErrorInFunctionCall(_, _, cause, _) = inner {
        inner = cause;
        line = inner.position().line().or(line);
    }
    let message = match (budget.passed(), inner) {
        (Some((limit, _)), _) => limit.to_owned(),
        (_, EvalAltResult::ErrorDataTooLarge(..)) => TOO_LARGE.to_owned(),
        (_, EvalAltResult::ErrorStackOverflow(_)) => "calls nest past the limit of 64".to_owned(),
        (_, EvalAltResult::ErrorPropertyNotFound(name, _)) => {
            format!("there is no column or key `{name}`")
        }
        (_, EvalAltResult::ErrorRuntime(thrown, _)) if thrown.is_string() || thrown.is_int() => {
            thrown.to_string()
        }
        (_, EvalAltResult::ErrorRuntime(thrown, _)) => format!("it throws {}", thrown.type_name()),
        _ => {
            let message = inner.to_string();
            message.rsplit_once(" (line ").map_or(&*message, |it| it.0).to_owned()
        }
    };
    let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
    let error = StageError::new(format!("{place}{line}: {}", printable(&shortened(&message, 300))));
    match inner {
        EvalAltResult::ErrorFunctionNotFound(call, _)
            if call.contains("(()") || call.contains(" ())") =>
        {
            error.with_hint(
                "an empty cell is `()`; give it a value, as in `prediction.answer ?? \"\"`",
            )
        }
        _ => error,
    }
}
