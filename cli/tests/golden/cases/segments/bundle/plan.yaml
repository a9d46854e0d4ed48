name: segments
description: A training in uneven segments, of a network with batch norm and dropout.
inputs: { puzzles: ../puzzles.csv }
stages:
  puzzles: { uses: chess.puzzles, in: { file: inputs.puzzles } }
  split:
    uses: themes.split
    in: { train: puzzles.puzzles, eval: puzzles.puzzles }
    with: { most_held_out: 0.4 }
  labels: { uses: themes.labels, in: { train: split.train } }
  net:
    uses: model.published_classifier
    in: { vocabulary: labels.vocabulary }
    with: { sizes: { blocks: 1, width: 4, hidden: 4, heads: 1, head_width: 4, dense: [4, 4] } }
  fit:
    uses: train
    in: { model: net.checkpoint, data: split.train, validation: split.tune }
    with: { steps: 7, batch: 8, keep: [3], segments: 3 }
