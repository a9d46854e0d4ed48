"""A finished run, in a bundle or a store."""

from __future__ import annotations

import functools
import hashlib
import os
import re
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from . import _html
from ._audit import Audit, AuditOptions, audit
from ._program import ArbiterError, StrPath, call, locate, options
from ._results import Gate, Metric, Node, Records, Sheet, parse

if TYPE_CHECKING:
    import pyarrow as pa


class _Scratch:
    """A temporary folder that goes with this object, and that a forked worker leaves alone."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="arbiter-"))
        weakref.finalize(self, self._remove, self.path, os.getpid())

    @staticmethod
    def _remove(path: Path, owner: int) -> None:
        if os.getpid() == owner:
            shutil.rmtree(path, ignore_errors=True)


# A path must outlive its run, as in `arbiter.open(bundle).file(name)`.
_copies = functools.cache(_Scratch)


class Run:
    """A run that `arbiter.open` or `arbiter.run` gave.

    Its tables and files are checked against its manifest as they are read. That shows that they
    belong to the run with this `id`. Whether its numbers are right is for `audit` to say.
    """

    id: str
    """The run id, which is the digest of the manifest."""
    name: str
    """The plan's name."""
    params: dict[str, Any]
    """Every param of the plan, with overrides applied."""
    nodes: Records[Node]
    bundle: Path | None
    """The folder or archive, unless the run is in a store."""
    store: Path | None

    def __init__(self, source: StrPath, store: StrPath | None, anchors: AuditOptions) -> None:
        scratch = _Scratch()
        words = options(out=scratch.path, store=store, **anchors)
        found = call("read", words, ["manifest", locate(source)]).result()
        self.id, self.name, self.params = found["run"], found["name"], found["params"]
        self.nodes = Records(
            parse(Node, node, axes={axis["name"]: axis["value"] for axis in node["axes"]})
            for node in found["nodes"]
        )
        # Later calls must find the same run, whatever the working folder or the latest run is then.
        self.store = Path(found["store"]).absolute() if found["store"] else None
        self.bundle = None if self.store else Path(locate(source)).absolute()
        self._unpacked = scratch if found["unpacked"] else None
        self._anchors = anchors
        self._named = {node.name: node for node in self.nodes}

    @property
    def passed(self) -> bool | None:
        """Whether the run recorded that all criteria were met. None if it has no gate."""
        passed: bool | None = self._summary["passed"]
        return passed

    @functools.cached_property
    def metrics(self) -> Records[Metric]:
        """Every number that the run recorded, with the basis that an audit should find for it."""
        return self._with_axes(Records(parse(Metric, it) for it in self._summary["metrics"]))

    @functools.cached_property
    def gates(self) -> Records[Gate]:
        """Every criterion, as the run recorded it."""
        return Records(parse(Gate, it) for it in self._summary["gates"])

    @functools.cached_property
    def sheets(self) -> list[Sheet]:
        """The tables of results that the report shows."""
        return [parse(Sheet, it) for it in self._summary["tables"]]

    def table(self, what: str) -> pa.Table:
        """An output such as `"score.metrics"` or `"fit[seed=1].log"`, or `"inputs.NAME"`.

        The tables of a matrix's nodes are stacked, after a column for each axis that `what` does
        not fix.
        """
        from . import _arrow

        parts = self._tables("tables", what)
        fixed = re.findall(r"[\[,]\s*([\w-]+)=", what)
        axes = [node.axes.items() if node else () for node, _ in parts]
        labels = [{name: value for name, value in it if name not in fixed} for it in axes]
        return _arrow.stack([table for _, table in parts], labels)

    def curves(self) -> pa.Table:
        """Every training log in one table: `node`, the axes, `step`, and each column of numbers."""
        from . import _arrow

        parts = self._curves()
        labels = [node.axes | {"node": node.name} for node, _ in parts]
        return _arrow.stack([table for _, table in parts], labels)

    def file(self, what: str, to: StrPath | None = None, *, overwrite: bool = False) -> Path:
        """The path of a checked copy of one output or input, which may be a folder.

        Without `to`, the copy is temporary and lasts until Python exits. With it, `arbiter get`
        says what may be replaced.
        """
        if to is None:
            name = hashlib.sha256(os.fsencode(f"{self.id} {what}")).hexdigest()[:16]
            out, overwrite = f"{_copies().path}/{name}/", True
        else:
            out = locate(to)
        words = self._options(out=out, overwrite=overwrite)
        return Path(call("get", words, [self._source, what]).result()["path"]).absolute()

    def audit(self, **given: Unpack[AuditOptions]) -> Audit:
        """Audits the run, with the options of `arbiter audit` and any anchors given to `open`."""
        result = audit(self.bundle or self.id, store=self.store, **(self._anchors | given))
        if result.run not in (None, self.id):
            message = f"{self.bundle} holds another run than when it was opened; open it again"
            raise ArbiterError(message, 1)
        self._with_axes(result.metrics)
        return result

    def __repr__(self) -> str:
        return (
            f"<arbiter.Run {self.id[:12]} of {self.name!r} in {str(self.bundle or self.store)!r}>"
        )

    def _repr_html_(self) -> str:
        parts = [_html.heading(self.name), _html.paragraph(f"run {self.id}")]
        parts.append(
            _html.paragraph("These are the results as recorded. Only .audit() checks them.")
        )
        if self.params:
            parts.append(_html.table(["param", "value"], list(self.params.items())))
        try:
            parts += self._results_html()
        except ArbiterError as error:
            parts.append(_html.preformatted(f"error: {error}"))
        stages: dict[str, list[Node]] = {}
        for node in self.nodes:
            stages.setdefault(node.stage, []).append(node)
        rows = [
            [name, nodes[0].kind, len(nodes), ", ".join(nodes[0].axes), ", ".join(nodes[0].outputs)]
            for name, nodes in stages.items()
        ]
        parts.append(_html.heading("Stages"))
        return _html.block(*parts, _html.table(["stage", "kind", "nodes", "axes", "outputs"], rows))

    def _results_html(self) -> list[str]:
        parts = [sheet._repr_html_() for sheet in self.sheets[: _html.MOST_ROWS]]
        if not parts and self._summary["metrics"]:
            parts += [_html.heading("Metrics"), self.metrics._repr_html_()]
        if leaks := [[it["path"], it["cure"]] for it in self._summary["exposures"]]:
            parts += [_html.heading("Scores that may be exposed"), _html.table(["path", ""], leaks)]
        if self.passed is not None:
            verdict = f"Recorded verdict: {'passed' if self.passed else 'failed'}"
            parts += [_html.heading(verdict), self.gates._repr_html_()]
        return parts

    @property
    def _source(self) -> str:
        return str(self._unpacked.path if self._unpacked else self.bundle or self.id)

    def _options(self, **given: object) -> list[str]:
        """With the id, the program refuses a bundle that was replaced since it was opened."""
        return options(store=self.store, expect=self.id, **given)

    @functools.cached_property
    def _summary(self) -> Any:
        words = self._options(out=_copies().path)
        return call("read", words, ["summary", self._source]).result()

    def _with_axes(self, metrics: Records[Metric]) -> Records[Metric]:
        for metric in metrics:
            if node := self._named.get(metric.node):
                metric.axes.update(node.axes)
        return metrics

    def _tables(self, part: str, *what: str) -> list[tuple[Node | None, pa.Table]]:
        """Each table that the program writes, with its node. An input has none."""
        from . import _arrow

        with tempfile.TemporaryDirectory(prefix="arbiter-") as out:
            written = call("read", self._options(out=out), [part, self._source, *what]).result()
            return [(self._named.get(it["node"]), _arrow.read(it["path"])) for it in written]

    def _curves(self) -> list[tuple[Node, pa.Table]]:
        return [(node, table) for node, table in self._tables("curves") if node]


def open(
    source: StrPath = "latest",
    *,
    store: StrPath | None = None,
    expect: str | None = None,
    expect_lock: str | None = None,
) -> Run:
    """Opens a bundle's folder or archive, or a stored run by its name or the start of its id.

    `expect` refuses a run with another id, and `expect_lock` one that follows another lock.
    """
    anchors = AuditOptions()
    if expect is not None:
        anchors["expect"] = expect
    if expect_lock is not None:
        anchors["expect_lock"] = expect_lock
    return Run(source, store, anchors)
