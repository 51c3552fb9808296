"""Calls to the guest's API server, as its administrator. kubectl takes seconds to start when it is emulated."""

import http.client
import json
import ssl
import time
from collections.abc import Callable
from typing import Any

NODE, NODE_ADDRESS = "guest", "10.0.0.2"
_PKI = "/etc/kubernetes/pki"
_IDLE_SECONDS = 60  # the server hangs up on a connection that has been idle for 90
_NO_NAMESPACE = (
    *("Namespace", "PersistentVolume", "ClusterRole", "ClusterRoleBinding", "RuntimeClass", "PriorityClass"),
    *("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"),
)
Manifest = dict[str, Any]


class Refused(Exception):
    """With the server's own message."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


def has_namespace(kind: str) -> bool:
    return kind not in _NO_NAMESPACE


def collection(manifest: Manifest) -> str:
    """Where objects of its kind and namespace are. Asking the server would cost a call for each group."""
    version, kind = manifest.get("apiVersion", "v1"), manifest["kind"]
    inside = f"/namespaces/{manifest['metadata']['namespace']}" if has_namespace(kind) else ""
    plural = f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}es" if kind.endswith("s") else f"{kind}s"
    return f"/{'apis' if '/' in version else 'api'}/{version}{inside}/{plural.lower()}"


def path_of(manifest: Manifest) -> str:
    return f"{collection(manifest)}/{manifest['metadata']['name']}"


def named(kind: str, name: str, namespace: str = "", version: str = "v1", **fields: object) -> Manifest:
    about = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": version, "kind": kind, "metadata": about, **fields}


def until(is_so: Callable[[], object], seconds: float, pause: float = 0.5) -> bool:
    deadline = time.monotonic() + seconds
    while not (found := is_so()) and time.monotonic() < deadline:
        time.sleep(pause)
    return bool(found)


class Api:
    def __init__(self) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(f"{_PKI}/ca.crt")
        context.load_cert_chain(f"{_PKI}/admin.crt", f"{_PKI}/admin.key")
        self._link = http.client.HTTPSConnection("127.0.0.1", 6443, context=context)
        self._used = time.monotonic()

    def text(self, method: str, path: str, body: object = None) -> str:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        sent = None if body is None else json.dumps(body, default=str)
        if time.monotonic() - self._used > _IDLE_SECONDS:
            self._link.close()
        self._used = time.monotonic()
        try:
            self._link.request(method, path, sent, {"Content-Type": kind})
            answer = self._link.getresponse()
        except OSError:
            self._link.close()  # so that the next call connects again
            raise
        text = answer.read().decode(errors="replace")
        if answer.status >= 300:
            status = json.loads(text) if text.startswith("{") else {"message": text.strip()}
            raise Refused(status.get("message", text), status.get("reason", ""))
        return text

    def call(self, method: str, path: str, body: object = None) -> Any:
        return json.loads(self.text(method, path, body))

    def items(self, path: str) -> list[Manifest]:
        found: list[Manifest] = self.call("GET", path)["items"]
        return found

    def create(self, manifest: Manifest, *, dry_run: bool = False) -> Manifest:
        """As strictly as kubectl does."""
        options = "fieldValidation=Strict" + "&dryRun=All" * dry_run
        made: Manifest = self.call("POST", f"{collection(manifest)}?{options}", manifest)
        return made

    def ensure(self, manifest: Manifest) -> Manifest | None:
        """None if there is one of that name already."""
        try:
            return self.create(manifest)
        except Refused as refusal:
            if refusal.reason != "AlreadyExists":
                raise
            return None

    def apply(self, manifest: Manifest) -> None:
        if not self.ensure(manifest):
            self.call("PATCH", f"{path_of(manifest)}?fieldValidation=Strict", manifest)
