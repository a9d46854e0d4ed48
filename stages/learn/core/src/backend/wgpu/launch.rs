//! An adapter's memory, and launching kernels on it. Only [`Wgpu::read`] waits for the device.

use std::sync::atomic::{AtomicU64, Ordering};

use arbiter_stage::StageError;
use burn::tensor::DType;
use burn_wgpu::{CubeDim, CubeTensor, KernelSource, SourceKernel, SourceTemplate};
use cubecl::bytes::Bytes;
use cubecl::prelude::{Client, CubeCount, ExecutionMode, KernelId};
use cubecl::server::{Handle, KernelArguments, MetadataBindingInfo};

use super::shader::{Forms, KERNELS};
use crate::backend::buffer::Buffer;
use crate::backend::failure::{abandon, past_binding_limit, reported};

/// The threads of a workgroup, unless a kernel's constants say otherwise.
pub(super) const THREADS: usize = 64;
/// The most workgroups along one dimension that every adapter accepts.
const MOST_GROUPS: usize = 65_535;
/// Mesa's software adapter silently ends a thread's loops after 65,535 iterations in all.
const MOST_ITERATIONS: usize = 60_000;

static LAUNCHES: AtomicU64 = AtomicU64::new(0);

/// How many kernels this process has launched on adapters.
pub fn kernels_launched() -> u64 {
    LAUNCHES.load(Ordering::Relaxed)
}

/// An adapter, and the forms of arithmetic that it uses.
pub(crate) struct Wgpu {
    pub(super) forms: Forms,
    pub(super) is_software: bool,
    pub(super) device: cubecl::Device,
    client: Client,
}

/// A parameter of the type `f32`.
pub(super) fn float(value: f32) -> usize {
    value.to_bits() as usize
}

/// One specialisation of a kernel, which is compiled once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Variant {
    name: &'static str,
    constants: Vec<(&'static str, usize)>,
    forms: Forms,
}

impl KernelSource for Variant {
    fn source(&self) -> SourceTemplate {
        SourceTemplate::new(KERNELS[self.name].source(&self.constants, self.forms))
    }

    fn id(&self) -> KernelId {
        // Otherwise every loop gets a counter, which keeps compilers from unrolling it.
        KernelId::new::<Self>().info(self.clone()).mode(ExecutionMode::Unchecked)
    }

    fn lang(&self) -> &'static str {
        "wgsl"
    }
}

impl Wgpu {
    pub(super) fn new(device: &cubecl::Device, forms: Forms, is_software: bool) -> Self {
        Self { forms, is_software, device: device.clone(), client: device.client() }
    }

    /// Room for `size` values.
    pub(super) fn empty(&self, size: usize) -> Buffer {
        self.buffer(size, |bytes| self.client.empty(bytes))
    }

    /// Kernels do not check their indices, so whoever uploads some has checked them.
    pub(super) fn words(&self, mut words: Vec<u32>) -> Buffer {
        self.buffer(words.len(), |bytes| {
            words.resize(bytes / size_of::<u32>(), 0);
            self.client.create(Bytes::from_elems(words))
        })
    }

    pub(super) fn floats(&self, values: &[f32]) -> Buffer {
        self.words(values.iter().map(|value| value.to_bits()).collect())
    }

    fn buffer(&self, size: usize, allocate: impl FnOnce(usize) -> Handle) -> Buffer {
        // A binding cannot be empty, and kernels count in 32 bits.
        let bytes = size.max(1).saturating_mul(size_of::<f32>());
        let limit = self.client.properties().memory.max_page_size.min(1 << 32);
        if bytes as u64 > limit {
            abandon(past_binding_limit(&format!(": it has {bytes} bytes, and may have {limit}")));
        }
        let (client, device) = (self.client.clone(), self.device.clone());
        let handle = allocate(bytes);
        Buffer::Wgpu(CubeTensor::new_contiguous(client, device, [size].into(), handle, DType::F32))
    }

    fn handle(&self, buffer: &Buffer) -> Handle {
        match buffer {
            Buffer::Wgpu(tensor) if tensor.device == self.device => tensor.handle.clone(),
            Buffer::Absent => self.client.empty(size_of::<f32>()),
            _ => panic!("an operation's inputs lie on different devices"),
        }
    }

    pub(super) fn read(&self, buffer: &Buffer) -> Result<Vec<f32>, StageError> {
        let bytes = self.client.read_one(self.handle(buffer));
        let bytes = bytes.map_err(|error| reported(&error.to_string()))?;
        Ok(bytes.as_chunks().0[..buffer.size()].iter().copied().map(f32::from_le_bytes).collect())
    }

    /// Refuses a kernel whose threads would loop more often than the adapter lets them.
    pub(super) fn allow_iterations(&self, iterations: usize) {
        if self.is_software && iterations > MOST_ITERATIONS {
            let message = "a sum is too long for a software adapter, which would cut it short";
            abandon(StageError::new(message).with_hint("use `--device cpu`, for the same result"));
        }
    }

    /// Runs the kernel `name` for `count` values or workgroups.
    pub(super) fn launch(
        &self,
        name: &'static str,
        count: usize,
        buffers: &[&Buffer],
        parameters: &[usize],
    ) {
        self.launch_with(name, &[], count, buffers, parameters);
    }

    /// The same for a kernel whose last buffer is a new one of `count` values, which is returned.
    pub(super) fn make(
        &self,
        name: &'static str,
        constants: &[(&'static str, usize)],
        count: usize,
        inputs: &[&Buffer],
        parameters: &[usize],
    ) -> Buffer {
        let output = self.empty(count);
        self.launch_with(name, constants, count, &[inputs, &[&output]].concat(), parameters);
        output
    }

    pub(super) fn launch_with(
        &self,
        name: &'static str,
        constants: &[(&'static str, usize)],
        count: usize,
        buffers: &[&Buffer],
        parameters: &[usize],
    ) {
        let (kernel, mut constants) = (&KERNELS[name], constants.to_vec());
        assert_eq!(buffers.len(), kernel.buffers.len(), "the buffers of `{name}`");
        assert_eq!(parameters.len(), kernel.parameters.len(), "the parameters of `{name}`");
        if count == 0 {
            return;
        }
        let given = constants.iter().find(|(name, _)| *name == "THREADS").map(|it| it.1);
        let threads = given.unwrap_or_else(|| {
            constants.push(("THREADS", THREADS));
            THREADS
        });
        let groups = if kernel.is_cooperative { count } else { count.div_ceil(threads) };
        let lines = groups.div_ceil(MOST_GROUPS);
        let grid = CubeCount::Static(groups.div_ceil(lines) as u32, lines as u32, 1);

        let mut words = [&[0, count], parameters].concat();
        words.resize(words.len().next_multiple_of(4), 0);
        let word = |value: usize| u64::from(u32::try_from(value).expect("buffers are bounded"));
        let pairs = words.as_chunks().0.iter().map(|[low, high]| word(*low) | word(*high) << 32);
        let arguments = KernelArguments::new()
            .with_buffers(buffers.iter().map(|buffer| self.handle(buffer).binding()).collect())
            .with_info(MetadataBindingInfo::custom(pairs.collect()));
        let variant = Variant { name, constants, forms: self.forms };
        let kernel = SourceKernel::new(variant, CubeDim::new_1d(threads as u32));
        self.client.launch(Box::new(kernel), grid, arguments);
        LAUNCHES.fetch_add(1, Ordering::Relaxed);
    }

    /// `rows` copies of `row`, or zeros if it is absent.
    pub(super) fn repeat(&self, row: &Buffer, rows: usize, width: usize) -> Buffer {
        self.make("copy_columns", &[], rows * width, &[row], &[0, 0, width, 0, row.size()])
    }

    pub(super) fn zeros(&self, size: usize) -> Buffer {
        self.repeat(&Buffer::Absent, size, 1)
    }
}
