"""python-chess referees the arena's games, and Chromium steps through a replay."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import chess
import chess.pgn
import numpy as np
import pyarrow.parquet as pq
import pytest

NAME = '</script><img src="http://localhost/a" onerror=alert(1)> ${seed} "q\\" ] & é'
CAPTION = "<b>Bold</b> {{ 7 * 7 }}\n'${caption}' <!-- </template></p><script>alert(2)</script>"

PLAN = """
version: 1
name: games
params: { name: a student }
stages:
  net: { uses: model.student, with: { core: circuit, seed: 1 } }
  student:
    uses: arena.play
    in: { player: net.checkpoint }
    with: { opponent: material, player_name: "${name}", games: 20, plies: 120 }
  baselines:
    uses: arena.engines
    matrix: { claims: [true, false] }
    with: { player: material, opponent: random, games: 60, plies: 400, claims: "${claims}" }
  kings: # walled in, they reach the move rule; with two squares each, they repeat themselves
    uses: arena.engines
    matrix:
      claims: [true, false]
      start:
        - k7/8/8/1p1p1p1p/pPpPpPpP/P1P1P1P1/8/K7 b - - 10 60
        - k1b5/1p1p4/1P1P4/8/8/1p1p4/1P1P4/K1B5 w
    with: { player: random, opponent: random, games: 10, start: "${start}", claims: "${claims}" }
  engine:
    uses: arena.engines
    with: { player: stockfish, opponent: builtin, nodes: 200, hash: 1, games: 2 }
  blitz:
    uses: arena.engines
    with: { player: stockfish, games: 2, clock: 0.5, increment: 0.01 }
  flag: # no search of so many nodes ends in a millisecond
    uses: arena.engines
    matrix: { start: ["7k/8/8/8/8/8/8/R3K3 w", "6rk/8/8/8/8/8/8/R3K3 w"] }
    with: { games: 1, opening_plies: 0, start: "${start}", nodes: 200000, clock: 0.001 }
  score: { uses: arena.score, in: { games: baselines.games } }
"""

ENDINGS = {
    chess.Termination.CHECKMATE: "mate",
    chess.Termination.STALEMATE: "stalemate",
    chess.Termination.INSUFFICIENT_MATERIAL: "insufficient_material",
    chess.Termination.FIVEFOLD_REPETITION: "repetition",
    chess.Termination.SEVENTYFIVE_MOVES: "move_rule",
}
WORTH = {chess.PAWN: 1, chess.KNIGHT: 3, chess.BISHOP: 3, chess.ROOK: 5, chess.QUEEN: 9}


@pytest.fixture(scope="module")
def bundle(arbiter, tmp_path_factory):
    folder = tmp_path_factory.mktemp("games")
    (folder / "plan.yaml").write_text(PLAN)
    arbiter(folder, "run", "plan.yaml", "--set", f"name={NAME}", "--out", "bundle")
    return folder / "bundle"


@pytest.fixture(scope="module")
def played(arbiter, bundle):
    """The files of one game between the model and the material heuristic."""
    players = ["model:bundle", "material", "--white-node", "net", "--white-name", NAME]
    rest = ["--caption", CAPTION, "--plies", 40, "--opening-plies", 2, "--json"]
    shown = json.loads(arbiter(bundle.parent, "play", *players, *rest))
    return {name: bundle.parent / path for name, path in shown["files"].items()}


def read_pgn(path):
    with path.open(encoding="utf-8") as file:
        games = list(iter(lambda: chess.pgn.read_game(file), None))
    assert games and not any(game.errors for game in games), path
    return games


def matches(folder):
    """Every stored game, as its row and as python-chess reads its PGN."""
    for path in sorted(folder.rglob("games.pgn")):
        rows = pq.read_table(path.with_suffix(".parquet")).to_pylist()
        yield from zip(rows, read_pgn(path), strict=True)


def ending_on(board, claims):
    if outcome := board.outcome():
        return ENDINGS[outcome.termination]
    if claims and board.is_fifty_moves():
        return "move_rule"
    return "repetition" if claims and board.is_repetition(3) else None


def test_python_chess_agrees_on_every_move_ending_and_result(bundle, played):
    seen = Counter()
    for row, game in matches(bundle.parent):
        assert [move.uci() for move in game.mainline_moves()] == row["moves"]
        assert [game.headers[tag] for tag in ["White", "Black", "Result"]] == [
            row[column] for column in ["white", "black", "result"]
        ]
        board = game.board()
        for move in game.mainline_moves():
            assert ending_on(board, row["claims"]) is None
            board.push(move)
        ending = ending_on(board, row["claims"])
        if ending:
            assert (row["ending"], row["result"]) == (ending, board.result(claim_draw=True))
        elif row["ending"] == "time":
            lost = "0-1" if board.turn == chess.WHITE else "1-0"
            is_drawn = board.has_insufficient_material(not board.turn)
            assert row["result"] == ("1/2-1/2" if is_drawn else lost)
        else:
            assert (row["ending"], row["result"]) == ("ply_limit", "*")
        assert (game.headers.get("Reproducible") == "no") == (row["clock"] is not None)
        seen[row["ending"], row["claims"]] += 1
    assert {ending for ending, _ in seen} == {*ENDINGS.values(), "time", "ply_limit"}
    assert all(seen[ending, False] for ending in ["repetition", "move_rule"]), seen
    assert read_pgn(played["pgn"])[0].headers["White"] == NAME


def test_python_chess_reads_the_clocks(bundle):
    for row, game in matches(bundle / "outputs/blitz"):
        left = [row["clock"]] * 2
        for ply, node in list(enumerate(game.mainline()))[row["opening_plies"] :]:
            left[ply % 2] += row["increment"] - row["microseconds"][ply] / 1e6
            assert node.clock() == pytest.approx(left[ply % 2], abs=0.0011)


def test_the_material_heuristic_mates_or_takes_the_most(bundle):
    def merit(board, move):
        side = board.turn
        board.push(move)
        balance = sum(
            worth * (len(board.pieces(piece, side)) - len(board.pieces(piece, not side)))
            for piece, worth in WORTH.items()
        )
        found = 1000 if board.is_checkmate() else balance
        board.pop()
        return found

    for row, game in list(matches(bundle / "outputs/baselines/claims=true"))[:6]:
        board = game.board()
        for ply, move in enumerate(game.mainline_moves()):
            if ply >= row["opening_plies"] and chess.COLOR_NAMES[board.turn] == row["player"]:
                best = max(merit(board, other) for other in list(board.legal_moves))
                assert merit(board, move) == best
            board.push(move)


def test_the_score_and_its_interval_follow_from_the_pgn(bundle):
    games = read_pgn(bundle / "outputs/baselines/claims=true/games.pgn")
    for_white = {"1-0": 1, "1/2-1/2": 0.5, "0-1": 0, "*": np.nan}
    points = np.array([for_white[game.headers["Result"]] for game in games]).reshape(-1, 2)
    points[:, 1] = 1 - points[:, 1]
    table = pq.read_table(bundle / "outputs/score/claims=true/metrics.parquet")
    metrics = {row["name"]: row for row in table.to_pylist()}
    assert metrics["score"]["value"] == pytest.approx(np.nanmean(points))
    assert metrics["unfinished"]["value"] == np.isnan(points).sum()
    # Gaffke's bounds, drawn: random weights on the openings and on one more, all lost or all won.
    weights = np.random.default_rng(0).exponential(size=(20_000, len(points) + 1))
    played = weights @ [*np.isfinite(points).sum(axis=1), 2]
    for end, more, share in [("low", 0, 0.025), ("high", 2, 0.975)]:
        scores = weights @ [*np.nansum(points, axis=1), more] / played
        assert metrics["score"][end] == pytest.approx(np.quantile(scores, share), abs=0.01)


def test_the_build_without_burn_audits_games_and_plays_them(bundle, played, tmp_path):
    auditor = Path(os.environ["ARBITER_AUDITOR"]).resolve()
    for arguments in [
        ["audit", bundle],
        ["audit", bundle.parent / "game"],
        ["play", "builtin", "material", "--plies", "6"],
        ["audit", "game", "--level", "replay"],
    ]:
        done = subprocess.run(
            [auditor, *arguments], cwd=tmp_path, env={"PATH": ""}, capture_output=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr


def test_stockfish_plays_the_same_games_again(arbiter, bundle):
    flags = ["--level", "replay", "--allow-commands", "--node", "engine", "--json"]
    nodes = json.loads(arbiter(bundle.parent, "audit", "bundle", *flags))["audits"][0]["nodes"]
    assert {node["name"]: node["status"] for node in nodes}["engine"] == "identical"


@pytest.fixture
def page(browser, played):
    """The replay, offline. It must ask for nothing but itself, and raise no error or dialogue."""
    context = browser.new_context(offline=True, viewport={"width": 400, "height": 800})
    page, requests, complaints = context.new_page(), [], []
    context.on("request", lambda request: requests.append(request.url))
    for event in ["console", "pageerror", "dialog"]:
        page.on(event, lambda complaint: complaints.append(str(complaint)))
    page.goto(played["replay"].as_uri())
    yield page
    context.close()
    assert (requests, complaints) == ([played["replay"].as_uri()], [])


def drawn_board(page):
    """The position that the page's pieces spell."""
    board = chess.BaseBoard.empty()
    pieces = page.locator("#position use[x]").evaluate_all(
        "all => all.map(it => [it.href.baseVal, it.x.baseVal.value, it.y.baseVal.value])"
    )
    for (_, colour, letter), x, y in pieces:
        piece = chess.Piece.from_symbol(letter if colour == "w" else letter.lower())
        board.set_piece_at(chess.square(int(x) // 100, 7 - int(y) // 100), piece)
    return board.board_fen()


def test_the_arrow_keys_step_through_every_position(page, played):
    row = pq.read_table(played["record"]).to_pylist()[0]
    board = chess.Board()
    for ply, move in enumerate(row["moves"]):
        assert drawn_board(page) == board.board_fen()
        page.keyboard.press("ArrowRight")
        assert page.text_content("#moves [aria-current]") == board.san(chess.Move.from_uci(move))
        if candidates := row["candidates"][ply]:
            shown = page.locator("#probabilities tr").all_text_contents()
            assert shown == [
                f"{board.san(chess.Move.from_uci(it))}{100 * share:.1f}%"
                for it, share in zip(candidates, row["probabilities"][ply], strict=True)
            ]
        board.push_uci(move)
        assert page.text_content("#fen") == board.fen()
    assert any(row["candidates"])
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowLeft")
    board.pop()
    assert drawn_board(page) == board.board_fen()


def test_the_buttons_and_the_move_list_go_to_their_positions(page, played):
    game = read_pgn(played["pgn"])[0]
    boards = [node.board().board_fen() for node in [game, *game.mainline()]]
    clicks = {"#last": -1, "#previous": -2, "#first": 0, "#next": 1, "#moves button >> nth=6": 7}
    for target, ply in clicks.items():
        page.click(target)
        assert drawn_board(page) == boards[ply]
    page.click("#last")
    page.click("#previous")
    page.click("#previous")
    page.click("#play")
    page.wait_for_selector("#last[aria-disabled=true]")
    assert (drawn_board(page), page.text_content("#play")) == (boards[-1], "Play")


def test_names_and_captions_stay_text_and_fit_a_phone(page):
    assert page.text_content("#white") == NAME
    assert page.text_content("#caption") == " ".join(CAPTION.split())
    assert page.title() == f"{NAME} – material"
    assert [page.locator(tag).count() for tag in ["img", "script", "#caption *"]] == [0, 1, 0]
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
