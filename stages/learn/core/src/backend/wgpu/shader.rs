//! Puts a kernel's source together.
//!
//! A file of `shaders/` starts with what its kernels share. Each kernel then starts with a comment,
//! `// kernel NAME(BUFFERS; PARAMETERS)`, from which its bindings are declared. Buffers hold `f32`
//! and parameters, which are fields of `p`, are `u32`, unless a type follows a colon. It defines
//! either `each(index)`, which runs `p.count` times, or `together(group, thread)`, which runs in
//! `p.count` workgroups.

use std::collections::BTreeMap;
use std::sync::LazyLock;

const FILES: [&str; 7] = [
    include_str!("shaders/columns.wgsl"),
    include_str!("shaders/convolution.wgsl"),
    include_str!("shaders/elementwise.wgsl"),
    include_str!("shaders/optimiser.wgsl"),
    include_str!("shaders/product.wgsl"),
    include_str!("shaders/rows.wgsl"),
    include_str!("shaders/spread.wgsl"),
];

/// How an adapter computes one of the basic operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Form {
    /// By its own instruction.
    Native,
    /// By its own instruction, with subnormal numbers flushed before and after.
    Flushed,
    /// In integers.
    Software,
}

impl Form {
    /// The fastest first.
    pub(super) const ALL: [Self; 3] = [Self::Native, Self::Flushed, Self::Software];

    pub(super) fn name(self) -> &'static str {
        ["native", "flushed", "software"][self as usize]
    }
}

/// The basic operations: their usual names, their names in WGSL, and their arguments.
pub(super) const BASICS: [(&str, &str, &[&str]); 5] = [
    ("add", "add", &["a", "b"]),
    ("multiply", "mul", &["a", "b"]),
    ("fma", "mad", &["a", "b", "c"]),
    ("divide", "div", &["a", "b"]),
    ("sqrt", "root", &["a"]),
];

/// The place of the fused multiply-add among the [`BASICS`].
pub(super) const FMA: usize = 2;

/// A form for each of the [`BASICS`].
pub(super) type Forms = [Form; BASICS.len()];

/// One kernel of a file.
pub(super) struct Kernel {
    pub(super) buffers: Vec<&'static str>,
    pub(super) parameters: Vec<&'static str>,
    /// Whether it defines `together`.
    pub(super) is_cooperative: bool,
    shared: &'static str,
    body: &'static str,
}

pub(super) static KERNELS: LazyLock<BTreeMap<&str, Kernel>> = LazyLock::new(|| {
    let names = |list: &'static str| {
        list.split([',', '/', ' ', '\r', '\n']).filter(|name| !name.is_empty()).collect()
    };
    let mut kernels = BTreeMap::new();
    for file in FILES {
        let mut sections = file.split("\n// kernel ");
        let shared = sections.next().unwrap_or_default();
        for section in sections {
            let parts = section.split_once('(').and_then(|(name, rest)| {
                let (lists, body) = rest.split_once(')')?;
                Some((name, lists.split_once(';')?, body))
            });
            let (name, (buffers, parameters), body) = parts.expect("a kernel has its heading");
            let (buffers, parameters) = (names(buffers), names(parameters));
            let is_cooperative = body.contains("fn together(");
            kernels.insert(name, Kernel { buffers, parameters, is_cooperative, shared, body });
        }
    }
    kernels
});

impl Kernel {
    /// The whole shader. `constants` include `THREADS`, the size of a workgroup.
    pub(super) fn source(&self, constants: &[(&str, usize)], forms: Forms) -> String {
        static FORMULAS: LazyLock<String> = LazyLock::new(arbiter_kernels::wgsl::formulas);
        let typed = |name: &'static str, usual| name.split_once(':').unwrap_or((name, usual));
        let mut lines = Vec::from_iter(
            [include_str!("shaders/arithmetic.wgsl"), &FORMULAS, self.shared, self.body]
                .map(str::to_owned),
        );
        for ((_, name, arguments), form) in BASICS.into_iter().zip(forms) {
            let (declared, given) = (arguments.join(": f32, "), arguments.join(", "));
            let call = format!("{}_{name}({given})", form.name());
            lines.push(format!("fn {name}({declared}: f32) -> f32 {{ return {call}; }}"));
        }
        lines.push(format!("const MAD_FORM = {}u;", forms[FMA] as usize));
        lines.extend(constants.iter().map(|(name, value)| format!("const {name} = {value}u;")));

        // Buffers may be slices of one allocation, which wgpu will not bind in two ways at once.
        // And it takes the layout from the buffers that are used, so each one is mentioned.
        let mut mentions = String::new();
        for (index, buffer) in self.buffers.iter().enumerate() {
            let (name, element) = typed(buffer, "f32");
            lines.push(format!(
                "@group(0) @binding({index}) var<storage, read_write> {name}: array<{element}>;"
            ));
            mentions += &format!("_ = {name}[0]; ");
        }
        let fields = self.parameters.iter().map(|parameter| typed(parameter, "u32"));
        let fields = String::from_iter(fields.map(|(name, sort)| format!("{name}: {sort}, ")));
        let work = match self.is_cooperative {
            true => "if group < p.count { together(group, thread); }",
            false => "let at = group * THREADS + thread; if at < p.count { each(at); }",
        };
        lines.push(format!(
            "struct Parameters {{ zero: u32, count: u32, {fields} }}
            @group(0) @binding({}) var<uniform> p: Parameters;
            @compute @workgroup_size(THREADS)
            fn main(
                @builtin(workgroup_id) id: vec3u,
                @builtin(num_workgroups) grid: vec3u,
                @builtin(local_invocation_index) thread: u32,
            ) {{
                {mentions}
                let group = id.y * grid.x + id.x;
                {work}
            }}",
            self.buffers.len()
        ));
        lines.join("\n")
    }
}
