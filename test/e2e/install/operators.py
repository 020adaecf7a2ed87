"""Lab clusters that set Patroni up as operators do, and whose pods go through the webhook."""

import json
import ssl

import trustme

from e2e.install.release import pod_of
from lab import Cluster, Kubelet, Setup
from lab.images import POSTGRES_UID
from lab.manifests import rule


def member_pod(preset: str, namespace: str, name: str) -> dict:
    pod = json.loads(json.dumps(pod_of(preset)).replace("db-0", name))
    pod["metadata"]["namespace"] = namespace
    pod["spec"] |= {"nodeName": "lab", "serviceAccountName": "patroni"}
    return pod


class Pgo(Cluster):
    """REST over TLS, a read-only root, and peer authentication on the socket."""

    def __init__(self, kubelet: Kubelet, namespace: str):
        prefix, certs = "postgres-operator.crunchydata.com/", "/etc/patroni/~postgres-operator"
        config = {
            "scope": "db-ha",
            "restapi": {
                "cafile": f"{certs}/patroni.ca-roots",
                "certfile": f"{certs}/patroni.crt+key",
                "verify_client": "optional",
            },
            "postgresql": {
                "data_dir": "/pgdata/pg",
                "use_unix_socket": True,
                "parameters": {"unix_socket_directories": "/tmp/postgres"},
                "pg_hba": [
                    "local all postgres peer",
                    f"host all all {kubelet.lab.network.hosts} trust",
                    f"host replication all {kubelet.lab.network.hosts} trust",
                    "host replication all 127.0.0.1/32 trust",
                ],
            },
        }
        super().__init__(kubelet, namespace, Setup("endpoints"), size=2, config=config)
        self.leader_name = "db-ha"
        self._kubernetes = {
            "namespace": namespace,
            "use_endpoints": True,
            "labels": {f"{prefix}cluster": "db"},
            "scope_label": f"{prefix}patroni",
            "role_label": f"{prefix}role",
            "leader_label_value": "master",
        }
        self._ca = trustme.CA()
        self.rest_tls = ssl.create_default_context(cadata=self._ca.cert_pem.bytes().decode())
        self.rest_tls.check_hostname = False  # The test calls by address.

    def patroni_rules(self) -> list[dict]:
        return [
            rule("pods", "get list patch watch"),
            rule("endpoints", "create deletecollection get list patch watch"),
            rule("services", "create"),
        ]

    def files(self, name: str, config: dict) -> dict[str, str]:
        identity = self._ca.issue_cert(f"{name}.db-pods").private_key_and_cert_chain_pem
        files = {"patroni.ca-roots": self._ca.cert_pem, "patroni.crt-combined": identity}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": f"{name}-certs"}}
        text = {key: pem.bytes().decode() for key, pem in files.items()}
        self.lab.api.apply(secret | {"stringData": text}, self.namespace)
        return super().files(name, config | {"kubernetes": self._kubernetes})

    def pod_manifest(self, name: str) -> dict:
        pod = member_pod("pgo", self.namespace, name)
        pod["spec"]["securityContext"]["fsGroup"] = POSTGRES_UID
        return pod

    def injected(self, manifest: dict) -> dict:
        return manifest


class Spilo(Cluster):
    """ConfigMaps, the bypass switched on, a scrubbed environment, and opt-in by annotation."""

    LAUNCH = """
        sed "s/POD_IP/$POD_IP/g" /etc/template/patroni.yml > /tmp/postgres.yml
        exec env -i PATH="$PATH" HOME=/tmp KUBERNETES_SERVICE_HOST="$KUBERNETES_SERVICE_HOST" \
            KUBERNETES_SERVICE_PORT="$KUBERNETES_SERVICE_PORT" patroni /tmp/postgres.yml
    """

    def __init__(self, kubelet: Kubelet, namespace: str):
        config = {
            "kubernetes": {
                "namespace": namespace,
                "pod_ip": "POD_IP",
                "bypass_api_service": True,
                "labels": {"application": "spilo"},
                "role_label": "spilo-role",
                "leader_label_value": "master",
            },
            "restapi": {"listen": "0.0.0.0:8008", "connect_address": "POD_IP:8008"},
            "postgresql": {
                "connect_address": "POD_IP:5432",
                "data_dir": "/home/postgres/pgdata/pg",
            },
        }
        super().__init__(kubelet, namespace, Setup("configmaps"), size=2, config=config)

    def pod_manifest(self, name: str) -> dict:
        pod = member_pod("spilo", self.namespace, name)
        pod["metadata"]["annotations"] = {
            "patroni-hush/inject": "true",
            "patroni-hush/postgres": "secret/monitor",
        }
        [container] = pod["spec"]["containers"]
        container["command"] = ["sh", "-ec", self.LAUNCH]
        container["volumeMounts"].append({"name": "config", "mountPath": "/etc/template"})
        pod["spec"]["volumes"].append({"name": "config", "configMap": {"name": f"{name}-files"}})
        return pod

    def injected(self, manifest: dict) -> dict:
        return manifest
