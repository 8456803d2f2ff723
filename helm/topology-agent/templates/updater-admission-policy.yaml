{{- if and .Values.topologyUpdater.enable (include "updater.hasAdmissionPolicy" .) }}
{{- $name := printf "%s-own-node" (include "updater.name" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "updater.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [topology.node.k8s.io]
        apiVersions: ["*"]
        resources: [noderesourcetopologies]
        operations: [CREATE, UPDATE, DELETE]
  {{- /* Anyone else, such as a garbage collector, is left to RBAC. */}}
  matchConditions:
    - name: is-the-agent
      expression: request.userInfo.username == "system:serviceaccount:{{ include "topology-agent.namespace" . }}:{{ include "updater.account" . }}"
  validations:
    - expression: >-
        has(request.name) &&
        request.name in request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([])
      message: topology-agent may write only the NodeResourceTopology of the node that its pod runs on
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "updater.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
