//! The kinds that make untrained denoisers.

use arbiter_learn::Architecture;
use arbiter_stage::{
    Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage, StageError,
};

use crate::board::DenoiserModel;
use crate::denoiser::{Denoiser, Design};
use crate::transformer::TransformerModel;

macro_rules! model_kind {
    ($kind:ty, $design:path, $name:literal) => {
        impl Stage for $kind {
            const DECLARATION: Declaration =
                Declaration::new($name, Phase::Model, Level::Results, Denoiser::CODE);

            fn ports(&self) -> Ports {
                Ports::new().output("checkpoint", PortType::Checkpoint)
            }

            fn flow(&self) -> Flow {
                Flow::mixing()
            }

            fn validate(&self) -> Vec<ParamProblem> {
                self.problems()
            }

            fn run(&self, context: &Context) -> Result<(), StageError> {
                Denoiser($design(self.clone())).write_untrained(self.seed, context)
            }

            fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
                Denoiser($design(self.clone())).untrained_faults(context)
            }
        }
    };
}

model_kind!(DenoiserModel, Design::Board, "model.denoiser");
model_kind!(TransformerModel, Design::Transformer, "model.diffusion_transformer");
