"""`churn` and `doctor` on the EndpointSlice that the real mirroring controller keeps."""

import pytest

from e2e.tools.examination import Examination
from lab import eventually
from lab.node import Node
from lab.stateful import Chart, StatefulCluster

EVERYTHING = "pods,endpoints,endpointslices,configmaps,leases"


@pytest.mark.slow
def test_the_mirrored_lock_is_told_from_the_real_one_and_its_cure_works(lab, hush):
    node = Node(lab)
    lab.control_plane.start_controller_manager("endpointslicemirroring")
    lab.create_namespace("db", {"patroni-hush/inject": "true"})
    Chart(lab).install("1", namespaces=["db"])
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "main"}}
    lab.api.create(service | {"spec": {"ports": [{"port": 5432}]}}, "db")

    def opt_in(spec: dict) -> None:
        """So that the pod stays opted in when its namespace loses the label."""
        metadata = spec["template"]["metadata"]
        metadata["labels"] = metadata["labels"] | {"patroni-hush/inject": "true"}

    StatefulCluster(node, "db", "main", size=1, adjust=opt_in).start()
    exam, doctor = Examination(hush, "db"), ("doctor", "--for", "3s")

    def churn() -> tuple[dict, dict]:
        report = hush.json("churn", EVERYTHING, "-n", "db", "--for", "3s")
        return {each["pattern"]: each for each in report["findings"]}, report["patroni"]

    lab.kubectl("label", "namespace", "db", "patroni-hush/inject-")
    exam.finds("db/main: Each renewal of the lock rewrites", code=0, command=doctor)
    findings, total = churn()
    assert findings["renewal"]["objects"] == ["endpoints/db/main"]
    mirrored = findings["patroni-endpoint-slice"]
    assert [name.rsplit("-", 1)[0] for name in mirrored["objects"]] == ["endpointslices/db/main"]
    assert [each["name"] for each in total["clusters"]] == ["db/main"]
    assert 0.3 < total["removableWritesPerDay"] / total["writesPerDay"] < 0.7

    lab.kubectl("label", "namespace", "db", "patroni-hush/inject=annotated")
    eventually(lambda: "patroni-endpoint-slice" not in churn()[0])
    assert "ok No EndpointSlice changes" in exam.finds("All is well.", code=0, command=doctor)

    lab.kubectl("delete", "mutatingadmissionpolicybindings", "--all")
    remark = "note The chart's MutatingAdmissionPolicy is not installed"
    assert remark in exam.finds("All is well.", code=0, command=doctor)
