"""The gate against nginx and HAProxy, on the leader lock's PATCH."""

import json
import random
import statistics
import time
from datetime import datetime

from bench.meters import CpuMeter, family, memory, percentile, quarters
from bench.profiles import memory_profile
from bench.standin import Fleet, StandIn, start_with_agents, wait_until_hushed
from lab import eventually

ROUNDS = 8000

NGINX = """
worker_processes 1; daemon off; pid {folder}/nginx.pid; error_log stderr; user root;
events {{}}
http {{
  access_log off; keepalive_requests 1000000;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  upstream api {{ server {server}; keepalive 4; keepalive_requests 1000000; }}
  server {{
    listen {ip}:8443 ssl; ssl_protocols TLSv1.3; ssl_certificate {pem}; ssl_certificate_key {pem};
    location / {{
      proxy_pass https://api; proxy_http_version 1.1; proxy_set_header Connection "";
      proxy_ssl_protocols TLSv1.3; proxy_ssl_verify on; proxy_ssl_name kubernetes;
      proxy_ssl_trusted_certificate {ca};
    }}
  }}
}}
"""

HAPROXY = """
global
  nbthread 1
  maxconn 100
listen api
  mode http
  timeout connect 10s
  timeout client 1m
  timeout server 1m
  bind {ip}:9443 ssl crt {pem}
  server api {server} ssl verify required ca-file {ca}
"""


def start_rivals(member: StandIn) -> dict:
    """With the gate's own certificate, so that all three do the same cryptography."""
    lab = member.lab
    values = {
        "folder": member.folder,
        "ip": member.loopback,
        "server": lab.control_plane.url.removeprefix("https://"),
        "ca": lab.control_plane.ca_file,
        "pem": next(member.folder.glob("state/gate-*.pem")),
    }
    (member.folder / "nginx.conf").write_text(NGINX.format(**values))
    (member.folder / "haproxy.cfg").write_text(HAPROXY.format(**values))
    return {
        # nginx's worker would outlive a master that is killed, but not its PID namespace.
        "nginx": lab.spawn(
            *(
                "unshare",
                "--pid",
                "--kill-child",
                "nginx",
                "-e",
                "stderr",
                "-c",
                member.folder / "nginx.conf",
            ),
            name="nginx",
        ),
        "haproxy": lab.spawn("haproxy", "-db", "-f", member.folder / "haproxy.cfg"),
    }


def timed(member: StandIn, connection, path: str, patch: dict) -> tuple[float, str | None]:
    """Seconds, and the ID under which the API server logged the request."""
    start = time.perf_counter()
    reply = member.send(connection, "PATCH", path, patch)
    body = reply.read()
    elapsed = time.perf_counter() - start
    assert reply.status == 200, body
    return elapsed, reply.headers["Audit-Id"]


def absorbed(member: StandIn, connection) -> float:
    elapsed, logged = timed(member, connection, member.path, member.status_patch())
    assert logged is None, "the patch was not absorbed"
    return elapsed


def unwatched_lock(member: StandIn) -> str:
    """Were it watched, the gate would also carry an event for every way's request."""
    unwatched = {"apiVersion": "v1", "kind": "Endpoints", "metadata": {"name": "lock"}}
    member.lab.api.create(unwatched, member.fleet.namespace)
    return f"{member.root}/endpoints/lock"


def seconds_in_server(lab) -> dict[str, float]:
    events = map(json.loads, lab.audit.path.read_text().rpartition("\n")[0].splitlines())
    stamps = ("stageTimestamp", "requestReceivedTimestamp")
    times = {e["auditID"]: [datetime.fromisoformat(e[stamp]) for stamp in stamps] for e in events}
    return {name: (end - start).total_seconds() for name, (end, start) in times.items()}


def compare_proxies(member: StandIn, without_spare: StandIn) -> dict:
    rivals = start_rivals(member)
    ways = {"direct": member.connect(False), "alone": without_spare.connect(True)}
    for name, port in {"gate": 443, "nginx": 8443, "haproxy": 9443}.items():
        ways[name] = eventually(lambda port=port: member.connect(True, port), name, 10)
    pids = {
        "gate": [*family(member.agent.pid), member.spare.pid],
        "alone": family(without_spare.agent.pid),
        "nginx": family(family(rivals["nginx"].pid)[1]),
        "haproxy": [rivals["haproxy"].pid],
    }
    lock = unwatched_lock(member)
    for connection in ways.values():
        timed(member, connection, lock, member.lock_patch())

    def take_turns(rounds: int) -> dict[str, list]:
        samples = {name: [] for name in ways}
        for _ in range(rounds):
            for name in random.sample(list(ways), len(ways)):
                samples[name].append(timed(member, ways[name], lock, member.lock_patch()))
        return samples

    samples, cpu = {name: [] for name in ways}, {name: [] for name in pids}
    for _ in range(4):
        meters = {name: CpuMeter(*each) for name, each in pids.items()}
        for name, quarter in take_turns(ROUNDS // 4).items():
            samples[name] += quarter
        for name, meter in meters.items():
            cpu[name].append(meter.seconds() / (ROUNDS // 4))
    results = {
        name: {"cpu": statistics.mean(cpu[name]), "cpu_by_quarter": cpu[name]} | memory(pids[name])
        for name in pids
    }

    # The API server's own time varies by far more than any of these adds, so it is taken out.
    time.sleep(0.5)
    inside = seconds_in_server(member.lab)
    outside = {name: [total - inside[key] for total, key in each] for name, each in samples.items()}

    def added(name: str, share: float, part: slice) -> float:
        return percentile(outside[name][part], share) - percentile(outside["direct"][part], share)

    for name, result in results.items():
        for key, share in {"p50": 0.5, "p99": 0.99}.items():
            result[key] = added(name, share, slice(ROUNDS))
            result[f"{key}_by_quarter"] = [added(name, share, part) for part in quarters(ROUNDS)]
        result["memory_parts"] = memory_profile(pids[name])
    for process in rivals.values():
        process.stop()
    return results


def compare_patches(member: StandIn, other: StandIn) -> dict:
    """`other` is of a cluster without agents."""
    gate, direct = member.connect(True), other.connect(False)
    quiet, written = [], []
    for _ in range(300):
        quiet.append(absorbed(member, gate))
        written.append(timed(other, direct, other.path, other.status_patch())[0])
    return {"absorbed": statistics.median(quiet), "written": statistics.median(written)}


def seconds_to_ready(member: StandIn) -> float:
    """With new keys each time, and the two programs through which the lab starts a process."""
    times = []
    for _ in range(9):
        for key in member.folder.glob("state/*"):
            key.unlink()
        start = time.perf_counter()
        member.start_agent()
        member.wait_until_ready(every=0.002)
        eventually(member.serves, "the gate to be served", every=0.002)
        times.append(time.perf_counter() - start)
        member.agent.terminate()
        member.agent.wait()
        time.sleep(0.1)
    return statistics.median(times)


def measure(fleet: Fleet, say) -> dict:
    say("comparing the gate with nginx and HAProxy")
    members, [other] = fleet.add_cluster("proxied"), fleet.add_cluster("direct", size=1)
    for member in members:
        timed(member, member.connect(False), member.path, member.status_patch())
    members[0].start_spare()
    start_with_agents(members, cycling=False)
    wait_until_hushed(members)
    results = {
        "rounds": ROUNDS,
        "proxies": compare_proxies(members[0], members[2]),
        "patch": compare_patches(members[1], other),
        "ready": seconds_to_ready(other),
    }
    for member in members:
        member.stop()
        member.agent.stop()
    members[0].spare.stop()
    return results
