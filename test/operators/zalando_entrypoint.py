"""The entry point of a stand-in for Spilo: Patroni's file from the operator's variables."""

import json
import os
from pathlib import Path

env = os.environ
address = env["POD_IP"]
given = json.loads(env["SPILO_CONFIGURATION"])["bootstrap"]["dcs"]
parameters = {"fsync": "off", "shared_buffers": "16MB", "wal_log_hints": "on"}
config = {
    "scope": env["SCOPE"],
    "name": env["HOSTNAME"],
    "kubernetes": {
        "namespace": env["POD_NAMESPACE"],
        "pod_ip": address,
        "use_endpoints": "KUBERNETES_USE_CONFIGMAPS" not in env,
        "bypass_api_service": True,
        "labels": json.loads(env["KUBERNETES_LABELS"]),
        "scope_label": env["KUBERNETES_SCOPE_LABEL"],
        "role_label": env["KUBERNETES_ROLE_LABEL"],
        "leader_label_value": "master",
    },
    "restapi": {"listen": "0.0.0.0:8008", "connect_address": f"{address}:8008"},
    "bootstrap": {
        "dcs": given | {"postgresql": {"use_pg_rewind": True, "parameters": parameters}},
        "initdb": ["no-sync", {"wal-segsize": "1"}],
    },
    "postgresql": {
        "data_dir": f"{env['PGROOT']}/data",
        "listen": "*:5432",
        "connect_address": f"{address}:5432",
        "pgpass": "/tmp/pgpass",
        "basebackup": [{"checkpoint": "fast"}],
        "authentication": {
            "superuser": {"username": "postgres", "password": env["PGPASSWORD_SUPERUSER"]},
            "replication": {"username": "standby", "password": env["PGPASSWORD_STANDBY"]},
        },
        "pg_hba": [
            "local all all trust",
            "host all all all trust",
            "host replication all all trust",
        ],
    },
}
Path("/tmp/postgres.yml").write_text(json.dumps(config))

# Spilo scrubs the environment too.
kept = ("PATH", "HOME", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT")
os.execvpe("patroni", ["patroni", "/tmp/postgres.yml"], {name: env[name] for name in kept})
