"""No lasting conclusion rests on a passing sign."""

import pytest

from lab import eventually
from lab.agent import Agent
from lab.positions import advance, expect_lag, expect_true_positions
from lab.spare import direct_connections, listening
from lab.waiting import sampling


@pytest.mark.slow
@pytest.mark.parametrize("port", [1, 9547], ids=["closed", "refusing"])
def test_patronictl_is_no_proof_for_an_agent_without_the_rest_api(new_cluster, port):
    cluster = new_cluster(size=2, agent_env={"HUSH_PATRONI_URL": f"http://127.0.0.1:{port}"})
    primary, [replica] = cluster.primary, cluster.replicas
    cluster.wait_until_hushed()

    primary.annotate("mode", "off")
    eventually(lambda: len(direct_connections(primary)) >= 3, "Patroni to fall back")
    replica.agent.wait_for_reason("peer_refused")
    primary.annotate("mode", None)
    eventually(lambda: listening(primary) and primary.agent.why_not_hushed() != "off", "the port")
    cluster.configure({"ttl": 22})  # Moves Patroni's requests to the gate, but not its watches.
    eventually(lambda: primary.agent.metric("patches_passed_total") >= 2, "writes at the gate")

    with sampling(replica.agent.hushed, every=0.2) as hushed:
        primary.patronictl("list")
        cluster.wait_loops(12)
        expect_true_positions(cluster)

    assert not any(hushed)
    assert primary.agent.why_not_hushed() == "bypassed"


def test_a_node_reboots_and_patroni_fails_to_start(new_cluster):
    cluster = new_cluster()
    primary, (healthy, broken) = cluster.primary, cluster.replicas
    cluster.wait_until_quiet()

    broken.pod.kill()
    for file in broken.agent.volume("state").path.iterdir():
        file.unlink()
    primary.agent.wait_for_reason("peer_unreachable")
    broken.agent.spare.start()
    broken.agent.container.start()  # The pod still says Ready, so the member is not absent.

    eventually(lambda: primary.agent.hushed() and healthy.agent.hushed(), "the others to hush")
    cluster.wait_loops(3)
    with cluster.unwritten():
        advance(cluster)
        cluster.wait_loops(4)
    assert primary.agent.metric("peer_absent") == 0


@pytest.mark.slow
def test_a_debug_copy_does_not_take_the_originals_patroni_for_its_own(new_cluster):
    cluster = new_cluster(size=2)
    primary, [replica] = cluster.primary, cluster.replicas
    cluster.wait_until_quiet()
    manifest = replica.pod.read()
    kept = {key: manifest["metadata"][key] for key in ("namespace", "labels", "annotations")}
    manifest |= {"metadata": kept | {"name": "copy"}, "status": {}}
    manifest["spec"]["containers"][0] |= {"command": ["sleep"], "args": ["infinity"]}

    copy = cluster.kubelet.run(manifest)
    try:
        eventually(lambda: primary.agent.metric("peer_link_up", peer="copy"), "a link to the copy")
        cluster.wait_until_quiet()
        with cluster.unwritten():
            advance(cluster)
            cluster.wait_loops(25)  # An agent that has never heard from Patroni probes every 10 s.
            expect_lag(cluster, replica, 0)
        assert [sample.value for sample in Agent(copy).samples("probe_up")] == [0]
    finally:
        copy.kill()
