"""A webhook that is called for every pod update, and in one namespace reverts the position."""

import base64
import json
import ssl
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from lab.positions import POSITIONS


def revert(old: dict, new: dict) -> list[dict]:
    before, after = (p["metadata"].get("annotations", {}).get("status", "{}") for p in (old, new))
    rest = [{k: v for k, v in json.loads(s).items() if k not in POSITIONS} for s in (before, after)]
    if before == after or rest[0] != rest[1]:
        return []
    # The API server has already stamped the patch's manager with the time.
    return [
        {"op": "replace", "path": "/metadata/annotations/status", "value": before},
        {"op": "add", "path": "/metadata/managedFields", "value": old["metadata"]["managedFields"]},
    ]


class Admission:
    def __init__(self, lab, namespaces: list[str], reverts_in: str):
        self.calls = calls = Counter()

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_POST(self) -> None:
                review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                request = review.pop("request")
                calls[request["namespace"]] += 1
                review["response"] = {"uid": request["uid"], "allowed": True}
                if request["namespace"] == reverts_in:
                    patch = json.dumps(revert(request["oldObject"], request["object"])).encode()
                    review["response"]["patch"] = base64.b64encode(patch).decode()
                    review["response"]["patchType"] = "JSONPatch"
                body = json.dumps(review).encode()
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_) -> None:
                pass

        hub, ca = lab.network.hub, lab.control_plane.ca
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        ca.issue_cert(hub.address).configure_cert(tls)
        with hub.entered():
            server = ThreadingHTTPServer((hub.address, 0), Handler, bind_and_activate=False)
        server.socket.bind((hub.address, 0))  # server_bind() would look the address up
        server.server_activate()
        server.handle_error = lambda *_: None  # a killed member's request is cut short
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        lab.cleanup.callback(server.shutdown)

        in_namespaces = {
            "key": "kubernetes.io/metadata.name",
            "operator": "In",
            "values": namespaces,
        }
        hook = {
            "name": "bench.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "namespaceSelector": {"matchExpressions": [in_namespaces]},
            "clientConfig": {
                "url": f"https://{hub.address}:{server.socket.getsockname()[1]}/",
                "caBundle": base64.b64encode(ca.cert_pem.bytes()).decode(),
            },
            "rules": [
                {
                    "apiGroups": [""],
                    "apiVersions": ["v1"],
                    "operations": ["UPDATE"],
                    "resources": ["pods"],
                }
            ],
        }
        self._lab = lab
        lab.cleanup.callback(self.remove)
        lab.api.apply(
            {
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": "MutatingWebhookConfiguration",
                "metadata": {"name": "bench"},
                "webhooks": [hook],
            }
        )

    def remove(self) -> None:
        self._lab.api.request(
            "DELETE", "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/bench"
        )
