stages:
  match: { uses: arena.engines, with: { player: material, opponent: random, games: 2, plies: 8 } }
  score: { uses: arena.score, in: { games: match.games } }
