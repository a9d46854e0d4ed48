"""A lab's server with a certificate from `openssl req -x509`."""

import http.server
import os
import ssl
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

PLAN = "inputs: { data: }\nstages: { a: { in: { data: inputs.data }, run: grep rows in/data } }"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "4")
        self.send_header("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT")
        self.send_header("ETag", '"1"')
        self.end_headers()
        self.wfile.write(b"rows")

    def log_message(self, *_):
        pass


def certify(folder, name, options):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2"
    command += f" -keyout {name}.key -out {name}.pem {options}"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return str(folder / f"{name}.pem")


@contextmanager
def serving(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, Path(certificate).with_suffix(".key"))
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def download(folder, address, code, **variables):
    (folder / "plan.yaml").write_text(PLAN)
    command = [Path(os.environ["ARBITER"]).resolve(), "run", "plan.yaml", "--refresh"]
    variables |= {"PATH": os.environ["PATH"], "ARBITER_OFFLINE": "1", "ARBITER_RETRIES": "0"}
    done = subprocess.run(
        [*command, "--input", f"data={address}"],
        cwd=folder,
        env=variables | {"HOME": str(folder)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == code, done.stderr
    return done.stderr


@pytest.mark.parametrize(
    "options", ["-subj /CN=lab -addext subjectAltName=IP:127.0.0.1", "-subj /CN=127.0.0.1"]
)
def test_it_is_accepted_once_it_is_named_and_no_other_is(tmp_path, options):
    own, namesake = certify(tmp_path, "own", options), certify(tmp_path, "namesake", options)
    with serving(own) as server:
        for named in [{}, {"SSL_CERT_FILE": namesake}]:
            assert "file in SSL_CERT_FILE" in download(tmp_path, f"{server}/a", 2, **named)
        download(tmp_path, f"{server}/a", 0, SSL_CERT_FILE=own)
        download(tmp_path, "s3://lab/a", 0, AWS_ENDPOINT_URL=server, AWS_CA_BUNDLE=own)


@pytest.mark.parametrize(
    "options", ["-subj /CN=127.0.0.1 -addext subjectAltName=DNS:lab", "-subj /CN=lab"]
)
def test_one_for_another_name_is_refused_with_that_cause(tmp_path, options):
    own = certify(tmp_path, "own", options)
    with serving(own) as server:
        complaint = download(tmp_path, f"{server}/a", 2, SSL_CERT_FILE=own)
    assert "is for another name" in complaint and "SSL_CERT_FILE" not in complaint


def test_one_that_has_expired_is_refused_with_that_cause(tmp_path):
    certify(tmp_path, "fresh", "-subj /CN=127.0.0.1")
    command = "openssl x509 -in fresh.pem -key fresh.key -days -1 -out own.pem"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "fresh.key").rename(tmp_path / "own.key")
    own = str(tmp_path / "own.pem")
    with serving(own) as server:
        assert "is out of date" in download(tmp_path, f"{server}/a", 2, SSL_CERT_FILE=own)
