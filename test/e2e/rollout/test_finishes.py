"""The command finishes on clusters, nodes and admission chains that are out of the ordinary."""

import pytest

from e2e.install.other_webhook import other_webhook
from e2e.rollout.command import costs
from e2e.rollout.site import Site, ordered
from lab import BINARY, eventually, in_parallel
from lab.agent import agent_of
from lab.node import MISSING
from lab.stateful import StatefulCluster

pytestmark = pytest.mark.slow


def renaming(site: Site, rename, place: str = "after"):
    """Somebody else's webhook, which changes the images of all new pods."""

    def change(pod: dict) -> None:
        for container in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]:
            container["image"] = rename(container["image"])

    return other_webhook(site.lab, site.namespace, place, "Never", change)


def older(image: str) -> str:
    return image.replace("patroni-hush:1", "patroni-hush:0")


def demand_label(site: Site, expression: str) -> None:
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": site.namespace}}
    pods = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["pods"],
    }
    here = {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}}
    policy = {
        "matchConstraints": {"namespaceSelector": here, "resourceRules": [pods]},
        "validations": [{"expression": f"has(object.metadata.labels) && {expression}"}],
    }
    binding = {"policyName": site.namespace, "validationActions": ["Deny"]}
    site.lab.api.apply(kind | {"kind": "ValidatingAdmissionPolicy", "spec": policy})
    site.lab.api.apply(kind | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding})
    bare = {"metadata": {"name": "bare"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    path = f"/api/v1/namespaces/{site.namespace}/pods?dryRun=All"
    eventually(lambda: site.lab.api.request("POST", path, bare).status == 422)


@pytest.mark.parametrize(
    "expression",
    ["'application' in object.metadata.labels", "object.metadata.labels.application == 'patroni'"],
    ids=["key", "value"],
)
def test_a_mirror_and_a_policy(new_cluster, expression):
    site = new_cluster(shape=Site)
    cluster = site.cluster()
    site.opt_in()
    tag = ["0"]
    with renaming(site, lambda image: "mirror.test/" + image.replace("hush:1", f"hush:{tag[0]}")):
        demand_label(site, expression)
        site.lab.run(BINARY, "doctor", "--preflight", "-n", site.namespace)
        with (
            costs([cluster], switchovers=1),
            site.lab.api.watch(f"/api/v1/namespaces/{site.namespace}/pods") as events,
        ):
            assert site.result("--expect-image=patroni-hush:1") == "done"
        trials = [e["object"] for e in events if "trial" in e["object"]["metadata"]["name"]]
        tried = {pod["spec"]["initContainers"][0]["image"] for pod in trials}
        assert tried == cluster.agent_images() == {"mirror.test/patroni-hush:0"}

        tag[0] = "1"
        with costs([cluster], switchovers=0):
            assert site.result() == "done"
        assert cluster.agent_images() == {"mirror.test/patroni-hush:1"}
        assert site.result() == "up_to_date"


def test_a_mirror_that_never_sees_the_sidecars(new_cluster):
    site = new_cluster(shape=Site)
    mirrored = {"annotations": {"patroni-hush/image": "mirror.test/all/patroni-hush:1"}}
    missed, cluster = in_parallel(
        StatefulCluster.start,
        [
            site.define("missed", size=1),
            site.define(adjust=lambda spec: spec["template"]["metadata"].update(mirrored)),
        ],
    )
    site.opt_in()
    with renaming(site, lambda image: f"mirror.test/all/{image}", "before"):
        preflight = site.lab.run(BINARY, "doctor", "--preflight", "-n", site.namespace, check=False)
        assert "image.registry" in preflight.stdout
        assert "not tried" not in site.plan("db")
        with costs([missed], switchovers=0), costs([cluster], switchovers=1):
            results = site.rollout.results("--allow-downtime", code=1)
    assert results["db"] == "done"
    assert results["missed"].startswith("skipped") and "image.registry" in results["missed"]


@pytest.mark.parametrize("rights", ["admin", "job"])
def test_an_old_kubelet(new_cluster, rights):
    site = new_cluster(shape=Site)
    site.node.add_name(f"old-{rights}", "v1.31.4")
    there = {"nodeSelector": {"kubernetes.io/hostname": f"old-{rights}"}}
    site.opt_in()
    with renaming(site, older):
        cluster = site.cluster(adjust=lambda spec: spec["template"]["spec"].update(there))
    with costs([cluster], switchovers=1):
        if rights == "job":
            # It may not read nodes, so it tries an upgrade in place. That run is then killed.
            site.use_the_jobs_rights()
            site.rollout.start().stop()
        assert site.result("--timeout=60s") == "done"
    assert cluster.agent_images() == {"patroni-hush:1"}


def test_an_agent_that_has_stopped_for_an_image_that_cannot_be_pulled(new_cluster):
    """The kubelet shows it as `Completed`, and gives no reason."""
    site = new_cluster(shape=Site)
    site.opt_in()
    cluster = site.cluster()
    primary = cluster.primary
    with site.node.bad_image("patroni-hush:gone", MISSING):
        change = ("set", "image", "pod", primary.name, "patroni-hush=patroni-hush:gone")
        site.lab.kubectl("-n", site.namespace, *change)
        eventually(lambda: not primary.pod.containers["patroni-hush"].running)
        with costs([cluster], switchovers=0):
            assert site.result() == "done"
    assert cluster.agent_images() == {"patroni-hush:1"}
    cluster.wait_until_hushed()


def test_constraints_that_depend_on_who_asks(new_cluster):
    """As on OpenShift, a controller's pods get a user, and an administrator's dry run does not."""

    def constrain(pod: dict) -> None:
        if (
            pod["metadata"].get("name", "").startswith("db-")
            and "controller-revision-hash" in pod["metadata"]["labels"]
        ):
            pod["spec"]["containers"][0]["securityContext"] = {"runAsUser": 999}

    site = new_cluster(shape=Site)
    with other_webhook(site.lab, site.namespace, "before", "Never", constrain):
        cluster = site.cluster()
        site.opt_in()
        with costs([cluster], switchovers=1):
            assert site.result() == "done"
        for pod in cluster.pods().values():
            assert agent_of(pod)["securityContext"]["runAsUser"] == 999
        assert site.result() == "up_to_date"


def test_no_local_replication_login(new_cluster):
    site = new_cluster(shape=Site)
    rules = [f"host replication all {local} reject" for local in ("127.0.0.1/32", "::1/128")]
    rules += ["local all all trust", "host all all all trust", "host replication all all trust"]
    cluster = site.cluster(config={"postgresql": {"pg_hba": rules}})
    assert cluster.replicas[0].rest("/patroni").json().get("timeline") is None
    site.opt_in()
    with costs([cluster], switchovers=1):
        assert site.result() == "done"


def test_two_budgets_and_a_partition(new_cluster):
    site = new_cluster(shape=Site)
    cluster = site.cluster(adjust=ordered)
    canary = {
        "template": {"metadata": {"annotations": {"canary": "yes"}}},
        "updateStrategy": {"rollingUpdate": {"partition": 2}},
    }
    site.lab.api.patch(cluster.path, {"spec": canary})
    budget = ("-n", site.namespace, "poddisruptionbudget")
    for name in ("one", "two"):
        site.lab.kubectl("create", *budget, name, "--selector=cluster-name=db", "--min-available=1")
    site.opt_in()
    site.use_the_jobs_rights()
    assert "more than one PodDisruptionBudget" in site.result("--dry-run", code=1)

    site.lab.kubectl("delete", *budget, "two")
    with costs([cluster], switchovers=1):
        assert site.result() == "done"
    assert not any("canary" in pod["metadata"]["annotations"] for pod in cluster.pods().values())


def test_an_untrusted_agent(new_cluster):
    site = new_cluster(shape=Site)
    own_ca = {
        "files": {"ca.crt": site.lab.control_plane.ca_file.read_text()},
        "config": {"kubernetes": {"cacert": "/etc/patroni/ca.crt"}},
    }
    cluster = site.cluster(**own_ca)
    site.opt_in()
    with costs([cluster], switchovers=1):
        assert site.result() == "done"
    for member in cluster.members:
        member.agent.wait_for_status(reason="untrusted")
    assert site.result() == "up_to_date"
