"""A Patroni cluster under write load, in a Kubernetes namespace of its own."""

import json
import re
import shutil
import ssl
from contextlib import contextmanager

import yaml

from lab import manifests
from lab.agent import agent_of
from lab.audit import Request
from lab.manifests import SCOPE, Setup, grant, merged, rule
from lab.member import Member
from lab.paths import BINARY, REPOSITORY
from lab.pod import Kubelet
from lab.waiting import eventually, in_parallel
from lab.writer import Writer


class Cluster:
    """Subclasses can give it another shape: see the first six methods."""

    # How to reach the members' REST API, if it speaks TLS.
    rest_tls: ssl.SSLContext | None = None

    def __init__(
        self,
        kubelet: Kubelet,
        namespace: str,
        setup: Setup | None = None,
        *,
        size: int = 3,
        agent: bool = True,
        agent_env: dict[str, str] | None = None,
        config: dict | None = None,
    ):
        """`config` is merged into Patroni's file, and `agent_env` into the agent's variables."""
        self.kubelet, self.lab, self.namespace = kubelet, kubelet.lab, namespace
        self.setup, self.size, self.has_agent = setup or Setup(), size, agent
        self.agent_env, self.config = agent_env or {}, config or {}
        self.pods_path = f"/api/v1/namespaces/{namespace}/pods"
        self.leader_name = SCOPE if self.setup.store == "endpoints" else f"{SCOPE}-leader"
        self.writer: Writer | None = None
        self._members: dict[str, Member] = {}

    def member_name(self, number: int) -> str:
        return f"{SCOPE}-{number}"

    def patroni_rules(self) -> list[dict]:
        return manifests.patroni_rules(self.setup)

    def agent_rbac(self) -> list[dict]:
        """The chart's grant of Leases, and the policy that confines it."""
        rendered = self.lab.run(
            *("helm", "template", self.namespace, REPOSITORY / "charts/patroni-hush"),
            f"--set=namespaces={{{self.namespace}}}",
            *("-s", "templates/agent-rbac.yaml", "-s", "templates/agent-policy.yaml"),
        )
        return list(yaml.safe_load_all(rendered.stdout))

    def files(self, name: str, config: dict) -> dict[str, str]:
        """The contents of the ConfigMap `<name>-files`."""
        return {"patroni.yml": json.dumps(config)}

    def pod_manifest(self, name: str) -> dict:
        """A member's pod, before injection."""
        return manifests.pod(self.setup, self.namespace, name, self.lab.network.hosts.version == 6)

    def injected(self, manifest: dict) -> dict:
        arguments = ["-f", "-", "-o", "json", "--api-ip", self.kubelet.api_ip]
        result = self.lab.run(BINARY, "inject", *arguments, input=json.dumps(manifest))
        manifest = json.loads(result.stdout)
        sidecar = agent_of(manifest)
        assert sidecar, f"the pod was not injected: {result.stderr}"
        sidecar["env"] = [each for each in sidecar["env"] if each["name"] not in self.agent_env]
        sidecar["env"] += [{"name": name, "value": value} for name, value in self.agent_env.items()]
        return manifest

    def __repr__(self) -> str:
        return self.namespace

    def __enter__(self) -> "Cluster":
        return self.start()

    def __exit__(self, *_) -> None:
        self.stop()

    # Starting and stopping

    def start(self) -> "Cluster":
        """Returns once every replica streams and the client is writing."""
        self.lab.cleanup.callback(self.stop)
        self._create_namespace()
        first = self.start_member(self.member_name(0))

        def leads() -> bool:
            first.patroni.require_running()
            return first.rest("/leader").status == 200

        eventually(leads, f"{first} to lead", timeout=90)
        if not first.sql("select pg_is_in_recovery()"):
            for statement in manifests.MONITOR_ROLE:
                first.sql(statement)
            self.writer = Writer(lambda: self.members)
            eventually(lambda: self.writer.acknowledged, "the first commit")
        in_parallel(self.start_member, [self.member_name(n) for n in range(1, self.size)])
        self.wait_until_healthy()
        return self

    def _create_namespace(self) -> None:
        api, account = self.lab.api, (self.namespace, "patroni")
        self.lab.create_namespace(self.namespace)
        for manifest in [
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "patroni"}},
            *grant("patroni", account, self.patroni_rules()),
        ]:
            api.apply(manifest, self.namespace)
        for manifest in self.agent_rbac() if self.has_agent else []:
            api.apply(manifest)
        if self.setup.bypass:
            for manifest in grant(self.namespace, account, [rule("endpoints", "get")]):
                api.apply(manifest, "default")

    def _write_config(self, name: str, changes: dict) -> None:
        config = merged(merged(manifests.patroni_config(self.setup, name), self.config), changes)
        files = manifests.config_map(f"{name}-files", self.files(name, config))
        self.lab.api.apply(files, self.namespace)

    def start_member(self, name: str, agent: bool | None = None) -> Member:
        self._write_config(name, {})
        manifest = self.pod_manifest(name)
        if self.has_agent if agent is None else agent:
            manifest = self.injected(manifest)
        self._members[name] = Member(self.kubelet.run(manifest), self.rest_tls)
        return self._members[name]

    def remove(self, member: Member) -> None:
        del self._members[member.name]
        member.pod.delete()

    def replace(self, member: Member, agent: bool | None = None) -> Member:
        """Deletes a pod and makes a new one with the same name and data, as a StatefulSet does."""
        self.remove(member)
        successor = self.start_member(member.name, agent)
        self.wait_until_healthy()
        return successor

    def stop(self) -> None:
        if self.writer:
            self.writer.stop()
        for member in self.members:
            member.pod.kill()
        shutil.rmtree(self.lab.folder / "claims" / self.namespace, ignore_errors=True)

    # Configuration

    def configure(self, changes: dict) -> None:
        """Changes Patroni's dynamic configuration."""
        # Patroni tries once, and answers 409 if its connection happens to break.
        eventually(lambda: self.primary.rest("/config", "PATCH", changes).status == 200, "a 200")

    def reconfigure(self, member: Member, changes: dict) -> None:
        """Gives one member the cluster's configuration file with these changes, and reloads."""
        self._write_config(member.name, changes)
        member.pod.volumes["config"].sync()
        assert member.rest("/reload", "POST").status == 202

    def publish_ca(self, bundle: str) -> None:
        """Changes the cluster's CA in the members' service-account volumes."""
        root_ca = manifests.config_map("kube-root-ca.crt", {"ca.crt": bundle})
        self.lab.api.apply(root_ca, self.namespace)
        for member in self.members:
            member.pod.sync_volumes(new_token=False)

    # Looking

    @property
    def members(self) -> list[Member]:
        return [member for _, member in sorted(self._members.items())]

    def leader_object(self) -> dict:
        return self.lab.api.get(
            f"/api/v1/namespaces/{self.namespace}/{self.setup.store}/{self.leader_name}"
        )

    @property
    def primary(self) -> Member:
        """The holder of the leader lock. Raises LookupError while there is none."""
        return self._members[self.leader_object()["metadata"]["annotations"]["leader"]]

    @property
    def replicas(self) -> list[Member]:
        primary = self.primary
        return [member for member in self.members if member is not primary]

    def roles(self) -> dict[str, str | None]:
        pods = [pod["metadata"] for pod in self.lab.api.get(self.pods_path)["items"]]
        # Patroni said "master" before version 4.
        names = {"master": "primary"}
        return {p["name"]: names.get(role := p["labels"].get("role"), role) for p in pods}

    def versions(self) -> dict[str, str]:
        pods = self.lab.api.get(self.pods_path)["items"]
        return {pod["metadata"]["name"]: pod["metadata"]["resourceVersion"] for pod in pods}

    def pod_writes(self, since: int) -> list[Request]:
        """Writes to the cluster's pods after a mark in the audit log, but for the test's own."""
        writes = self.lab.audit.writes(since, namespace=self.namespace, resource="pods")
        return [write for write in writes if write.user != "admin"]

    def renewals(self, since: int) -> list[Request]:
        lock = {"resource": self.setup.store, "name": self.leader_name, "status": 200}
        return self.lab.audit.writes(since, namespace=self.namespace, **lock)

    def loops(self, since: int) -> int:
        """How many loops the leader has run: it renews its lock once in each."""
        return len(self.renewals(since))

    # Waiting

    def wait_loops(self, count: int) -> None:
        mark = self.lab.audit.mark()
        timeout, every = 30 + 1.5 * count, 0.1 if count < 10 else 0.5
        eventually(lambda: self.loops(mark) >= count, f"{count} loops", timeout, every)

    def pod_writes_during(self, loops: int) -> list[Request]:
        """Waits, and makes sure that there was something to report in the meantime."""
        mark, commits = self.lab.audit.mark(), len(self.writer.acknowledged)
        self.wait_loops(loops)
        eventually(lambda: len(self.writer.acknowledged) > commits, "a commit")
        return self.pod_writes(mark)

    def wait_until_healthy(self) -> None:
        def healthy() -> bool:
            primary = self.primary
            timeline = primary.rest("/patroni").json()["timeline"]
            for member in self.members:
                member.patroni.require_running()
                status = member.annotation()
                assert (status["state"], status.get("timeline")) == ("running", timeline), status
                if status["role"] != "standby_leader":
                    assert "checkpoint_after_promote" not in status
                if member is not primary:
                    assert member.upstream(), f"{member} is not streaming"
                    if self.setup.version >= "3.0.4":
                        assert status["replication_state"] == "streaming"
            return True

        eventually(healthy, f"{self} to be healthy", timeout=90, every=0.5)

    def wait_until_hushed(self) -> None:
        def hushed() -> bool:
            for member in self.members:
                assert member.agent.hushed(), f"{member}: {member.agent.why_not_hushed()}"
            return True

        eventually(hushed, f"{self} to be hushed", every=0.5)

    def wait_until_quiet(self) -> None:
        """Waits for three loops in a row without a pod write. A control is never quiet."""

        def quiet() -> bool:
            with self.unwritten():
                self.wait_loops(3)
            return True

        if self.has_agent:
            self.wait_until_hushed()
            eventually(quiet, f"{self} to fall quiet")

    # Promises that hold for the length of a block

    @contextmanager
    def unwritten(self, *members: Member):
        """Fails if these members' pods, or any, are written. A control's may be."""
        mark, commits = self.lab.audit.mark(), len(self.writer.acknowledged)
        yield
        eventually(lambda: len(self.writer.acknowledged) > commits, "a commit")
        names = [member.name for member in members or self.members]
        written = [
            f"{w.name} at {w.received:%T.%f}" for w in self.pod_writes(mark) if w.name in names
        ]
        assert not (written and self.has_agent), f"pods were written: {written}"

    @contextmanager
    def no_demotion(self):
        """Fails if the primary steps down during the block: that would restart PostgreSQL."""
        primary, started = self.primary, "select pg_postmaster_start_time()"
        before, logged = primary.sql(started), len(primary.patroni.log())
        yield
        self.wait_loops(2)
        assert self.primary is primary
        demotions = re.findall("(?i).*demot.*", primary.patroni.log()[logged:])
        assert not demotions, f"{primary} demoted"
        assert primary.sql(started) == before
