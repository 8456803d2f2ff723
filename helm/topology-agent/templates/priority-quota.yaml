{{- $onGke := contains "-gke" .Capabilities.KubeVersion.Version }}
{{- $hasPods := or .Values.topologyUpdater.enable .Values.fabric.enable }}
{{- if and $hasPods (hasPrefix "system-" (.Values.priorityClassName | default "")) (include "topology-agent.switch" (list .Values.priorityQuota $onGke)) }}
apiVersion: v1
kind: ResourceQuota
metadata:
  name: {{ include "topology-agent.fullname" . }}-critical-pods
  namespace: {{ include "topology-agent.namespace" . | quote }}
  labels:
    {{- include "topology-agent.labels" . | nindent 4 }}
spec:
  {{- /* It only has to exist. It counts others' pods in the namespace too, so it must never be reached. */}}
  hard:
    pods: 1G
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [{{ quote .Values.priorityClassName }}]
{{- end }}
