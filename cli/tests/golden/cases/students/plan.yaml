name: students
description: Students and rankers from their data to their games.
inputs: { puzzles: ../puzzles.csv, pgn: annotated.pgn }
stages:
  games: { uses: chess.selfplay, with: { nodes: 50, train: 32, dev: 12 } }
  net: { uses: model.student, matrix: { core: [gru, rewired] }, with: { core: "${core}", seed: 1 } }
  fit:
    uses: train
    in: { model: net.checkpoint, data: games.train, validation: games.dev }
    with: { steps: 3, batch: 4 }
  predict: { uses: predict, in: { model: fit.checkpoint, data: games.dev } }
  score: { uses: chess.score, in: { predictions: predict.predictions, data: games.dev } }
  gru: { uses: predict, matrix: { core: [gru] }, in: { model: net.checkpoint, data: games.dev } }
  trained:
    uses: chess.compare
    matrix: { core: [gru] }
    in: { data: games.dev, a: predict.predictions, b: gru.predictions }
    with: { metric: nll }
  baselines:
    uses: chess.baselines
    matrix: { baseline: [uniform, frequent] }
    in: { data: games.dev, train: games.train }
    with: { baseline: "${baseline}" }

  puzzles: { uses: chess.puzzles, in: { file: inputs.puzzles } }
  answers:
    uses: chess.answers
    in: { train: puzzles.puzzles, eval: puzzles.puzzles }
    with: { most_held_out: 0.4 }
  ranker: { uses: model.ranker, with: { seed: 2 } }
  ranker_fit:
    uses: train
    in: { model: ranker.checkpoint, data: answers.train }
    with: { epochs: 2, batch: 8, accumulate: 2, optimizer: lamb, warmup: 1, decay: cosine, clip: 0.5 }
  tune: { uses: predict, in: { model: ranker_fit.checkpoint, data: answers.tune } }
  test: { uses: predict, in: { model: ranker_fit.checkpoint, data: answers.test } }
  bands:
    uses: chess.score
    in: { predictions: test.predictions, data: answers.test }
    with: { rating_bands: [1000, 1800] }
  calibrate:
    uses: chess.calibrate
    in:
      { tune: answers.tune, tune_predictions: tune.predictions, data: answers.test, predictions: test.predictions }

  match:
    uses: arena.play
    in: { player: ranker_fit.checkpoint, player_calibration: calibrate.metrics }
    with: { games: 2, plies: 12 }
  engines: { uses: arena.engines, with: { games: 4, nodes: 200, opponent: random, plies: 80 } }
  match_score: { uses: arena.score, in: { games: engines.games }, with: { resamples: 50 } }
  game: { uses: arena.game, in: { games: match.games }, with: { game: 2 } }
  imported: { uses: arena.game, in: { games: inputs.pgn }, with: { game: 2 } }
  replay: { uses: report.replay, in: { plies: imported.plies }, with: { note: The shortest mate. } }
