"""A small client for the Kubernetes API. Objects are plain dictionaries."""

import json
import re
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from http.client import HTTPException

from lab.network import Host, Response

MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"


class ApiError(OSError):
    def __init__(self, request: str, response: Response):
        super().__init__(f"{request}: {response.status} {response.text}")
        self.status = response.status


def collection_path(manifest: dict, namespace: str | None = None) -> str:
    version, kind = manifest["apiVersion"], manifest["kind"].lower()
    plural = kind if kind == "endpoints" else re.sub("y$", "ie", kind) + "s"
    namespace = manifest["metadata"].get("namespace", namespace)
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    return f"{root}/namespaces/{namespace}/{plural}" if namespace else f"{root}/{plural}"


@contextmanager
def following(connection, stream, take):
    """Hands each line of a streamed reply to `take`, as JSON, until the end of the block."""

    def read() -> None:
        with suppress(OSError, HTTPException, ValueError):
            for line in stream:
                take(json.loads(line))

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        yield
        assert reader.is_alive(), "the watch ended early, so it may have missed events"
    finally:
        with suppress(OSError):
            socket.socket.shutdown(connection.sock, socket.SHUT_RDWR)
        reader.join()
        connection.close()


class Api:
    def __init__(self, host: Host, url: str, tls: ssl.SSLContext, token: str):
        self.host, self.url, self.tls, self.token = host, url, tls, token

    def _options(self, content_type: str = "application/json") -> dict:
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": content_type,
            "User-Agent": "lab",
        }
        return {"headers": headers, "tls": self.tls}

    def request(self, method, path, body=None, content_type="application/json") -> Response:
        """Returns the reply, whatever its status. The methods below raise on an error."""
        data = None if body is None else json.dumps(body)
        return self.host.http(method, self.url + path, data, **self._options(content_type))

    def call(self, method: str, path: str, *args) -> dict:
        response = self.request(method, path, *args)
        if response.status >= 300:
            raise ApiError(f"{method} {path}", response)
        return response.json()

    def get(self, path: str) -> dict:
        return self.call("GET", path)

    def create(self, manifest: dict, namespace: str | None = None) -> dict:
        return self.call("POST", collection_path(manifest, namespace), manifest)

    def apply(self, manifest: dict, namespace: str | None = None) -> dict:
        path = f"{collection_path(manifest, namespace)}/{manifest['metadata']['name']}"
        return self.call("PATCH", f"{path}?fieldManager=lab&force=true", manifest, APPLY_PATCH)

    def patch(self, path: str, patch: dict) -> dict:
        return self.call("PATCH", path, patch, MERGE_PATCH)

    def delete(self, path: str, **options) -> dict:
        return self.call("DELETE", path, options)

    def open_watch(self, collection: str, version: str):
        """Returns the connection, and the reply that has an event on each line."""
        url = f"{self.url}{collection}?watch=true&resourceVersion={version}"
        connection = self.host.send("GET", url, timeout=None, **self._options())
        stream = connection.getresponse()
        assert stream.status == 200, stream.read()
        return connection, stream

    @contextmanager
    def watch(self, collection: str):
        """Yields a list that gathers the collection's events from now to the end of the block."""
        version = self.get(collection)["metadata"]["resourceVersion"]
        events = []
        with following(*self.open_watch(collection, version), events.append):
            yield events
