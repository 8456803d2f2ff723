{{- define "fabric.clusterRules" }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch{{ if .Values.fabric.nodeLabels.enable }}, patch{{ end }}]
- apiGroups: [topology.node.k8s.io]
  resources: [noderesourcetopologies]
  verbs: [list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [nodefeatures.nfd.k8s-sigs.io, nodefeaturegroups.nfd.k8s-sigs.io]
  verbs: [get]
{{- end }}

{{- define "fabric.nfdRules" }}
- apiGroups: [nfd.k8s-sigs.io]
  resources: [nodefeatures, nodefeaturegroups]
  verbs: [get, list, watch, create, patch, delete]
{{- end }}

{{- $fabric := .Values.fabric }}
{{- if $fabric.enable }}
{{- $namespace := include "topology-agent.namespace" . }}
{{- $grant := dict "root" . "name" (include "fabric.name" .) "labels" (include "fabric.labels" .) "account" (include "fabric.account" .) }}
{{- if $fabric.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $grant.account }}
  namespace: {{ quote $namespace }}
  labels:
    {{- $grant.labels | nindent 4 }}
{{- end }}
{{- if $fabric.rbac.create }}
{{- /*
The Role needs NFD's namespace to exist. Where it is missing it is rendered, marked so that Helm, Argo CD and Flux
never delete it. `helm template` cannot see whether it is, and prints it only when told to, because piping that
to `kubectl delete` would take everything in the namespace with it.
*/}}
{{- $create := $fabric.createNfdNamespace }}
{{- if kindIs "invalid" $create }}
{{- $create = not (empty (lookup "v1" "Namespace" "" "kube-system")) }}
{{- end }}
{{- if and $create (not (has $fabric.nfdNamespace (list $namespace .Release.Namespace "default" "kube-system"))) }}
{{- $live := lookup "v1" "Namespace" "" $fabric.nfdNamespace }}
{{- $owner := dig "metadata" "annotations" dict $live }}
{{- if or (not $live) (and (eq (get $owner "meta.helm.sh/release-name") .Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") .Release.Namespace)) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $fabric.nfdNamespace }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}
{{- end }}
{{- include "topology-agent.grant" (merge (dict "rules" (include "fabric.clusterRules" .)) $grant) }}
{{- include "topology-agent.grant" (merge (dict "namespace" $fabric.nfdNamespace "rules" (include "fabric.nfdRules" .)) $grant) }}
{{- end }}
{{- end }}
