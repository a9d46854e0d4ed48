name: published-networks
description: Both published networks at full size, and a few steps of each.
inputs: { puzzles: ../../cli/tests/golden/cases/puzzles.csv }
stages:
  puzzles: { uses: chess.puzzles, in: { file: inputs.puzzles } }

  denoiser_data: { uses: diffusion.tokens, in: { puzzles: puzzles.puzzles }, with: { held_out: 0 } }
  denoiser: { uses: model.diffusion_transformer }
  denoiser_fit:
    uses: train
    in: { model: denoiser.checkpoint, data: denoiser_data.train }
    with: { steps: 3, batch: 8, optimizer: adamw, clip: 5 }

  classifier_data:
    uses: themes.split
    in: { train: puzzles.puzzles, eval: puzzles.puzzles }
    with: { most_held_out: 0.2 }
  labels: { uses: themes.labels, in: { train: classifier_data.train } }
  classifier: { uses: model.published_classifier, in: { vocabulary: labels.vocabulary } }
  classifier_fit:
    uses: train
    in: { model: classifier.checkpoint, data: classifier_data.train }
    with: { steps: 3, batch: 8, optimizer: lamb }
