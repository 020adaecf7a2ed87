"""One tour of the agent's paths, short enough to run with a sanitizer build as HUSH_BINARY."""

from signal import SIGKILL

from lab import Setup
from lab.manifests import LIBPQ
from lab.positions import expect_true_positions


def test_a_whole_life_leaves_no_report_in_the_logs(new_cluster):
    env = LIBPQ | {
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
    cluster = new_cluster(Setup(bypass=True), size=2, agent_env=env)
    old, [new] = cluster.primary, cluster.replicas
    cluster.wait_until_quiet()
    old.patronictl("switchover", "--force", "--candidate", new.name)
    cluster.wait_until_healthy()
    old.agent.replace_worker(SIGKILL)
    cluster.wait_until_quiet()
    expect_true_positions(cluster)
    assert [member.agent.metric("worker_restarts_total") for member in (old, new)] == [1, 0]

    for member in (old, new):
        cluster.remove(member)
        assert member.agent.container.process.returncode == 0
        assert "Sanitizer" not in member.agent.container.log()
        assert "runtime error" not in member.agent.container.log()
