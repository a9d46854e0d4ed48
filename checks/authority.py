"""A time-stamping authority on loopback, whose certificates and replies come from openssl."""

import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

KEYS = {
    "rsa": "-newkey rsa:2048",
    "p256": "-newkey ec -pkeyopt ec_paramgen_curve:P-256",
    "p384": "-newkey ec -pkeyopt ec_paramgen_curve:P-384",
}
CONFIGURATION = """
[req]
distinguished_name = name
[name]
[issuer]
basicConstraints = critical, CA:true
keyUsage = keyCertSign
[stamper]
extendedKeyUsage = critical, timeStamping
[tsa]
default_tsa = test
[test]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
certs = chain.pem
signer_digest = {digest}
default_policy = 1.2.3.4.1
digests = sha1, sha256, sha384, sha512
accuracy = secs:1
clock_precision_digits = {digits}
tsa_name = yes
"""


def openssl(folder, arguments, *more, **options):
    command = ["openssl", *arguments.split(), *map(str, more)]
    return subprocess.run(command, cwd=folder, capture_output=True, check=True, **options).stdout


class Authority:
    """A signer under `issuers`, the first of which is the root; with none it signs itself."""

    def __init__(self, folder, key="rsa", digest="sha256", digits=0, issuers=("root", "middle")):
        self.folder = folder
        folder.mkdir()
        (folder / "tsa.cnf").write_text(CONFIGURATION.format(digest=digest, digits=digits))
        (folder / "serial").write_text("01\n")
        names = [*issuers, "signer"]
        for name, issuer in zip(names, [None, *names], strict=False):
            role, subject = ("stamper", "authority") if name == "signer" else ("issuer", name)
            request = f"req -x509 -config tsa.cnf -extensions {role} -days 30 -nodes {KEYS[key]}"
            request += f" -keyout {name}.key -out {name}.pem"
            request += f" -CA {issuer}.pem -CAkey {issuer}.key" if issuer else ""
            openssl(folder, request, "-subj", f"/CN=Test {subject}")
        # As some authorities do, it sends its root, and its own certificate a second time.
        (folder / "chain.pem").write_text("".join((folder / f"{n}.pem").read_text() for n in names))
        self.root = folder / f"{names[0]}.pem"

    def answer(self, query):
        (self.folder / "query").write_bytes(query)
        return openssl(self.folder, "ts -reply -config tsa.cnf -queryfile query")

    def stamp(self, file, options="-sha256 -cert"):
        return self.answer(openssl(self.folder, f"ts -query {options} -data", file))


@contextmanager
def serving(answer):
    """The address of a server that gives `answer(body)` for each query that is posted to it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            query = self.rfile.read(int(self.headers["Content-Length"]))
            is_query = self.headers["Content-Type"] == "application/timestamp-query"
            reply = answer(query) if is_query else b""
            self.send_response(200 if is_query else 415)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
