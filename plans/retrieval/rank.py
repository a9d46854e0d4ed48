"""Ranks every document for each query, and writes the best as a TREC run.

`python3 rank.py bm25` goes by shared words, and `python3 rank.py minilm` by the cosine of sentence
embeddings. Inputs are in in/, and the run goes to out/run.txt. The judgments are not among them.
"""

import csv
import math
import re
import sys
from collections import Counter

import numpy as np
from numpy.typing import NDArray

DEPTH = 20
STOP_WORDS = set(
    re.findall(
        r"\w+",
        """after an and are as at be by do does for from how in into is it its me my of on or should so
        that the their them they to we what when where which while why will with""",
    )
)
# Longer texts are cut to this many tokens.
MOST_TOKENS = 256


def read(path: str) -> dict[str, str]:
    with open(path, newline="", encoding="utf-8-sig") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return {row["id"]: row["text"] for row in rows}


def terms(text: str) -> list[str]:
    """The words that carry meaning, each without a common ending, as a crude stem."""
    words = re.findall(r"[^\W_]{2,}", text.lower())
    return [
        re.sub(r"(?<=...)(ing|ed|es|e|s)$", "", word) for word in words if word not in STOP_WORDS
    ]


def bm25(queries: list[str], documents: list[str]) -> NDArray[np.float64]:
    """Okapi BM25 with Lucene's constants and its inverse document frequency."""
    k1, b = 1.2, 0.75
    counts = [Counter(terms(text)) for text in documents]
    lengths = np.array([words.total() for words in counts])
    damping = k1 * (1 - b + b * lengths / lengths.mean())
    scores = np.zeros((len(queries), len(documents)))
    for row, query in enumerate(queries):
        for word in terms(query):
            frequency = np.array([words[word] for words in counts])
            holders = np.count_nonzero(frequency)
            rarity = math.log(1 + (len(documents) - holders + 0.5) / (holders + 0.5))
            scores[row] += rarity * frequency / (frequency + damping)
    return scores


def minilm(queries: list[str], documents: list[str]) -> NDArray[np.float64]:
    # Imported here, so that the baseline does not depend on these packages.
    import onnxruntime  # type: ignore[import-untyped]
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file("in/tokenizer.json").compile()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession("in/model.onnx", options, ["CPUExecutionProvider"])

    def embed(text: str) -> NDArray[np.float64]:
        """The mean of the tokens' vectors, at length 1.

        The quantised model scales a batch as a whole, so each text goes alone.
        """
        tokens = tokenizer.encode(text, padding=None, truncation=Truncation(MOST_TOKENS))
        ids = np.array([tokens.ids], dtype=np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        mean = model.run(["last_hidden_state"], feed)[0][0].mean(axis=0, dtype=np.float64)
        return np.asarray(mean / np.linalg.norm(mean))

    asked, offered = (np.array([embed(text) for text in texts]) for texts in (queries, documents))
    return np.asarray(asked @ offered.T)


def main() -> None:
    method = sys.argv[1]
    queries, documents = read("in/queries.tsv"), read("in/documents.tsv")
    rank = {"bm25": bm25, "minilm": minilm}[method]
    scores, names = rank(list(queries.values()), list(documents.values())), list(documents)
    with open("out/run.txt", "w", encoding="utf-8") as run:
        run.writelines(
            f"{query} Q0 {names[index]} {place} {row[index]:.6f} {method}\n"
            for query, row in zip(queries, scores, strict=True)
            for place, index in enumerate(np.argsort(-row, kind="stable")[:DEPTH], start=1)
        )


if __name__ == "__main__":
    main()
