"""87 clusters of stand-ins with real agents, against the real API server."""

import http.client
import itertools
import json
import re
import time
from collections import Counter

from bench.meters import CpuMeter, conflict_rate, etcd_writes, family, memory, percentile
from bench.standin import (
    LOOP_WAIT,
    Fleet,
    StandIn,
    start_with_agents,
    use_program,
    wait_until_hushed,
)
from lab import BINARY, eventually, in_parallel

CLUSTERS = 87
HEARTBEAT = 120
SHAPES = [(3, 0), (10, 0), (30, 0), (3, 90_000)]  # members, and bytes added to each pod
BURST, BURST_CONNECTIONS = 500, 10


def own_requests(lab, mark: int) -> list:
    return lab.audit.requests(mark, user="system:serviceaccount:fleet:patroni")


def is_read(request) -> bool:
    return request.verb != "patch"


def renews_lock(request) -> bool:
    return (request.verb, request.resource) == ("patch", "endpoints")


def lock_p99(requests: list) -> float:
    """Seconds that the API server takes over a renewal of a leader lock."""
    times = [(r.ended - r.received).total_seconds() for r in requests if renews_lock(r)]
    return percentile(times, 0.99)


def steady_state(lab, members: list[StandIn], seconds: int) -> dict:
    """Rates per second. The operator's tries come afterwards, and so are not in them."""
    mark, server = lab.audit.mark(), CpuMeter(lab.control_plane.server.pid)
    with etcd_writes(lab) as stored:
        time.sleep(seconds)
    requests, millicores = own_requests(lab, mark), server.millicores()
    conflicts, tries = conflict_rate(
        lab, [member.path for member in members], LOOP_WAIT / 2, 2 * LOOP_WAIT
    )
    return {
        "requests": len(requests) / seconds,
        "pod_writes": sum(r.verb == "patch" and r.resource == "pods" for r in requests) / seconds,
        "etcd_bytes": sum(size for (_, where), size in stored.items() if where == "fleet")
        / seconds,
        "server_millicores": millicores,
        "lock_p99": lock_p99(requests),
        "conflicts": conflicts,
        "tries": tries,
    }


def wait_until_settled(lab) -> None:
    def nobody_lists_for_a_loop() -> bool:
        mark = lab.audit.mark()
        time.sleep(LOOP_WAIT)
        return not any(map(is_read, own_requests(lab, mark)))

    eventually(nobody_lists_for_a_loop, "every watch to be up", 300)


def restart_all(lab, members: list[StandIn]) -> dict:
    """The stand-ins wait meanwhile, so that all come back at once and lose no time retrying."""
    agents = [member.agent for member in members if member.agent]
    # The agents go first, as in a real restart. One that outlived Patroni's watch would list anew.
    for agent in agents:
        agent.stop()
    for member in members:
        member.stop()
    mark = lab.audit.mark()
    if agents:
        start_with_agents(members)
    else:
        for member in members:
            member.start()
    wait_until_settled(lab)
    if agents:
        wait_until_hushed(members)
    requests = own_requests(lab, mark)
    reads = list(filter(is_read, requests))
    kinds = Counter((request.verb, request.resource) for request in requests)
    return {
        "seconds": (max(r.ended for r in reads) - min(r.received for r in reads)).total_seconds(),
        "reads": len(reads) / len(members),
        "pod_lists": kinds["list", "pods"] / len(members),
        "lease_writes": kinds["patch", "leases"] / len(members),
        "busiest_second": max(
            Counter(r.received.replace(microsecond=0) for r in requests).values()
        ),
        "throttled": sum(request.status == 429 for request in requests),
        "lock_p99": lock_p99(requests),
        "lock_failures": sum(renews_lock(r) and r.status >= 400 for r in requests),
    }


def growth(fleet: Fleet, programs=(BINARY,), loops: int = 3) -> list[dict]:
    """For each shape, and within it for each program. No two clusters act at the same moment."""
    cases = list(itertools.product(SHAPES, programs))
    clusters = [
        use_program(
            fleet.add_cluster(f"shape-{n}", *shape, phase=LOOP_WAIT * n / len(cases)), program
        )
        for n, (shape, program) in enumerate(cases)
    ]
    everyone = [member for cluster in clusters for member in cluster]
    for cluster in clusters:
        start_with_agents(cluster)
        time.sleep(len(cluster) ** 2 / 200)  # for the handshakes between all pairs
    time.sleep(2 * LOOP_WAIT)
    wait_until_hushed(everyone)
    agents = [family(cluster[1].agent.pid) for cluster in clusters]
    meters = [CpuMeter(*itertools.chain(*(family(m.agent.pid) for m in each))) for each in clusters]
    time.sleep(loops * LOOP_WAIT)
    results = [
        {"members": len(cluster), "millicores": meter.millicores() / len(cluster)}
        | {"pod_bytes": len(fleet.lab.api.request("GET", cluster[1].path).body)}
        | memory(pids)
        for cluster, pids, meter in zip(clusters, agents, meters, strict=True)
    ]
    for member in everyone:
        member.stop()
        member.agent.stop()
    fleet.lab.kubectl("delete", "--namespace=fleet", "pods,endpoints,leases", "--all", "--force")
    return results


def webhook_burst(fleet: Fleet, program=BINARY) -> dict:
    """The reviews are sent straight to the webhook, so the times hold none of the API server's."""
    lab, folder = fleet.lab, fleet.lab.folder / "webhook"
    folder.mkdir(exist_ok=True)
    certificate = lab.control_plane.ca.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    certificate.private_key_pem.write_to_path(folder / "tls.key")
    pod = fleet.recording["admitted"] | {
        "metadata": {"name": "db-0", "labels": {"patroni-hush/inject": "true"}}
    }
    kind = {"group": "", "version": "v1"}
    request = {"uid": "1", "operation": "CREATE", "namespace": "fleet", "object": pod}
    request |= {"kind": kind | {"kind": "Pod"}, "resource": kind | {"resource": "pods"}}
    review = json.dumps(
        {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    ).encode()

    def send(count: int) -> list[float]:
        connection = http.client.HTTPSConnection("127.0.0.1", 8443, context=lab.api.tls)
        times = []
        with lab.network.hub.entered():
            for _ in range(count):
                start = time.perf_counter()
                connection.request("POST", "/inject", review, {"Content-Type": "application/json"})
                answer = connection.getresponse().read()
                times.append(time.perf_counter() - start)
                assert len(answer) > 2000, f"the pod was not injected: {answer}"
        return times

    options = [f"--tls-dir={folder}", "--listen=127.0.0.1:8443", "--metrics-listen=127.0.0.1:8444"]
    with lab.spawn(
        program, "webhook", *options, f"--api-ip={lab.control_plane.cluster_ip}", name="webhook"
    ):
        eventually(lambda: send(1), "the webhook", 10)
        bursts = in_parallel(send, [BURST // BURST_CONNECTIONS] * BURST_CONNECTIONS)
    times = [each for burst in bursts for each in burst]
    return {"pods": len(times), "connections": BURST_CONNECTIONS, "p99": percentile(times, 0.99)}


def status_of_all(lab) -> dict:
    """`status -A`, by a user whose requests can be told from the rest."""
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "viewer"}}
    lab.api.apply(account, "fleet")
    role = ["--clusterrole=cluster-admin", "--serviceaccount=fleet:viewer"]
    lab.kubectl("create", "clusterrolebinding", "viewer", *role)
    kubeconfig = lab.folder / "viewer"
    lab.control_plane.write_kubeconfig(kubeconfig, lab.token("fleet", "viewer"))

    mark, start = lab.audit.mark(), time.perf_counter()
    shown = lab.run(BINARY, "status", "-A", env={"KUBECONFIG": str(kubeconfig)}, check=False).stdout
    seconds = time.perf_counter() - start
    assert len(re.findall(r"(?m)^fleet +db\d+ .* replica .* 0 B ", shown)) == 2 * CLUSTERS, shown
    time.sleep(1)  # for the audit log
    # The log has two lines for a request that is proxied.
    logged = lab.audit.requests(mark, user="system:serviceaccount:fleet:viewer")
    requests = {(request.received, request.uri) for request in logged}
    to_patroni = sum("/proxy/" in uri for _, uri in requests)
    return {"seconds": seconds, "requests": len(requests), "to_patroni": to_patroni}


def add_fleet(fleet: Fleet) -> list[StandIn]:
    phases = {f"db{n}": LOOP_WAIT * n / CLUSTERS for n in range(CLUSTERS)}
    return [m for scope, phase in phases.items() for m in fleet.add_cluster(scope, phase=phase)]


def go_quiet(members: list[StandIn]) -> None:
    start_with_agents(members)
    wait_until_hushed(members)
    time.sleep(2 * LOOP_WAIT)  # until each has published that it is hushed


def measure(fleet: Fleet, say) -> dict:
    lab = fleet.lab
    say("admitting a burst of pods, then growing clusters")
    results = {"clusters": CLUSTERS, "webhook": webhook_burst(fleet), "growth": growth(fleet)}
    idle = CpuMeter(lab.control_plane.server.pid)
    time.sleep(LOOP_WAIT)
    results["idle_millicores"] = idle.millicores()

    say(f"running {CLUSTERS} clusters without agents")
    members = add_fleet(fleet)
    for member in members:
        member.start()
    wait_until_settled(lab)
    results["stock"] = steady_state(lab, members, 3 * LOOP_WAIT)
    say("reconnecting every member at once")
    results["stock"]["restart"] = restart_all(lab, members)

    say("running them with agents, for one heartbeat")
    for member in members:
        member.stop()
    go_quiet(members)
    results["agent"] = steady_state(lab, members, HEARTBEAT)
    results["status"] = status_of_all(lab)
    say("restarting every agent at once")
    results["agent"]["restart"] = restart_all(lab, members)
    return results
