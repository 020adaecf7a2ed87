"""The lab for pytest. Tests mostly wait for Patroni's loops, so they wait side by side."""

import os
import re
import threading
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager

import pytest

from lab.cluster import Cluster
from lab.lab import Lab
from lab.pod import Kubelet
from lab.positions import wait_until_bare
from lab.waiting import in_parallel

KEPT_LOGS = pytest.StashKey[list]()


@contextmanager
def lab_for(request: pytest.FixtureRequest, **options):
    """A lab for a fixture of any scope. Its logs are kept if a test fails while it runs."""
    failed_before = request.session.testsfailed
    with Lab(**options) as lab:
        yield lab
        # pytest counts a failure before it tears the test's fixtures down.
        if request.session.testsfailed > failed_before:
            lab.keep_logs = True
            request.config.stash.setdefault(KEPT_LOGS, []).append(lab.logs)


def in_every(*fixtures: str):
    """Makes a test of `story(cluster)`: it runs at once in all clusters of these fixtures."""

    def decorate(story):
        def from_rest(cluster: Cluster) -> None:
            cluster.wait_until_healthy()
            if cluster.has_agent:
                cluster.wait_until_hushed()
                wait_until_bare(cluster)
            story(cluster)

        def test(request):
            groups = [request.getfixturevalue(name) for name in fixtures]
            in_parallel(from_rest, [cluster for group in groups for cluster in group])

        test.__doc__ = story.__doc__
        return test

    return decorate


class SideBySide:
    """Runs a file's or a package's selected tests that take `new_cluster`, a few at a time.

    `new_cluster(...)` takes Cluster's options, and returns a cluster that lasts as long as the
    test. Such a test can be parametrized, but can take no other fixture.
    """

    WIDTH = min(10, 3 * os.cpu_count())

    def __init__(self, kubelet: Kubelet, request: pytest.FixtureRequest):
        self._kubelet = kubelet
        self._outcomes = {
            item: Future()
            for item in request.session.items
            if request.node in item.listchain() and "new_cluster" in item.fixturenames
        }
        queue = iter(self._outcomes)
        for _ in range(self.WIDTH):
            threading.Thread(target=self._work, args=[queue], daemon=True).start()

    def wait_for(self, item: pytest.Function) -> None:
        self._outcomes[item].result()

    def _work(self, queue) -> None:
        for item in queue:
            try:
                self._outcomes[item].set_result(self._run(item))
            except BaseException as error:
                self._outcomes[item].set_exception(error)

    def _run(self, item: pytest.Function) -> None:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        title = re.sub("[^a-z0-9]+", "-", item.name.lower().removeprefix("test_"))[:30].strip("-")
        prefix = f"{list(self._outcomes).index(item)}-{title}"
        clusters = []

        def new_cluster(*arguments, shape=Cluster, **options) -> Cluster:
            namespace = f"{prefix}-{len(clusters)}"
            clusters.append(shape(self._kubelet, namespace, *arguments, **options))
            cleanup.callback(clusters[-1].stop)
            return clusters[-1].start()

        with ExitStack() as cleanup:
            item.function(new_cluster, **parameters)
