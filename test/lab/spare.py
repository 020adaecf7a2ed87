"""Clusters and checks for the tests of the spare."""

from contextlib import contextmanager

import pytest

from lab.cluster import Cluster
from lab.manifests import Setup
from lab.member import Member
from lab.waiting import eventually, sampling

SETUPS = [Setup(store, bypass) for store in ("endpoints", "configmaps") for bypass in (False, True)]


def in_every_setup(quick: Setup | None = None):
    """Both stores, with and without bypass_api_service. All but `quick` are slow."""
    cases = [
        pytest.param(setup, id=str(setup), marks=[] if setup == quick else [pytest.mark.slow])
        for setup in SETUPS
    ]
    return pytest.mark.parametrize("setup", cases)


class WithoutSpare(Cluster):
    def pod_manifest(self, name):
        manifest = super().pod_manifest(name)
        manifest["metadata"].setdefault("annotations", {})["patroni-hush/spare"] = "false"
        return manifest


def direct_connections(member: Member) -> list[str]:
    """Patroni's connections to the API server that do not go through loopback."""
    query = "( dport = :443 or dport = :6443 ) and not dst 127.0.0.1"
    sockets = member.pod.host.sockets("-p", "state", "established", query)
    return [line for line in sockets if '"patroni"' in line]


def listening(member: Member) -> bool:
    return bool(member.pod.host.sockets("-l", "sport = :443"))


def restart_every_patroni(cluster: Cluster) -> None:
    """Which brings those that have fallen back to the API server to the gate again."""
    for member in cluster.members:
        member.pod.restart(member.patroni)
    eventually(lambda: all(member.rest("/health").status == 200 for member in cluster.members))
    cluster.wait_until_healthy()
    cluster.wait_until_quiet()


@contextmanager
def never_bypassed(member: Member):
    """Patroni stays on loopback, and the agent, whenever it answers, does not say otherwise."""
    logged = len(member.agent.container.log())
    with (
        sampling(member.agent.why_not_hushed) as reasons,
        sampling(lambda: direct_connections(member)) as direct,
    ):
        yield
    assert "bypassed" not in reasons
    assert "(bypassed)" not in member.agent.container.log()[logged:]
    assert not any([*direct, direct_connections(member)])


@contextmanager
def sessions_kept(cluster: Cluster):
    """A client of each member keeps its session through the block."""
    sessions = [member.connect() for member in cluster.members]
    yield
    for session in sessions:
        with session:
            assert session.execute("select 1").fetchone() == (1,)
