"""Real interpreters and package managers: a real change reruns a command, and nothing else does."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ARBITER = str(Path(os.environ["ARBITER"]).resolve())
SYSTEM = "/usr/bin:/bin"
# Conda environments: one with R and uv, and one with PyTorch.
TOOLS = Path(os.environ["ARBITER_R"]) / "bin"
TORCH = Path(os.environ["ARBITER_TORCH"]) / "bin"
REPORT = "import toy; open('out/o', 'w').write(toy.WORD)"


def call(*command, **options):
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def wheel(folder, name, version):
    """A package whose WORD is its version, and whose program `NAME` prints that."""
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}/__init__.py": f"WORD = '{version}'\ndef main(): print(WORD, end='')\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    rows = []
    for file, text in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=")
        rows.append(f"{file},sha256={digest.decode()},{len(text)}\n")
    files[f"{info}/RECORD"] = "".join(rows) + f"{info}/RECORD,,\n"
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for file, text in files.items():
            archive.writestr(file, text)


class Python:
    """An environment that pip or uv installs into, from wheels that are made here."""

    def __init__(self, folder, installer="pip"):
        self.folder, self.installer, self.bin = folder, installer, folder / "bin"
        self.wheels = folder.parent / "wheels"
        if installer == "uv":
            self.uv("venv", "--python", sys.executable, folder)
        else:
            call(sys.executable, "-m", "venv", "--without-pip", folder)

    def uv(self, *arguments):
        call(TOOLS / "uv", "--offline", "--no-cache", "--no-config", *arguments)

    def pip(self, *arguments):
        call(sys.executable, "-m", "pip", "--python", self.bin / "python", *arguments)

    def install(self, name, version):
        wheel(self.wheels, name, version)
        wanted = ["--no-index", "--find-links", self.wheels, f"{name}=={version}"]
        if self.installer == "uv":
            self.uv("pip", "install", "--python", self.bin / "python", "--reinstall", *wanted)
        else:
            self.pip("install", "--force-reinstall", *wanted)
        return self


class Project:
    """A plan of one command, which writes out/o."""

    def __init__(self, folder, command, *path, script=None):
        self.folder, self.path, self.prefix = folder, list(path), []
        plan = {"stages": {"a": {"run": command, "out": ["o"]}}}
        if script:
            write(folder / "script", script)
            plan["inputs"] = {"script": "script"}
            plan["stages"]["a"]["in"] = {"script": "inputs.script"}
        write(folder / "plan.yaml", json.dumps(plan))

    def arbiter(self, *arguments):
        path = ":".join([*map(str, self.path), SYSTEM])
        variables = {**os.environ, "PATH": path}
        return call(*self.prefix, ARBITER, *arguments, cwd=self.folder, env=variables)

    def run(self, *options):
        (node,) = json.loads(self.arbiter("run", "plan.yaml", "--json", *options).stdout)["nodes"]
        return node

    def output(self):
        return self.arbiter("show", "a.o", "--raw").stdout

    def is_cached(self, *options):
        node = self.run(*options)
        assert node["status"] == "cached", node

    def gives(self, output, because="new"):
        """It runs for that reason, which `status` foretells, and the next run does not."""
        (forecast,) = json.loads(self.arbiter("status", "plan.yaml", "--json").stdout)["nodes"]
        node = self.run()
        assert node["status"] == "ran" and because in node["reason"], node
        assert forecast["reason"] == node["reason"]
        assert self.output() == output
        self.is_cached()

    def move(self):
        old, self.folder = self.folder, self.folder.rename(self.folder.with_name("moved"))
        inside = [self.folder / it.relative_to(old) for it in self.path if it.is_relative_to(old)]
        self.path = inside or self.path
        self.is_cached()


def touch(folder):
    for path in [folder, *folder.rglob("*")]:
        if not path.is_symlink():
            os.utime(path)


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_virtual_environment(tmp_path, installer):
    folder = tmp_path / "project"
    python = Python(folder / ".venv", installer).install("toy", "1.0")
    script = f"import importlib.metadata as m; m.entry_points(); {REPORT}"
    project = Project(folder, "python3 in/script", python.bin, script=script)
    project.gives("1.0")
    touch(folder / ".venv")
    project.is_cached()
    python.install("toy", "1.0").install("unrelated", "1.0")
    project.is_cached()
    python.install("toy", "2.0")
    project.gives("2.0", because="toy changed: 1.0 -> 2.0")
    python.install("unrelated", "2.0")
    project.is_cached()

    project.path = [Python(tmp_path / "other", installer).install("toy", "3.0").bin]
    project.gives("3.0", because="toy changed: 2.0 -> 3.0")
    project.path = [python.bin]
    project.move()
    (source,) = project.folder.glob(".venv/lib/*/site-packages/toy/__init__.py")
    source.write_text("WORD = 'patched'")
    project.gives("patched", because="toy changed")
    source.write_text("WORD = 'patched again'")
    project.gives("patched again", because=f"{source} changed")


def test_uv_run_finds_the_project_above_the_store(tmp_path):
    folder = tmp_path / "project"
    python = Python(folder / ".venv", "uv").install("toy", "1.0")
    write(folder / "pyproject.toml", '[project]\nname = "study"\nversion = "0"\n')
    project = Project(folder, "uv run --offline --no-sync python in/script", TOOLS, script=REPORT)
    project.gives("1.0")
    python.install("unrelated", "1.0")
    project.is_cached()
    python.install("toy", "2.0")
    project.gives("2.0", because="toy changed: 1.0 -> 2.0")
    project.move()


def test_a_conda_environment(tmp_path):
    def conda(verb, *packages):
        options = ["--yes", "--quiet", "--offline", "--no-rc", "--root-prefix", tmp_path / "root"]
        call("micromamba", verb, *options, "--prefix", tmp_path / "conda", *packages)

    def package(name, version):
        """A package of one program, which prints the package's one file."""
        folder, index = tmp_path / f"{name}-{version}-0", {"name": name, "version": version}
        program = write(folder / "bin" / name, f'#!/bin/sh\ncat "${{0%/*}}/../share/{name}"\n')
        program.chmod(0o755)
        write(folder / "share" / name, version)
        index |= {"build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
        write(folder / "info/index.json", json.dumps(index))
        paths = [
            {
                "_path": file,
                "path_type": "hardlink",
                "size_in_bytes": (folder / file).stat().st_size,
            }
            for file in [f"bin/{name}", f"share/{name}"]
        ]
        write(folder / "info/paths.json", json.dumps({"paths": paths, "paths_version": 1}))
        call("tar", "-cjf", f"{folder}.tar.bz2", "-C", folder, "info", "bin", "share")
        return f"{folder}.tar.bz2"

    conda("create", package("toy", "1.0"))
    project = Project(tmp_path / "project", "toy > out/o", tmp_path / "conda/bin")
    project.gives("1.0")
    conda("remove", "toy")
    conda("install", package("toy", "1.0"), package("unrelated", "1.0"))
    touch(tmp_path / "conda")
    project.is_cached()
    conda("remove", "toy")
    conda("install", package("toy", "2.0"))
    project.gives("2.0", because="toy changed: 1.0 0 -> 2.0 0")
    project.move()


def test_an_editable_install(tmp_path):
    folder = tmp_path / "project"
    source = write(folder / "toy/__init__.py", "WORD = 'one'")
    backend = '[build-system]\nrequires = []\nbuild-backend = "setuptools.build_meta"\n'
    modules = '[tool.setuptools]\npackages = ["toy"]\n'
    write(
        folder / "pyproject.toml", f'{backend}[project]\nname = "toy"\nversion = "0.1"\n{modules}'
    )
    python = Python(tmp_path / "venv")
    (site,) = python.folder.glob("lib/*/site-packages")
    install = ["install", "--no-index", "--no-build-isolation", "--prefix", python.folder, "-e"]
    call(sys.executable, "-m", "pip", *install, folder)
    # The project is on Python's path too, as it is after `setup.py develop`.
    write(site / "project.pth", f"{folder}\n")
    script = f"import importlib.metadata as m, colorsys; m.entry_points(); {REPORT}"
    project = Project(folder, "python3 in/script", python.bin, script=script)
    project.gives("one")
    touch(folder / "toy")
    write(folder / "notes.txt", "")
    write(folder / "toy/unused.py", "")
    project.is_cached("--out", "bundle")
    project.is_cached()
    project.arbiter("freeze", "plan.yaml")
    source.write_text("WORD = 'second'")
    assert project.run("--frozen")["reason"].startswith(f"{source} changed")
    assert project.output() == "second"


def test_a_module_that_comes_to_hide_another(tmp_path):
    python = Python(tmp_path / "venv").install("toy", "1.0")
    (tmp_path / "mine").mkdir()
    write(tmp_path / "mine/first.py", "")
    command = f"PYTHONPATH={tmp_path}/mine python3 in/script"
    project = Project(tmp_path / "project", command, python.bin, script=REPORT)
    project.gives("1.0")
    write(tmp_path / "mine/other.py", "")
    project.is_cached()
    write(tmp_path / "mine/toy.py", "WORD = 'mine'")
    project.gives("mine", because="mine changed: [] -> [toy.py]")


def test_a_package_that_a_script_did_without(tmp_path):
    script = """try:
    from toy import WORD
except ImportError:
    WORD = "none"
open("out/o", "w").write(WORD)
"""
    python = Python(tmp_path / "venv", "uv")
    project = Project(tmp_path / "project", "python3 in/script", python.bin, script=script)
    project.gives("none")
    python.install("unrelated", "1.0")
    project.is_cached()
    python.install("toy", "1.0")
    project.gives("1.0", because="toy]")


def test_a_glob_in_a_folder_on_pythons_path(tmp_path):
    for name in ["helper.py", "one.csv", "notes.txt"]:
        write(tmp_path / "mine" / name, "")
    script = f"""import glob, helper, importlib.metadata as m
m.entry_points()
files = [open(name).read() for name in glob.glob("{tmp_path}/mine/*.csv")]
open("out/o", "w").write(str(len(files)))
"""
    command = f"PYTHONPATH={tmp_path}/mine python3 in/script"
    project = Project(tmp_path / "project", command, Python(tmp_path / "venv").bin, script=script)
    project.gives("1")
    write(tmp_path / "mine/more.txt", "")
    write(tmp_path / "mine/unused.py", "")
    project.is_cached()
    write(tmp_path / "mine/two.csv", "")
    project.gives("2", because="mine/ changed: 1 listed")
    project.move()


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_what_only_a_worker_of_multiprocessing_imports(tmp_path, method):
    script = f"""import multiprocessing
def work():
    {REPORT}
if __name__ == "__main__":
    with multiprocessing.get_context("{method}").Pool(2) as pool:
        pool.apply(work)
"""
    python = Python(tmp_path / "venv", "uv").install("toy", "1.0")
    project = Project(tmp_path / "project", "python3 in/script", python.bin, script=script)
    project.gives("1.0")
    python.install("toy", "1.0").install("unrelated", "1.0")
    project.is_cached()
    python.install("toy", "2.0")
    project.gives("2.0", because="toy changed: 1.0 -> 2.0")
    project.move()


def test_what_only_the_workers_of_a_data_loader_read(tmp_path):
    for index in range(4):
        write(tmp_path / f"data/{index}", str(index))
    script = f"""import torch
class Rows(torch.utils.data.Dataset):
    def __len__(self): return 4
    def __getitem__(self, index): return int(open(f"{tmp_path}/data/{{index}}").read())
if __name__ == "__main__":
    loader = torch.utils.data.DataLoader(Rows(), batch_size=2, num_workers=2)
    open("out/o", "w").write(str(sum(int(batch.sum()) for batch in loader)))
"""
    project = Project(tmp_path / "project", "python3 in/script", TORCH, script=script)
    project.gives("6")
    touch(tmp_path / "data")
    project.is_cached("--out", "bundle")
    written = json.loads((project.folder / "bundle/environment.json").read_text())
    packages = written["environments"][0]["packages"]
    assert "torch" in packages["python"] and "libtorch" in packages["conda"]
    assert "pytest" not in packages["python"]
    write(tmp_path / "data/3", "13")
    project.gives("16", because="data/3 changed")
    project.move()


def test_r(tmp_path):
    library = tmp_path / "library"
    library.mkdir()

    def install(name, version):
        source = tmp_path / "sources" / name
        fields = f"Package: {name}\nVersion: {version}\nRepository: CRAN\nLicense: MIT\n"
        write(source / "DESCRIPTION", fields + "Title: T\nDescription: D.\nAuthor: A\n")
        write(source / "NAMESPACE", "export(word)\n")
        write(source / "R/word.R", f'word <- function() "{version}"\n')
        call(TOOLS / "R", "CMD", "INSTALL", "--no-test-load", "--no-docs", "-l", library, source)

    install("toy", "1.0")
    script = f'library(toy, lib.loc = "{library}"); cat(word(), file = "out/o")'
    project = Project(tmp_path / "project", "Rscript in/script", TOOLS, script=script)
    plan = json.loads((project.folder / "plan.yaml").read_text())
    plan["stages"]["a"]["with"] = {"R_LIBS": str(library)}
    write(project.folder / "plan.yaml", json.dumps(plan))
    project.gives("1.0")
    install("unrelated", "1.0")
    install("toy", "1.0")
    touch(library)
    project.is_cached()
    install("toy", "2.0")
    project.gives("2.0", because="toy changed: 1.0 -> 2.0")
    project.move()


def build(program, source):
    program.parent.mkdir(exist_ok=True)
    call("cc", "-static", "-x", "c", "-o", program, "-", input=source)
    return program


def test_a_static_binary(tmp_path):
    def source(more):
        read = f'putchar(getc(fopen("{tmp_path}/data", "r")) + {more});'
        return f"#include <stdio.h>\nint main() {{ {read} }}"

    write(tmp_path / "data", "a")
    build(tmp_path / "bin/first", source(0))
    project = Project(tmp_path / "project", "first > out/o", tmp_path / "bin")
    project.gives("a")
    build(tmp_path / "bin/first", source(0))
    build(tmp_path / "bin/unrelated", source(0))
    os.utime(tmp_path / "data")
    project.is_cached()
    write(tmp_path / "data", "b")
    project.gives("b", because="data changed")
    build(tmp_path / "bin/first", source(1))
    project.gives("c", because="first changed")
    project.move()


@pytest.mark.parametrize(
    "listing", ["os.listdir(folder)", "glob.glob(folder + '/*')", "next(os.walk(folder))[2]"]
)
def test_a_script_that_lists_an_outside_folder(tmp_path, listing):
    write(tmp_path / "images/one", "")
    script = f"""import glob, os
folder = "{tmp_path}/images"
assert os.path.exists(folder) and os.path.isdir(folder)
open("out/o", "w").write(str(len({listing})))
"""
    python = Python(tmp_path / "venv")
    project = Project(tmp_path / "project", "python3 in/script", python.bin, script=script)
    project.gives("1")
    touch(tmp_path / "images")
    project.is_cached()
    write(tmp_path / "images/two", "")
    project.gives("2", because="images changed: 1 listed")
    project.move()


@pytest.mark.parametrize("command", ["python3 in/script", "toy > out/o"])
def test_a_second_machine_with_its_packages_elsewhere_reuses_the_cache(tmp_path, command):
    def machine(name, venv, installer, version):
        python = Python(tmp_path / name / venv, installer).install("toy", version)
        return Project(tmp_path / name / "study", command, python.bin, script=REPORT), python

    remote = ["--remote", tmp_path / "cache"]
    first, _ = machine("first", "study/.venv", "pip", "1.0")
    assert first.run(*remote, "--push")["status"] == "ran"
    shutil.rmtree(tmp_path / "first")
    second, python = machine("second", "environments/research", "pip", "1.0")
    python.install("unrelated", "1.0")
    second.is_cached(*remote)
    assert second.output() == "1.0"
    python.install("toy", "2.0")
    assert second.run(*remote)["reason"] == "toy changed: 1.0 -> 2.0"


def test_where_tracing_is_forbidden_an_upgrade_is_still_noticed(tmp_path):
    # What a container's seccomp profile does.
    forbid = """#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char **words) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ptrace, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {4, filter};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) || execv(words[1], words + 1);
}"""
    python = Python(tmp_path / "venv", "uv").install("toy", "1.0")
    project = Project(tmp_path / "project", "python3 in/script", python.bin, script=REPORT)
    project.prefix = [build(tmp_path / "bin/forbid", forbid)]
    project.gives("1.0")
    said = project.arbiter("run", "plan.yaml").stderr
    assert "a is not traced, since ptrace is refused" in said and "no other file" in said
    python.install("unrelated", "1.0")
    project.is_cached()
    python.install("toy", "2.0")
    project.gives("2.0", because="toy changed: 1.0 -> 2.0")
