hush_test(tools/churn USES hush_churn)
hush_test(tools/commands USES hush_cli)
hush_test(tools/snapshot USES hush_doctor hush_status)
hush_test(tools/rollout USES hush_rollout)
