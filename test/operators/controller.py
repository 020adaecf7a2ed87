"""Runs an operator's controller beside the control plane, with the rights of its own manifests."""

import json
import os
from pathlib import Path

from lab import Lab, eventually
from lab.audit import Request
from lab.positions import POSITIONS

ACCOUNT = "postgres-operator"
USER = f"system:serviceaccount:default:{ACCOUNT}"


def given_path(variable: str) -> Path:
    if not os.environ.get(variable) or not Path(os.environ[variable]).exists():
        raise FileNotFoundError(f"set {variable} to an existing path: see test/operators/README.md")
    return Path(os.environ[variable]).resolve()


def kubeconfig_of_operator(lab: Lab) -> str:
    path = lab.folder / "operator.kubeconfig"
    lab.control_plane.write_kubeconfig(path, lab.token("default", ACCOUNT))
    return str(path)


def wait_for_crds(lab: Lab) -> None:
    """kubectl fails, and does not wait, while one has no conditions yet."""
    eventually(
        lambda: lab.kubectl("wait", "--for=condition=Established", "crd", "--all"), "the CRDs"
    )


def deletions(lab: Lab, since: int, namespace: str = "db") -> list[Request]:
    """The operator's requests to delete a pod."""
    return lab.audit.requests(since, namespace=namespace, resource="pods", verb="delete", user=USER)


def without_positions(pod: dict) -> tuple:
    annotations = pod["metadata"]["annotations"]
    status = json.loads(annotations["status"]) | dict.fromkeys(POSITIONS)
    return pod["metadata"]["labels"], annotations | {"status": status}, pod["status"]
