"""A real S3 server in one folder: SeaweedFS, listening on loopback only and reporting to nobody.

The variable ARBITER_WEED names its program, `weed`.
"""

import json
import os
import socket
import subprocess
import urllib.parse
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from slurm_cluster import wait_until

WRITER = {"AWS_ACCESS_KEY_ID": "WRITER-hunter1", "AWS_SECRET_ACCESS_KEY": "hunter2/+secret"}
READER = {"AWS_ACCESS_KEY_ID": "READER-hunter3", "AWS_SECRET_ACCESS_KEY": "hunter4/+secret"}
# Anyone may read the objects in the second, and may not list them.
BUCKETS = ["lab", "public"]
SERVICES = ["master", "volume", "filer", "s3"]
PORTS = ["s3.port.https", *(f"{name}.port{kind}" for name in SERVICES for kind in ["", ".grpc"])]

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_ports(names: list[str]) -> dict[str, int]:
    with ExitStack() as stack:
        held = {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for name in names}
        return {name: server.getsockname()[1] for name, server in held.items()}


def identity(name: str, keys: dict[str, str], actions: list[str]) -> dict[str, object]:
    credentials = [dict(zip(["accessKey", "secretKey"], keys.values(), strict=True))]
    return {"name": name, "credentials": credentials, "actions": actions}


class S3Server:
    """The server. Tests look at its objects, and spoil them, through its filer and not by S3."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.ports = free_ports(PORTS)
        self.http = f"http://127.0.0.1:{self.ports['s3.port']}"
        self.https = f"https://127.0.0.1:{self.ports['s3.port.https']}"
        self.certificate = folder / "certificate.pem"
        self._certify()
        identities = [
            identity("writer", WRITER, ["Read", "Write", "List"]),
            identity("reader", READER, ["Read", "List"]),
            {"name": "anonymous", "actions": ["Read:public"]},
        ]
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))
        options = self.ports | {
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "dir": folder,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 32,
            "volume.minFreeSpace": 0,
            "filer.localSocket": folder / "filer.socket",
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.cert.file": self.certificate,
            "s3.key.file": folder / "key.pem",
            "s3.localSocket": folder / "s3.socket",
            "s3.port.iceberg": 0,
        }
        command = [Path(os.environ["ARBITER_WEED"]).resolve(), "server"]
        command += [f"-{name}={value}" for name, value in options.items()]
        # It would take settings, credentials and a proxy from its environment and its home.
        environment = {"HOME": str(folder), "TMPDIR": str(folder)}
        with (folder / "weed.log").open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, env=environment, stdout=log, stderr=log
            )

    def _certify(self) -> None:
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2"
        command += " -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
        command += " -addext basicConstraints=CA:FALSE -keyout key.pem -out certificate.pem"
        subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)

    def wait(self) -> None:
        """A new master takes no write for its first 15 s."""

        def is_ready() -> bool:
            if self.process.poll() is not None:
                raise RuntimeError("the server has ended")
            try:
                for bucket in BUCKETS:
                    self.put(f"{bucket}/ready", b"ready")
                with DIRECT.open(f"{self.http}/public/ready", timeout=30) as response:
                    return response.read() == b"ready"
            except OSError:
                return False

        wait_until("the S3 server", is_ready)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        # No option moves these into its folder.
        for name in SERVICES:
            port = self.ports[f"{name}.port.grpc"]
            Path(f"/tmp/seaweedfs-{name}-grpc-{port}.sock").unlink(missing_ok=True)

    def hosts(self) -> set[str]:
        """The addresses on which it listens, and those at both ends of its connections."""
        sockets = subprocess.check_output(["ss", "--no-header", "-antup"], text=True).splitlines()
        ours = [line.split() for line in sockets if f"pid={self.process.pid}," in line]
        ends = [end for row in ours for end in row[4 : 5 if row[1] == "LISTEN" else 6]]
        return {end.rpartition(":")[0] for end in ends}

    def _filer(self, method: str, path: str, body: bytes | None = None) -> bytes:
        address = f"http://127.0.0.1:{self.ports['filer.port']}/buckets/{path}"
        headers = {"Accept": "application/json", "Content-Type": "application/octet-stream"}
        request = urllib.request.Request(address, body, headers, method=method)
        with DIRECT.open(request, timeout=60) as response:
            return bytes(response.read())

    def put(self, path: str, body: bytes) -> None:
        self._filer("PUT", urllib.parse.quote(path), body)

    def names(self, folder: str) -> list[str]:
        entries = json.loads(self._filer("GET", f"{folder}/?limit=100000"))["Entries"]
        return [entry["FullPath"].rpartition("/")[2] for entry in entries or []]


@contextmanager
def running_server() -> Iterator[S3Server]:
    # A socket's path is short.
    with TemporaryDirectory(prefix="s3-", dir="/tmp") as folder:
        server = S3Server(Path(folder))
        try:
            try:
                server.wait()
            except Exception as error:
                error.add_note((server.folder / "weed.log").read_text())
                raise
            yield server
        finally:
            server.stop()
