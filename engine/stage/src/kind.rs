//! Kinds with their types erased, so that a registry can hold them side by side.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use arbiter_artifacts::{Digest, Params, sorted};
use serde_json::Value;

use crate::placeholder::placeholder;
use crate::{
    Comparison, Context, Declaration, Flow, Origins, ParamProblem, Ports, Stage, StageError,
    closest,
};

/// A kind with its parameters set. The methods are those of [`Stage`].
pub trait Configured: Send + Sync {
    /// The parameters, with defaults filled in.
    fn params(&self) -> Params;
    /// See [`Stage::ports`].
    fn ports(&self) -> Ports;
    /// See [`Stage::flow`].
    fn flow(&self) -> Flow;
    /// See [`Stage::origins`]. A panic becomes an error.
    fn origins(&self, context: &Context) -> Result<Option<Origins>, StageError>;
    /// See [`Stage::programs`].
    fn programs(&self) -> Vec<&'static str>;
    /// See [`Stage::run`]. A panic becomes an error.
    fn run(&self, context: &Context) -> Result<(), StageError>;
    /// See [`Stage::segments`]. A panic becomes an error.
    fn segments(&self, context: &Context) -> Result<usize, StageError>;
    /// See [`Stage::check`]. A panic becomes an error.
    fn check(&self, context: &Context) -> Result<Vec<String>, StageError>;
    /// See [`Stage::compare`]. A panic becomes an error.
    fn compare(
        &self,
        port: &str,
        recorded: &Path,
        rerun: &Path,
    ) -> Result<Option<Comparison>, StageError>;
}

struct Erased<S>(S);

impl<S: Stage> Configured for Erased<S> {
    fn params(&self) -> Params {
        match serde_json::to_value(&self.0).map(sorted) {
            Ok(Value::Object(params)) => params.into_iter().collect(),
            // An incomplete key would make the cache lie.
            _ => panic!("the parameters of `{}` are not a struct", S::DECLARATION.name),
        }
    }

    fn ports(&self) -> Ports {
        self.0.ports()
    }

    fn flow(&self) -> Flow {
        self.0.flow()
    }

    fn origins(&self, context: &Context) -> Result<Option<Origins>, StageError> {
        StageError::contain(|| self.0.origins(context))
    }

    fn programs(&self) -> Vec<&'static str> {
        self.0.programs()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        match S::DECLARATION.unavailable {
            Some(reason) => Err(StageError::new(reason)),
            None => StageError::contain(|| self.0.run(context)),
        }
    }

    fn segments(&self, context: &Context) -> Result<usize, StageError> {
        StageError::contain(|| self.0.segments(context))
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        StageError::contain(|| self.0.check(context))
    }

    fn compare(
        &self,
        port: &str,
        recorded: &Path,
        rerun: &Path,
    ) -> Result<Option<Comparison>, StageError> {
        StageError::contain(|| self.0.compare(port, recorded, rerun))
    }
}

type Configure =
    dyn Fn(&Kind, &Params) -> Result<Arc<dyn Configured>, Vec<ParamProblem>> + Send + Sync;

/// A kind as a registry holds it.
pub struct Kind {
    declaration: Declaration,
    /// The identities of the other crates whose code it runs.
    extensions: BTreeSet<&'static str>,
    configure: Box<Configure>,
    ports: fn(Value) -> Option<Ports>,
    make_schema: fn() -> Value,
    schema: OnceLock<Value>,
}

impl Kind {
    /// The kind that `S` implements.
    pub fn of<S: Stage>() -> Self {
        Self::extended::<S>([], |_| {})
    }

    /// A kind that also runs code of crates that it does not depend on, as `train` runs each model
    /// family's. `attach` hands that code to each node, and `codes` are its identities.
    pub fn extended<S: Stage>(
        codes: impl IntoIterator<Item = &'static str>,
        attach: impl Fn(&mut S) + Send + Sync + 'static,
    ) -> Self {
        Self {
            declaration: S::DECLARATION,
            extensions: codes.into_iter().collect(),
            configure: Box::new(move |kind, params| configure(kind, params, &attach)),
            ports: |params| Some(serde_json::from_value::<S>(params).ok()?.ports()),
            make_schema: || schemars::schema_for!(S).to_value(),
            schema: OnceLock::new(),
        }
    }

    /// The same kind, as [`Declaration::with_backend`] leaves it.
    pub fn with_backend(self, backend: &'static str) -> Self {
        Self { declaration: self.declaration.with_backend(backend), ..self }
    }

    /// What is true of the kind whatever its parameters.
    pub fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    /// The identities of the sources that the kind runs: its own, and those of its extensions.
    pub fn sources(&self) -> BTreeSet<Digest> {
        let digest = |code: &&str| code.parse().unwrap_or_else(|_| Digest::of(code.as_bytes()));
        self.extensions.iter().chain([&self.declaration.code]).map(digest).collect()
    }

    /// The JSON Schema of the parameters, with their documentation.
    pub fn schema(&self) -> &Value {
        self.schema.get_or_init(self.make_schema)
    }

    /// The ports with the default parameters, for documentation. Required ones get placeholders
    /// such as `NAME`; the result is none if the kind's types refuse those.
    pub fn usual_ports(&self) -> Option<Ports> {
        (self.ports)(placeholder(self.schema()))
    }

    /// Sets the parameters, or lists what is wrong with them.
    pub fn configure(&self, params: &Params) -> Result<Arc<dyn Configured>, Vec<ParamProblem>> {
        (self.configure)(self, params)
    }

    /// Removes the parameters that the schema does not know, and reports them and the missing ones.
    fn name_problems(&self, params: &mut serde_json::Map<String, Value>) -> Vec<ParamProblem> {
        let (kind, schema) = (self.declaration.name, self.schema());
        let properties = schema["properties"].as_object();
        let known: Vec<&str> = properties.into_iter().flatten().map(|(k, _)| k.as_str()).collect();
        let (mut problems, mut meant) = (Vec::new(), Vec::new());
        params.retain(|name, _| {
            if known.contains(&name.as_str()) {
                return true;
            }
            let near = closest(name, known.iter().copied());
            let hint = match near {
                Some(near) => format!("did you mean `{near}`?"),
                None if known.is_empty() => "it takes no parameters".to_owned(),
                None => format!("its parameters are {}", known.join(", ")),
            };
            meant.extend(near);
            let message = format!("`{kind}` has no parameter `{name}`");
            problems.push(ParamProblem::new(name, message).with_hint(hint));
            false
        });
        for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            if !params.contains_key(name) && !meant.contains(&name) {
                let problem =
                    ParamProblem::new("", format!("`{kind}` needs the parameter `{name}`"));
                problems.push(problem.with_hint("add it under `with`"));
            }
        }
        problems
    }
}

fn configure<S: Stage>(
    kind: &Kind,
    params: &Params,
    attach: &dyn Fn(&mut S),
) -> Result<Arc<dyn Configured>, Vec<ParamProblem>> {
    let mut params: serde_json::Map<String, Value> = params.clone().into_iter().collect();
    let mut problems = kind.name_problems(&mut params);
    // serde stops at the first fault, so each faulty parameter is taken out and the rest tried again.
    loop {
        let error = match serde_path_to_error::deserialize::<_, S>(Value::Object(params.clone())) {
            Ok(mut stage) => {
                attach(&mut stage);
                problems.extend(stage.validate());
                return if problems.is_empty() {
                    Ok(Arc::new(Erased(stage)))
                } else {
                    Err(problems)
                };
            }
            Err(error) => error,
        };
        let path: Vec<String> =
            error.path().iter().map(|step| step.to_string().replace(['[', ']'], "")).collect();
        let cause = in_plain_words(&error.inner().to_string());
        if path.first().is_none_or(|name| params.remove(name).is_none()) {
            if problems.is_empty() {
                problems.push(ParamProblem::new("", cause));
            }
            return Err(problems);
        }
        problems.push(ParamProblem::new(
            path.join("."),
            format!("parameter `{}`: {cause}", error.path()),
        ));
    }
}

fn in_plain_words(message: &str) -> String {
    const WORDS: [(&str, &str); 9] = [
        ("expected u64", "expected a whole number, 0 or more"),
        ("expected u32", "expected a whole number from 0 to 4294967295"),
        ("expected usize", "expected a whole number, 0 or more"),
        ("expected i64", "expected a whole number"),
        ("expected f64", "expected a number"),
        ("expected f32", "expected a number"),
        ("expected a sequence", "expected a list"),
        ("unknown variant", "unknown choice"),
        ("unknown field", "unknown key"),
    ];
    WORDS.iter().fold(message.to_owned(), |message, (from, to)| message.replace(from, to))
}
