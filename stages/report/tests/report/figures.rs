//! The kinds that draw the columns of plain tables.

use resvg::usvg::roxmltree::{Document, Node};
use serde_json::{Value, json};

use crate::fixtures::{Wiring, lab, table};
use crate::reading::{
    assert_close, assert_says, corners, curves, number, ruler, tagged, text, texts,
};

const SCORES: &str = "label,group,f1,always_yes,published,low,high\n\
                      fork,theme,4,1,,3,6\nmate,theme,9,2,6,8,10\nItalian,opening,7,3,,5,8\n";

/// The shapes that are filled as bars and histograms are.
fn filled<'a>(svg: &'a Document, tag: &str) -> Vec<Node<'a, 'a>> {
    tagged(svg, tag).into_iter().filter(|node| node.attribute("opacity") == Some("0.5")).collect()
}

fn bar_ends(svg: &str) -> Vec<f64> {
    let svg = Document::parse(svg).unwrap();
    let x = ruler(&svg, "middle", "x");
    filled(&svg, "rect").iter().map(|bar| x(number(*bar, "x") + number(*bar, "width"))).collect()
}

#[test]
fn bars_are_sorted_and_end_at_their_values_with_their_marks_beside_them() {
    let params = json!({ "value": "f1", "marks": ["always_yes", "published"], "low": "low", "high": "high" });
    let drawn = table(SCORES).svg("report.bars", params);
    assert_close(bar_ends(&drawn), &[9.0, 7.0, 4.0]);
    let svg = Document::parse(&drawn).unwrap();
    let (x, row) = (ruler(&svg, "middle", "x"), |label| number(text(&svg, label), "y"));
    assert!(row("mate") < row("Italian") && row("Italian") < row("fork"));
    // The second mark is a circle: one in the legend, and one for the only published figure.
    let [_, published] = tagged(&svg, "circle")[..] else { panic!("one figure is published") };
    assert_close([x(number(published, "cx")), number(published, "cy")], &[6.0, row("mate")]);
    let lines = tagged(&svg, "polyline").into_iter();
    let intervals = lines.filter(|line| line.attribute("opacity") == Some("0.7"));
    assert_close(intervals.flat_map(corners).map(|end| x(end.0)), &[8., 10., 5., 8., 3., 6.]);
}

#[test]
fn bars_say_when_they_are_only_the_first_few() {
    let params = json!({ "value": "f1", "order": "ascending", "top": 2 });
    let drawn = table(SCORES).svg("report.bars", params);
    assert_close(bar_ends(&drawn), &[4.0, 7.0]);
    assert_says(&drawn, &["The first 2 of 3."]);
}

#[test]
fn a_negative_bar_runs_left_from_zero() {
    let drawn = table("label,value\nup,2\ndown,-3\n").svg("report.bars", json!({}));
    let svg = Document::parse(&drawn).unwrap();
    let x = ruler(&svg, "middle", "x");
    assert_close(filled(&svg, "rect").iter().map(|bar| x(number(*bar, "x"))), &[0.0, -3.0]);
    assert_close(bar_ends(&drawn), &[2.0, 0.0]);
}

#[test]
fn bars_of_one_label_share_a_row_and_need_a_colour_each() {
    let arms = || {
        Wiring::default()
            .add("scores", json!({ "arm": "a" }), "label,value\nx,1\ny,3\n")
            .add("scores", json!({ "arm": "b" }), "label,value\ny,2\nx,4\n")
            .add("unwary", json!({}), "label,value\nx,5\n")
    };
    let drawn = arms().svg("report.bars", json!({ "by": "arm" }));
    assert_close(bar_ends(&drawn), &[3.0, 2.0, 1.0, 4.0, 5.0]);
    assert_eq!(texts(&drawn)[1..4], ["a", "b", "unwary"]);
    assert_eq!(
        arms().run("report.bars", json!({})).unwrap_err().to_string(),
        "port `scores` at arm=b: row 2: `x` already has a bar"
    );
}

#[test]
fn a_mark_that_the_bars_of_a_row_share_is_drawn_once_in_a_colour_of_its_own() {
    let rows = "label,arm,value,floor,own\nx,a,8,1,5\nx,b,9,1,6\n";
    let drawn = table(rows).svg("report.bars", json!({ "by": "arm", "marks": ["own", "floor"] }));
    let svg = Document::parse(&drawn).unwrap();
    let [_, floor] = tagged(&svg, "circle")[..] else {
        panic!("one in the legend, one in the row")
    };
    assert_eq!(number(floor, "cy"), number(text(&svg, "x"), "y"));
    assert!(
        filled(&svg, "rect").iter().all(|bar| bar.attribute("fill") != floor.attribute("fill"))
    );
    let mut diamonds = tagged(&svg, "polygon");
    diamonds.retain(|shape| shape.attribute("fill") == Some("#000000"));
    let x = ruler(&svg, "middle", "x");
    assert_close(diamonds[1..].iter().map(|shape| x(corners(*shape)[0].0)), &[5.0, 6.0]);
}

#[test]
fn a_long_label_takes_a_second_line_and_breaks_between_its_words() {
    let rows: String = (0..25).map(|at| format!("n{at},1\n")).collect();
    let rows = format!("label,value\nSicilian_Defense_Hyperaccelerated_Dragon,2\n{rows}");
    let drawn = table(&rows).svg("report.bars", json!({}));
    assert_says(&drawn, &["Sicilian_Defense_", "Hyperaccelerated_Dragon"]);
}

#[test]
fn fifteen_hundred_labels_make_a_profile_of_the_usual_size() {
    // The values are 500 zeros and the numbers from 1 to 1,000.
    let rows: String = (-499..=1000).map(|at: i32| format!("n{at},{}\n", at.max(0))).collect();
    let drawn = table(&format!("label,value\nrare,NaN\n{rows}")).svg("report.bars", json!({}));
    let digest = "Mean 334, median 250; 500 of 1,500 are zero. Undefined: 1.";
    assert!(texts(&drawn).join(" ").contains(digest));
    assert_says(&drawn, &["n1000", "rank"]);
    let svg = Document::parse(&drawn).unwrap();
    assert!(number(svg.root_element(), "height") < 450.0);
    let (x, y) = (ruler(&svg, "middle", "x"), ruler(&svg, "end", "y"));
    for (across, up) in corners(filled(&svg, "polygon")[0]).into_iter().skip(1) {
        assert!((y(up) - (1001.0 - x(across)).max(0.0)).abs() < 3.0);
    }
}

#[test]
fn a_scatter_chart_places_its_points_and_counts_those_it_cannot() {
    let drawn = table("n,f1\n10,1\n0,2\n1000,3\n100,\n")
        .svg("report.scatter", json!({ "x": "n", "y": "f1", "log_x": true }));
    assert_says(&drawn, &["Rows that these axes cannot show: 2.", "n (log scale)"]);
    let svg = Document::parse(&drawn).unwrap();
    let (dots, y) = (tagged(&svg, "circle"), ruler(&svg, "end", "y"));
    assert_close(dots.iter().map(|dot| y(number(*dot, "cy"))), &[1.0, 3.0]);
    let ticks = ["10", "1,000"].map(|tick| number(text(&svg, tick), "x"));
    assert_close(dots.iter().map(|dot| number(*dot, "cx")), &ticks);
}

#[test]
fn the_points_that_get_names_are_the_outlying_ones_or_those_listed() {
    let rows = "name,x,y\nhigh,0,10\nnear,1,9\nfar,10,0\nmiddle,5,5\n";
    let named = |named: Value| {
        let params = json!({ "x": "x", "y": "y", "label": "name", "named": named });
        let mut texts = texts(&table(rows).svg("report.scatter", params));
        texts.retain(|text| ["high", "near", "far", "middle"].contains(&text.as_str()));
        texts
    };
    assert_eq!(named(json!(3)), ["high", "far", "middle"]);
    assert_eq!(named(json!(["near"])), ["near"]);
}

#[test]
fn a_reliability_chart_has_a_true_diagonal_and_areas_that_follow_the_counts() {
    let params =
        json!({ "x": "said", "y": "right", "size": "rows", "join": true, "diagonal": true });
    let drawn = table("said,right,rows\n9,6,100\n2,1,25\n").svg("report.scatter", params);
    assert_close(curves(&drawn)[0].1.iter().flat_map(|(x, y)| [*x, *y]), &[2., 1., 9., 6.]);
    let svg = Document::parse(&drawn).unwrap();
    let (x, y) = (ruler(&svg, "middle", "x"), ruler(&svg, "end", "y"));
    let lines = tagged(&svg, "polyline").into_iter();
    let dashes = lines.filter(|line| line.attribute("stroke") == Some("#6B7280"));
    let ends: Vec<_> = dashes.flat_map(corners).collect();
    assert!(ends.len() > 20 && ends.iter().all(|end| (x(end.0) - y(end.1)).abs() < 0.03));
    let dots = tagged(&svg, "circle");
    assert_eq!(number(dots[0], "r"), 2.0 * number(dots[1], "r"));
}

#[test]
fn a_range_widens_an_axis_and_with_a_diagonal_both() {
    let ticks = |diagonal: bool| {
        let params = json!({ "x": "x", "y": "y", "x_range": [0, 100], "diagonal": diagonal });
        let drawn = table("x,y\n41,42\n43,44\n").svg("report.scatter", params);
        texts(&drawn).iter().filter(|text| *text == "100").count()
    };
    assert_eq!([ticks(false), ticks(true)], [1, 2]);
}

#[test]
fn a_panel_follows_its_curve_through_ties_even_if_it_is_listed_backwards() {
    let rows = "label,recall,precision,f1\nmate,4,1,0.5\nmate,2,2,0.5\nmate,2,5,0.5\nmate,0,6,0.5\n\
                fork,0,60,0.25\n";
    let params = json!({
        "panel": "label", "x": "recall", "y": "precision", "top": 1, "steps": false,
        "details": [{ "name": "f1", "label": "F1", "decimals": 2 }],
    });
    let drawn = table(rows).svg("report.panels", params);
    assert_says(&drawn, &["The first 1 of 2.", "mate", "F1 0.50"]);
    let points = curves(&drawn).remove(0).1;
    assert_close(points.iter().flat_map(|(x, y)| [*x, *y]), &[0., 6., 2., 5., 2., 2., 4., 1.]);
}

#[test]
fn a_precision_recall_curve_is_steps_from_a_recall_of_zero() {
    let params = json!({ "panel": "label", "x": "recall", "y": "precision" });
    let drawn = table("label,recall,precision\nmate,2,6\nmate,4,3\n").svg("report.panels", params);
    let points = curves(&drawn).remove(0).1;
    assert_close(points.iter().flat_map(|(x, y)| [*x, *y]), &[0., 6., 2., 6., 2., 3., 4., 3.]);
}

#[test]
fn twenty_five_panels_stand_five_by_five() {
    let rows: String = (0..25).map(|at| format!("p{at},0,0\np{at},1,1\n")).collect();
    let drawn = table(&format!("name,x,y\n{rows}"))
        .svg("report.panels", json!({ "panel": "name", "x": "x", "y": "y" }));
    let svg = Document::parse(&drawn).unwrap();
    let place = |at: usize, axis| number(text(&svg, &format!("p{at}")), axis);
    for at in 5..25 {
        assert!(place(at, "x") == place(at % 5, "x") && place(at, "y") > place(at - 5, "y"));
        assert_eq!(place(at, "y"), place(at - at % 5, "y"));
    }
}

#[test]
fn histograms_share_their_bins_and_each_sums_to_one() {
    let wiring = Wiring::default().add("data", json!({}), "value,n\n0,6\n3,2\n").add(
        "model",
        json!({}),
        "value,n\n1,1\n2,2\n1,1\n",
    );
    let drawn = wiring.svg("report.histograms", json!({ "count": "n", "by": "port" }));
    let svg = Document::parse(&drawn).unwrap();
    let y = ruler(&svg, "end", "y");
    let heights = corners(filled(&svg, "polygon")[1]).into_iter().map(|at| y(at.1).round());
    assert_close(heights, &[0., 75., 75., 0., 0., 0., 25., 25., 0.]);
    let model = curves(&drawn).remove(0).1.into_iter().flat_map(|(x, y)| [x, y.round()]);
    assert_close(model, &[-0.5, 0., 0.5, 0., 0.5, 50., 1.5, 50., 2.5, 50., 2.5, 0., 3.5, 0.]);
}

#[test]
fn a_value_on_the_edge_of_a_bin_starts_that_bin() {
    let drawn = table("value\n0.2\n0.3\n0.35\n")
        .svg("report.histograms", json!({ "width": 0.1, "shares": false }));
    let svg = Document::parse(&drawn).unwrap();
    let y = ruler(&svg, "end", "y");
    let heights = corners(filled(&svg, "polygon")[0]).into_iter().map(|at| y(at.1));
    assert_close(heights, &[0., 1., 1., 2., 2., 0.]);
}

#[test]
fn a_heat_map_mirrors_its_pairs_and_puts_the_commonest_first() {
    let rows = "row,column,value\npin,fork,11\nfork,mate,57\nmate,mate,999\n";
    let drawn = table(rows).svg("report.heatmap", json!({ "mirror": true, "diagonal": false }));
    let svg = Document::parse(&drawn).unwrap();
    let labels = |anchor: &str, axis: &str| -> Vec<(f64, String)> {
        let all = tagged(&svg, "text").into_iter().skip(1);
        let all = all.filter(|node| node.attribute("text-anchor") == Some(anchor)).take(3);
        all.map(|node| (number(node, axis), node.text().unwrap().trim().to_owned())).collect()
    };
    let (down, across) = (labels("end", "y"), labels("middle", "x"));
    assert_eq!(down.iter().map(|row| &row.1).collect::<Vec<_>>(), ["fork", "mate", "pin"]);
    let cell = |node: Node| {
        let row = down.iter().find(|row| row.0 == number(node, "y"))?;
        let column = across.iter().find(|column| column.0 == number(node, "x"))?;
        Some(format!("{} {} {}", row.1, column.1, node.text()?.trim()))
    };
    let cells: Vec<String> = tagged(&svg, "text").into_iter().filter_map(cell).collect();
    assert_eq!(cells, ["fork mate 57", "fork pin 11", "mate fork 57", "pin fork 11"]);
    let red = |at: usize| tagged(&svg, "rect")[at].attribute("fill").unwrap()[1..3].to_owned();
    assert!(red(1) < red(2), "57 is darker than 11");
}

#[test]
fn a_network_diagram_counts_each_block_as_often_as_it_repeats() {
    let rows = "layer,shape,parameters,block,repeat\nembedding,8 × 8 × 64,832,,\n\
                convolution,8 × 8 × 320,1000,tower,10\nattention,8 × 8 × 64,200,tower,10\nReLU,64,,,\n";
    let drawn = table(rows).svg("report.network", json!({}));
    let total = "12,832 parameters. Shaded layers hold them.";
    assert_says(&drawn, &[total, "tower × 10", "12,000 in all", "8 × 8 × 320", "1,000"]);
    let svg = Document::parse(&drawn).unwrap();
    let order = ["embedding", "tower × 10", "convolution", "attention", "ReLU"];
    assert!(order.map(|name| number(text(&svg, name), "y")).is_sorted());
}

#[test]
fn branches_stand_side_by_side_with_no_arrow_between_them() {
    let rows = "layer,tower\nleft in,a\nleft out,a\nright in,b\n";
    let drawn = table(rows).svg("report.network", json!({ "branch": "tower" }));
    let svg = Document::parse(&drawn).unwrap();
    let [left, right] = ["left in", "right in"].map(|name| text(&svg, name));
    assert!(number(left, "y") == number(right, "y") && number(left, "x") < number(right, "x"));
    assert_eq!(tagged(&svg, "polygon").len(), 1, "the one arrow leads to `left out`");
}

/// Each kind, with parameters that read the columns `a` and `b` as text and `x` and `y` as numbers.
fn every_kind() -> [(&'static str, Value); 6] {
    [
        ("report.bars", json!({ "label": "a", "by": "b", "value": "x", "marks": "y" })),
        (
            "report.scatter",
            json!({ "x": "x", "y": "y", "label": "a", "by": "b", "size": "x", "diagonal": true }),
        ),
        (
            "report.panels",
            json!({ "panel": "a", "by": "b", "x": "x", "y": "y", "details": ["b", "y"] }),
        ),
        ("report.histograms", json!({ "panel": "b", "by": "a", "x": "x" })),
        ("report.heatmap", json!({ "row": "a", "column": "b", "value": "x" })),
        ("report.network", json!({ "layer": "a", "detail": "a", "shape": "b", "block": "b" })),
    ]
}

fn two_rows(name: &str, [one, other]: [&str; 2]) -> Wiring {
    table(&format!("a,b,x,y\n{name}1,{name},{one},{other}\n{name}2,{name},{other},{one}\n"))
}

#[test]
fn long_or_hostile_names_stay_text_and_inside_every_figure() {
    let name = format!("</text><script>&\u{1b}{}", "W".repeat(300));
    for (kind, mut params) in every_kind() {
        params["title"] = json!(name);
        let drawn = two_rows(&name, ["1", "123456789"]).svg(kind, params);
        crate::reading::assert_contained(&drawn, kind);
    }
}

#[test]
fn any_numbers_or_none_give_a_figure() {
    let pairs = [
        ["0", "0"],
        ["-1.7e308", "1.7e308"],
        ["5e-324", "0"],
        ["1e17", "1e17"],
        ["", "inf"],
        ["", ""],
    ];
    for (kind, mut params) in every_kind() {
        for pair in pairs {
            let drawn = two_rows("n", pair).svg(kind, params.clone());
            assert!(!drawn.contains("NaN") && drawn.len() < 100_000, "{kind} {pair:?}");
        }
        params["where"] = json!({ "a": "absent" });
        let drawn = two_rows("n", ["1", "2"]).svg(kind, params);
        assert!(drawn.contains("There is no row to show."), "{kind}");
    }
}

#[test]
fn too_much_to_draw_is_refused_with_advice() {
    let rows: String = (0..20_001).map(|at| format!("n{at},b,{at},1\n")).collect();
    for (kind, params, expected) in [
        ("report.bars", json!({ "label": "a", "value": "x" }), "5,000 bars"),
        ("report.bars", json!({ "label": "b", "value": "x", "by": "a" }), "7 colours"),
        ("report.scatter", json!({ "x": "x", "y": "y" }), "20,000 points"),
        ("report.panels", json!({ "panel": "a", "x": "x", "y": "y" }), "64 panels"),
        ("report.histograms", json!({ "x": "x", "width": 1e-90 }), "500 bins"),
        (
            "report.heatmap",
            json!({ "row": "a", "column": "b", "value": "x" }),
            "80 labels on a side",
        ),
        ("report.network", json!({ "layer": "a" }), "60 layers"),
    ] {
        let error = table(&format!("a,b,x,y\n{rows}")).run(kind, params).unwrap_err();
        assert_eq!(error.to_string(), format!("there are more than {expected}"));
        assert!(error.hint().is_some());
    }
}

#[test]
fn the_recorded_parameters_of_a_figure_configure_the_same_node() {
    for (name, mut params) in every_kind() {
        params["where"] = json!({ "a": [1, 2], "b": null, "c": { "min": 1 }, "d": 0.5, "e": true });
        let recorded = lab().configure(name, params).unwrap().params();
        assert_eq!(recorded["where"]["a"], json!([1, 2]));
        assert_eq!(lab().configure(name, json!(recorded)).unwrap().params(), recorded);
    }
}
