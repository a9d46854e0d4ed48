params: { arm: gru, rates: [1e-3, 0x10] }
stages:
  g: { uses: chess.selfplay, with: { teacher: bin/engine, train: 8, dev: 8 } }
  n: { uses: model.student, matrix: { s: [1, 2] }, with: { core: "${arm}", seed: "${s}" } }
  f:
    uses: train
    matrix: { lr: "${rates}" }
    in: { model: n.checkpoint, data: g.train }
    with: { epochs: 1, lr: "${lr}" }
