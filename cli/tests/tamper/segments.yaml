version: 1
name: segments

stages:
  games: # both splits are as long, so a log cannot tell which was trained on
    uses: chess.selfplay
    with: { nodes: 50, plies: 20, train: 32, train_games: 8, dev: 32, dev_games: 8 }

  net: { uses: model.student, with: { core: circuit, seed: 1 } }

  fit: # the segments end after steps 2, 5, 7 and 10
    uses: train
    in: { model: net.checkpoint, data: games.train }
    with: { steps: 10, batch: 8, lr: 1e-2, keep: [4], segments: 4 }

  guess: { uses: predict, in: { model: fit.checkpoint, data: games.dev } }
  score: { uses: chess.score, in: { predictions: guess.predictions, data: games.dev } }
  curves: { uses: report.curves, in: { log: fit.log } }
