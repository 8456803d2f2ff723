{{/* Names and decisions that the updater's templates share. Those that answer yes or no give "true" or nothing. */}}

{{- define "updater.name" -}}
{{ include "topology-agent.fullname" . }}-updater
{{- end }}

{{- define "updater.selectorLabels" -}}
{{ include "topology-agent.selectorLabels" . }}
app.kubernetes.io/component: updater
{{- end }}

{{- define "updater.labels" -}}
{{ include "topology-agent.labels" . }}
app.kubernetes.io/component: updater
{{- end }}

{{- define "updater.account" -}}
{{- with .Values.topologyUpdater.serviceAccount }}
{{- .name | default (ternary (include "updater.name" $) "default" .create) }}
{{- end }}
{{- end }}

{{/* The same rule as the agent's: files, or both policy and scope, replace /configz. */}}
{{- define "updater.readsConfigz" -}}
{{- with .Values.topologyUpdater }}
{{- if not (or .kubeletConfigPath .kubeletConfigDir (and .topologyManagerPolicy .topologyManagerScope)) }}true{{ end }}
{{- end }}
{{- end }}

{{/* The name of the account for self-signed kubelets, or nothing. */}}
{{- define "updater.configzAccount" -}}
{{- if and (include "updater.readsConfigz" .) .Values.topologyUpdater.selfSignedKubelets .Values.topologyUpdater.rbac.create }}
{{- include "topology-agent.fullname" . }}-configz
{{- end }}
{{- end }}

{{- define "updater.hasAdmissionPolicy" -}}
{{- $served := semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- include "topology-agent.switch" (list .Values.topologyUpdater.admissionPolicy.enable $served) }}
{{- end }}

{{/* Naming an absent RuntimeClass would leave GPU nodes with no agent. `helm template` sees no cluster, and cannot tell. */}}
{{- define "updater.lacksRuntimeClass" -}}
{{- with .Values.topologyUpdater.nvml }}
{{- if and (eq .mode "runtime") .runtimeClassName (lookup "v1" "Namespace" "" "kube-system") }}
{{- if not (lookup "node.k8s.io/v1" "RuntimeClass" "" .runtimeClassName) }}true{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "updater.socket" -}}
{{- with .Values.topologyUpdater }}
{{- .kubeletPodResourcesSockPath | default (printf "%s/pod-resources/kubelet.sock" .kubeletRootDir) | clean }}
{{- end }}
{{- end }}

{{/* The user's affinity, narrowed to the nodes with the GPU label or to those without. Takes (dict "root" "gpu"). */}}
{{- define "updater.affinity" -}}
{{- $updater := .root.Values.topologyUpdater }}
{{- $affinity := deepCopy ($updater.affinity | default dict) }}
{{- if ne $updater.nvml.mode "none" }}
{{- $label := $updater.nvml.nodeLabel }}
{{- $side := dict "key" $label.key "operator" (ternary "Exists" "DoesNotExist" .gpu) }}
{{- if $label.values }}
{{- $side = dict "key" $label.key "operator" (ternary "In" "NotIn" .gpu) "values" $label.values }}
{{- end }}
{{- $node := $affinity.nodeAffinity | default dict }}
{{- $terms := ($node.requiredDuringSchedulingIgnoredDuringExecution | default dict).nodeSelectorTerms | default (list dict) }}
{{- /* Terms are alternatives, so each one needs the condition. */}}
{{- range $terms }}
{{- $_ := set . "matchExpressions" (append (.matchExpressions | default list) $side) }}
{{- end }}
{{- $_ := set $node "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms) }}
{{- $_ := set $affinity "nodeAffinity" $node }}
{{- end }}
{{- with $affinity }}{{ toYaml . }}{{ end }}
{{- end }}

{{/* The container's security context. Takes (dict "root" "nvml"), the second being this DaemonSet's mode. */}}
{{- define "updater.securityContext" -}}
{{- $updater := .root.Values.topologyUpdater }}
{{- $context := deepCopy ($updater.securityContext | default dict) }}
{{- with $updater.seLinuxOptions }}
{{- $_ := set $context "seLinuxOptions" . }}
{{- end }}
{{- if eq .nvml "driverRoot" }}
{{- /* Mounting /dev/nvidia* is not enough: without a runtime's help, only privilege opens the device cgroup. */}}
{{- $context = set (omit $context "allowPrivilegeEscalation" "capabilities") "privileged" true }}
{{- else if and (eq .nvml "runtime") $updater.nvml.addSysAdmin }}
{{- $capabilities := $context.capabilities | default dict }}
{{- $_ := set $capabilities "add" (append ($capabilities.add | default list) "SYS_ADMIN") }}
{{- $_ := set $context "capabilities" $capabilities }}
{{- end }}
{{- toYaml $context }}
{{- end }}

{{/* Takes (list PATH TIMINGS). Older NFD values name a gRPC probe, which the agent does not serve. */}}
{{- define "updater.probe" -}}
httpGet:
  path: {{ first . }}
  port: http
{{- with omit (last . | default dict) "grpc" "httpGet" }}
{{ toYaml . }}
{{- end }}
{{- end }}
