{{/* What every component of the chart shares. */}}

{{- define "topology-agent.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Short enough to leave room for a component's suffix. */}}
{{- define "topology-agent.fullname" -}}
{{- $name := include "topology-agent.name" . }}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- .Values.fullnameOverride | default $joined | trunc 47 | trimSuffix "-" }}
{{- end }}

{{- define "topology-agent.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{/* A component adds app.kubernetes.io/component to these. */}}
{{- define "topology-agent.selectorLabels" -}}
app.kubernetes.io/name: {{ include "topology-agent.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "topology-agent.labels" -}}
{{ include "topology-agent.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "topology-agent.image" -}}
{{- with .Values.image }}
{{- if hasSuffix "/node-feature-discovery" .repository }}
{{- fail (printf "image.repository is NFD's image, %s; fix: set image.repository and image.tag to your build of topology-agent" .repository) }}
{{- end }}
{{- .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}

{{/* "true" or nothing, for (list VALUE FALLBACK), where a VALUE of null leaves it to the FALLBACK. */}}
{{- define "topology-agent.switch" -}}
{{- if ternary (first .) (last .) (kindIs "bool" (first .)) }}true{{ end }}
{{- end }}
