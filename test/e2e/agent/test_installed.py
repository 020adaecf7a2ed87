"""A quiet cluster, for each way of building the program that is passed in as HUSH_BINARY."""

import pytest
import trustme

from lab import eventually
from lab.manifests import LIBPQ
from lab.positions import expect_true_positions

# By name, over TLS, and with SCRAM, which pg_hba.conf demands of that user.
DSN = "host=localhost user=monitor sslmode=require channel_binding=require"


def serve_tls(member) -> None:
    pem = trustme.CA().issue_cert("localhost").private_key_and_cert_chain_pem.bytes().decode()
    member.patroni.exec("sh", "-c", "umask 077 && cat >/tmp/server.pem", input=pem)
    for setting in ("ssl_cert_file", "ssl_key_file"):
        member.sql(f"alter system set {setting} = '/tmp/server.pem'")
    member.sql("alter system set ssl = on")
    member.sql("select pg_reload_conf()")


@pytest.mark.slow
def test_a_cluster_falls_quiet_with_true_lag(new_cluster):
    cluster = new_cluster(size=2, agent_env=LIBPQ | {"HUSH_POSTGRES_DSN": DSN})
    serve_tls(cluster.primary)
    cluster.wait_until_quiet()

    with cluster.unwritten():
        expect_true_positions(cluster)

    assert all(member.agent.metric("patches_absorbed_total") > 0 for member in cluster.members)
    eventually(
        lambda: cluster.primary.agent.metric("probe_up", source="postgres") == 1,
        "the agent to log in to PostgreSQL",
    )
