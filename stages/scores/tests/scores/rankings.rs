//! `score.ranking`.

use arbiter_testkit::refused;
use serde_json::{Value, json};

use crate::fixtures::{Scores, metrics, near};

/// `q2` has no results, and `q3` nothing relevant.
const QRELS: &str = "q1 0 a 2\nq1 0 b 1\nq1 0 c 0\nq1 0 z 1\nq2 0 a 1\nq3 0 a 0\n";
/// `a` ties with `c` and so comes third, whatever its rank says. Nobody judged `q9`.
const RUN: &str =
    "q1 Q0 a 1 0.5 x\nq3 Q0 a 1 1 x\nq1 Q0 c 3 0.5 x\nq1 Q0 b 2 0.9 x\nq9 Q0 a 1 1 x\n";

fn rank(params: Value, truth: &str, predictions: &str) -> Scores {
    metrics("score.ranking", params, &[("truth", truth), ("predictions", predictions)])
}

#[test]
fn the_scores_are_those_worked_out_by_hand() {
    let scores = rank(json!({"k": [2, 10]}), QRELS, RUN).unwrap();
    let second = 1.0 / libm::log2(3.0);
    for (name, of_first_query) in [
        ("mrr", 1.0),
        ("map", (1.0 + 2.0 / 3.0) / 3.0),
        ("ndcg", (1.0 + 2.0 / 2.0) / (2.0 + second + 0.5)),
        ("ndcg@2", 1.0 / (2.0 + second)),
        ("recall@2", 1.0 / 3.0),
        ("precision@10", 0.2),
        ("success@2", 1.0),
    ] {
        near(scores[name].value, of_first_query / 3.0);
    }
    let counts = ["queries", "unanswered_queries", "unjudged_queries"];
    assert_eq!(counts.map(|name| scores[name].value.unwrap()), [3.0, 1.0, 1.0]);
    near(rank(json!({"least_relevance": 2}), QRELS, RUN).unwrap()["mrr"].value, 1.0 / 9.0);
}

#[test]
fn tables_and_files_as_people_save_them_give_the_same_scores() {
    let expected = rank(json!({}), QRELS, RUN).unwrap();
    let beir =
        format!("query-id\tcorpus-id\tscore\n{}", QRELS.replace(" 0 ", " ").replace(' ', "\t"));
    let windows = format!("\u{feff}# judged\r\n\r\n{}", QRELS.replace('\n', " \r\n"));
    let ranks = "qid,docno,rank\nq1,b,1\nq1,c,2\nq1,a,3\nq3,a,1\nq9,a,1\n";
    for (truth, run) in [(&*beir, ranks), (&windows, &RUN.replace(' ', "\t"))] {
        assert_eq!(rank(json!({}), truth, run).unwrap(), expected);
    }
    let (truth, run) = ("query,document\n1,7\n", "query,document,distance\n1,8,0.1\n1,7,0.2\n");
    near(rank(json!({"rank": "distance"}), truth, run).unwrap()["mrr"].value, 0.5);
}

#[test]
fn what_would_score_wrongly_is_refused() {
    let run = |text: &str| rank(json!({}), QRELS, text);
    refused(run("q1 Q0 a 1 2 x\nq1 Q0 a 2 1 x\n"), &["`q1` has the document `a` twice"]);
    refused(run("q1 Q0 a 1 2 x\nq1 Q0 b 2\n"), &["line 2 has 4 fields"]);
    refused(run("q1 Q0 a 1 0,5 x\n"), &["line 1 has `0,5`"]);
    refused(run("q1 Q0 a 1 nan x\n"), &["line 1 has `nan`"]);
    refused(run("1 Q0 a 1 2 x\n"), &["no query of `predictions`, such as `1`"]);
    refused(run("q1 Q0 A 1 2 x\n"), &["`A` looks like `a`"]);
    refused(run(QRELS), &["holds TREC qrels", "which port"]);
    refused(rank(json!({}), "q1 0 a 1\nq1 0 a 2\n", RUN), &["with two grades"]);
    refused(rank(json!({}), "query,document,verdict\nq1,a,0\n", RUN), &["set `relevance`"]);
}

#[test]
fn intervals_rest_on_groups_of_queries() {
    let truth = "query,document,user\nq1,a,u\nq1,b,u\nq2,a,u\nq3,a,v\n";
    assert_eq!(rank(json!({"group": "user"}), truth, RUN).unwrap()["groups"].value, Some(2.0));
    let split = truth.replace("b,u", "b,v");
    refused(rank(json!({"group": "user"}), &split, RUN), &["`q1` has several values"]);
}

#[test]
fn ids_that_lost_their_zeros_are_refused_though_others_match() {
    let mrr = |truth, run| rank(json!({}), truth, run);
    let run = "qid,docno,score\n7,8,1\n100,200,1\n";
    refused(mrr("007 0 8 1\n100 0 200 1\n", run), &["the query `7` looks like `007`"]);
    refused(mrr("7 0 008 1\n100 0 200 1\n", run), &["the document `8` looks like `008`"]);
    near(mrr("7 0 008 1\n7 0 8 0\n100 0 200 1\n", run).unwrap()["mrr"].value, 0.5);
}

#[test]
fn a_distance_is_not_taken_for_a_score() {
    let mrr = |params, run| rank(params, "1 0 a 1\n", run);
    let table = "qid,docno,rank,score\n1,a,1,0.1\n1,b,2,0.5\n2,a,1,0.7\n";
    refused(mrr(json!({}), table), &["opposite orders"]);
    near(mrr(json!({"rank": "rank"}), table).unwrap()["mrr"].value, 1.0);
    near(mrr(json!({"score": "score"}), table).unwrap()["mrr"].value, 0.5);
    let agreeing = "qid,docno,rank,score\n2,a,1,0.1\n1,b,2,0.5\n1,a,1,0.7\n";
    near(mrr(json!({}), agreeing).unwrap()["mrr"].value, 1.0);
    let trec = "1 Q0 a 1 0.1 x\n1 Q0 b 2 0.5 x\n";
    refused(mrr(json!({}), trec), &["opposite orders", "`rank: score`"]);
    near(mrr(json!({"score": "score"}), trec).unwrap()["mrr"].value, 0.5);
    refused(mrr(json!({"rank": "distance"}), trec), &["`rank: score`"]);
    near(mrr(json!({"rank": "score"}), trec).unwrap()["mrr"].value, 1.0);
}
