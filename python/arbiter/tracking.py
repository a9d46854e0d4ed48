"""Sends a finished run's params, curves and metrics to Weights & Biases or MLflow.

Each combination of a matrix's axes becomes one run there, so that a sweep's curves can be overlaid.
"""

import argparse
import json
import os
import re
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ._program import ArbiterError
from ._results import Node, mark
from ._run import Run, open

__all__ = ["to_mlflow", "to_wandb"]


@dataclass
class _Trial:
    """What the nodes with one combination of axes logged."""

    name: str
    params: dict[str, Any]
    metrics: dict[str, float] = field(default_factory=dict)
    # For each stage's log, its rows. Each has a `step`.
    logs: dict[str, list[dict[str, Any]]] = field(default_factory=dict)


def _trials(run: Run) -> list[_Trial]:
    """The first is for the nodes without axes, and may be empty. All is read before any is sent."""
    trials = {"{}": _Trial(f"{run.name} {run.id[:12]}", run.params)}

    def trial_of(node: Node) -> _Trial:
        new = _Trial(node.name.removeprefix(node.stage)[1:-1], run.params | node.axes)
        return trials.setdefault(json.dumps(node.axes, sort_keys=True), new)

    for metric in run.metrics:
        node = run._named[metric.node]
        # A chart shows nothing but the name, so the name carries the warning.
        name = f"{node.stage}/{metric.name}" + (f"_{metric.basis}" if mark(metric.basis) else "")
        numbers = {name: metric.value, f"{name}_low": metric.low, f"{name}_high": metric.high}
        trial_of(node).metrics |= {key: it for key, it in numbers.items() if it is not None}
    for node, table in run._curves():
        rows = [{key: it for key, it in row.items() if it is not None} for row in table.to_pylist()]
        trial_of(node).logs[f"{node.stage}/log"] = rows
    return list(trials.values())


@contextmanager
def _needs(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name != extra:
            raise
        message = f"this needs the client {extra}; add it with `pip install {extra}`"
        raise ModuleNotFoundError(message, name=extra) from None


def to_wandb(run: Run, project: str | None = None, *, entity: str | None = None) -> list[str]:
    """Sends the run as one group of W&B runs, and gives their ids.

    The project is by default WANDB_PROJECT, or else the plan's name. The client's own settings,
    such as WANDB_MODE and WANDB_BASE_URL, say where they go.
    """
    with _needs("wandb"):
        import wandb

    whole, *cells = _trials(run)
    # This process did not compute the results, so its machine, code and console say nothing of them.
    settings = wandb.Settings(
        console="off",
        disable_git=True,
        save_code=False,
        x_disable_meta=True,
        x_disable_stats=True,
        x_disable_machine_info=True,
        x_save_requirements=False,
        quiet=True,
    )
    ids = []
    for trial in [whole, *cells] if whole.metrics or whole.logs or not cells else cells:
        with wandb.init(
            project=project or os.environ.get("WANDB_PROJECT") or run.name,
            entity=entity,
            id=secrets.token_hex(8),
            name=trial.name,
            group=whole.name,
            config=trial.params | {"arbiter_run": run.id},
            # A run that the caller has open stays open.
            reinit="create_new",
            settings=settings,
        ) as sent:
            for log, rows in trial.logs.items():
                sent.define_metric(f"{log}/*", step_metric=f"{log}/step")
                for row in rows:
                    sent.log({f"{log}/{name}": value for name, value in row.items()})
            sent.summary.update(trial.metrics)
            ids.append(sent.id)
    return ids


def to_mlflow(run: Run, experiment: str | None = None, *, tracking_uri: str | None = None) -> str:
    """Sends the run as an MLflow run with a child for each combination of axes, and gives its id.

    The experiment is by default MLFLOW_EXPERIMENT_NAME, or else the plan's name. The address is by
    default the client's own, such as MLFLOW_TRACKING_URI.
    """
    with _needs("mlflow"):
        from mlflow import MlflowClient
        from mlflow.entities import Metric, Param

    whole, *cells = _trials(run)
    client, now = MlflowClient(tracking_uri), int(time.time() * 1000)
    name = experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or run.name
    known = client.get_experiment_by_name(name)
    experiment_id = known.experiment_id if known else client.create_experiment(name)
    keys = _MlflowKeys()

    @contextmanager
    def sending(trial: _Trial, tags: dict[str, str]) -> Iterator[str]:
        tags = tags | {"arbiter_run": run.id}
        sent: str = client.create_run(experiment_id, run_name=trial.name, tags=tags).info.run_id
        status = "FAILED"
        try:
            points = [Metric(keys[key], value, now, 0) for key, value in trial.metrics.items()]
            for log, rows in trial.logs.items():
                for row in rows:
                    figures = [(key, value) for key, value in row.items() if key != "step"]
                    points += [
                        Metric(keys[f"{log}/{k}"], it, now, row["step"]) for k, it in figures
                    ]
            texts = {
                k: it if isinstance(it, str) else json.dumps(it) for k, it in trial.params.items()
            }
            client.log_batch(sent, points, [Param(*it) for it in texts.items()], synchronous=True)
            yield sent
            status = "FINISHED"
        finally:
            client.set_terminated(sent, status)

    with sending(whole, {}) as parent:
        for trial in cells:
            with sending(trial, {"mlflow.parentRunId": parent}):
                pass
    return parent


class _MlflowKeys(dict[str, str]):
    """MLflow's name for each of ours. It refuses names such as `ndcg@10`; those that differ stay so."""

    def __missing__(self, name: str) -> str:
        # A name is also a path there, so it has no empty part and none that starts with a dot.
        key = re.sub(r"[^\w\-. /]|(?<=/)[./]|/$", "_", name)[:240]
        while key in self.values():
            key += "_"
        self[name] = key
        return key


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m arbiter.tracking", description=__doc__)
    parser.add_argument("tracker", choices=["wandb", "mlflow"])
    parser.add_argument("run", nargs="?", default="latest", help="a run or a bundle [latest]")
    parser.add_argument("--project", help="the project or experiment [the plan's name]")
    parser.add_argument("--store", help="the store's folder [$ARBITER_STORE, or .arbiter]")
    parser.add_argument("--expect", metavar="RUN_ID", help="refuse a run with another id")
    given = parser.parse_intermixed_args()
    try:
        run = open(given.run, store=given.store, expect=given.expect)
        is_wandb = given.tracker == "wandb"
        ids = to_wandb(run, given.project) if is_wandb else [to_mlflow(run, given.project)]
    except (ArbiterError, ModuleNotFoundError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, ArbiterError) else 2)
    print("\n".join(ids))


if __name__ == "__main__":
    _main()
