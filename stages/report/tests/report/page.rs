//! `report.html`.

use arbiter_artifacts::PortType::{Figure, File, Gates, Metrics, Sheet};
use arbiter_artifacts::{Artifact, Digest};
use arbiter_stage::MetricRow;
use serde_json::json;

use crate::fixtures::{Run, Wiring, gates_file, metrics_file, table};

#[test]
fn the_page_gives_the_verdict_and_each_criterion() {
    let mut run = Run::new("study");
    run.node(
        "verdict",
        "gate",
        &[],
        Gates,
        &gates_file(&[("clear", 0.123456), ("narrow", 0.0299999)]),
    );
    let page = run.page();
    for expected in
        ["Verdict: failed", "1 of 2 criteria met", "the measure of narrow", "≥ 0.03", ">0.1235<"]
    {
        assert!(page.contains(expected), "{expected}");
    }
    assert!(page.contains(">0.0299999<"), "rounding must not make a miss look like a pass");
    assert!(page.contains(&Digest::of(b"run").to_string()));
}

#[test]
fn a_run_of_commands_alone_claims_no_verdict() {
    let mut run = Run::new("scripts");
    run.node("head", "command", &["inputs.notes"], File, b"text");
    let page = run.page();
    assert!(
        page.contains("no verdict") && !page.contains("Verdict") && !page.contains("<h2>Results")
    );
    assert!(page.contains(">notes</text>") && page.contains("--allow-commands"));
}

#[test]
fn a_users_text_stays_text_wherever_it_appears() {
    let text = "\"'><x-tag onload=1>{{ 7 * 191 }}";
    let sheet = Wiring::default().add("m", json!({ text: text }), &json!({ text: 1 }).to_string());
    let sheet = sheet.run(
        "report.table",
        json!({ "labels": { text: text }, "metrics": [{ "name": text, "label": "<x-tag>" }] }),
    );
    let mut run = Run::new(text);
    run.description = text.to_owned();
    run.manifest.targets.push(text.to_owned());
    run.manifest.params.insert(text.to_owned(), json!(text));
    run.manifest.inputs.insert(text.to_owned(), Artifact::of(b""));
    for (port_type, bytes) in [
        (Metrics, metrics_file(&[MetricRow::new(text, 1.0)])),
        (Gates, gates_file(&[(text, 1.0)])),
        (Sheet, sheet.unwrap()),
        (Figure, b"<svg><x-tag/><script/></svg>".to_vec()),
    ] {
        let node = run.node(
            &format!("{text}{port_type}"),
            text,
            &[&format!("inputs.{text}")],
            port_type,
            &bytes,
        );
        node.recipe.params.extend(["title", "note"].map(|name| (name.to_owned(), json!(text))));
        node.recipe.outside.insert(text.to_owned(), Digest::of(b""));
        node.recipe.backend = Some(text.to_owned());
    }
    let page = run.page();
    assert!(page.matches("&lt;x-tag onload=1&gt;{{ 7 * 191 }}").count() > 15);
    assert!(!page.contains("<x-tag") && !page.contains("<script") && !page.contains("\"'>"));
    assert!(page.contains("default-src 'none'") && !page.contains("//"));
}

#[test]
fn figures_are_embedded_as_images_or_named() {
    let mut run = Run::new("figures");
    run.node("vector", "command", &[], Figure, b"<svg/>");
    run.node("pixels", "command", &[], Figure, b"\x89PNG\r\n\x1a\n");
    run.node("other", "command", &[], Figure, b"GIF89a");
    run.node("large", "command", &[], Figure, &b"<svg".repeat(2 << 20));
    let page = run.page();
    // The encodings are those of coreutils' base64.
    assert!(page.contains(r#"src="data:image/svg+xml;base64,PHN2Zy8+""#));
    assert!(page.contains(r#"src="data:image/png;base64,iVBORw0KGgo=""#));
    assert!(
        page.contains("is neither an SVG nor a PNG") && page.contains("is too large for this page")
    );
}

#[test]
fn ten_thousand_nodes_give_a_small_page_that_says_what_it_omits() {
    let mut run = Run::new("sweep");
    let names: Vec<String> = (0..10_000).map(|seed| format!("fit[seed={seed}]")).collect();
    for name in &names {
        run.node(name, "command", &[], Metrics, br#"{"loss": 0.5}"#);
    }
    run.node("all", "command", &names.iter().map(String::as_str).collect::<Vec<_>>(), File, b"");
    let page = run.page();
    assert!(page.len() < 150_000, "{}", page.len());
    for expected in
        ["10,001 nodes in 2 stages", "10,000 nodes", "9,800 more rows", "9,801 more nodes"]
    {
        assert!(page.contains(expected), "{expected}");
    }
}

#[test]
fn failed_criteria_come_first_when_some_must_be_left_out() {
    let mut criteria = vec![("fine", 1.0); 300];
    criteria.push(("the one that failed", 0.0));
    let mut run = Run::new("many");
    run.node("verdict", "gate", &[], Gates, &gates_file(&criteria));
    assert!(run.page().contains("the one that failed"));
}

#[test]
fn a_manifest_of_nonsense_gives_a_bounded_page() {
    let mut run = Run::new(&"n".repeat(1 << 20));
    run.node("a", "command", &["a", "b", "nowhere"], File, b"");
    run.node("b", "command", &["a"], File, b"");
    run.node("a[again]", "command", &["b", "a"], File, b"");
    assert!(run.page().contains("<svg class=\"graph\""));
    for stage in 0..1000 {
        run.node(&format!("{stage}{}", "s".repeat(5000)), "command", &["a"], File, b"");
    }
    let page = run.page();
    assert!(page.len() < 300_000 && page.contains("too large to draw"), "{}", page.len());
}

#[test]
fn a_wide_figure_takes_the_page_and_a_tall_one_several_rows() {
    let mut run = Run::new("figures");
    for (width, height) in [(560, 400), (1116, 900), (560, 1300)] {
        let svg = format!(r#"<svg width="{width}" height="{height}"/>"#);
        run.node(&format!("f{height}"), "command", &[], Figure, svg.as_bytes());
    }
    let page = run.page();
    for expected in [
        r#"id="figure-1">"#,
        r#"id="figure-2" class="wide""#,
        r#"id="figure-3" style="grid-row:span 3""#,
    ] {
        assert!(page.contains(expected), "{expected}");
    }
    assert!(!page.contains(r##"href="#figure-1""##), "three figures need no list of contents");
    for at in 0..6 {
        run.node(&format!("more{at}"), "command", &[], Figure, b"<svg/>");
    }
    assert!(run.page().contains(r##"<a href="#figure-9">more5</a>"##));
}

#[test]
fn the_graph_of_many_figures_from_one_table_fits_the_page() {
    let mut run = Run::new("fan");
    for at in 0..40 {
        run.node(&format!("figure_{at}"), "report.bars", &["inputs.scores"], Figure, b"<svg/>");
    }
    let page = run.page();
    let (_, rest) = page.split_once(r#"reads" viewBox="0 0 "#).unwrap();
    assert!(rest.split(' ').next().unwrap().parse::<u32>().unwrap() < 1120);
    assert!(rest.contains(">figure_39</text>"));
}

#[test]
fn paired_backticks_mark_code_which_stays_text() {
    let mut run = Run::new("prose");
    run.description = "Use `<b>` here.\n\nA lone ` stays.".to_owned();
    let page = run.page();
    assert!(page.contains("Use <code>&lt;b&gt;</code> here.") && page.contains("A lone ` stays."));
}

#[test]
fn a_short_table_stands_before_the_figures_and_a_long_one_after() {
    let mut run = Run::new("order");
    for rows in [21, 20] {
        let sheet = table(&format!("n\n{}", "7\n".repeat(rows))).run("report.sheet", json!({}));
        run.node(&format!("rows{rows}"), "report.sheet", &[], Sheet, &sheet.unwrap());
    }
    run.node("figure", "command", &[], Figure, b"<svg/>");
    let page = run.page();
    let order = [">rows20</h3>", "<figure", ">rows21</h3>", "21 rows; the table scrolls."];
    assert!(order.map(|text| page.find(text).unwrap()).is_sorted());
}
