"""The ways in which the API server can be half there, and what makes an agent doubt or switch."""

import json
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from signal import SIGKILL

from lab.agent import PEER_PORT
from lab.faulty_api import Exchange, FaultyApi
from lab.waiting import eventually


def is_watch(request: Exchange) -> bool:
    return "watch=" in request.path


def is_list(request: Exchange) -> bool:
    return request.command == "GET" and "labelSelector=" in request.path and not is_watch(request)


def is_pod_list(request: Exchange) -> bool:
    return is_list(request) and "/pods?" in request.path


def is_pod_write(request: Exchange) -> bool:
    return request.command == "PATCH" and "/pods/" in request.path


@dataclass(frozen=True)
class Condition:
    apply: Callable[[FaultyApi], AbstractContextManager]
    # Whether a Patroni that has lost its connections can list and watch again in time.
    allows_a_fresh_start: bool = False
    allows_pod_writes: bool = True


def where(matches, how) -> Callable[[FaultyApi], AbstractContextManager]:
    return lambda proxy: proxy.ready_to_misbehave(matches, how)


def briefly(status: int) -> Callable[[FaultyApi], AbstractContextManager]:
    """Reads only: at such an answer to its renewal, Patroni demotes with or without the agent."""

    def apply(proxy: FaultyApi):
        end = time.monotonic() + 4
        return proxy.ready_to_misbehave(
            lambda request: request.command == "GET" and time.monotonic() < end,
            lambda request: request.refuse(status),
        )

    return apply


CONDITIONS = {
    "lists-refused": Condition(where(is_list, lambda e: e.refuse(429, **{"Retry-After": 1}))),
    "lists-take-4-s": Condition(where(is_pod_list, lambda e: e.delay(4)), True),
    "lists-take-6-s": Condition(where(is_list, lambda e: e.delay(6))),
    "lists-are-cut": Condition(where(is_list, Exchange.cut_short)),
    "no-new-connections": Condition(FaultyApi.no_new_connections),
    "no-new-watches": Condition(where(is_watch, lambda e: e.refuse(503))),
    "no-pod-writes": Condition(where(is_pod_write, lambda e: e.refuse(500)), True, False),
    "brief-401": Condition(briefly(401), True),
    "brief-403": Condition(briefly(403), True),
}


# Each trigger enters the condition at its own moment, and holds both for the length of a block.
# What concerns the agent alone, it leaves out in a control.


@contextmanager
def patronictl(cluster, condition):
    with condition:
        # In a control it may fail, or wait for ever.
        cluster.primary.patroni.exec("timeout", "6", "patronictl", "list", check=False)
        yield


@contextmanager
def observe(cluster, condition):
    primary = cluster.primary
    with condition:
        primary.annotate("mode", "observe")
        yield
    primary.annotate("mode", None)


@contextmanager
def lost_reply(cluster, condition):
    """A write of the primary's pod is applied, but its caller is not told so."""
    primary, lost = cluster.primary, []

    def first(request: Exchange) -> bool:
        return is_pod_write(request) and request.path.endswith(primary.name) and not lost

    def lose(request: Exchange) -> None:
        lost.append(request.path)
        if cluster.proxy.takes_connections:
            request.cut_short()
        else:  # Patroni renews its lock on this connection, so a cut would demote the control too.
            with request.forwarded():
                request.refuse(504)

    with condition, cluster.proxy.ready_to_misbehave(first, lose):
        cluster.reconfigure(primary, {"tags": {"at": str(time.monotonic())}})
        eventually(lambda: lost, "the write")
        yield


@contextmanager
def mismatch(cluster, condition):
    """The replica offers positions for an annotation that the primary's mirror no longer holds."""
    [replica] = cluster.replicas
    status = json.dumps(replica.annotation(), indent=1)
    with condition:
        with cluster.proxy.pod_events_held_back():
            cluster.reconfigure(replica, {"tags": {"at": str(time.monotonic())}})
            cluster.wait_loops(3)
        cluster.lab.api.patch(replica.pod.path, {"metadata": {"annotations": {"status": status}}})
        yield


@contextmanager
def peer_cut_off(cluster, condition):
    rule = f"tcp dport {PEER_PORT} reject with tcp reset"
    with condition, cluster.primary.pod.host.filtered(incoming=rule, outgoing=rule):
        yield


@contextmanager
def hand_over(cluster, condition):
    """The agent comes back while the spare carries Patroni's connections."""
    primary = cluster.primary
    if primary.agent:
        primary.agent.container.kill()
        cluster.wait_loops(5)
    with condition:
        if primary.agent:
            primary.pod.restart(primary.agent.container)
        yield


@contextmanager
def spare_killed(cluster, condition):
    primary = cluster.primary
    with condition:
        if primary.agent:
            primary.pod.restart(primary.agent.spare)
        yield


@contextmanager
def worker_killed(cluster, condition):
    with condition:
        if cluster.primary.agent:
            cluster.primary.agent.replace_worker(SIGKILL)
        yield


@contextmanager
def off(cluster, condition):
    """Comes last, because Patroni then stays with the real address."""
    with condition:
        cluster.primary.annotate("mode", "off")
        yield


def triggers_for(condition: Condition) -> list:
    triggers = [patronictl, observe, lost_reply, mismatch, peer_cut_off, hand_over, spare_killed]
    return [*triggers, *([worker_killed] if condition.allows_a_fresh_start else []), off]


NO_CONDITION = Condition(lambda _: nullcontext(), True)
