"""The API server's audit log."""

import json
import threading
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}],
}
WRITES = ("create", "update", "patch", "delete", "deletecollection")


@dataclass(frozen=True)
class Request:
    verb: str
    namespace: str
    resource: str
    name: str
    status: int
    message: str
    user: str
    user_agent: str
    source: str
    uri: str
    received: datetime
    ended: datetime


class AuditLog:
    def __init__(self, path: Path):
        self.path = path
        self._requests: list[Request] = []
        self._numbers: dict[str, list[int]] = defaultdict(list)
        self._offset = 0
        self._lock = threading.Lock()

    def mark(self) -> int:
        """The present end of the log, to be passed as `since`."""
        with self._lock, self.path.open("rb") as log:
            log.seek(self._offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                self._add(json.loads(line))
            return len(self._requests)

    def _add(self, event: dict) -> None:
        if event["verb"] == "watch" and event["stage"] != "ResponseStarted":
            return
        target = event.get("objectRef", {})
        self._requests.append(
            Request(
                verb=event["verb"],
                namespace=target.get("namespace", ""),
                resource=target.get("resource", ""),
                name=target.get("name", ""),
                status=event.get("responseStatus", {}).get("code", 0),
                message=event.get("responseStatus", {}).get("message", ""),
                user=event["user"].get("username", ""),
                user_agent=event.get("userAgent", ""),
                source=event["sourceIPs"][-1],
                uri=event["requestURI"],
                received=datetime.fromisoformat(event["requestReceivedTimestamp"]),
                ended=datetime.fromisoformat(event["stageTimestamp"]),
            )
        )
        self._numbers[target.get("namespace", "")].append(len(self._requests) - 1)

    def requests(self, since: int = 0, **fields) -> list[Request]:
        """The requests after a mark that have the given values, such as `resource="pods"`."""
        end = self.mark()
        # Many clusters poll at once, and each should pay for its own requests only.
        numbers = self._numbers[fields["namespace"]] if "namespace" in fields else range(end)
        recent = (self._requests[number] for number in numbers[bisect_left(numbers, since) :])
        return [request for request in recent if fields.items() <= vars(request).items()]

    def writes(self, since: int = 0, **fields) -> list[Request]:
        return [
            request
            for request in self.requests(since, **fields)
            if request.verb in WRITES and "dryRun" not in request.uri
        ]
