"""Finds the program, and calls it."""

import functools
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

StrPath = str | os.PathLike[str]
Listener = Callable[[str], object]


class ArbiterError(Exception):
    """The program could not do what was asked. The message is its own.

    `exit_code` is 2 for a wrong call, plan or input, and 1 for a failure or a damaged file.
    """

    __module__ = "arbiter"  # as tracebacks name it

    def __init__(self, message: str, exit_code: int = 2) -> None:
        super().__init__(message)
        self.exit_code = exit_code


@functools.cache
def program() -> Path:
    """The path of the program that came in the same wheel as this package. PATH plays no part."""
    packages = Path(__file__).parent.parent
    installed = metadata.distributions(name="arbiter-lab", path=[str(packages)])
    listed = [packages / file for wheel in installed for file in wheel.files or []]
    # `pip install --target` moves the program after it has recorded the path.
    for path in [packages / "bin/arbiter", *listed]:
        if path.name == "arbiter" and path.is_file():
            return path.resolve()
    raise ArbiterError(
        f"no program was installed with the package in {packages}; reinstall its wheel"
    )


def locate(name: StrPath) -> str:
    """A path object as an absolute path. Text may also be a run's name or an address."""
    expanded = os.path.expanduser(name)
    return expanded if isinstance(name, str) else str(Path(expanded).absolute())


def options(**given: object) -> list[str]:
    """`--name=value` for each value or item, `--name` for True, and nothing for None or False.

    A value shares one argument with its name, so no text can be taken for another option.
    """
    words = []
    for name, value in given.items():
        option = "--" + name.replace("_", "-")
        if isinstance(value, bool) or value is None:
            words += [option] if value else []
        elif isinstance(value, os.PathLike):
            words.append(f"{option}={locate(value)}")
        elif isinstance(value, Iterable) and not isinstance(value, str):
            words += [word for item in value for word in options(**{name: item})]
        else:
            words.append(f"{option}={value}")
    return words


def assignments(values: Mapping[str, Any] | None, spell: Callable[[Any], str]) -> list[str]:
    """`NAME=VALUE` for each entry."""
    return [f"{name}={spell(value)}" for name, value in (values or {}).items()]


def show(line: str) -> None:
    """Prints on Python's standard error, which a notebook shows and the program's own is not."""
    print(line, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Answer:
    """How a call ended: its exit code, its JSON, and what it printed from its first error on."""

    exit_code: int
    document: Any
    error: str

    def failure(self) -> ArbiterError:
        code = self.exit_code
        ending = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        return ArbiterError(self.error.removeprefix("error: ") or f"arbiter {ending}", code)

    def result(self) -> Any:
        """The JSON of a call that succeeded."""
        if self.exit_code != 0:
            raise self.failure()
        return self.document


def call(
    command: str, words: Sequence[str], subjects: Sequence[str] = (), listener: Listener = show
) -> Answer:
    """Runs one command, with options made by `options`. `listener` gets each line of progress."""
    arguments = [str(program()), "--attached", command, "--json", *words, "--", *subjects]
    errors: list[str] = []
    with (
        tempfile.TemporaryFile() as output,
        # In a session of its own, it gets Ctrl-C only through `_stop`. A second copy from the
        # terminal would end it before it has saved its snapshots.
        subprocess.Popen(
            arguments,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env=_environment(),
            start_new_session=True,
        ) as process,
    ):
        try:
            for line in process.stderr or ():
                if errors or line.startswith("error:"):
                    errors.append(line)
                elif line.strip():
                    listener(line.rstrip("\n"))
            process.wait()
        except BaseException:
            _stop(process)
            raise
        output.seek(0)
        document = None
        # Wrong options are refused before any JSON is printed.
        with suppress(json.JSONDecodeError):
            document = json.load(output)
    return Answer(process.returncode, document, "".join(errors).strip())


def _stop(process: subprocess.Popen[str]) -> None:
    """Asks the program to stop, and waits for it. Another Ctrl-C is passed on, and ends it."""
    while process.poll() is None:
        with suppress(KeyboardInterrupt):
            process.send_signal(signal.SIGINT)
            for _ in process.stderr or ():
                pass
            process.wait()


def _environment() -> dict[str, str]:
    """Lets a plan's `python3` be this Python, even if its environment was never activated."""
    own, path = os.path.dirname(sys.executable), os.get_exec_path()
    return {**os.environ, "PATH": os.pathsep.join(path if own in path else [own, *path])}
