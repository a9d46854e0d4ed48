//! The optimisers that a GPU uses, run on the CPU beside the fused ones.

use arbiter_artifacts::table::Table;

use super::*;
use crate::{Declared, Optimizer, Start, draw_tensors};

/// More values than two of the fused optimiser's spans hold.
const SIZE: usize = 40_000;

/// Pulls `wide` and `narrow` towards each row's number. `idle` gets no gradient.
struct Bowl;

impl Network for Bowl {
    type Example = f32;

    fn tensors(&self) -> Vec<Declared> {
        let sizes = [("wide", SIZE), ("narrow", 3), ("idle", 2)];
        sizes.map(|(path, size)| Declared::parameter(path, [size], Start::Uniform(1.0))).into()
    }

    fn examples(&self, rows: &Table) -> Result<Vec<f32>, StageError> {
        Ok(rows.get("x")?)
    }

    fn loss(&self, pass: &Pass, rows: &[&f32]) -> Loss {
        let values = Tensor::cat(vec![pass.tensor::<1>("wide"), pass.tensor("narrow")], 0);
        let errors = rows.iter().map(|row| (values.clone() - **row).square().mean());
        Loss::mean(errors.reduce(Tensor::add).unwrap() / rows.len() as f32, rows.len())
    }
}

fn trainer<'a>(options: &'a Train, compute: &'a Compute, as_on_gpu: bool) -> Trainer<'a, Bowl> {
    let start = draw_tensors(&Bowl.tensors(), 1);
    let mut trainer = Trainer::new(&Bowl, &start, options, 100, compute).unwrap();
    if as_on_gpu {
        trainer.updater = Box::new(Plain::new(&trainer.weights));
        trainer.steps_between_reads = STEPS_BETWEEN_READS;
    }
    trainer
}

#[test]
fn the_plain_optimisers_agree_with_the_fused_ones() {
    let (compute, rows) = (Compute::new("cpu", 2).unwrap(), [&2.0, &3.0, &5.0]);
    for optimizer in [Optimizer::Adam, Optimizer::AdamW, Optimizer::Lamb] {
        for (weight_decay, clip, batch, accumulate) in
            [(0.0, None, 3, 1), (0.1, Some(0.01), 2, 2), (0.1, Some(50.0), 1, 3)]
        {
            let usual = Train { lr: 0.1, epsilon: 1e-4, ..Train::default() };
            let options = Train { optimizer, weight_decay, clip, batch, accumulate, ..usual };
            let [fused, plain] = [false, true].map(|as_on_gpu| {
                let mut trainer = trainer(&options, &compute, as_on_gpu);
                let gradients = trainer.gradients(&rows).unwrap().into_values();
                (0..3).for_each(|_| trainer.step(&rows).unwrap());
                let tensors = gradients.chain(trainer.tensors().unwrap().into_values());
                let figures =
                    trainer.records().unwrap().iter().flat_map(|it| [it.loss, it.grad_norm]);
                Vec::from_iter(tensors.flat_map(|tensor| tensor.values).chain(figures))
            });
            assert_eq!(fused.len(), plain.len());
            let gap = fused.iter().zip(plain).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp);
            assert!(gap.unwrap() < 1e-5, "{options:?}: {gap:?}");
        }
    }
}

#[test]
fn a_loss_that_is_not_finite_names_its_step_even_when_read_later() {
    let (options, compute) = (Train::default(), Compute::new("cpu", 1).unwrap());
    let mut trainer = trainer(&options, &compute, true);
    let row = |step| if step == 3 { &1e30 } else { &1.0 };
    let error = (1..=100).try_for_each(|step| trainer.step(&[row(step)])).unwrap_err();
    assert_eq!((&*error.to_string(), trainer.step), ("the loss is inf at step 3", 32));
}
