"""The chart, installed by Helm, with its pods run by the lab's kubelet."""

import json

import yaml

from lab import REPOSITORY, Kubelet, eventually
from lab.paths import installed
from lab.pod import Pod
from lab.process import run

CHART = REPOSITORY / "charts/patroni-hush"
NAME = "patroni-hush"
OPT_IN = {"patroni-hush/inject": "true"}
PRESETS = sorted(file.stem for file in (REPOSITORY / "test/pods").glob("*.yaml"))


def pod_of(preset: str) -> dict:
    return yaml.safe_load((REPOSITORY / f"test/pods/{preset}.yaml").read_text())


def has_agent(pod: dict) -> bool:
    return any(each["name"] == NAME for each in pod["spec"].get("initContainers", []))


def template(*arguments, check=True, **values):
    helm = installed("kubernetes") / "bin/helm"
    words = ["template", NAME, CHART, "--namespace=ops", "--values=-", *arguments]
    return run(helm, *words, input=json.dumps(values), check=check)


def objects(kind: str, **values) -> list[dict]:
    rendered = yaml.safe_load_all(template(**values).stdout)
    return [each for each in rendered if each and each["kind"] == kind]


class Release:
    def __init__(self, kubelet: Kubelet):
        self.kubelet, self.lab = kubelet, kubelet.lab
        self.pods: list[Pod] = []
        self.lab.create_namespace(NAME, {"pod-security.kubernetes.io/enforce": "restricted"})
        self.lab.create_namespace("probe", OPT_IN)

    def helm(self, *arguments, **options) -> str:
        return self.lab.run("helm", "--namespace", NAME, *arguments, **options).stdout

    def install(self, **values) -> None:
        """Installs or upgrades, and returns once the new pods are the ones that inject."""
        self.upgrade(**values)
        self.start()

    def upgrade(self, **values) -> str:
        """Returns the notes. Hooks are left out, because no node would run their pods."""
        words = ["upgrade", "--install", "--no-hooks", NAME, CHART, "--values=-"]
        return self.helm(*words, input=json.dumps(values))

    def start(self) -> None:
        eventually(self._rolled_out, "the webhook's Deployment")
        for pod in self.pods:
            eventually(lambda pod=pod: self.lab.http("GET", pod.url(9547, "/readyz")).status == 200)
        self.serve_from(self.pods[0])

    def _rolled_out(self) -> bool:
        listed = self.lab.api.get(f"/api/v1/namespaces/{NAME}/pods")["items"]
        wanted = {pod["metadata"]["uid"]: pod for pod in listed}
        for pod in [pod for pod in self.pods if pod.uid not in wanted]:
            pod.kill()
            self.pods.remove(pod)
        running = {pod.uid for pod in self.pods}
        self.pods += [self.kubelet.run(pod) for uid, pod in wanted.items() if uid not in running]
        deployment = self.lab.api.get(f"/apis/apps/v1/namespaces/{NAME}/deployments/{NAME}")
        status = deployment["status"]
        counts = {status["replicas"], status["updatedReplicas"], status["readyReplicas"]}
        current = status["observedGeneration"] == deployment["metadata"]["generation"]
        return current and counts == {len(self.pods)} == {deployment["spec"]["replicas"]}

    def serve_from(self, pod: Pod) -> None:
        service = self.lab.api.get(f"/api/v1/namespaces/{NAME}/services/{NAME}")
        self.lab.network.route_service(service["spec"]["clusterIP"], 443, pod.ip, 8443)
        eventually(self.injects, "the webhook to be called")

    def stop(self) -> None:
        for pod in self.pods:
            pod.kill()
        self.pods = []
        self.lab.api.delete(f"/api/v1/namespaces/{NAME}/pods")

    def admit(self, pod: dict, namespace: str) -> dict:
        """The pod as it would be stored."""
        return self.lab.api.call("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", pod)

    def injects(self) -> bool:
        return has_agent(self.admit(pod_of("patroni"), "probe"))
