"""A real Kubernetes control plane and real Patroni clusters, in network namespaces."""

from lab.api import ApiError
from lab.cluster import Cluster
from lab.lab import Lab
from lab.manifests import Setup
from lab.member import MIB, Member
from lab.paths import BINARY, REPOSITORY
from lab.pod import Kubelet
from lab.waiting import eventually, in_parallel

__all__ = [
    "BINARY",
    "MIB",
    "REPOSITORY",
    "ApiError",
    "Cluster",
    "Kubelet",
    "Lab",
    "Member",
    "Setup",
    "eventually",
    "in_parallel",
]
