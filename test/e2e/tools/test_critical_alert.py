"""PatroniHushPrimaryNotReady under `promtool`, with a scrape every 15 s as the chart sets it.

Each fault begins just after the scrape at 45 s.
"""

import pytest

from e2e.tools.test_alerts import member, promtool, webhook

DOWN, GONE = "1x3 0x400", "1x3 stale"
DEAD = {"up": DOWN, "worker_up": GONE, "hushed": GONE, "member_info": GONE, "spare_up": GONE}
REPLICA = member("pg-1", role="replica", peer_link_up=DOWN)
PROMOTED = member("pg-1", role="replica", member_info="1x4 stale")
PROMOTED |= member("pg-1", role="primary", member_info="_x5 1x400")
DEAD_PRIMARY = member("pg-0", role="primary", **DEAD)
READY = 'kube_pod_status_ready{namespace="db", pod="pg-0", condition="true"}'


def primary(**more: str) -> dict[str, str]:
    return member("pg-0", role="primary", **more)


# The series, and the seconds at which the alert fires.
WITHIN_A_MINUTE, NEVER = (105, 150, 3600), ()
CASES = {
    "the agent is down": (DEAD_PRIMARY | REPLICA, WITHIN_A_MINUTE),
    "in a cluster of one": (DEAD_PRIMARY, WITHIN_A_MINUTE),
    "in one group of Citus": (DEAD_PRIMARY | member("pg-9", role="primary"), WITHIN_A_MINUTE),
    "in a replica that is then promoted": (
        member("pg-0", role="replica", **DEAD) | REPLICA,
        WITHIN_A_MINUTE,
    ),
    "the spare is down": (primary(spare_up=DOWN) | REPLICA, WITHIN_A_MINUTE),
    "also in the mode off": (member("pg-0", "off", role="primary", spare_up=DOWN), WITHIN_A_MINUTE),
    "the agent crashes every 30 s": (primary(up="1x3" + " 0 1" * 20), (150,)),
    "the webhook is down too": (DEAD_PRIMARY | webhook(DOWN), WITHIN_A_MINUTE),
    "the pod is seen not to be Ready": (
        DEAD_PRIMARY | webhook("1x400") | {READY: DOWN},
        WITHIN_A_MINUTE,
    ),
    "the pod is seen to be Ready": (DEAD_PRIMARY | {READY: "1x400"}, NEVER),
    "the webhook keeps it Ready": (DEAD_PRIMARY | webhook("1x400"), NEVER),
    "one restart": (primary(up="1x3 0 1x400", spare_up="1x5 0 1x400"), NEVER),
    "a replica's agent is down": (primary() | member("pg-1", role="replica", **DEAD), NEVER),
    "a replica has taken over": (DEAD_PRIMARY | PROMOTED, NEVER),
    "only Prometheus is locked out": (
        DEAD_PRIMARY | member("pg-1", role="replica", peer_link_up="1x400"),
        NEVER,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_primary_that_is_cut_off_pages_within_a_minute(tmp_path, case):
    series, firing = CASES[case]
    checks = [
        {
            "expr": 'sum by (pod) (ALERTS{alertstate="firing", severity="critical"})',
            "eval_time": f"{second}s",
            "exp_samples": [{"labels": '{pod="pg-0"}', "value": 1}] if firing else [],
        }
        for second in firing or (90, 105, 120, 150, 3600)
    ]
    promtool(tmp_path, series, "15s", "15s", promql_expr_test=checks)
