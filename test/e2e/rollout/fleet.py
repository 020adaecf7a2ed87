"""Five clusters that differ in store, size, tags, synchronous mode, TLS and Patroni's version."""

import trustme

from lab import Setup
from lab.images import OLDEST_PATRONI
from lab.node import Node
from lab.stateful import StatefulCluster

NAMESPACES = ["east", "west"]


def with_client_certificates() -> dict:
    """Not even GET /patroni is answered without one."""
    ca = trustme.CA()
    pems = {
        "ca.pem": ca.cert_pem,
        "own.pem": ca.issue_cert("patroni").private_key_and_cert_chain_pem,
    }
    own = {"certfile": "/etc/patroni/own.pem"}
    return {
        "files": {name: pem.bytes().decode() for name, pem in pems.items()},
        "config": {
            "restapi": own | {"cafile": "/etc/patroni/ca.pem", "verify_client": "required"},
            "ctl": own | {"insecure": True},
        },
    }


def five_clusters(node: Node) -> list[StatefulCluster]:
    """Not yet started."""
    for namespace in NAMESPACES:
        node.lab.create_namespace(namespace)
    synchronous = {"bootstrap": {"dcs": {"synchronous_mode": True}}}
    return [
        StatefulCluster(node, "east", "a", size=3, tags={1: {"nofailover": True}}),
        StatefulCluster(node, "east", "b", Setup("configmaps")),
        StatefulCluster(node, "east", "c", size=3, config=synchronous),
        StatefulCluster(node, "west", "d", **with_client_certificates()),
        StatefulCluster(node, "west", "e", Setup(version=OLDEST_PATRONI)),
    ]
