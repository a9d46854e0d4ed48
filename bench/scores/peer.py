"""Draws the files for run.py, and scores a ranking with pytrec_eval."""

import random
import statistics
import sys
import time

import pytrec_eval

MEASURES = {
    "recip_rank",
    "map",
    "ndcg",
    "map_cut.10",
    "ndcg_cut.10",
    "recall.10",
    "P.10",
    "success.10",
}


def draw_ranking(queries: int, depth: int) -> None:
    draws = random.Random(0)
    with open("qrels.txt", "w") as qrels, open("run.txt", "w") as run:
        for query in range(queries):
            documents = draws.sample(range(8_000_000), depth + 5)
            qrels.writelines(
                f"{query} 0 D{document} {draws.randrange(4)}\n"
                for document in draws.sample(documents, 5)
            )
            scores = sorted((draws.uniform(0, 30) for _ in range(depth)), reverse=True)
            run.writelines(
                f"{query} Q0 D{documents[rank]} {rank + 1} {score:.4f} bench\n"
                for rank, score in enumerate(scores)
            )


def draw_rows(rows: int) -> None:
    draws = random.Random(0)
    with open("truth.csv", "w") as truth, open("predictions.csv", "w") as predictions:
        truth.write("id,target\n")
        predictions.write("id,prediction,text\n")
        for row in range(rows):
            target = draws.randrange(1, 1000)
            guess = target + draws.gauss(0, 1)
            truth.write(f"{row},{target}\n")
            predictions.write(f"{row},{guess:.3f},After 3 steps the answer is {round(guess)}.\n")


def score_ranking() -> None:
    """Prints nDCG@10, and the CPU seconds of reading and scoring."""
    start = time.process_time()
    with open("qrels.txt") as qrels, open("run.txt") as run:
        evaluator = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), MEASURES)
        scores = evaluator.evaluate(pytrec_eval.parse_run(run))
    ndcg = statistics.fmean(it["ndcg_cut_10"] for it in scores.values())
    print(ndcg, time.process_time() - start)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["ranking", queries, depth]:
            draw_ranking(int(queries), int(depth))
        case ["rows", rows]:
            draw_rows(int(rows))
        case _:
            score_ranking()
