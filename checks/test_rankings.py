"""`score.ranking` agrees with trec_eval, and `score.text` with a count of words by scikit-learn."""

import re
import string

import numpy as np
import pytest
import pytrec_eval
from nodes import run, stage
from scipy import stats
from sklearn.feature_extraction.text import CountVectorizer

CUTS = [1, 3, 10, 50]
NAMES = {"mrr": "recip_rank", "map": "map", "ndcg": "ndcg"} | {
    f"{ours}@{cut}": f"{theirs}_{cut}"
    for cut in CUTS
    for ours, theirs in [
        ("map", "map_cut"),
        ("ndcg", "ndcg_cut"),
        ("recall", "recall"),
        ("precision", "P"),
        ("success", "success"),
    ]
}


def draw(random, queries, values):
    """Up to 25 documents for each query. Their ids sort otherwise as text than as numbers."""
    chosen = {query: random.choice(30, random.integers(1, 26), replace=False) for query in queries}
    return {f"q{q}": {str(it): values() for it in documents} for q, documents in chosen.items()}


def rows(pairs):
    return [(query, *it) for query, values in pairs.items() for it in values.items()]


def trec_run(results):
    return "".join(
        f"{query} Q0 {document} 0 {score} x\n" for query, document, score in rows(results)
    )


def by_query(qrels, results, least=1):
    """As `trec_eval -c`, which gives 0 to a query that has no results."""
    cuts = ",".join(map(str, CUTS))
    measures = {f"{name}.{cuts}" for name in ["map_cut", "ndcg_cut", "recall", "P", "success"]}
    evaluator = pytrec_eval.RelevanceEvaluator(
        qrels, measures | {"recip_rank", "map", "ndcg"}, least
    )
    found = evaluator.evaluate(results)
    scores = {
        ours: np.array([found.get(query, {}).get(theirs, 0) for query in qrels])
        for ours, theirs in NAMES.items()
    }
    return scores | {f"mrr@{cut}": scores["mrr"] * (scores["mrr"] >= 1 / cut) for cut in CUTS}


@pytest.fixture(scope="module")
def collection():
    """Graded judgements, some queries with none above 0, and two runs that are full of ties."""
    random = np.random.default_rng(0)
    qrels = draw(random, range(80), lambda: int(random.choice([-1, 0, 0, 0, 1, 2, 3])))
    qrels["q0"] = {"1": 0}
    runs = [
        draw(random, range(*ends), lambda: random.integers(-2, 3) / 2) for ends in [(70,), (5, 90)]
    ]
    text = "".join(f"{query} 0 {document} {grade}\n" for query, document, grade in rows(qrels))
    return qrels, text, runs


@pytest.mark.parametrize("least", [1, 2])
@pytest.mark.parametrize("as_table", [False, True])
def test_rankings_agree_with_trec_eval(arbiter, tmp_path, collection, least, as_table):
    qrels, text, (_, results) = collection
    inputs = {"truth": text, "predictions": trec_run(results)}
    if as_table:
        shuffled = sorted(rows(results), key=lambda row: row[1])
        inputs["predictions"] = {
            "query_id": [row[0] for row in shuffled],
            "doc_id": [int(row[1]) for row in shuffled],
            "score": [row[2] for row in shuffled],
        }
    scorer = stage("score.ranking", inputs, k=CUTS, least_relevance=least)
    ours = run(arbiter, tmp_path, inputs, {"score": scorer})["score"]
    theirs = {name: values.mean() for name, values in by_query(qrels, results, least).items()}
    theirs |= {"queries": 80, "unanswered_queries": 5, "unjudged_queries": 10}
    assert {name: row["value"] for name, row in ours.items()} == pytest.approx(theirs, rel=1e-12)


def test_two_runs_get_the_paired_t_test_over_queries(arbiter, tmp_path, collection):
    qrels, text, runs = collection
    inputs = {"truth": text, "a": trec_run(runs[0]), "b": trec_run(runs[1])}
    stages = {"test": stage("score.compare", inputs, metric="ndcg@10")}
    ours = run(arbiter, tmp_path, inputs, stages)["test"]
    theirs = stats.ttest_rel(*(by_query(qrels, results)["ndcg@10"] for results in runs))
    assert ours["p_value"]["value"] == pytest.approx(theirs.pvalue, rel=1e-9)


def words(text):
    """The rules of SQuAD's evaluation, in Python's own terms."""
    bare = text.lower().translate(str.maketrans("", "", string.punctuation))
    return re.sub(r"\b(an?|the)\b", " ", bare).split()


def test_text_scores_agree_with_counts_of_words(arbiter, tmp_path):
    random = np.random.default_rng(0)
    pieces = [
        "The ",
        "a",
        "An",
        " ",
        " ",
        "\t",
        "cat",
        "Cat.",
        "é",
        "É",
        "-",
        "’",
        "7",
        "ΟΣ",
        "\u00a0",
    ]

    def text():
        return "".join(random.choice(pieces, random.integers(0, 6)))

    answers = [[text() for _ in range(random.integers(0, 4))] for _ in range(2000)]
    given = [text() for _ in answers]
    counter = CountVectorizer(analyzer=words).fit(given + [it for row in answers for it in row])
    exact, f1 = [], []
    for accepted, said in zip(answers, given, strict=True):
        if not said.strip() and "".join(accepted).strip():
            # SQuAD's script would accept silence for an answer such as "A".
            exact.append(False)
            f1.append(0)
            continue
        accepted = [it for it in accepted if words(it)] or [""]
        exact.append(words(said) in map(words, accepted))
        ours, *counts = counter.transform([said, *accepted]).toarray()
        scores = [2 * np.minimum(it, ours).sum() / max(1, (it + ours).sum()) for it in counts]
        f1.append(1 if exact[-1] else max(scores))
    ids = np.arange(len(given))
    inputs = {
        "truth": {"id": ids, "target": answers},
        "predictions": {"id": ids, "prediction": given},
    }
    stages = {"score": stage("score.text", inputs, normalize="squad")}
    scores = run(arbiter, tmp_path, inputs, stages)["score"]
    assert scores["exact_match"]["value"] == pytest.approx(np.mean(exact), rel=1e-12)
    assert scores["token_f1"]["value"] == pytest.approx(np.mean(f1), rel=1e-12)
