//! The one harness for tests of kinds. It runs a node without the engine, and panics on whatever a
//! test does not expect.
//!
//! ```text
//! let lab = Lab::new(arbiter_tables::kinds());
//! let node = lab.node("table.read", json!({})).given("file", "a;b\n5;x\n").run();
//! assert_eq!(node.cells::<i64>("table", "a"), [5]);
//! ```

mod assertions;
mod folder;
mod node;

use std::path::PathBuf;
use std::sync::Arc;

use arbiter_artifacts::table::Table;
use arbiter_stage::{Configured, Kind, ParamProblem, StageError};
pub use assertions::{assert_close, assert_near, assert_says, refused};
use folder::Folder;
pub use node::Node;
use serde_json::Value;

/// Some kinds, and a temporary folder that lasts as long as the lab or any of its nodes.
#[derive(Default)]
pub struct Lab {
    kinds: Vec<Kind>,
    folder: Arc<Folder>,
}

impl Lab {
    /// A lab with these kinds.
    pub fn new(kinds: impl IntoIterator<Item = Kind>) -> Self {
        Self { kinds: kinds.into_iter().collect(), ..Self::default() }
    }

    /// A path that nothing uses yet.
    pub fn fresh(&self) -> PathBuf {
        self.folder.fresh()
    }

    /// A file whose name says nothing of its format.
    pub fn file(&self, bytes: impl AsRef<[u8]>) -> PathBuf {
        self.folder.file(bytes.as_ref())
    }

    /// A Parquet file.
    pub fn table(&self, table: &Table) -> PathBuf {
        self.folder.table(table)
    }

    /// The kind with the parameters in a JSON object.
    pub fn configure(
        &self,
        kind: &str,
        params: Value,
    ) -> Result<Arc<dyn Configured>, Vec<ParamProblem>> {
        let found = self.kinds.iter().find(|it| it.declaration().name == kind);
        let found = found.unwrap_or_else(|| panic!("the lab has no kind `{kind}`"));
        found.configure(&serde_json::from_value(params).unwrap())
    }

    /// A node that has not run.
    #[track_caller]
    pub fn node(&self, kind: &str, params: Value) -> Node {
        self.try_node(kind, params).unwrap()
    }

    /// The same, or the problems with its parameters as one error.
    pub fn try_node(&self, kind: &str, params: Value) -> Result<Node, StageError> {
        let stage = self.configure(kind, params);
        let stage = stage.map_err(|problems| StageError::new(format!("{problems:?}")))?;
        Ok(Node::new(kind, stage, self.folder.clone()))
    }
}
