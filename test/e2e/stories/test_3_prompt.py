"""Any change but a position reaches the pod. The controls pass the same stories."""

from lab import MIB, eventually
from lab.fixtures import in_every
from lab.positions import advance, expect_true_positions


def expect_leader(cluster, leader) -> None:
    """The leader object, the Service's address and the role labels all name this member."""
    roles = {member.name: "replica" for member in cluster.members} | {leader.name: "primary"}
    eventually(lambda: cluster.roles() == roles, f"the labels {roles}")
    assert cluster.primary is leader
    if cluster.setup.store == "endpoints":
        [address] = cluster.leader_object()["subsets"][0]["addresses"]
        assert (address["ip"], address["targetRef"]["uid"]) == (leader.pod.ip, leader.pod.uid)
    if cluster.has_agent:
        for member in cluster.members:
            member.agent.wait_for_status(role=roles[member.name])


def expect_quiet_and_true(cluster) -> None:
    cluster.wait_until_healthy()
    cluster.wait_until_quiet()
    with cluster.unwritten():
        expect_true_positions(cluster)


@in_every("hushed", "older", "control")
def test_a_switchover_moves_the_labels_and_the_leader_object(cluster):
    old, new = cluster.primary, cluster.replicas[0]

    response = old.rest("/switchover", "POST", {"leader": old.name, "candidate": new.name})

    assert response.status == 200, response.text
    expect_leader(cluster, new)
    expect_quiet_and_true(cluster)
    assert cluster.writer.lost_on(new) == set()


@in_every("hushed", "older", "control")
def test_a_failover_moves_them_too_and_the_old_primary_is_rewound(cluster):
    old, survivors = cluster.primary, cluster.replicas

    # The primary reports a position that no replica will ever reach, and then its node is lost.
    addresses = ", ".join(member.pod.ip for member in survivors)
    with old.pod.host.filtered(outgoing=f"ip daddr {{ {addresses} }} tcp sport 5432 drop"):
        lost_position = advance(cluster, 8 * MIB)
        old.pod.kill()
        eventually(lambda: cluster.primary in survivors, "a failover")
        new = cluster.primary
        eventually(lambda: new.rest("/primary").status == 200, "the promotion")

    old.pod.start()

    expect_leader(cluster, new)
    expect_quiet_and_true(cluster)
    assert "running pg_rewind" in old.patroni.log()
    assert old.position() < lost_position


@in_every("hushed", "older")
def test_a_restart_ends_with_true_positions(cluster):
    for member in (cluster.replicas[0], cluster.primary):
        assert member.rest("/restart", "POST", {}).status == 200

    expect_quiet_and_true(cluster)


@in_every("hushed", "older")
def test_a_reinit_ends_with_true_positions(cluster):
    replica = cluster.replicas[0]
    replica.patroni.exec("touch", "/var/lib/postgresql/data/old")

    assert replica.rest("/reinitialize", "POST", {"force": True}).status == 200

    eventually(lambda: replica.sql("select pg_stat_file('old', true) is null"), "a new copy")
    expect_quiet_and_true(cluster)


@in_every("hushed", "older")
def test_replacing_a_replica_leaves_the_other_pods_unwritten(cluster):
    bystander, replaced = cluster.replicas

    with cluster.unwritten(cluster.primary, bystander):
        cluster.replace(replaced)
        expect_quiet_and_true(cluster)
