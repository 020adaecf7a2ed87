"""A stand-in for the kubelet, which runs a pod from its spec.

It runs lifecycle hooks, and no probes. It restarts nothing by itself: `lab.node` does.
"""

import re
import signal
import tempfile
import threading
import time
from pathlib import Path

from lab.conditions import STRATEGIC_MERGE, Conditions
from lab.container import Container
from lab.images import NEWEST_PATRONI, Image, agent_image, patroni_image
from lab.lab import Lab
from lab.network import host_port
from lab.process import run
from lab.shared_pids import SharedPids
from lab.volumes import Volume
from lab.waiting import eventually


class Kubelet:
    def __init__(self, lab: Lab, api_ip: str | None = None):
        self.lab = lab
        self.api_ip = api_ip or lab.control_plane.cluster_ip
        self.pods: list[Pod] = []
        self._images: dict[str, Image] = {}
        self._lock = threading.Lock()
        lab.cleanup.callback(self._kill_all)

    def run(self, manifest: dict) -> "Pod":
        """Starts a pod, after creating it unless it was read from the API server."""
        if "uid" not in manifest["metadata"]:
            manifest = self.lab.api.create(manifest)
        pod = self.prepare(manifest)
        pod.start()
        return pod

    def prepare(self, manifest: dict) -> "Pod":
        """Gives a pod its network and volumes."""
        pod = Pod(self, manifest)
        with self._lock:
            self.pods.append(pod)
            for each in self.pods:
                each.write_hosts_file()
        return pod

    def image(self, reference: str) -> Image:
        """The agent's image, or one like `patroni:3.0.2`. Other names get the newest Patroni."""
        with self._lock:
            if any_tag := self._images.get(reference.rpartition(":")[0] + ":*"):
                return any_tag
            if reference not in self._images:
                folder = Path(tempfile.mkdtemp(prefix="image-", dir=self.lab.folder))
                named = re.fullmatch(r"patroni:(\d+\.\d+\.\d+)", reference)
                version = named[1] if named else NEWEST_PATRONI
                self._images[reference] = (
                    agent_image(folder)
                    if "patroni-hush" in reference
                    else patroni_image(folder, version)
                )
            return self._images[reference]

    def add_image(self, reference: str, image: Image) -> None:
        """The tag `*` stands for every tag."""
        self._images[reference] = image

    def _kill_all(self) -> None:
        for pod in list(self.pods):
            pod.kill()


class Pod:
    def __init__(self, kubelet: Kubelet, manifest: dict):
        self.kubelet, self.lab = kubelet, kubelet.lab
        metadata, self.spec = manifest["metadata"], manifest["spec"]
        self.name, self.namespace = metadata["name"], metadata["namespace"]
        self.uid = metadata["uid"]
        self.path = f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"
        self.host = self.lab.network.add_host()
        self.ip = self.host.address
        for sysctl in self.spec.get("securityContext", {}).get("sysctls", []):
            run(*self.host.enter, "sysctl", "--write", f"{sysctl['name']}={sysctl['value']}")
        self.manifest = manifest | {"status": {"podIP": self.ip}}
        self.folder = self.lab.folder / "pods" / self.uid
        self.folder.mkdir(parents=True, exist_ok=True)
        self.hosts_file = self.folder / "hosts"
        self.volumes = {
            spec["name"]: Volume(self.lab, self.manifest, spec, self.folder / "volumes")
            for spec in self.spec.get("volumes", [])
        }
        self._init, self._main = (
            [Container(self, spec, kubelet.image(spec["image"])) for spec in self.spec.get(key, [])]
            for key in ("initContainers", "containers")
        )
        self.containers = {container.name: container for container in self._init + self._main}
        self.conditions = Conditions()
        shares = self.spec.get("shareProcessNamespace")
        self.shared_pids = SharedPids(self.lab, self.host) if shares else None

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    def url(self, port: int, path: str, scheme: str = "http") -> str:
        return f"{scheme}://{host_port(self.ip, port)}{path}"

    def port(self, name_or_number: str | int) -> int:
        ports = [port for each in self.containers.values() for port in each.spec.get("ports", [])]
        named = {port.get("name"): port["containerPort"] for port in ports}
        return named.get(name_or_number, name_or_number)

    def read(self) -> dict:
        return self.lab.api.get(self.path)

    def write_hosts_file(self) -> None:
        """Host aliases come last. The names of headless Services stand in for cluster DNS."""
        lines = ["127.0.0.1 localhost", "::1 localhost", f"{self.ip} {self.name}"]
        for pod in list(self.kubelet.pods):
            if "subdomain" in pod.spec and pod.namespace == self.namespace:
                name = f"{pod.spec.get('hostname', pod.name)}.{pod.spec['subdomain']}"
                service = f"{name}.{pod.namespace}.svc"
                lines.append(f"{pod.ip} {service}.cluster.local {service} {name}")
        for alias in self.spec.get("hostAliases", []):
            lines.append(" ".join([alias["ip"], *alias["hostnames"]]))
        text = "\n".join(lines) + "\n"
        if not self.hosts_file.exists() or self.hosts_file.read_text() != text:
            self.hosts_file.write_text(text)
            self.hosts_file.chmod(0o644)

    def start(self) -> None:
        for container in self._init:
            container.start()
            self._wait_for_init(container)
        for container in self._main:
            container.start()
        self.report_status()

    def _wait_for_init(self, container: Container) -> None:
        def done() -> bool:
            if not container.is_sidecar and container.process.poll() in (None, 0):
                return container.process.returncode == 0
            container.require_running()
            return True

        eventually(done, f"{self}'s {container.name} to start", every=0.05)

    def report_status(self) -> None:
        init, main = ([each.status() for each in group] for group in (self._init, self._main))
        self.write_status("Running", init, main, self.conditions.of(self.manifest, init + main))

    def write_status(self, phase: str, init: list, main: list, conditions: list) -> None:
        status = {
            "phase": phase,
            "podIP": self.ip,
            "podIPs": [{"ip": self.ip}],
            "conditions": conditions,
            "initContainerStatuses": init,
            "containerStatuses": main,
        }
        patch = {"metadata": {"uid": self.uid}, "status": status}
        self.lab.api.call("PATCH", f"{self.path}/status", patch, STRATEGIC_MERGE)

    def restart(self, container: Container) -> None:
        """For the agent, it returns once that is ready, or has had its time."""
        container.kill()
        container.start()
        if container.name == "patroni-hush":
            container.exec_once_started("patroni-hush", "wait")
        self.report_status()

    def set_image(self, container: Container, reference: str) -> None:
        """Like `kubectl set image`: the container is stopped gracefully, and started anew."""
        image = self.kubelet.image(reference)
        key = "initContainers" if container in self._init else "containers"
        index = self.spec[key].index(container.spec)
        change = [{"op": "replace", "path": f"/spec/{key}/{index}/image", "value": reference}]
        self.lab.api.call("PATCH", self.path, change, "application/json-patch+json")
        container.stop(self.spec["terminationGracePeriodSeconds"])
        container.use(reference, image)
        self.restart(container)

    def sync_volumes(self, new_token: bool = True) -> None:
        for volume in self.volumes.values():
            volume.sync(new_token)

    def show_metadata(self, metadata: dict) -> None:
        """Updates the volumes that show the annotations, as the kubelet does when those change."""
        self.manifest["metadata"] = metadata
        for spec in self.spec.get("volumes", []):
            if any(
                item["path"] == "annotations"
                for item in spec.get("downwardAPI", {}).get("items", [])
            ):
                self.volumes[spec["name"]].sync()

    def kill(self) -> None:
        """Ends everything at once, as the loss of the node would. The Pod object stays."""
        for container in self.containers.values():
            container.signal(signal.SIGKILL)
        for container in self.containers.values():
            container.kill()

    def stop(self, grace: float | None = None) -> None:
        """Stops the main containers together, then the sidecars, last first."""
        grace = self.spec["terminationGracePeriodSeconds"] if grace is None else grace
        deadline = time.monotonic() + grace
        for group in [self._main, *([sidecar] for sidecar in reversed(self._init))]:
            for container in group:
                container.terminate()
            for container in group:
                container.wait(deadline - time.monotonic())

    def delete(self) -> None:
        """Deletes gracefully: the pod is terminating until its containers have stopped."""
        self.lab.api.request("DELETE", self.path, {"preconditions": {"uid": self.uid}})
        self.stop()
        now = {"gracePeriodSeconds": 0, "preconditions": {"uid": self.uid}}
        self.lab.api.request("DELETE", self.path, now)
        self.remove()

    def remove(self) -> None:
        self.kubelet.pods.remove(self)
        if self.shared_pids:
            self.shared_pids.close()
        self.host.configure("link delete eth0")
