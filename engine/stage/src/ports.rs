//! What a node reads and writes.

use arbiter_artifacts::PortType;

/// What a node reads and writes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ports {
    /// The named inputs.
    pub inputs: Vec<InputPort>,
    /// If set, the plan also wires one or more ports of this type under names of its own choice,
    /// each through `in` or `gather`.
    pub open: Option<PortType>,
    /// The outputs.
    pub outputs: Vec<OutputPort>,
}

/// One thing that a node reads.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputPort {
    /// Its name under `in` or `gather`.
    pub name: String,
    /// What it takes. A `Table` port takes any table, and a `File` port takes anything. Every port
    /// also takes a plan's input or a command's output, whose content only the kind can judge.
    pub port_type: PortType,
    /// Whether the plan must wire it.
    pub required: bool,
    /// Whether it may be wired through `gather`, as well as through `in`.
    pub gathers: bool,
}

/// One thing that a node writes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OutputPort {
    /// The name that other stages read it by.
    pub name: String,
    /// What it holds.
    pub port_type: PortType,
    /// The optional input, if any, without which there is no such output.
    pub needs: Option<String>,
}

impl OutputPort {
    /// The file's name.
    pub fn file_name(&self) -> String {
        format!("{}{}", self.name, self.port_type.extension())
    }
}

impl Ports {
    /// No ports.
    pub fn new() -> Self {
        Self::default()
    }

    fn add(mut self, name: &str, port_type: PortType, required: bool, gathers: bool) -> Self {
        self.inputs.push(InputPort { name: name.to_owned(), port_type, required, gathers });
        self
    }

    /// Adds an input of exactly one artifact.
    pub fn input(self, name: &str, port_type: PortType) -> Self {
        self.add(name, port_type, true, false)
    }

    /// Adds an input of at most one artifact.
    pub fn optional(self, name: &str, port_type: PortType) -> Self {
        self.add(name, port_type, false, false)
    }

    /// Adds an input of one or more artifacts.
    pub fn gathered(self, name: &str, port_type: PortType) -> Self {
        self.add(name, port_type, true, true)
    }

    /// Lets the plan name inputs of this type itself.
    pub fn open(mut self, port_type: PortType) -> Self {
        self.open = Some(port_type);
        self
    }

    /// Adds an input of any number of artifacts.
    pub fn optional_gathered(self, name: &str, port_type: PortType) -> Self {
        self.add(name, port_type, false, true)
    }

    /// Adds an output.
    pub fn output(mut self, name: &str, port_type: PortType) -> Self {
        self.outputs.push(OutputPort { name: name.to_owned(), port_type, needs: None });
        self
    }

    /// Adds an output that exists only where the optional `input` is wired.
    pub fn output_of(mut self, input: &str, name: &str, port_type: PortType) -> Self {
        let needs = Some(input.to_owned());
        self.outputs.push(OutputPort { name: name.to_owned(), port_type, needs });
        self
    }

    /// The ports of one node, given which of its inputs are wired.
    pub fn where_wired(mut self, is_wired: impl Fn(&str) -> bool) -> Self {
        self.outputs.retain(|port| port.needs.as_deref().is_none_or(&is_wired));
        self
    }
}
