"""A node that runs whatever pods appear: the scheduler, the kubelet and kube-proxy in small."""

import json
import threading
import traceback
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import replace
from http.client import HTTPException

from lab.conditions import STRATEGIC_MERGE
from lab.container import Container
from lab.images import Image
from lab.lab import Lab
from lab.node_server import NodeServer
from lab.pod import Kubelet, Pod
from lab.pod_worker import PodWorker

NAME = "lab"
CONTROLLERS = (
    *("statefulset", "deployment", "replicaset", "job", "disruption", "garbagecollector"),
    *("endpointslice", "pvc-protection", "namespace", "serviceaccount", "root-ca-cert-publisher"),
    "resourcequota",
)
# What can be wrong with an image: it cannot be pulled, or one of these scripts runs in its place.
MISSING, BROKEN, CRASHING = "", "exit 1", '[ "$1" = --version ]'


class Node(Kubelet):
    """Starts kube-controller-manager too. `kubectl cordon`, `exec` and `logs` work with it."""

    def __init__(self, lab: Lab):
        super().__init__(lab)
        self.stopped = threading.Event()
        self._workers: dict[str, PodWorker] = {}
        self._routes: dict[tuple[str, int], tuple[str, int]] = {}
        self._unscheduled: dict[str, dict] = {}
        self._faults: dict[str, str] = {}
        self._crashes: list[Callable[[Container], bool]] = []
        self._versions: dict[str, str] = {}
        lab.cleanup.callback(self.stopped.set)
        lab.control_plane.start_controller_manager(*CONTROLLERS)
        self._server = lab.cleanup.enter_context(NodeServer(self))
        self.add_name(NAME, lab.api.get("/version")["gitVersion"])
        self.repeat(self._follow_pods)
        self.repeat(self._route_services)
        self.repeat(self._retry_scheduling)

    def add_name(self, name: str, version: str) -> None:
        """Stands in for a node with this kubelet too, for pods that select its host name."""
        lab = self.lab
        self._versions[name] = version
        status = {
            "nodeInfo": {"kubeletVersion": version},
            "addresses": [{"type": "InternalIP", "address": lab.network.hub.address}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._server.port}},
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status}
        lab.api.create(node)

    def restarts_sidecars(self, name: str) -> bool:
        """Before 1.32, a kubelet lets a sidecar run on when it is given a new image."""
        return int(self._versions[name].split(".")[1]) >= 32

    def repeat(self, work, every: float = 0.5) -> None:
        """Runs `work` until it returns something true. Its errors go to node.log."""

        def loop() -> None:
            while not self.stopped.is_set():
                try:
                    if work():
                        return
                except Exception:
                    with suppress(OSError), (self.lab.logs / "node.log").open("a") as log:
                        traceback.print_exc(file=log)
                    self.stopped.wait(1)
                self.stopped.wait(every)

        threading.Thread(target=loop, daemon=True).start()

    @contextmanager
    def bad_image(self, reference: str, fault: str):
        """It affects the containers that start during the block."""
        self._faults[reference] = fault
        try:
            yield
        finally:
            del self._faults[reference]

    @contextmanager
    def crashing(self, matches: Callable[[Container], bool]):
        """Kills the containers that match. During the block they exit as soon as they start."""
        self._crashes.append(matches)
        try:
            for container in [c for pod in list(self.pods) for c in pod.containers.values()]:
                if matches(container):
                    container.kill()
            yield
        finally:
            self._crashes.remove(matches)

    @contextmanager
    def lost(self, pod: Pod):
        """The pod runs on, but its kubelet is silent, and the node controller has given it up."""
        worker = self._workers[pod.uid]
        worker.is_lost = True
        try:
            self.stopped.wait(1)  # for a round that is under way
            verdict = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
            self.lab.api.call("PATCH", f"{pod.path}/status", verdict, STRATEGIC_MERGE)
            yield
        finally:
            worker.is_lost = False

    def image_of(self, container: Container) -> Image:
        reference = container.spec["image"]
        crashes = any(matches(container) for matches in list(self._crashes))
        image, script = self.image(reference), BROKEN if crashes else self._faults.get(reference)
        return replace(image, entrypoint=["/bin/sh", "-c", script, "sh"]) if script else image

    def can_pull(self, reference: str) -> bool:
        return self._faults.get(reference) != MISSING

    def find(self, namespace: str, name: str) -> Pod:
        """Raises LookupError if no such pod runs here."""
        return {(pod.namespace, pod.name): pod for pod in list(self.pods)}[namespace, name]

    def _follow_pods(self) -> None:
        api = self.lab.api
        listed = api.get("/api/v1/pods")
        for uid in self._workers.keys() - {pod["metadata"]["uid"] for pod in listed["items"]}:
            self._workers.pop(uid).update(None)
        for pod in listed["items"]:
            self._take(pod)
        connection, stream = api.open_watch("/api/v1/pods", listed["metadata"]["resourceVersion"])
        with suppress(HTTPException), stream:
            for event in map(json.loads, stream):
                if event["type"] == "ERROR":
                    break
                self._take(event["object"], deleted=event["type"] == "DELETED")
        connection.close()

    def _take(self, pod: dict, deleted: bool = False) -> None:
        uid = pod["metadata"]["uid"]
        self._unscheduled.pop(uid, None)
        if deleted:
            if worker := self._workers.pop(uid, None):
                worker.update(None)
        elif "nodeName" not in pod["spec"]:
            self._unscheduled[uid] = pod
            self._schedule(pod)
        elif uid in self._workers:
            self._workers[uid].update(pod)
        else:
            self._workers[uid] = PodWorker(self, pod)
            self.repeat(self._workers[uid].sync, every=0.2)

    def _schedule(self, pod: dict) -> None:
        api, metadata = self.lab.api, pod["metadata"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        name = pod["spec"].get("nodeSelector", {}).get("kubernetes.io/hostname", NAME)
        if not api.get(f"/api/v1/nodes/{name}")["spec"].get("unschedulable"):
            identity = {key: metadata[key] for key in ("name", "uid")}
            binding = {"kind": "Binding", "metadata": identity, "target": {"name": name}}
            api.request("POST", f"{path}/binding", binding)
        elif not pod["status"].get("conditions"):
            condition = {
                "type": "PodScheduled",
                "status": "False",
                "reason": "Unschedulable",
                "message": "the only node is cordoned",
            }
            api.patch(f"{path}/status", {"status": {"conditions": [condition]}})

    def _retry_scheduling(self) -> None:
        for pod in list(self._unscheduled.values()):
            self._schedule(pod)

    def _route_services(self) -> None:
        """Leads each Service with a selector to one ready pod, for the control plane's calls."""
        ready = [worker for worker in list(self._workers.values()) if worker.ready and worker.pod]
        closed = self.lab.network.hub.address, 1  # kube-proxy refuses where no pod is ready.
        for service in self.lab.api.get("/api/v1/services")["items"]:
            spec = service["spec"]
            pods = [worker.pod for worker in ready if worker.is_selected_by(service)]
            for port in spec.get("ports", []) if spec.get("clusterIP", "None") != "None" else []:
                source = spec["clusterIP"], port["port"]
                target = (pods[-1].ip, pods[-1].port(port["targetPort"])) if pods else closed
                if self._routes.get(source, closed) != target:
                    self.lab.network.route_service(*source, *target)
                    self._routes[source] = target
