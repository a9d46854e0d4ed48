//! `report.points`, `report.curves` and the chart layer under them.

use arbiter_report::chart::thin;
use resvg::usvg::roxmltree::{Document, Node};
use serde_json::json;

use crate::fixtures::{Wiring, study};
use crate::reading::{assert_close, curves, number, ruler, tagged, texts};

fn log(content: &str) -> Wiring {
    Wiring::default().add("logs", json!({}), content)
}

#[test]
fn seeds_means_and_baselines_stand_at_their_values() {
    let text = study().svg("report.points", json!({ "metric": "agreement", "format": "percent" }));
    for expected in
        ["agreement by arm", "seed 29", "mean", "baseline", "gru", "15.00%", "uniform", "4.50%"]
    {
        assert!(texts(&text).contains(&expected.to_owned()), "{expected}");
    }
    let svg = Document::parse(&text).unwrap();
    let x = ruler(&svg, "middle", "x");
    // The first circle and the first bar are the legend's; seed 17 has the circles.
    assert_close(
        tagged(&svg, "circle").iter().skip(1).map(|dot| x(number(*dot, "cx"))),
        &[14.0, 10.0],
    );
    let uprights = |colour: &str| {
        let lines = tagged(&svg, "polyline")
            .into_iter()
            .filter(|line| line.attribute("stroke") == Some(colour));
        let start = |line: Node| {
            x(line.attribute("points").unwrap().split(',').next().unwrap().parse().unwrap())
        };
        let mut places: Vec<f64> = lines.map(start).collect();
        places.dedup();
        places.split_off(1)
    };
    assert_close(uprights("#1F2937"), &[15.0, 11.0]);
    assert_close(uprights("#6B7280"), &[4.5, 7.13]);
}

#[test]
fn an_interval_spans_its_ends() {
    let wiring = Wiring::default().add("model", json!({}), "name,value,low,high\nscore,5,2,9\n");
    let text = wiring.svg("report.points", json!({ "metric": "score" }));
    let svg = Document::parse(&text).unwrap();
    let line =
        tagged(&svg, "polyline").into_iter().find(|line| line.attribute("opacity") == Some("0.7"));
    let ends = line.unwrap().attribute("points").unwrap().split_whitespace();
    let x = ruler(&svg, "middle", "x");
    assert_close(ends.map(|end| x(end.split(',').next().unwrap().parse().unwrap())), &[2.0, 9.0]);
}

#[test]
fn lines_of_one_arm_share_a_colour_and_follow_x() {
    let svg = Wiring::default()
        .add("logs", json!({ "arm": "a", "seed": 1 }), "step,loss\n3,1\n1,5\n2,\n")
        .add("logs", json!({ "arm": "a", "seed": 2 }), "Step;Loss\r\n1;4\r\n3;2\r\n")
        .add("logs", json!({ "arm": "b", "seed": 1 }), "step,loss\n1,3\n3,3\n")
        .svg("report.curves", json!({}));
    let lines = curves(&svg);
    assert!(lines[0].0 == lines[1].0 && lines[1].0 != lines[2].0);
    let coordinates = lines.iter().flat_map(|line| &line.1).flat_map(|(x, y)| [*x, *y]);
    assert_close(coordinates, &[1., 5., 3., 1., 1., 4., 3., 2., 1., 3., 3., 3.]);
    assert_eq!(texts(&svg)[..4], ["loss by step", "One line for each seed.", "a", "b"]);
}

#[test]
fn a_column_can_choose_the_colour() {
    let svg = log("step,loss,rate\n1,1,0.1\n1,2,0.5\n2,3,0.1\n2,4,0.5\n")
        .svg("report.curves", json!({ "by": "rate" }));
    assert_close(
        curves(&svg).iter().flat_map(|line| &line.1).map(|point| point.1),
        &[1., 3., 2., 4.],
    );
    assert_eq!(texts(&svg)[1..3], ["rate 0.1", "rate 0.5"]);
}

#[test]
fn smoothing_is_a_centred_mean() {
    for (window, expected) in
        [(3, [1.5, 3.0, 4.0, 5.0, 4.5]), (2, [1.5, 4.5, 4.5, 4.5, 6.0]), (99, [3.6; 5])]
    {
        let svg = log("step,loss\n1,0\n2,3\n3,6\n4,3\n5,6\n")
            .svg("report.curves", json!({ "smooth": window }));
        assert_close(curves(&svg)[0].1.iter().map(|point| point.1), &expected);
    }
}

#[test]
fn a_raw_column_is_spared_the_smoothing() {
    let params = json!({ "y": ["loss", "held"], "smooth": 99, "raw": "held" });
    let svg = log("step,loss,held\n1,0,6\n2,3,\n3,6,2\n").svg("report.curves", params);
    let heights = curves(&svg).into_iter().flat_map(|curve| curve.1).map(|point| point.1);
    assert_close(heights, &[3.0, 3.0, 3.0, 6.0, 2.0]);
    assert!(svg.contains("Moving average of 99 values, except for held."));
}

#[test]
fn thinning_keeps_the_ends_and_a_lone_spike() {
    let mut points: Vec<_> =
        (0..100_000).map(|step| (f64::from(step), f64::from(step % 7))).collect();
    points[54_321].1 = 50.0;
    let thinned = thin(&points, 100);
    assert!(thinned.len() <= 100 && thinned.is_sorted_by(|a, b| a.0 < b.0));
    assert!([0, 54_321, 99_999].iter().all(|at| thinned.contains(&points[*at])));
}

#[test]
fn a_logarithmic_axis_says_what_it_left_out() {
    let svg = log("step,loss\n1,1000\n2,0\n3,0.1\n").svg("report.curves", json!({ "log_y": true }));
    for expected in
        ["Values that these axes cannot show: 1.", "loss (log scale)", "0.1", "10", "1,000"]
    {
        assert!(texts(&svg).contains(&expected.to_owned()), "{expected} in {:?}", texts(&svg));
    }
}

#[test]
fn any_finite_values_give_a_chart_with_distinct_ticks() {
    let values =
        ["0", "1", "1.0000000001", "-3", "5e-324", "1e-300", "1e-7", "1e17", "1.7e308", "-1.7e308"];
    for (one, other) in values.iter().flat_map(|one| values.iter().map(move |other| (one, other))) {
        for logarithmic in [false, true] {
            let params = json!({ "log_x": logarithmic, "log_y": logarithmic });
            let text = log(&format!("step,loss\n{one},{one}\n{other},{other}\n"))
                .svg("report.curves", params);
            let svg = Document::parse(&text).unwrap();
            let ticks = tagged(&svg, "text")
                .into_iter()
                .filter(|node| node.attribute("text-anchor") == Some("end"));
            let ticks: Vec<&str> = ticks.map(|node| node.text().unwrap()).collect();
            assert!(
                ticks.len() >= 2 && ticks.windows(2).all(|pair| pair[0] != pair[1]),
                "{one} {other} {ticks:?}"
            );
            assert!(!text.contains("NaN") && !text.contains("inf"), "{one} {other}");
        }
    }
}

#[test]
fn a_users_text_stays_text() {
    let name = "</text><script>&\"\u{1b}\u{ffff}";
    let wiring = Wiring::default().add("scores", json!({ "arm": name }), r#"{"a": 1}"#);
    let svg = wiring.svg("report.points", json!({ "metric": "a", "title": name }));
    assert_eq!(texts(&svg)[0], "</text><script>&\"\\u{1b}\u{fffd}");
    assert!(!svg.contains("<script"));
}

#[test]
fn long_names_that_differ_only_at_their_ends_stay_apart() {
    let arm = |end: &str| json!({ "arm": format!("{}{end}", "a long name ".repeat(10)) });
    let wiring =
        Wiring::default().add("m", arm("one"), r#"{"a": 1}"#).add("m", arm("two"), r#"{"a": 2}"#);
    let texts = texts(&wiring.svg("report.points", json!({ "metric": "a" })));
    for end in ["one", "two"] {
        assert!(texts.iter().any(|text| text.contains('…') && text.ends_with(end)), "{texts:?}");
    }
}

#[test]
fn too_many_colours_are_refused_with_advice() {
    let rows: String = (0..41).map(|group| format!("1,1,{group}\n")).collect();
    let error =
        log(&format!("step,loss,group\n{rows}")).run("report.curves", json!({ "by": "group" }));
    assert!(error.unwrap_err().to_string().contains("at most 1000 lines in 40 colours"));
}

#[test]
fn a_sweep_too_large_to_draw_shows_its_ends_and_says_so() {
    let sweep = |table: fn(usize) -> String| {
        let add =
            |wiring: Wiring, lr| wiring.add("fits", json!({ "lr": format!("r{lr}") }), &table(lr));
        (0..1002).fold(Wiring::default(), add)
    };
    let metrics = |lr: usize| {
        format!("name,value\nscore,{}\n", if lr == 1001 { "NaN".into() } else { lr.to_string() })
    };
    let drawn = texts(&sweep(metrics).svg("report.points", json!({ "metric": "score" })));
    let subtitle = "The highest and the lowest of 1,002 rows. Median 500. Undefined: 1.";
    for text in [subtitle, "r1000", "r986", "r14", "r0"] {
        assert!(drawn.contains(&text.to_owned()), "{text} in {drawn:?}");
    }
    assert!(!drawn.contains(&"r985".to_owned()));
    assert_eq!(sweep(metrics).sheet(json!({})).len(), 1003);
    let logs = sweep(|lr| format!("step,loss\n1,{lr}\n2,0\n"));
    let drawn = texts(&logs.svg("report.curves", json!({})));
    assert!(drawn.contains(&"20 of 1,002 nodes, evenly spaced.".to_owned()), "{drawn:?}");
}
