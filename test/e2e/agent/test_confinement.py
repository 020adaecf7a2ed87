"""What the sidecars can reach, where they share Patroni's user and process IDs."""

import re
import shutil

from lab.cluster import Cluster
from lab.images import POSTGRES_UID
from lab.manifests import LIBPQ
from lab.paths import REPOSITORY
from lab.waiting import eventually


class Shared(Cluster):
    """As under PGO, Percona and StackGres, with a user that the whole pod has."""

    def pod_manifest(self, name):
        manifest = super().pod_manifest(name)
        user = {"runAsUser": POSTGRES_UID, "runAsGroup": POSTGRES_UID}
        manifest["spec"] |= {"shareProcessNamespace": True, "securityContext": user}
        return manifest


def test_a_confined_process_reaches_nothing_of_the_database(new_cluster):
    cluster = new_cluster(shape=Shared, size=1, agent_env=LIBPQ)
    member, agent = cluster.primary, cluster.primary.agent
    assert agent.container.uid == member.patroni.uid
    patroni = member.patroni.exec("pgrep", "--oldest", "--full", "patroni.yml").stdout.strip()
    backend = member.patroni.exec("pgrep", "--oldest", "--exact", "postgres").stdout.strip()
    secrets = [
        f"read:/proc/{patroni}/root/var/lib/postgresql/data/global/pg_control",
        f"read:/proc/{backend}/cwd/global/pg_control",
        f"read:/proc/{patroni}/environ",
        f"read:/proc/{patroni}/root/etc/patroni/patroni.yml",  # It holds the passwords.
        f"signal:{patroni}",
        f"signal:{backend}",
        "run:/usr/bin/true",
    ]
    mounts = agent.container.spec["volumeMounts"]
    state = next(m for m in mounts if m["name"].endswith("state"))
    shutil.copy(REPOSITORY / "build/try-access", member.pod.volumes[state["name"]].path)

    def reached_by(process):
        folder = state["mountPath"]
        tried = agent.container.exec(f"{folder}/try-access", process, folder, *secrets)
        return tried.stdout.split()

    assert reached_by("free") == secrets
    assert [reached_by(process) for process in ("supervisor", "worker", "spare")] == [[], [], []]

    abi = agent.metric("landlock_abi")
    assert abi >= 6, "this test needs Linux 6.12 or later, with Landlock"
    assert re.search(rf"Landlock ABI {abi:.0f}\b", agent.spare.log())
    agent.wait_for_status(landlockAbi=abi)
    eventually(lambda: agent.metric("probe_up") == 2, "both probes to work")
    cluster.wait_until_quiet()
