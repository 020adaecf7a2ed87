"""The chart's Jobs, run by Helm on the lab's node."""

import json
import re

import pytest

from e2e.install.release import OPT_IN, objects, template
from lab import eventually
from lab.manifests import merged
from lab.stateful import CHART, RELEASE, StatefulCluster

pytestmark = pytest.mark.slow

VALUES = {"image": {"tag": "1"}, "webhook": {"replicas": 1}}


def upgrade(lab, **values):
    words = ["helm", "upgrade", RELEASE, CHART, "-n", RELEASE, "--values=-", "--timeout=100s"]
    return lab.run(*words, input=json.dumps(VALUES | values), check=False, timeout=110)


def webhook(lab) -> dict:
    return lab.api.get(f"/apis/apps/v1/namespaces/{RELEASE}/deployments/{RELEASE}")["spec"]


def test_the_jobs_meet_the_restricted_level(lab):
    lab.create_namespace("restricted", {"pod-security.kubernetes.io/enforce": "restricted"})
    check, rollout = objects("Job", rollout={"enabled": True})
    del rollout["spec"]["template"]["spec"]["serviceAccountName"]
    for job in (check, rollout):
        pod = merged(job["spec"]["template"], {"metadata": {"name": "hook"}})
        reply = lab.api.request("POST", "/api/v1/namespaces/restricted/pods?dryRun=All", pod)
        assert reply.status == 201, reply.text


def test_a_bad_value_fails_the_upgrade_before_anything_changes(lab, chart):
    before = webhook(lab)
    result = upgrade(lab, agent={"heartbeat": "soon"})
    assert result.returncode != 0
    assert re.search("`heartbeat`: .*soon.* is not a duration", result.stderr)
    assert webhook(lab) == before

    result = upgrade(lab, agent={"heartbeat": "1m"})
    assert result.returncode == 0, result.stderr
    assert webhook(lab) != before


@pytest.mark.parametrize("only", [[], ["db"]], ids=["everywhere", "confined"])
def test_the_rollout_job_brings_a_setting_and_an_image_with_no_new_pod(lab, node, chart, only):
    lab.create_namespace("db", OPT_IN)
    chart.install("1", onlyNamespaces=only)
    cluster = StatefulCluster(node, "db", f"main{len(only)}", size=1).start()
    cluster.wait_until_hushed()
    uids, values = cluster.uids(), {"onlyNamespaces": only, "rollout": {"enabled": True}}

    result = upgrade(lab, agent={"mode": "observe"}, **values)
    assert result.returncode == 0, result.stdout + result.stderr
    cluster.primary.agent.wait_for_reason("observe")

    result = upgrade(lab, image={"tag": "2"}, **values)
    assert result.returncode == 0, result.stdout + result.stderr
    assert cluster.agent_images() == {"patroni-hush:2"}
    cluster.wait_until_hushed()

    # This would need a new pod, which the Job leaves to a person.
    result = upgrade(lab, image={"tag": "2"}, spare={"enabled": False}, **values)
    assert result.returncode == 0, result.stdout + result.stderr
    assert cluster.uids() == uids
    cluster.writer.stop()
    lab.api.delete(cluster.path)
    eventually(lambda: not cluster.pods())


def test_with_no_hook_a_bad_value_leaves_the_old_webhook_serving(lab, node, chart):
    """As after `helm template | kubectl apply`, where nothing waits for the Job."""

    def webhooks() -> list:
        return [pod for pod in list(node.pods) if "webhook" in pod.containers]

    def refuses(pod) -> bool:
        container = pod.containers["webhook"]
        return container.starts > 0 and "is not a duration" in container.log()

    chart.install("1")
    lab.kubectl("-n", RELEASE, "rollout", "status", "deployment", RELEASE)
    eventually(lambda: len(webhooks()) == 1)
    [old] = webhooks()
    rendered = template(f"--namespace={RELEASE}", agent={"heartbeat": "soon"}, **VALUES).stdout
    lab.kubectl("apply", "-f", "-", input=rendered)

    eventually(lambda: any(map(refuses, webhooks())))
    old.sync_volumes()
    old.containers["webhook"].kill()
    eventually(lambda: old.containers["webhook"].starts == 2)
    eventually(lambda: chart.injected_image() == "patroni-hush:1")
