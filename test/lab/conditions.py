"""A pod's conditions, as the kubelet works them out."""

from datetime import UTC, datetime

STRATEGIC_MERGE = "application/strategic-merge-patch+json"


def timestamp() -> str:
    return datetime.now(UTC).strftime("%FT%TZ")


class Conditions:
    """Remembers when each changed. Like the kubelet, it goes by its own view of them."""

    def __init__(self):
        self._last: dict[str, dict] = {}

    def of(self, pod: dict, statuses: list[dict], initialized: bool = True) -> list[dict]:
        """For a strategic merge, which leaves the conditions of readiness gates alone."""
        spec = pod["spec"]
        sidecars = [c for c in spec.get("initContainers", []) if c.get("restartPolicy") == "Always"]
        counted = {container["name"] for container in sidecars + spec["containers"]}
        unready = any(each["name"] in counted and not each["ready"] for each in statuses)
        stored = {each["type"]: each["status"] for each in pod["status"].get("conditions", [])}
        closed = any(
            stored.get(g["conditionType"]) != "True" for g in spec.get("readinessGates", [])
        )

        containers = "ContainersNotReady" if unready else None
        reasons = {
            "PodScheduled": None,
            "Initialized": None if initialized else "ContainersNotInitialized",
            "ContainersReady": containers,
            "Ready": containers or ("ReadinessGatesNotReady" if closed else None),
        }
        return [self._condition(kind, reason) for kind, reason in reasons.items()]

    def _condition(self, kind: str, reason: str | None) -> dict:
        status, last = str(reason is None), self._last.get(kind, {})
        since = last["lastTransitionTime"] if last.get("status") == status else timestamp()
        self._last[kind] = {
            "type": kind,
            "status": status,
            "reason": reason,
            "message": None,
            "lastTransitionTime": since,
        }
        return self._last[kind]


def is_ready(pod: dict) -> bool:
    conditions = pod["status"].get("conditions", [])
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)
