"""The objects of a plain Patroni cluster, as somebody without an operator would write them."""

import json
from dataclasses import dataclass

from lab.images import NEWEST_PATRONI

SCOPE = "db"
PASSWORD = "lab-password"
CONFIG_FILE = "/etc/patroni/patroni.yml"
MONITOR_ROLE = (
    f"create role monitor login password '{PASSWORD}'",
    "grant connect on database postgres to monitor",
)
# The agent's variables for libpq, as a user with no privileges.
LIBPQ = {"HUSH_POSTGRES_DSN": "host=127.0.0.1 user=monitor dbname=postgres", "PGPASSWORD": PASSWORD}


@dataclass(frozen=True)
class Setup:
    """How Patroni uses Kubernetes."""

    store: str = "endpoints"
    bypass: bool = False
    version: str = NEWEST_PATRONI

    def __str__(self) -> str:
        version = "" if self.version == NEWEST_PATRONI else "-" + self.version.replace(".", "-")
        return self.store + ("-bypass" if self.bypass else "") + version


def merged(base: dict, changes: dict) -> dict:
    return base | {
        key: merged(base[key], value) if isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }


def patroni_config(setup: Setup, name: str) -> dict:
    return {
        "scope": SCOPE,
        "name": name,
        "kubernetes": {
            "use_endpoints": setup.store == "endpoints",
            "bypass_api_service": setup.bypass,
            "labels": {"application": "patroni"},
        },
        "bootstrap": {
            "dcs": {
                "loop_wait": 1,
                "ttl": 21,
                "maximum_lag_on_failover": 2**30,
                "retry_timeout": 10,
                "postgresql": {
                    "use_pg_rewind": True,
                    "parameters": {"fsync": "off", "shared_buffers": "16MB", "autovacuum": "off"},
                },
            },
            "initdb": [
                "no-sync",
                "data-checksums",
                {"locale": "C"},
                {"encoding": "UTF8"},
                {"wal-segsize": "1"},
            ],
        },
        "postgresql": {
            "data_dir": "/var/lib/postgresql/data",
            "listen": "*:5432",
            "pgpass": "/tmp/pgpass",
            "basebackup": ["no-sync", {"checkpoint": "fast"}],
            "authentication": {
                "superuser": {"username": "postgres", "password": PASSWORD},
                "replication": {"username": "replicator", "password": PASSWORD},
            },
            "pg_hba": [
                "local all all trust",
                "host all monitor all scram-sha-256",
                "host all all all trust",
                "host replication all all trust",
            ],
        },
    }


def config_map(name: str, files: dict[str, str]) -> dict:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": files}


def monitor_secret() -> dict:
    """For `postgres: secret/monitor`. The role is made by MONITOR_ROLE."""
    login = {"username": "monitor", "password": PASSWORD}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "monitor"},
        "stringData": login,
    }


def grant(name: str, account: tuple[str, str], rules: list[dict]) -> list[dict]:
    """A Role, and its binding to a service account, given as (namespace, name)."""
    common = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
    subject = {"kind": "ServiceAccount", "namespace": account[0], "name": account[1]}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name}
    return [
        common | {"kind": "Role", "rules": rules},
        common | {"kind": "RoleBinding", "subjects": [subject], "roleRef": role},
    ]


def rule(resource: str, verbs: str, group: str = "") -> dict:
    return {"apiGroups": [group], "resources": [resource], "verbs": verbs.split()}


def patroni_rules(setup: Setup) -> list[dict]:
    return [
        rule("pods", "get list watch patch"),
        rule(setup.store, "get list watch create patch update delete"),
        rule("services", "create"),
    ]


def pod(setup: Setup, namespace: str, name: str, ipv6: bool) -> dict:
    def from_field(variable: str, path: str) -> dict:
        return {"name": variable, "valueFrom": {"fieldRef": {"fieldPath": path}}}

    ip, anywhere = "$(PATRONI_KUBERNETES_POD_IP)", "0.0.0.0"
    if ipv6:
        ip, anywhere = f"[{ip}]", "[::]"
    container = {
        "name": "patroni",
        "image": f"patroni:{setup.version}",
        "args": [CONFIG_FILE],
        "env": [
            from_field("PATRONI_KUBERNETES_POD_IP", "status.podIP"),
            from_field("PATRONI_KUBERNETES_NAMESPACE", "metadata.namespace"),
            {"name": "PATRONI_SCOPE", "value": SCOPE},
            {"name": "PATRONI_KUBERNETES_LABELS", "value": json.dumps({"application": "patroni"})},
            {"name": "PATRONI_POSTGRESQL_CONNECT_ADDRESS", "value": f"{ip}:5432"},
            {"name": "PATRONI_RESTAPI_CONNECT_ADDRESS", "value": f"{ip}:8008"},
            {"name": "PATRONI_RESTAPI_LISTEN", "value": f"{anywhere}:8008"},
            {"name": "PATRONICTL_CONFIG_FILE", "value": CONFIG_FILE},
        ],
        "ports": [{"containerPort": 8008}, {"containerPort": 5432}],
        "volumeMounts": [
            {"name": "config", "mountPath": "/etc/patroni"},
            {"name": "data", "mountPath": "/var/lib/postgresql"},
        ],
    }
    labels = {"application": "patroni", "cluster-name": SCOPE}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "labels": labels},
        "spec": {
            # Deletion is graceful only for a pod that has a node.
            "nodeName": "lab",
            "serviceAccountName": "patroni",
            "containers": [container],
            "volumes": [
                {"name": "config", "configMap": {"name": f"{name}-files"}},
                {"name": "data", "persistentVolumeClaim": {"claimName": name}},
            ],
        },
    }
