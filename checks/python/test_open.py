"""Reading and auditing runs."""

import gc
import json
import os
import shutil
import subprocess
import tempfile
from html.parser import HTMLParser
from pathlib import Path

import arbiter
import pytest

PREDICTIONS = "bundle/outputs/fit/seed=2/predictions.csv"


def command(*words):
    subprocess.run([arbiter.program(), *words], check=True, capture_output=True)


def errors(run):
    return [(it.axes, it.value, it.basis) for it in run.metrics if it.name == "mae"]


@pytest.mark.parametrize("source", ["latest", "bundle", "-b é.zip", "b.tar.zst"])
def test_a_stored_run_a_folder_and_an_archive_give_the_same(sums, source, monkeypatch):
    if "." in source:
        command("export", f"--out={source}")
    run = arbiter.open(source)
    monkeypatch.chdir("/")

    assert (run.id, run.name, run.params) == (sums.id, "sums", {"rate": 0.5, "note": "plain"})
    assert errors(run) == [({"seed": 1}, 0, "recomputed"), ({"seed": 2}, 1, "recomputed")]
    assert [(it.value, it.basis) for it in run.metrics if it.name == "ndcg@10"] == [
        (0.5, "asserted")
    ] * 2
    [gate] = run.gates
    assert (run.passed, gate.passed, gate.value, gate.bound) == (False, False, 0.5, "<= 0.25")
    assert run.table("inputs.truth").to_pydict() == {"id": [1, 2], "size": [1, 2]}
    assert (run.file("fit[seed=1].model") / "note").read_text() == "plain"
    assert run.audit().verified


def test_a_matrix_is_stacked_and_a_commands_csv_is_read_as_the_program_reads_it(sums):
    assert sums.table("fit.log.csv").to_pydict() == {
        "seed": [1, 1, 2, 2],
        "epoch": [1, 2, 1, 2],
        "loss": [1.5, 0.25, 2.5, 0.25],
        "held out": [None, 7, None, 7],
    }
    assert sums.table("fit[seed=2].predictions.csv").to_pydict() == {
        "id": [1, 2],
        "prediction": [1, 4],
    }
    assert sums.curves().to_pylist()[2] == {
        "seed": 2,
        "node": "fit[seed=2]",
        "step": 1,
        "loss": 2.5,
        "held out": None,
    }
    assert set(sums.metrics.to_arrow()["seed"].to_pylist()) == {1, 2}


def test_axes_of_mixed_types_or_with_a_columns_name():
    Path("plan.yaml").write_text(r"""stages:
  a:
    matrix: { size: [0.5, true, "x, y.z"] }
    run: printf 'size,n\n9,1\n' > out/t.csv; echo "$size"
    out: [t.csv]
  b:
    matrix: { n: [1, one] }
    run: printf 'id,cell\n1,%s\n' "$n" > out/t.csv
    out: [t.csv]""")
    run = arbiter.run("plan.yaml")
    assert run.table("a").to_pydict()["size_axis"] == ["0.5", "true", "x, y.z"]
    assert run.table(run.nodes[2].name).to_pydict() == {"size": [9], "n": [1]}
    assert (run.passed, run.metrics, len(run.curves())) == (None, [], 0)
    with pytest.raises(arbiter.ArbiterError, match="name one node"):
        run.table("b.t.csv")


def test_a_wrong_name_gets_the_programs_message(sums):
    with pytest.raises(arbiter.ArbiterError, match="its stages are fit, score, verdict") as raised:
        sums.table("--help")
    assert raised.value.exit_code == 2
    with pytest.raises(arbiter.ArbiterError, match="its outputs are .*log.csv"):
        sums.table("fit.lg")
    with pytest.raises(arbiter.ArbiterError, match="no file or folder"):
        arbiter.open("absent.zip")


@pytest.mark.parametrize("is_archive", [False, True])
def test_a_changed_file_is_not_handed_over(sums, is_archive):
    Path(PREDICTIONS).write_text("id,prediction\n1,1\n2,2\n")
    run = arbiter.open(shutil.make_archive("b", "zip", "bundle") if is_archive else "bundle")

    assert len(run.table("fit[seed=1].predictions.csv")) == 2
    for read, what in [(run.table, "fit"), (run.file, "fit[seed=2]")]:
        with pytest.raises(arbiter.ArbiterError, match="seed=2/predictions.csv is damaged"):
            read(f"{what}.predictions.csv")
    audit = run.audit()
    assert not audit and (audit.outcome, audit.exit_code) == ("failed", 1)
    assert ("damaged", PREDICTIONS.removeprefix("bundle/")) in [
        (it.code, it.subject) for it in audit.findings
    ]


def test_numbers_come_from_checked_outputs_and_not_from_an_edited_summary(sums):
    summary = json.loads(Path("bundle/summary.json").read_text())
    summary["passed"] = summary["gates"][0]["passed"] = True
    Path("bundle/summary.json").write_text(json.dumps(summary))
    assert arbiter.open("bundle", expect=sums.id).passed is False
    assert not all(arbiter.open("bundle").gates)

    outputs = Path("bundle/outputs/score")
    shutil.copy(outputs / "seed=1/metrics.parquet", outputs / "seed=2/metrics.parquet")
    with pytest.raises(arbiter.ArbiterError, match="metrics.parquet is damaged"):
        errors(arbiter.open("bundle"))


def test_another_run_is_refused_when_opened_and_when_it_takes_the_bundles_place(sums, plan):
    run = arbiter.open("bundle")
    other = arbiter.run(plan, params={"rate": 2}, out="bundle")
    for read in [
        lambda: arbiter.open("bundle", expect=sums.id),
        lambda: run.table("score.metrics"),
        lambda: run.file("inputs.truth"),
        run.audit,
    ]:
        with pytest.raises(arbiter.ArbiterError) as raised:
            read()
        assert raised.value.exit_code == 1
    assert sums.params["rate"] == 0.5 and sums.audit().run == sums.id != other.id


def test_an_audit_takes_the_auditors_options_and_only_their_anchors(sums):
    assert "unanchored" in str(sums.audit()).splitlines()[-1]
    assert arbiter.open("bundle", expect=sums.id).audit().report["anchors"] == ["run"]

    replay = sums.audit(level="replay")
    assert (replay.outcome, replay.unchecked[0].code) == ("incomplete", "needs_commands")
    assert sums.audit(level="replay", allow_commands=True, node=["fit[seed=1]"], jobs=1)
    strict = sums.audit(require_gates=True)
    assert (strict.verified, strict.exit_code, strict.passed) == (False, 4, False)
    assert "close plain" in str(strict).splitlines()[-1]
    with pytest.raises(TypeError, match="levle"):
        sums.audit(levle="replay")
    with pytest.raises(arbiter.ArbiterError, match="possible values: bytes"):
        sums.audit(level="deep")

    Path("bundle/manifest.json").write_text("{")
    assert arbiter.audit("bundle").outcome == "failed"


def test_a_withheld_input_can_be_supplied(sums):
    command("export", "--out=public", "--withhold=truth", "--derived=keep")
    run = arbiter.open("public")
    with pytest.raises(arbiter.ArbiterError, match="withheld"):
        run.table("inputs.truth")
    assert [value for _, value, _ in errors(run)] == [0, 1]
    assert run.audit().outcome == "incomplete"
    assert run.audit(supply={"inputs/truth": Path("truth.csv")}).verified


def test_a_copy_outlives_its_run_and_an_unpacked_archive_does_not(sums, folder, monkeypatch):
    command("export", "--out=b.zip")
    copy = arbiter.open("b.zip").file("inputs.truth")
    copy.write_text("edited")
    assert sums.file("inputs.truth").read_text() == Path("truth.csv").read_text()
    with pytest.raises(arbiter.ArbiterError, match="plan.yaml"):
        sums.file("inputs.truth", to="plan.yaml")

    os.mkdir("temporary")
    monkeypatch.setattr(tempfile, "tempdir", str(folder / "temporary"))
    run = arbiter.open("b.zip")
    assert os.listdir("temporary")
    del run
    gc.collect()
    assert not os.listdir("temporary") and copy.exists()


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_a_notebook_shows_text_as_text_and_claims_no_audit(plan):
    markup = "<img src=x> & <b>"
    run = arbiter.run(plan, params={"note": markup})
    for shown in [run, run.gates, run.audit(), arbiter.runs()]:
        page = Page(shown)
        assert markup in page.text and not page.tags & {"img", "b"}
    for shown in [run, run.metrics, run.gates, arbiter.runs(metrics="mae")]:
        assert "verified" not in Page(shown).text and "recomputed" not in Page(shown).text
    assert "asserted" in Page(run).text and "Audit verified" in Page(run.audit()).text
