"""Spilo's own launch scripts, around the lab's Patroni and PostgreSQL."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

from lab import Cluster, Kubelet, Setup
from lab.images import NEWEST_PATRONI
from lab.manifests import PASSWORD, SCOPE
from lab.process import run
from operators.controller import given_path

HOME = "/home/postgres"
PYTHON_MODULES = ("psutil", "pystache", "requests", "six", "yaml")
PACKAGES = ("dumb-init", "runit", *(f"python3-{module}" for module in PYTHON_MODULES))
IMAGE_ENV = {
    # Without this, Spilo asks a cloud's metadata address where it runs.
    "SPILO_PROVIDER": "local",
    "HOME": HOME,
    "PGHOME": HOME,
    "PGROOT": f"{HOME}/pgdata/pgroot",
    "PGDATA": f"{HOME}/pgdata/pgroot/data",
    "PGLOG": f"{HOME}/pgdata/pgroot/pg_log",
    "RW_DIR": "/run",
    "LC_ALL": "C.UTF-8",
    "INITDB_LOCALE": "C",
}


def _stub(path: Path, command: str = "true") -> None:
    path.write_text(f"#!/bin/sh\nexec {command}\n")
    path.chmod(0o755)


def add_image(kubelet: Kubelet) -> None:
    """Stubs replace what needs Spilo's extensions, and `sysctl`, which would tune the machine."""
    source, folder = given_path("SPILO_SOURCE") / "postgres-appliance", kubelet.lab.folder / "spilo"
    run("dpkg", "--status", *PACKAGES)
    base = kubelet.image(f"patroni:{NEWEST_PATRONI}")
    for name in ("scripts", "runit"):
        shutil.copytree(source / name, folder / name)
    _stub(base.files["/usr/local"] / "bin/sysctl")
    _stub(folder / "scripts/post_init.sh")
    _stub(folder / "runit/pgqd/run", "sleep infinity")
    for service in (folder / "runit").iterdir():
        for script in service.iterdir():
            script.chmod(0o755)
        (service / "supervise").symlink_to(f"/run/supervise/{service.name}")
    (folder / "service").symlink_to("/run/service")
    for name in ("pgdata", ".config/patroni"):
        (folder / "home" / name).mkdir(parents=True)
    for name in ("postgres.yml", ".config/patroni/patronictl.yaml"):
        (folder / "home" / name).symlink_to("/run/postgres.yml")

    files = {
        "/launch.sh": source / "launch.sh",
        "/scripts": folder / "scripts",
        "/etc/runit/runsvdir/default": folder / "runit",
        "/etc/service": folder / "service",
        "/etc/ssl/openssl.cnf": Path("/etc/ssl/openssl.cnf"),
        HOME: folder / "home",
    }
    changes = {"files": base.files | files, "env": base.env | IMAGE_ENV}
    entrypoint = ["/bin/sh", "/launch.sh", "init"]
    kubelet.add_image("spilo", replace(base, entrypoint=entrypoint, uid=0, **changes))


class SpiloCluster(Cluster):
    """Two members, with the variables that Zalando's operator gives them."""

    def __init__(self, kubelet: Kubelet, namespace: str, store: str, security: dict):
        super().__init__(kubelet, namespace, Setup(store, bypass=True), size=2)
        self._security = security

    def _variables(self) -> dict[str, str]:
        local = {"shared_buffers": "16MB", "shared_preload_libraries": "pg_stat_statements"}
        # A spread checkpoint would hold the first base backup up for minutes.
        shared = {"fsync": "off", "checkpoint_completion_target": 0, "max_connections": 100}
        dcs = {"loop_wait": 1, "ttl": 21, "postgresql": {"parameters": shared}}
        config = {"bootstrap": {"dcs": dcs}, "postgresql": {"parameters": local}}
        return {
            "SCOPE": SCOPE,
            "PGROOT": IMAGE_ENV["PGROOT"],
            "POD_NAMESPACE": self.namespace,
            "PGPASSWORD_SUPERUSER": PASSWORD,
            "DCS_ENABLE_KUBERNETES_API": "true",
            "KUBERNETES_SCOPE_LABEL": "cluster-name",
            "KUBERNETES_USE_CONFIGMAPS": "true" if self.setup.store == "configmaps" else "",
            "SPILO_CONFIGURATION": json.dumps(config),
        }

    def pod_manifest(self, name: str) -> dict:
        pod = super().pod_manifest(name)
        pod["metadata"]["labels"]["application"] = "spilo"
        address = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
        container = {
            "name": "postgres",
            "image": "spilo",
            "env": [address, *({"name": k, "value": v} for k, v in self._variables().items())],
            "ports": [{"containerPort": 8008}, {"containerPort": 5432}],
            "volumeMounts": [{"name": "data", "mountPath": f"{HOME}/pgdata"}],
        }
        pod["spec"] |= {"containers": [container], "securityContext": self._security}
        return pod
