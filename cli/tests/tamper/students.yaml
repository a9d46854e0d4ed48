version: 1
name: few-students

stages:
  games: # both splits are as long, so a log cannot tell which was trained on
    uses: chess.selfplay
    with: { nodes: 50, plies: 20, train: 32, train_games: 8, dev: 32, dev_games: 8 }

  net:
    uses: model.student
    matrix: { seed: [1, 2] }
    with: { core: circuit, seed: "${seed}" }

  fit:
    uses: train
    in: { model: net.checkpoint, data: games.train }
    with: { epochs: 2, batch: 16, optimizer: adam, lr: 1e-2, seed: "${seed}" }

  guess:
    uses: predict
    in: { model: fit.checkpoint, data: games.dev }

  score:
    uses: chess.score
    in: { predictions: guess.predictions, data: games.dev }

  verdict:
    uses: gate
    gather: { scores: score.metrics }
    with:
      criteria: [{ name: agrees, metric: agreement, at_least: 0.5 }]
