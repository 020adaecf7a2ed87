apiVersion: v2
name: patroni-hush
description: Stops Patroni from rewriting its pods every ten seconds, by injecting a sidecar
type: application
version: 0.4.0
appVersion: "0.4.0"
# For ValidatingAdmissionPolicy and a webhook's matchConditions. Native sidecars need 1.29.
kubeVersion: ">=1.30.0-0"
keywords: [patroni, postgresql, sidecar]
annotations:
  artifacthub.io/license: Apache-2.0
