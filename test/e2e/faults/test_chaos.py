"""Ten minutes of random faults under writes. LAB_SEED repeats a run's choices."""

import os
import random
import re
import time
from bisect import bisect_right
from collections import Counter, defaultdict
from contextlib import suppress
from signal import SIGKILL, SIGSTOP

import pytest

from lab import eventually
from lab.agent import PEER_PORT, held
from lab.faults import measurements
from lab.positions import expect_true_positions, is_bare, parse_lsn
from lab.waiting import NOT_YET, sampling

MINUTES = 10
# The longest that a fault below can keep Patroni from reporting, and two loops.
STALE_AFTER = 10


class Chaos:
    """Each public method is a fault."""

    def __init__(self, cluster, seed: int):
        self._cluster, self._random = cluster, random.Random(seed)
        # When each member's PostgreSQL or Patroni was last stopped on purpose.
        self._interrupted = defaultdict(float)

    def _wait(self) -> None:
        time.sleep(self._random.uniform(0.5, 5))

    def kill_worker(self, member) -> None:
        member.agent.replace_worker(self._random.choice([SIGKILL, SIGSTOP]))

    def kill_container(self, member) -> None:
        member.agent.wait_for_spare()
        container = self._random.choice([member.agent.container, member.agent.spare])
        container.kill()
        self._wait()
        member.pod.restart(container)

    def pause(self, member) -> None:
        member.agent.wait_for_spare()
        agent = eventually(member.agent.processes)
        with held(self._random.choice([agent, [member.agent.spare.pid]])):
            self._wait()

    def observe(self, member) -> None:
        member.annotate("mode", "observe")
        self._wait()
        member.annotate("mode", None)

    def switch_off_and_restart_patroni(self, _) -> None:
        member = self._random.choice(self._cluster.replicas)
        member.annotate("mode", "off")
        member.agent.wait_for_reason("off")
        member.annotate("mode", None)
        eventually(lambda: member.agent.metric("listening") == 1, "the port")
        self._interrupted[member.name] = float("inf")
        member.pod.restart(member.patroni)
        eventually(lambda: member.rest("/health").status == 200, "Patroni")
        self._cluster.wait_until_healthy()
        self._interrupted[member.name] = time.monotonic()

    def rotate_token(self, member) -> None:
        member.pod.sync_volumes()

    def partition_peers(self, member) -> None:
        rule = f"tcp dport {PEER_PORT} " + self._random.choice(["drop", "reject with tcp reset"])
        with member.pod.host.filtered(incoming=rule, outgoing=rule):
            self._wait()

    def switch_over(self, _) -> None:
        old, new = self._cluster.primary, self._random.choice(self._cluster.replicas)
        self._interrupted |= {member.name: float("inf") for member in self._cluster.members}
        old.rest("/switchover", "POST", {"leader": old.name, "candidate": new.name})
        eventually(lambda: self._cluster.primary is new, "the switchover")
        self._cluster.wait_until_healthy()
        self._interrupted |= {member.name: time.monotonic() for member in self._cluster.members}


def check_positions(cluster, history, interrupted) -> int:
    """No Patroni, and no reader of the pods, sees a position that is ahead or stale."""
    began, seen = time.monotonic(), []
    for member in cluster.members:
        with suppress(*NOT_YET):
            seen.append(("the API server", member, member.annotation()["xlog_location"]))
        with suppress(*NOT_YET):
            view = member.view()
            lsns = {each: view[each.name].get("lsn", "unknown") for each in cluster.members}
            seen += [(member, m, parse_lsn(lsn)) for m, lsn in lsns.items() if lsn != "unknown"]
    truth = {member: member.position() for member in cluster.members}
    for member, position in truth.items():
        history[member].append((time.monotonic(), position))
    for viewer, member, position in seen:
        if (
            max(interrupted[member.name], interrupted[getattr(viewer, "name", "")])
            > began - STALE_AFTER
        ):
            continue
        old = bisect_right(history[member], (began - STALE_AFTER, 0))
        if not (history[member][old - 1][1] if old else 0) <= position <= truth[member]:
            raise RuntimeError(f"{viewer} shows {position:X} for {member}, at {truth[member]:X}")
    return len(seen)


@pytest.mark.slow
def test_chaos(new_cluster):
    seed = int(os.environ.get("LAB_SEED", "1"))
    cluster, choices = new_cluster(), random.Random(seed)
    chaos, history, struck = Chaos(cluster, seed), defaultdict(list), Counter()
    faults = sorted(name for name in vars(Chaos) if not name.startswith("_"))
    cluster.wait_until_quiet()

    def demotions() -> int:
        return sum(len(re.findall(r"(?i)demot", m.patroni.log())) for m in cluster.members)

    with sampling(lambda: check_positions(cluster, history, chaos._interrupted)) as checks:
        deadline = time.monotonic() + 60 * MINUTES
        while time.monotonic() < deadline:
            fault, primary, before = choices.choice(faults), cluster.primary, demotions()
            getattr(chaos, fault)(choices.choice(cluster.members))
            cluster.wait_loops(choices.randint(1, 5))
            struck[fault] += 1
            if fault != "switch_over":
                assert (cluster.primary, demotions()) == (primary, before), f"{fault}, seed {seed}"

    cluster.wait_until_quiet()
    with cluster.unwritten():
        expect_true_positions(cluster)
    assert all(map(is_bare, cluster.members))
    assert cluster.writer.lost_on(cluster.primary) == set()
    assert set(struck) == set(faults)
    measurements.append(f"seed {seed}: {dict(struck)}; {sum(checks)} positions seen")
