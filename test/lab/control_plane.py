"""etcd, kube-apiserver and kube-controller-manager."""

import json
import platform
import secrets
import ssl
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path

import trustme

from lab import audit
from lab.api import Api
from lab.network import Network, host_port
from lab.process import Process
from lab.waiting import eventually

PORT = 6443
# A real control plane has processors of its own. This one shares them with dozens of members.
URGENT = ["nice", "--adjustment=-10"]
NAMES = ["kubernetes", "kubernetes.default", "kubernetes.default.svc"]


def mutating_policies(on: str) -> list[str]:
    """The API server's flags for MutatingAdmissionPolicy, which is a beta before 1.36."""
    return [
        f"--feature-gates=MutatingAdmissionPolicy={on}",
        f"--runtime-config=admissionregistration.k8s.io/v1beta1={on}",
    ]


class ControlPlane:
    def __init__(self, network: Network, spawn: Callable[..., Process], folder: Path, logs: Path):
        self._network, self._spawn, self._folder = network, spawn, folder
        folder.mkdir()
        self.cluster_ip = str(network.services[1])
        self.url = f"https://{host_port(network.hub.address, PORT)}"
        self.server_addresses = [str(network.hosts[number]) for number in (1, 2, 3)]
        self.ca_file = folder / "ca.crt"
        self.kubeconfig = folder / "kubeconfig"
        self.audit = audit.AuditLog(logs / "audit.log")
        self.api = Api(network.hub, self.url, ssl.create_default_context(), secrets.token_hex())
        self.server: Process | None = None
        self._flags: tuple[str, ...] = ()

        self.ca = trustme.CA()
        self.ca.cert_pem.write_to_path(self.ca_file)
        self.ca.configure_trust(self.api.tls)
        certificate = self.ca.issue_cert(*NAMES, self.cluster_ip, *self.server_addresses)
        certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        trustme.CA().private_key_pem.write_to_path(folder / "service-account.key")
        (folder / "tokens.csv").write_text(f"{self.api.token},admin,admin,system:masters\n")
        (folder / "audit-policy.json").write_text(json.dumps(audit.POLICY))
        self.write_kubeconfig(self.kubeconfig, self.api.token)

    def write_kubeconfig(self, path: Path, token: str) -> None:
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": {"token": token}}],
        }
        path.write_text(json.dumps(config))

    def start(self) -> None:
        self._start_etcd()
        self._network.route_service(self.cluster_ip, 443, self._network.hub.address, PORT)
        self.server = self.start_server()

    def restart_with(self, *flags: str) -> None:
        """Restarts the API server with these further flags, such as an admission plugin."""
        self._flags = flags
        self.server.stop()
        self.server = self.start_server()

    @contextmanager
    def stopped(self):
        """Yields etcd's data folder, with neither etcd nor the API server running."""
        self.server.stop()
        self._etcd.terminate()
        self._etcd.wait()
        yield self._folder / "etcd"
        self._start_etcd()
        self.server = self.start_server()

    def _start_etcd(self) -> None:
        self._etcd = self._spawn(
            *URGENT,
            "etcd",
            f"--data-dir={self._folder / 'etcd'}",
            "--listen-client-urls=http://127.0.0.1:2379",
            "--advertise-client-urls=http://127.0.0.1:2379",
            "--listen-peer-urls=http://127.0.0.1:2380",
            "--unsafe-no-fsync",
            name="etcd",
            env={"ETCD_UNSUPPORTED_ARCH": "arm64"} if platform.machine() == "aarch64" else {},
        )

    def start_server(self, address: str | None = None) -> Process:
        """Starts the API server, or one more of them on another address of the hub."""
        folder, address = self._folder, address or self._network.hub.address
        api = Api(
            self.api.host, f"https://{host_port(address, PORT)}", self.api.tls, self.api.token
        )
        server = self._spawn(
            *URGENT,
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            f"--bind-address={address}",
            f"--advertise-address={address}",
            f"--secure-port={PORT}",
            f"--service-cluster-ip-range={self._network.services}",
            f"--tls-cert-file={folder / 'server.pem'}",
            f"--tls-private-key-file={folder / 'server.pem'}",
            f"--client-ca-file={self.ca_file}",
            f"--token-auth-file={folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={folder / 'service-account.key'}",
            f"--service-account-signing-key-file={folder / 'service-account.key'}",
            f"--audit-policy-file={folder / 'audit-policy.json'}",
            f"--audit-log-path={self.audit.path}",
            "--audit-log-maxsize=10000",
            *mutating_policies("true"),
            *self._flags,
            name="kube-apiserver",
            env={"GOGC": "400"},
        )

        def ready() -> bool:
            if server.poll() is not None:
                raise RuntimeError(f"kube-apiserver exited:\n{server.output()[-2000:]}")
            return api.request("GET", "/readyz").status == 200

        eventually(ready, "the API server", timeout=120)
        eventually(lambda: self.api.get("/api/v1/namespaces/default/endpoints/kubernetes"))
        return server

    def start_controller_manager(self, *controllers: str) -> Process:
        """Runs the named controllers, or those that StatefulSets and Deployments need."""
        controllers = controllers or ("statefulset", "deployment", "replicaset", "garbagecollector")
        return self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(controllers)}",
            f"--root-ca-file={self.ca_file}",
            "--leader-elect=false",
            "--secure-port=0",
        )
