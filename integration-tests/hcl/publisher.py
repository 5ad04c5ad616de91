"""A server on loopback that publishes providers and modules, as a registry does."""

import hashlib
import io
import json
import platform
import ssl
import subprocess
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SYSTEM = platform.system().lower()
PROCESSOR = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
PLATFORM = f"{SYSTEM}_{PROCESSOR}"


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o40755 if name.endswith("/") else 0o100755) << 16
            archive.writestr(entry, content)
    return buffer.getvalue()


class Keys:
    """A self-signed certificate for HTTPS, and a key that signs checksums."""

    def __init__(self, folder):
        self.folder, self.certificate = folder, folder / "certificate.pem"
        self.key = folder / "key.pem"
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
        names = ["-addext", "subjectAltName=IP:127.0.0.1"]
        files = ["-keyout", self.key, "-out", self.certificate]
        subprocess.run([*request, *names, *files], check=True, capture_output=True)
        self.gpg("--passphrase", "", "--quick-generate-key", "test@example.com", "rsa2048", "sign")
        self.public = self.gpg("--armor", "--export").decode()

    def gpg(self, *args, given=b""):
        command = ["gpg", "--homedir", self.folder, "--batch", *args]
        return subprocess.run(command, input=given, check=True, capture_output=True).stdout

    def close(self):
        subprocess.run(["gpgconf", "--homedir", self.folder, "--kill", "gpg-agent"], check=True)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, path = self.server.site, self.path.split("?")[0]
        token = self.headers.get("Authorization")
        site.requests.append((path, token))
        body = site.files.get(path)
        if site.token and path.startswith("/v1/") and token != f"Bearer {site.token}":
            return self.send_error(401)
        if body is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if path == site.stalls:
            self.wfile.write(body[:10])
            site.stalled.set()
            # It returns when the client has gone.
            self.rfile.read()
        else:
            self.wfile.write(body)

    def do_CONNECT(self):
        self.server.site.requests.append((self.path, None))
        self.send_error(403)

    def log_message(self, *_):
        pass


class Site:
    """With no keys it speaks plain HTTP."""

    def __init__(self, keys=None):
        self.keys, self.files, self.requests = keys, {}, []
        self.token, self.stalls, self.stalled = None, None, threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.site = self
        self.server.handle_error = lambda *_: None
        if keys:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(keys.certificate, keys.key)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server.server_port}"
        self.url = f"{'https' if keys else 'http'}://{self.host}"
        services = {"providers.v1": "/v1/providers/", "modules.v1": "/v1/modules/"}
        self.put("/.well-known/terraform.json", services)
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def put(self, path, content):
        self.files[path] = content if isinstance(content, bytes) else json.dumps(content).encode()
        return self.url + path

    def put_folder(self, path, folder):
        for file in filter(lambda file: file.is_file(), folder.rglob("*")):
            self.put(f"{path}/{file.relative_to(folder)}", file.read_bytes())
        return self.url + path

    def provider(self, name, version, binary=b"#!/bin/sh\n"):
        """Publishes shop/NAME, and gives the path of its archive."""
        base, file = f"/v1/providers/shop/{name}", f"terraform-provider-{name}"
        archive = zip_of({f"{file}_v{version}": binary, "docs/": "", "docs/LICENSE": version})
        digest, filename = hashlib.sha256(archive).hexdigest(), f"{file}_{version}_{PLATFORM}.zip"
        sums = f"{digest}  {filename}\n{'0' * 64}  {file}_{version}_plan9_386.zip\n".encode()
        package = {
            "protocols": ["5.0"],
            "os": SYSTEM,
            "arch": PROCESSOR,
            "filename": filename,
            "download_url": self.put(f"/files/{filename}", archive),
            "shasum": digest,
            "shasums_url": self.put(f"/files/{filename}.sums", sums),
        }
        if self.keys:
            signature = self.keys.gpg("--detach-sign", given=sums)
            package["shasums_signature_url"] = self.put(f"/files/{filename}.sig", signature)
            package["signing_keys"] = {"gpg_public_keys": [{"ascii_armor": self.keys.public}]}
        self.put(f"{base}/{version}/download/{SYSTEM}/{PROCESSOR}", package)
        listed = json.loads(self.files.get(f"{base}/versions", '{"versions": []}'))
        platforms = [{"os": SYSTEM, "arch": PROCESSOR}]
        listed["versions"].append({"version": version, "protocols": ["5"], "platforms": platforms})
        self.put(f"{base}/versions", listed)
        return f"/files/{filename}"

    def module(self, name, version, location):
        """Publishes shop/NAME/any."""
        base = f"/v1/modules/shop/{name}/any"
        self.put(f"{base}/{version}/download", {"location": location})
        listed = json.loads(self.files.get(f"{base}/versions", '{"modules": [{"versions": []}]}'))
        listed["modules"][0]["versions"].append({"version": version})
        self.put(f"{base}/versions", listed)
