{{- define "updater.configzRules" }}
- apiGroups: [""]
  resources: [nodes/configz]
  verbs: [get]
{{- end }}

{{- /* Delete is what OwnerReferencesPermissionEnforcement demands for making the Node an object's owner. */}}
{{- define "updater.clusterRules" }}
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch]
- apiGroups: [topology.node.k8s.io]
  resources: [noderesourcetopologies]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [noderesourcetopologies.topology.node.k8s.io]
  verbs: [get]
{{- if include "updater.readsConfigz" . }}
{{- include "updater.configzRules" . }}
{{- end }}
{{- end }}

{{- define "updater.eventRules" }}
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end }}

{{- define "updater.tokenRules" }}
- apiGroups: [""]
  resources: [serviceaccounts/token]
  resourceNames: [{{ include "updater.configzAccount" . }}]
  verbs: [create]
{{- end }}

{{- $updater := .Values.topologyUpdater }}
{{- if $updater.enable }}
{{- $name := include "updater.name" . }}
{{- $namespace := include "topology-agent.namespace" . }}
{{- $labels := include "updater.labels" . }}
{{- $agent := dict "root" . "labels" $labels "account" (include "updater.account" .) }}
{{- if $updater.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $agent.account }}
  namespace: {{ quote $namespace }}
  labels:
    {{- $labels | nindent 4 }}
  {{- with $updater.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if $updater.rbac.create }}
{{- include "topology-agent.grant" (merge (dict "name" $name "rules" (include "updater.clusterRules" .)) $agent) }}
{{- /* Events about a Node must be in `default`. */}}
{{- include "topology-agent.grant" (merge (dict "name" (printf "%s-events" $name) "namespace" "default" "rules" (include "updater.eventRules" .)) $agent) }}
{{- end }}
{{- with include "updater.configzAccount" . }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ . }}
  namespace: {{ quote $namespace }}
  labels:
    {{- $labels | nindent 4 }}
automountServiceAccountToken: false
{{- include "topology-agent.grant" (merge (dict "name" . "account" . "rules" (include "updater.configzRules" $)) $agent) }}
{{- include "topology-agent.grant" (merge (dict "name" (printf "%s-token" .) "namespace" $namespace "rules" (include "updater.tokenRules" $)) $agent) }}
{{- end }}
{{- end }}
