"""Clusters that differ from the usual one, for tests in more than one folder."""

from lab.cluster import Cluster


class WithoutLeases(Cluster):
    """Nobody has given its agents the chart's RBAC."""

    def agent_rbac(self) -> list[dict]:
        return []
