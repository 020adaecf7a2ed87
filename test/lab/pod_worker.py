"""Keeps one pod's containers as its spec says, and reports on them, as the kubelet does."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from lab.container import Container
from lab.pod import Pod

if TYPE_CHECKING:
    from lab.node import Node

VOLUME_SYNC = 5
TOKEN_RENEWAL = 1800
LONGEST_BACK_OFF = 10


class Keeper:
    """Starts and restarts one container."""

    def __init__(self, node: "Node", container: Container, policy: str):
        self._node, self.container, self._policy = node, container, policy
        self._failures, self._not_before = 0, 0.0
        self._waiting = "PodInitializing"
        self._started_at = ""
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
        if image != container.spec["image"] and not runs_on:
            container.stop(grace)
            container.spec["image"] = image
            self._failures, self._not_before = 0, 0.0
        if container.running:
            self._probe()
        elif not self.finished:
            self.started = self.ready = False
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
            self._started_at = datetime.now(UTC).strftime("%FT%TZ")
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
            "ready": (container.running and self.ready) or self.succeeded,
        }
        if container.starts:
            status["containerID"] = f"lab://{container.pod.uid}-{container.name}-{container.starts}"
        if container.running:
            status["state"] = {"running": {"startedAt": self._started_at}}
        elif self._waiting and not self.finished:
            status["state"] = {"waiting": {"reason": self._waiting}}
        return status


class PodWorker:
    def __init__(self, node: "Node", manifest: dict):
        self._node, self._manifest, self._gone = node, manifest, False
        metadata = manifest["metadata"]
        self._uid = metadata["uid"]
        self._path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        self.pod: Pod | None = None
        self.ready = False
        self._init: list[Keeper] = []
        self._main: list[Keeper] = []
        self._initialized = False
        self._reported: dict | None = None
        self._synced = self._token_made = time.monotonic()

    def update(self, manifest: dict | None) -> None:
        """Takes the pod's newest version, or None once it is gone."""
        self._manifest, self._gone = manifest or self._manifest, manifest is None

    def is_selected_by(self, service: dict) -> bool:
        metadata, selector = self._manifest["metadata"], service["spec"].get("selector")
        return (
            bool(selector)
            and metadata["namespace"] == service["metadata"]["namespace"]
            and selector.items() <= metadata.get("labels", {}).items()
        )

    def sync(self) -> bool:
        """One round. True once the pod has ended."""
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
                self._initialized = True
            keeper.sync(images[keeper.container.name], spec["terminationGracePeriodSeconds"])
            if not (self._initialized or keeper.started or keeper.succeeded):
                return
            if not (self._initialized or keeper.succeeded or keeper.container.is_sidecar):
                return

    def _phase(self) -> str:
        if any(keeper.finished and not keeper.succeeded for keeper in self._init):
            return "Failed"
        if all(keeper.finished for keeper in self._main):
            return "Succeeded" if all(keeper.succeeded for keeper in self._main) else "Failed"
        return "Running" if all(keeper.container.starts for keeper in self._main) else "Pending"

    def _report(self) -> None:
        init, main = ([keeper.status() for keeper in group] for group in (self._init, self._main))
        phase = self._phase()
        self.ready = phase == "Running" and all(each["ready"] for each in init + main)
        conditions = {
            "PodScheduled": True,
            "Initialized": self._initialized,
            "ContainersReady": self.ready,
            "Ready": self.ready,
        }
        status = {
            "phase": phase,
            "podIP": self.pod.ip,
            "podIPs": [{"ip": self.pod.ip}],
            "conditions": [{"type": k, "status": str(true)} for k, true in conditions.items()],
            "initContainerStatuses": init,
            "containerStatuses": main,
        }
        if status != self._reported:
            patch = {"metadata": {"uid": self._uid}, "status": status}
            self._node.lab.api.patch(f"{self._path}/status", patch)
            self._reported = status

    def _sync_volumes(self) -> None:
        now = time.monotonic()
        if now > self._synced + VOLUME_SYNC:
            renew = now > self._token_made + TOKEN_RENEWAL
            self._synced, self._token_made = now, now if renew else self._token_made
            self.pod.manifest["metadata"] = self._manifest["metadata"]
            self.pod.sync_volumes(new_token=renew)

    def _end(self) -> None:
        self.ready = False
        if self.pod in self._node.pods:
            self.pod.stop(self._manifest["metadata"].get("deletionGracePeriodSeconds", 0))
            self.pod.remove()
        now = {"gracePeriodSeconds": 0, "preconditions": {"uid": self._uid}}
        self._node.lab.api.request("DELETE", self._path, now)
