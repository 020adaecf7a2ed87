"""Keeps one pod's containers as its spec says, and reports on them, as the kubelet does."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from lab.conditions import is_ready
from lab.container import Container
from lab.pod import Pod

if TYPE_CHECKING:
    from lab.node import Node

VOLUME_SYNC = 5
# How often a status is sent again if the API server holds another. A kubelet takes 10 s.
STATUS_SYNC = 2
TOKEN_RENEWAL = 1800
LONGEST_BACK_OFF = 10


class Keeper:
    """Starts and restarts one container."""

    def __init__(self, node: "Node", container: Container, policy: str):
        self._node, self.container, self._policy = node, container, policy
        self._is_init = container.spec not in container.pod.spec["containers"]
        self._failures, self._not_before = 0, 0.0
        self._waiting = "PodInitializing"
        self._next_probe, self._failed_probes = 0.0, 0
        self.started = self.ready = False

    @property
    def finished(self) -> bool:
        """It has ended, and its restart policy leaves it so."""
        code = self.container.process.poll() if self.container.process else None
        return code is not None and self._policy in ("Never", "OnFailure" if code == 0 else "")

    @property
    def succeeded(self) -> bool:
        return self.finished and self.container.process.returncode == 0

    def sync(self, image: str, grace: float) -> None:
        container = self.container
        restarts = self._node.restarts_sidecars(container.pod.spec["nodeName"])
        runs_on = container.is_sidecar and container.running and not restarts
        if image != container.spec["image"] and not runs_on and not self.finished:
            # All in one round, so that a container without probes is never seen to be unready.
            container.stop(grace)
            container.spec["image"] = image
            self._failures, self._not_before, self._next_probe = 0, 0.0, 0.0
            self.started = self.ready = False
            self._start()
        if container.running:
            self._probe()
        elif self.started:  # Its end is reported before it is started again.
            self.started = self.ready = False
        elif not self.finished:
            self._start()

    def _start(self) -> None:
        image = self.container.spec["image"]
        if not self._node.can_pull(image):
            self._waiting = "ImagePullBackOff"
        elif time.monotonic() < self._not_before:
            self._waiting = "CrashLoopBackOff"
        else:
            # The first restart is at once.
            pause = min(2**self._failures - 1, LONGEST_BACK_OFF)
            self._failures, self._not_before = self._failures + 1, time.monotonic() + pause
            self._waiting = ""
            self.container.use(image, self._node.image_of(self.container))
            with suppress(RuntimeError):  # It has exited, or its hook has failed.
                self.container.start()

    def _probe(self) -> None:
        spec, now = self.container.spec, time.monotonic()
        if now > self._not_before + LONGEST_BACK_OFF:
            self._failures = 0
        self.started = self.started or self._passes(spec.get("startupProbe"))
        if not self.started or now < self._next_probe:
            return
        probe = spec.get("readinessProbe", {})
        self._failed_probes = 0 if self._passes(probe) else self._failed_probes + 1
        allowed = probe.get("failureThreshold", 3) if self.ready else 1
        self.ready = self._failed_probes < allowed
        if probe:
            self._next_probe = now + (probe["periodSeconds"] if self.ready else 0.5)

    def _passes(self, probe: dict | None) -> bool:
        try:
            return not probe or self.container.passes(probe)
        except OSError:
            return False

    def status(self) -> dict:
        container = self.container
        status = container.status() | {
            "started": container.running and self.started,
            "ready": (container.running and self.ready) or (self.succeeded and self._is_init),
        }
        if container.starts:
            status["containerID"] = f"lab://{container.pod.uid}-{container.name}-{container.starts}"
        # The kubelet gives no reason to wait for an init container that has ended well.
        ended_well = self._is_init and status["state"].get("terminated", {}).get("exitCode") == 0
        if self._waiting and not container.running and not self.finished and not ended_well:
            status["lastState"] = status["state"] if container.starts else {}
            status["state"] = {"waiting": {"reason": self._waiting}}
        return status


class PodWorker:
    def __init__(self, node: "Node", manifest: dict):
        self._node, self._manifest, self._gone = node, manifest, False
        metadata = manifest["metadata"]
        self._uid = metadata["uid"]
        self._path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        self.pod: Pod | None = None
        self.is_lost = False
        self._init: list[Keeper] = []
        self._main: list[Keeper] = []
        self._initialized = False
        self._reported: tuple | None = None
        self._reported_at = self._synced = self._token_made = time.monotonic()

    def update(self, manifest: dict | None) -> None:
        """Takes the pod's newest version, or None once it is gone."""
        self._manifest, self._gone = manifest or self._manifest, manifest is None

    @property
    def ready(self) -> bool:
        """As the API server has it."""
        leaves = self._gone or "deletionTimestamp" in self._manifest["metadata"]
        return is_ready(self._manifest) and not leaves

    def is_selected_by(self, service: dict) -> bool:
        metadata, selector = self._manifest["metadata"], service["spec"].get("selector")
        return (
            bool(selector)
            and metadata["namespace"] == service["metadata"]["namespace"]
            and selector.items() <= metadata.get("labels", {}).items()
        )

    def sync(self) -> bool:
        """One round. True once the pod has ended."""
        if self.is_lost:
            return False
        if self._gone or "deletionTimestamp" in self._manifest["metadata"]:
            self._end()
            return True
        if not self.pod:
            self._set_up()
        self._run_containers()
        self._report()
        self._sync_volumes()
        return False

    def _set_up(self) -> None:
        """It fails, and is tried again, while a Secret or ConfigMap is missing."""
        self.pod = self._node.prepare(self._manifest)
        policy = self.pod.spec["restartPolicy"]
        for spec in self.pod.spec.get("initContainers", []):
            own = spec.get("restartPolicy", "Never" if policy == "Never" else "OnFailure")
            self._init.append(Keeper(self._node, self.pod.containers[spec["name"]], own))
        for spec in self.pod.spec["containers"]:
            self._main.append(Keeper(self._node, self.pod.containers[spec["name"]], policy))

    def _run_containers(self) -> None:
        spec = self._manifest["spec"]
        images = {
            c["name"]: c["image"] for c in spec.get("initContainers", []) + spec["containers"]
        }
        for keeper in self._init + self._main:
            if keeper in self._main:
                if self._waits_for_a_sidecar():
                    return
                self._initialized = True
            keeper.sync(images[keeper.container.name], spec["terminationGracePeriodSeconds"])
            if not (self._initialized or keeper.started or keeper.succeeded):
                return
            if not (self._initialized or keeper.succeeded or keeper.container.is_sidecar):
                return

    def _waits_for_a_sidecar(self) -> bool:
        """With no ordinary container running, the kubelet goes by the last init container."""
        last = self._init[-1].container if self._init else None
        if not last or not last.is_sidecar or any(k.container.running for k in self._main):
            return False
        return not self._init[-1].started

    def _phase(self) -> str:
        if any(keeper.finished and not keeper.succeeded for keeper in self._init):
            return "Failed"
        if all(keeper.finished for keeper in self._main):
            return "Succeeded" if all(keeper.succeeded for keeper in self._main) else "Failed"
        return "Running" if all(keeper.container.starts for keeper in self._main) else "Pending"

    def _report(self) -> None:
        init, main = ([keeper.status() for keeper in group] for group in (self._init, self._main))
        stored, now = self._manifest, time.monotonic()
        conditions = self.pod.conditions.of(stored, init + main, self._initialized)
        status = self._phase(), init, main, conditions
        differs = not _verdicts(conditions) <= _verdicts(stored["status"].get("conditions", []))
        if status != self._reported or (differs and now > self._reported_at + STATUS_SYNC):
            self.pod.write_status(*status)
            self._reported, self._reported_at = status, now

    def _sync_volumes(self) -> None:
        now, metadata = time.monotonic(), self._manifest["metadata"]
        if _settings(metadata) != _settings(self.pod.manifest["metadata"]):
            self.pod.show_metadata(metadata)
        if now > self._synced + VOLUME_SYNC:
            renew = now > self._token_made + TOKEN_RENEWAL
            self._synced, self._token_made = now, now if renew else self._token_made
            self.pod.manifest["metadata"] = metadata
            self.pod.sync_volumes(new_token=renew)

    def _end(self) -> None:
        if self.pod in self._node.pods:
            self.pod.stop(self._manifest["metadata"].get("deletionGracePeriodSeconds", 0))
            self.pod.remove()
        now = {"gracePeriodSeconds": 0, "preconditions": {"uid": self._uid}}
        self._node.lab.api.request("DELETE", self._path, now)


def _verdicts(conditions: list[dict]) -> set[tuple]:
    return {(each["type"], each["status"], each.get("reason")) for each in conditions}


def _settings(metadata: dict) -> dict:
    return {
        k: v for k, v in metadata.get("annotations", {}).items() if k.startswith("patroni-hush/")
    }
