//! Where a node computes: a device, and threads of its own.

use std::collections::BTreeMap;
use std::sync::Mutex;

use arbiter_artifacts::lock;
use arbiter_stage::StageError;
use burn::tensor::Device;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::backend::failure::catching;
use crate::backend::threads::{on_each, share};
use crate::device::Choice;

/// One or more devices, and the threads that feed them. Only training uses any but the first.
///
/// Each core has a rayon pool of one thread. burn parallelises over whichever pool it is called
/// from, and some of its sums then follow that pool's size; here it never finds a second thread, so
/// the number of cores decides which thread does a job, and nothing about the job.
pub struct Compute {
    devices: Vec<Device>,
    on_cpu: bool,
    pools: Vec<ThreadPool>,
}

impl Compute {
    /// The devices that `--device` calls `name`, with `cores` threads, or one for each device.
    pub fn new(name: &str, cores: usize) -> Result<Self, StageError> {
        let choices = Choice::parse_list(name)?;
        let on_cpu = choices[0].is_cpu();
        let open = |choice| match choice {
            Choice::Cpu => Ok(Device::flex()),
            #[cfg(feature = "gpu")]
            Choice::Adapter(index) => crate::backend::wgpu::adapters::open(index),
            #[cfg(not(feature = "gpu"))]
            Choice::Adapter(index) => Err(crate::device::without_gpu(index)),
        };
        let devices: Vec<Device> = choices.into_iter().map(open).collect::<Result<_, _>>()?;
        let pool = |_| ThreadPoolBuilder::new().num_threads(1).stack_size(16 << 20).build();
        let pools = (0..cores.max(devices.len())).map(pool).collect::<Result<_, _>>();
        let pools =
            pools.map_err(|error| StageError::new(format!("cannot start a thread: {error}")))?;
        Ok(Self { devices, on_cpu, pools })
    }

    /// The first device. It records no gradients.
    pub fn device(&self) -> &Device {
        &self.devices[0]
    }

    pub(crate) fn devices(&self) -> &[Device] {
        &self.devices
    }

    pub(crate) fn pools(&self) -> &[ThreadPool] {
        &self.pools
    }

    /// Whether the devices are CPUs.
    pub fn on_cpu(&self) -> bool {
        self.on_cpu
    }

    /// Whether `shards` jobs at a time leave a core free.
    pub(crate) fn has_spare_core(&self, shards: usize) -> bool {
        self.pools.len() > if self.on_cpu { shards } else { self.devices.len() }
    }

    /// Runs `work` on the first thread, which saves a hand-over for each [`Compute::map`] inside.
    /// A device that cannot hold a tensor unwinds, and that becomes an error.
    pub fn run<R: Send>(
        &self,
        work: impl FnOnce() -> Result<R, StageError> + Send,
    ) -> Result<R, StageError> {
        catching(|| self.pools[0].install(work))
    }

    /// The results of `work` on each job, in the jobs' order, using every core.
    pub fn map<J: Send, R: Send>(&self, jobs: Vec<J>, work: impl Fn(J) -> R + Sync) -> Vec<R> {
        share(&self.pools, jobs, work)
    }

    /// Like [`Compute::map`], for jobs that use the device. A GPU gets them from one thread.
    pub fn map_on_device<J: Send, R: Send>(
        &self,
        jobs: Vec<J>,
        work: impl Fn(J) -> R + Sync,
    ) -> Vec<R> {
        share(if self.on_cpu { &self.pools } else { &self.pools[..1] }, jobs, work)
    }

    /// The rows that `work` gives for each block, end to end, or the first block's error. It is
    /// [`Compute::map_on_device`] inside [`Compute::run`].
    pub fn map_blocks<B: Send, R: Send>(
        &self,
        blocks: Vec<B>,
        work: impl Fn(B) -> Result<Vec<R>, StageError> + Send + Sync,
    ) -> Result<Vec<R>, StageError> {
        self.run(|| {
            let blocks = self.map_on_device(blocks, work).into_iter();
            Ok(blocks.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
        })
    }

    /// Like [`Compute::map_on_device`], giving the jobs to the devices in turn. `work` is told
    /// the device's place in the list. Each GPU gets its jobs from a thread of its own.
    pub(crate) fn distribute<J: Send, R: Send>(
        &self,
        jobs: Vec<J>,
        work: impl Fn(usize, J) -> R + Sync,
    ) -> Vec<R> {
        let count = self.devices.len();
        let jobs = jobs.into_iter().enumerate();
        if self.on_cpu {
            return self.map(jobs.collect(), |(at, job)| work(at % count, job));
        }
        let hands: Vec<_> = (0..count).map(|_| Mutex::new(Vec::new())).collect();
        jobs.for_each(|(at, job)| lock(&hands[at % count]).push((at, job)));
        let results = Mutex::new(BTreeMap::new());
        on_each(&self.pools[..count], &|device| {
            let hand = std::mem::take(&mut *lock(&hands[device]));
            let done: Vec<_> = hand.into_iter().map(|(at, job)| (at, work(device, job))).collect();
            lock(&results).extend(done);
        });
        std::mem::take(&mut *lock(&results)).into_values().collect()
    }
}
