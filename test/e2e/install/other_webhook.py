"""Somebody else's mutating webhook, called by the real API server."""

import base64
import copy
import json
import ssl
import threading
from collections.abc import Callable
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

from lab import eventually
from lab.api import collection_path

PODS = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
        pod = copy.deepcopy(request["object"])
        self.server.change(pod)
        pod["metadata"].setdefault("labels", {})[self.server.label] = "called"
        patch = [
            {"op": "replace", "path": f"/{key}", "value": pod[key]} for key in ("metadata", "spec")
        ]
        response = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch"}
        response["patch"] = base64.b64encode(json.dumps(patch).encode()).decode()
        kind = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        body = json.dumps(kind | {"response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def other_webhook(
    lab, namespace: str, place: str, reinvocation: str, change: Callable[[dict], None]
):
    """Applies `change` to the namespace's new pods, "before" or "after" our webhook."""
    ca, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("127.0.0.1").configure_cert(tls)
    with lab.network.hub.entered():
        server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    # The API server calls webhooks in the order of their configurations' names.
    name = {"before": "aa", "after": "zz"}[place] + f"-{server.server_port}"
    server.change, server.label = change, name
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()

    bundle = base64.b64encode(ca.cert_pem.bytes()).decode()
    webhook = {
        "name": "other.example.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "reinvocationPolicy": reinvocation,
        "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": bundle},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [PODS],
    }
    configuration = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": name},
        "webhooks": [webhook],
    }
    trial = {"metadata": {"name": "trial"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    dry_run = f"/api/v1/namespaces/{namespace}/pods?dryRun=All"
    with server:
        try:
            lab.api.create(configuration)
            eventually(
                lambda: name in lab.api.call("POST", dry_run, trial)["metadata"]["labels"],
                every=0.05,
            )
            yield
        finally:
            lab.api.delete(f"{collection_path(configuration)}/{name}")
            server.shutdown()
