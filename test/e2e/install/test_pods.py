"""Pods that are set up in unusual ways work as they do without the agent."""

import json
import shutil

import pytest

from lab import Cluster, eventually
from lab.manifests import config_map
from lab.paths import installed


def variables(**values: str) -> list[dict]:
    return [{"name": name, "value": value} for name, value in values.items()]


class BehindAProxy(Cluster):
    """Each member gets its variables in another way. Nothing listens on the proxy's port."""

    def pod_manifest(self, name: str) -> dict:
        proxy, direct = "http://127.0.0.1:3128", f"localhost,{self.kubelet.api_ip},.svc"
        shared = config_map("proxy", {"https_proxy": proxy, "no_proxy": direct})
        self.lab.api.apply(shared, self.namespace)
        reference = {"configMapKeyRef": {"name": "proxy", "key": "no_proxy"}}
        pod = super().pod_manifest(name)
        [container] = pod["spec"]["containers"]
        container["env"] += {
            "db-0": variables(HTTPS_PROXY=proxy, NO_PROXY=direct),
            "db-1": [*variables(https_proxy=proxy), {"name": "no_proxy", "valueFrom": reference}],
            "db-2": [],
        }[name]
        if name == "db-2":
            container["envFrom"] = [{"configMapRef": {"name": "proxy"}}]
        return pod


@pytest.mark.parametrize("agent", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_callbacks_kubectl_does_not_go_to_the_proxy(new_cluster, agent):
    cluster = new_cluster(shape=BehindAProxy, agent=agent)
    for member in cluster.members:
        shutil.copy(installed("kubernetes") / "bin/kubectl", member.pod.volumes["data"].path)
        words = ["/var/lib/postgresql/kubectl", "get", "pod", member.name, "-o", "name"]
        assert member.patroni.exec(*words).stdout == f"pod/{member.name}\n"
        proxied = member.patroni.exec("env", "NO_PROXY=x", "no_proxy=x", *words, check=False)
        assert "proxyconnect" in proxied.stderr or "refused" in proxied.stderr


class WithOwnSuperuser(Cluster):
    """The first member names it in `env`, and the second in `envFrom`."""

    def pod_manifest(self, name: str) -> dict:
        own = {"PATRONI_SUPERUSER_USERNAME": "keeper"}
        for key, data in {"own": own, "other": {"TZ": "UTC"}}.items():
            self.lab.api.apply(config_map(key, data), self.namespace)
        pod = super().pod_manifest(name)
        pod["metadata"]["annotations"] = {
            "patroni-hush/postgres": "socket",
            "patroni-hush/log-format": "json",
        }
        pod["spec"]["volumes"].append({"name": "socket", "emptyDir": {}})
        [container] = pod["spec"]["containers"]
        container["volumeMounts"].append({"name": "socket", "mountPath": "/var/run/postgresql"})
        if name == "db-0":
            container["env"] += variables(**own)
        else:
            container["envFrom"] = [{"configMapRef": {"name": key}} for key in ("own", "other")]
        return pod


@pytest.mark.slow
def test_the_socket_is_used_as_patronis_own_superuser(new_cluster):
    # The lab's own client needs the role `postgres`, but only over TCP.
    rules = ["local all keeper trust", "host all all all trust", "host replication all all trust"]
    config = {
        "bootstrap": {"post_bootstrap": "psql -c 'create role postgres superuser login'"},
        "postgresql": {
            "pg_hba": rules,
            "parameters": {"unix_socket_directories": "/var/run/postgresql"},
        },
    }
    for member in new_cluster(shape=WithOwnSuperuser, size=2, config=config).members:
        eventually(lambda m=member: [s.value for s in m.agent.samples("probe_up")] == [1, 1])
        assert "no pg_hba.conf entry" not in member.patroni.log()
        # A pod's annotation holds from the first line, in the spare too.
        for container in (member.agent.container, member.agent.spare):
            assert json.loads(container.log().splitlines()[0])["level"]
