"""Faults of the control plane as a whole, which all clusters of a lab meet together."""

from contextlib import ExitStack

import pytest

from lab import Cluster, Setup, eventually, in_parallel
from lab.control_plane import PORT
from lab.faults import harmless, outlast_the_lock


def with_and_without(stack: ExitStack, kubelet, setup: Setup, **options) -> list[Cluster]:
    clusters = [
        Cluster(kubelet, f"{name}-{setup}", setup, size=2, agent=name == "hushed", **options)
        for name in ("hushed", "control")
    ]
    in_parallel(Cluster.start, clusters)
    for cluster in clusters:
        stack.callback(cluster.stop)
        stack.enter_context(harmless(cluster))
    return clusters


@pytest.mark.slow
def test_the_api_server_restarts(lab, kubelet):
    # Long enough for the restart even on a busy machine, or the control would demote as well.
    patient = {"bootstrap": {"dcs": {"ttl": 100, "retry_timeout": 45}}}

    with ExitStack() as stack:
        clusters = with_and_without(stack, kubelet, Setup("configmaps"), config=patient)
        # Positions are sampled first: after the restart, GET /cluster can wait for 45 s.
        in_parallel(lambda cluster: cluster.wait_loops(2), clusters)
        lab.control_plane.server.stop()
        lab.control_plane.server = lab.control_plane.start_server()


@pytest.mark.slow
def test_one_of_three_servers_is_lost_with_bypass_on(lab, kubelet):
    addresses = lab.control_plane.server_addresses
    for address in addresses[1:]:
        lab.network.hub.configure(f"address add {address} dev bridge0")
        lab.control_plane.start_server(address)
    endpoints = "/api/v1/namespaces/default/endpoints/kubernetes"
    eventually(lambda: len(lab.api.get(endpoints)["subsets"][0]["addresses"]) == 3)

    with ExitStack() as stack:
        clusters = with_and_without(stack, kubelet, Setup("endpoints", bypass=True))
        # Each in turn, to be sure of hitting the one in use. The Service leads to the first.
        for lost in addresses:
            rule = f'iifname "bridge0" ip daddr {lost} tcp dport {PORT} drop'
            with lab.network.hub.filtered(incoming=rule):
                in_parallel(outlast_the_lock, clusters)
                clusters[0].wait_until_quiet()
