//! Networks built from the layers train to the same bits on any number of cores and devices,
//! and across a resume.

#[path = "../../examples/training/networks.rs"]
pub mod networks;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use arbiter_artifacts::Digest;
use arbiter_artifacts::checkpoint::{Checkpoint, FORMAT, Header};
use arbiter_models::layers::Dropout;
use arbiter_models::{
    Compute, Declared, Loss, Network, Pass, Start, Train, Trainer, Weights, draw_tensors, fit,
};
use arbiter_stage::{Context, Progress, Snapshots, StageError};
use networks::{Sequence, Tagger};

/// Counts steps, and interrupts after `last`.
struct Steps {
    taken: AtomicU64,
    last: u64,
}

impl Progress for Steps {
    fn progress(&self, _done: u64, _total: u64) {
        self.taken.fetch_add(1, Ordering::Relaxed);
    }

    fn interrupted(&self) -> bool {
        self.taken.load(Ordering::Relaxed) == self.last
    }
}

fn check_reproducible(network: &Tagger) {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("data.parquet");
    Sequence::to_table(&network.sequences(12)).unwrap().write(&data).unwrap();
    let options = Train { steps: Some(3), batch: 6, shards: 4, ..Train::default() };
    let (lineage, tensors) = (Digest::of(b""), draw_tensors(&network.tensors(), 0));
    let header = Header {
        format: FORMAT,
        architecture: ().into(),
        vocabulary: ().into(),
        lineage,
        step: 0,
        untrained: Vec::new(),
    };

    let train_on = |device: &str, cores: usize, snapshot: &str, last: u64| {
        let output = tempfile::tempdir().unwrap();
        let mut context = Context::new(lineage)
            .reading("data", &data, Vec::new())
            .writing(&options.ports(), output.path());
        let steps = Arc::new(Steps { taken: 0.into(), last });
        context.snapshots = Some(Snapshots::new(folder.path().join(snapshot), Duration::MAX));
        (context.cores, context.monitor) = (cores, steps.clone());
        context.device = device.to_owned();
        fit(
            network,
            Checkpoint { header: header.clone(), tensors: tensors.clone() },
            &options,
            &context,
        )?;
        let digests = ["checkpoint", "log"]
            .map(|port| Digest::of_file(context.output(port).unwrap()).unwrap());
        Ok::<_, StageError>((digests, steps.taken.load(Ordering::Relaxed)))
    };

    let train = |cores, snapshot, last| train_on("cpu", cores, snapshot, last);
    let (digests, _) = train(1, "one", u64::MAX).unwrap();
    assert_eq!(train_on("cpu,cpu,cpu", 2, "devices", u64::MAX).unwrap(), (digests, 3));
    assert_eq!(train(2, "two", u64::MAX).unwrap(), (digests, 3));
    assert_eq!(train(4, "four", u64::MAX).unwrap(), (digests, 3));
    assert!(matches!(train(2, "stopped", 1), Err(StageError::Interrupted)));
    assert_eq!(train(1, "stopped", u64::MAX).unwrap(), (digests, 2));
}

#[test]
fn residual_units_are_reproducible() {
    check_reproducible(&Tagger::residual());
}

#[test]
fn a_transformer_is_reproducible() {
    check_reproducible(&Tagger::transformer());
}

#[test]
fn the_other_layers_and_dropout_are_reproducible() {
    check_reproducible(&Tagger::assorted(0.3));
}

/// The sum of ten thousand ones after dropout, so that its gradient is the mask.
struct Dropped;

impl Network for Dropped {
    type Example = ();

    fn tensors(&self) -> Vec<Declared> {
        vec![Declared::parameter("ones", [10_000], Start::Constant(1.0))]
    }

    fn examples(&self, rows: &arbiter_artifacts::table::Table) -> Result<Vec<()>, StageError> {
        Ok(vec![(); rows.rows()])
    }

    fn loss(&self, pass: &Pass, _: &[&()]) -> Loss {
        Loss::mean(Dropout::new("dropout", 0.2).forward(pass, pass.tensor::<1>("ones")).sum(), 1)
    }
}

#[test]
fn dropout_drops_its_share_in_training_only() {
    let (tensors, options) = (draw_tensors(&Dropped.tensors(), 0), Train::default());
    let compute = Compute::new("cpu", 1).unwrap();
    let gradients =
        Trainer::new(&Dropped, &tensors, &options, 1, &compute).unwrap().gradients(&[&()]).unwrap();
    let count =
        |value: f32| gradients["ones"].values.iter().filter(|&&factor| factor == value).count();
    assert_eq!(count(0.0) + count(1.25), 10_000);
    // Four standard deviations of the binomial distribution.
    assert!(count(0.0).abs_diff(2000) < 160);

    let weights = Weights::load(Dropped.tensors(), &tensors, compute.device()).unwrap();
    assert_eq!(Dropped.loss(&weights.inference(), &[]).total.into_scalar::<f32>(), 10_000.0);
}
