version: 1
name: embeddings-or-bm25
description: >-
  Do the sentence embeddings of all-MiniLM-L6-v2 find the passage that answers a question better than
  BM25 does? A language model wrote the 60 passages and the 40 questions, and the relevance is
  model-labelled. Many questions avoid their passage's words, so this shows how to run such a study,
  and is no benchmark.

inputs:
  ranker: rank.py # needs numpy, onnxruntime and tokenizers 1.0 or later
  documents: documents.tsv
  queries: queries.tsv
  judgments: relevance.qrels # TREC's format: 2 answers the question, 1 bears on it
  # The model of Sentence Transformers (Apache-2.0) in Xenova's ONNX build: 23 MB, downloaded once.
  # A bundle holds only its address and digest.
  model:
    url: hf://Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9/onnx/model_quantized.onnx
    blake3: "5cc64684f474bc626dd9aa32a50e54653de2274fdd02801a2381b56ba1aaa7a7"
    bundle: reference
  tokenizer:
    url: hf://Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9/tokenizer.json
    blake3: "43e7f76ab347da19c09233073ccddd0e4d07eb8070ced05f89569bc43a1bad9e"
    bundle: reference

stages:
  bm25: # neither ranker is given the judgments
    in: { rank.py: inputs.ranker, documents.tsv: inputs.documents, queries.tsv: inputs.queries }
    run: python3 in/rank.py bm25
    out: [run.txt]

  minilm:
    in:
      rank.py: inputs.ranker
      documents.tsv: inputs.documents
      queries.tsv: inputs.queries
      model.onnx: inputs.model
      tokenizer.json: inputs.tokenizer
    run: python3 in/rank.py minilm
    out: [run.txt]

  score_bm25: # an audit recomputes this, and all below, from the stored rankings
    uses: score.ranking
    in: { truth: inputs.judgments, predictions: bm25.run.txt }

  score_minilm:
    uses: score.ranking
    in: { truth: inputs.judgments, predictions: minilm.run.txt }

  compare: # paired over the questions
    uses: score.compare
    in: { truth: inputs.judgments, a: minilm.run.txt, b: bm25.run.txt }
    with: { metric: ndcg@10 }

  verdict:
    uses: gate
    in: { compare: compare.metrics, minilm: score_minilm.metrics }
    with:
      criteria:
        - name: the embeddings' gain in nDCG@10 is above 0 at the low end of its interval
          metric: difference
          end: low
          above: 0
        - { name: that gain is significant at 5%, metric: p_value, below: 0.05 }
        - { name: their MRR is at least 0.8, metric: mrr, at_least: 0.8 }

  results:
    uses: report.table
    in: { bm25: score_bm25.metrics, minilm: score_minilm.metrics }
    with:
      title: Retrieval of 60 passages by 40 questions
      by: []
      metrics: [mrr, ndcg@10, recall@5]
      labels: { bm25: BM25, minilm: all-MiniLM-L6-v2, mrr: MRR, ndcg@10: nDCG@10 }
