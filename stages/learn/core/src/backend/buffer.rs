//! A tensor's values without its shape, on whichever device they lie.

use std::ops::Deref;

use burn::backend::flex::FlexTensor;
use burn::backend::{Backend, Flex, TensorMetadata};
use burn::tensor::{Shape, Tensor, TensorData};
#[cfg(feature = "gpu")]
use burn_wgpu::{CubeBackend, CubeTensor};

/// Contiguous values, row-major. A clone shares them.
#[derive(Clone, Default)]
#[allow(clippy::large_enum_variant, reason = "a box would cost every kernel an allocation")]
pub(crate) enum Buffer {
    /// An optional input that was not given, or a gradient that nothing needs.
    #[default]
    Absent,
    Cpu(FlexTensor),
    #[cfg(feature = "gpu")]
    Wgpu(CubeTensor),
}

impl Buffer {
    /// The values of `tensor`. They are copied only if they are not contiguous.
    pub(crate) fn of<const D: usize>(tensor: Tensor<D>) -> Self {
        let tensor = tensor.without_autodiff();
        #[cfg(feature = "gpu")]
        if tensor.device() != burn::tensor::Device::flex() {
            return CubeBackend::buffer(tensor.try_into_primitive::<CubeBackend>().expect(DEVICES));
        }
        Flex::buffer(tensor.try_into_primitive::<Flex>().expect(DEVICES))
    }

    /// A tensor that records no gradients.
    pub(crate) fn into_tensor<const D: usize>(self, shape: [usize; D]) -> Tensor<D> {
        #[cfg(feature = "gpu")]
        if matches!(self, Self::Wgpu(_)) {
            let primitive = CubeBackend::primitive(self, shape.into());
            return Tensor::from_primitive::<CubeBackend>(primitive);
        }
        Tensor::from_primitive::<Flex>(Flex::primitive(self, shape.into()))
    }

    pub(crate) fn into_flat(self) -> Tensor<1> {
        let size = self.size();
        self.into_tensor([size])
    }

    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Absent => 0,
            Self::Cpu(tensor) => tensor.layout().num_elements(),
            #[cfg(feature = "gpu")]
            Self::Wgpu(tensor) => tensor.shape().num_elements(),
        }
    }

    /// The values on the CPU, for changing. They are copied first if they are shared.
    pub(crate) fn values_mut(&mut self) -> &mut [f32] {
        let size = self.size();
        if !matches!(self, Self::Cpu(it) if it.is_unique() && it.storage::<f32>().len() == size) {
            *self = self.to_vec().into();
        }
        let Self::Cpu(tensor) = self else { unreachable!("it has just been copied there") };
        tensor.storage_mut()
    }
}

pub(crate) const DEVICES: &str = "operations run on the CPU and on wgpu";

impl From<Vec<f32>> for Buffer {
    fn from(values: Vec<f32>) -> Self {
        let shape = [values.len()];
        Self::Cpu(FlexTensor::from_data(TensorData::new(values, shape)))
    }
}

/// The values, for the CPU's kernels.
impl Deref for Buffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        match self {
            Self::Absent => &[],
            Self::Cpu(tensor) => tensor.as_slice().expect("layers compute in f32"),
            #[cfg(feature = "gpu")]
            Self::Wgpu(_) => panic!("an operation's inputs lie on different devices"),
        }
    }
}

/// One of burn's backends whose tensors are buffers.
pub(crate) trait Storage: Backend {
    fn buffer(primitive: Self::FloatTensorPrimitive) -> Buffer;
    fn primitive(buffer: Buffer, shape: Shape) -> Self::FloatTensorPrimitive;
}

impl Storage for Flex {
    fn buffer(tensor: FlexTensor) -> Buffer {
        Buffer::Cpu(if tensor.is_contiguous() { tensor } else { tensor.to_contiguous() })
    }

    fn primitive(buffer: Buffer, shape: Shape) -> FlexTensor {
        let Buffer::Cpu(tensor) = buffer else { panic!("the values are not on the CPU") };
        if tensor.shape() == shape { tensor } else { tensor.reshape(shape) }
    }
}

#[cfg(feature = "gpu")]
impl Storage for CubeBackend {
    fn buffer(tensor: CubeTensor) -> Buffer {
        assert_eq!(tensor.dtype, burn::tensor::DType::F32, "layers compute in f32");
        Buffer::Wgpu(burn_wgpu::into_contiguous(tensor))
    }

    fn primitive(buffer: Buffer, shape: Shape) -> CubeTensor {
        assert_eq!(buffer.size(), shape.num_elements(), "the values do not fill the shape");
        let Buffer::Wgpu(it) = buffer else { panic!("the values are not on wgpu") };
        CubeTensor::new_contiguous(it.client, it.device, shape, it.handle, it.dtype)
    }
}
