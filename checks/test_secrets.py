"""A secret is found in the containers that Python's libraries write, so the run is not published."""

import json
import sys

import pytest

WRITERS = {
    "joblib": "import joblib; joblib.dump({'t': token * 9}, 'out/o', compress=3)",
    "bzip2": "import bz2; open('out/o', 'wb').write(bz2.compress(data))",
    "xz": "import lzma; open('out/o', 'wb').write(lzma.compress(data))",
    "utf-16": "open('out/o', 'w', encoding='utf-16-be').write(token)",
    "npz": "import numpy; numpy.savez_compressed(open('out/o', 'wb'), a=numpy.array([token] * 9))",
    "nested": """import gzip, tarfile, zipfile
open('a.gz', 'wb').write(gzip.compress(data))
with tarfile.open('b.tgz', 'w:gz') as tar: tar.add('a.gz')
with zipfile.ZipFile('out/o', 'w', zipfile.ZIP_DEFLATED) as archive: archive.write('b.tgz')""",
    "parquet": """import pyarrow, pyarrow.parquet
table = pyarrow.table({'b': [data]})
pyarrow.parquet.write_table(table, 'out/o', compression='gzip', write_statistics=False)""",
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_packed_secret_is_not_published(arbiter, tmp_path, monkeypatch, name):
    start = "import os\ntoken = os.environ['TOKEN']\ndata = (token * 9).encode()\n"
    (tmp_path / "w.py").write_text(start + WRITERS[name])
    stage = {"in": {"w.py": "inputs.w"}, "run": f"{sys.executable} in/w.py", "out": ["o"]}
    plan = {"inputs": {"w": "w.py"}, "stages": {"a": stage | {"secrets": ["TOKEN"]}}}
    (tmp_path / "plan.yaml").write_text(json.dumps(plan))
    monkeypatch.setenv("TOKEN", "made-up-value-123")
    said = json.loads(arbiter(tmp_path, "run", "plan.yaml", "--out", "b", "--json", code=2))
    assert said["error"]["details"] == ["outputs/a/o holds the secret `TOKEN`"]
