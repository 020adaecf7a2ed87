"""A real Kubernetes control plane and real Patroni clusters, in network namespaces."""

from lab.api import ApiError
from lab.lab import Lab
from lab.paths import BINARY, REPOSITORY
from lab.waiting import eventually, in_parallel

__all__ = ["BINARY", "REPOSITORY", "ApiError", "Lab", "eventually", "in_parallel"]
