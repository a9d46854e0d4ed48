//! Drawing a run's page and figures again.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use arbiter_artifacts::PortType::Figure;
use arbiter_report::{Redrawn, redraw};
use arbiter_stage::{Registry, StageError};

use crate::fixtures::Run;

const FRESH: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="8" height="8"/>"#;

/// Redraws a run in which only the node `chart` can be run again.
fn redrawn(run: &Run, out: &Path) -> Result<Redrawn, StageError> {
    let rerun = |node: &str, folder: &Path| {
        assert_ne!(node, "script", "a command must never be run");
        if node != "chart" {
            return Err(StageError::new("its input is withheld"));
        }
        fs::write(folder.join("fresh"), FRESH)?;
        Ok(BTreeMap::from([("out".to_owned(), folder.join("fresh"))]))
    };
    run.viewed(|view| redraw(view, &Registry::default().with(arbiter_report::kinds()), &rerun, out))
}

#[test]
fn a_kinds_figure_is_drawn_again_and_any_other_is_copied() {
    let mut run = Run::new("figures");
    run.node("chart", "report.points", &[], Figure, b"<svg/>");
    run.node("script", "command", &[], Figure, b"<svg id='script'/>");
    run.node("private", "report.points", &[], Figure, b"<svg id='private'/>");
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out");
    let result = redrawn(&run, &out).unwrap();
    assert_eq!(result.drawn, ["outputs/chart/out", "outputs/chart/out.png"]);
    assert_eq!(result.copied, ["outputs/script/out"]);
    assert_eq!(result.failed["outputs/private/out"], "its input is withheld");
    let read = |file: &str| fs::read_to_string(out.join(file)).unwrap();
    assert_eq!(
        [read("outputs/chart/out"), read("outputs/script/out")],
        [FRESH, "<svg id='script'/>"]
    );
    let encoded = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, FRESH);
    assert!(read("report.html").contains(&encoded));
    assert_eq!(fs::read_dir(out).unwrap().count(), 3);
}

#[test]
fn a_copied_figure_runs_no_script_and_loads_nothing() {
    let copy = |inside: &str| {
        let svg = format!(r#"<svg xmlns="http://www.w3.org/2000/svg">{inside}</svg>"#);
        let (mut run, folder) = (Run::new("figures"), tempfile::tempdir().unwrap());
        run.node("script", "command", &[], Figure, svg.as_bytes());
        redrawn(&run, &folder.path().join("out")).unwrap();
        (fs::read_to_string(folder.path().join("out/outputs/script/out")).unwrap(), svg)
    };
    let (copied, svg) =
        copy(r##"<g clip-path="url(#c)"><use href="#m"/><text>a &lt; b</text></g>"##);
    assert_eq!(copied, svg);
    for active in [
        "<script>go()</script>",
        "<rect onclick='go()'/>",
        "<a href='javascript:go()'/>",
        "<set attributeName='href' to='javascript:go()'/>",
        "<foreignObject><p xmlns='http://www.w3.org/1999/xhtml'>go()</p></foreignObject>",
        "<image href='https://example.org/go()'/>",
        "<style>@im<!-- -->port 'go()'</style>",
        "<g>go()",
    ] {
        let (copied, svg) = copy(active);
        let encoded = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, svg);
        assert!(!copied.contains("go()") && copied.contains(&encoded), "{copied}");
    }
}
