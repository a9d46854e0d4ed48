//! Compiles a plan into a graph of nodes. It reads no file and runs nothing, so the audit uses it on
//! a stranger's plan.

mod graph;
mod lock;
pub mod syntax;

pub use graph::{
    Command, CompileOptions, Edge, FOR_PEOPLE, Graph, Node, Outside, Resources, Slot,
    UnknownTarget, Vertex, Wire, Work, compile, default_params, file_name,
};
pub use lock::{Lock, LockedNode};
pub use syntax::fields::parse_duration;
pub use syntax::limits::PLAN_BYTES;
pub use syntax::problems::{Problem, Problems};
pub use syntax::request::Request;
pub use syntax::schema::plan_schema;
