{{- define "fabric.name" -}}
{{ include "topology-agent.fullname" . }}-fabric
{{- end }}

{{- define "fabric.account" -}}
{{ .Values.fabric.serviceAccount.name | default (include "fabric.name" .) }}
{{- end }}

{{- define "fabric.labels" -}}
{{ include "topology-agent.labels" . }}
app.kubernetes.io/component: fabric
{{- end }}

{{- $fabric := .Values.fabric }}
{{- if $fabric.enable }}
{{- $namespace := include "topology-agent.namespace" . }}
{{- $files := dict }}
{{- range $name, $text := pick $fabric "ibnetdiscover" "model" }}
{{- if $text }}
{{- $_ := set $files $name $text }}
{{- end }}
{{- end }}
{{- $volumes := $fabric.extraVolumes | default list }}
{{- $mounts := $fabric.extraVolumeMounts | default list }}
{{- if $files }}
{{- /* Mounted whole, with no checksum on the pod: the controller reads a changed file by itself. */}}
{{- $volumes = append $volumes (dict "name" "sources" "configMap" (dict "name" (include "fabric.name" .))) }}
{{- $mounts = append $mounts (dict "name" "sources" "mountPath" "/etc/topology-agent/fabric" "readOnly" true) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "fabric.name" . }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "fabric.labels" . | nindent 4 }}
data:
  {{- toYaml $files | nindent 2 }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "fabric.name" . }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "fabric.labels" . | nindent 4 }}
spec:
  {{- /* There is no leader election, so two must not overlap. */}}
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "topology-agent.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: fabric
  template:
    metadata:
      labels:
        {{- merge (include "fabric.labels" . | fromYaml) ($fabric.labels | default dict) | toYaml | nindent 8 }}
      {{- with $fabric.annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "fabric.account" . | quote }}
      enableServiceLinks: false
      {{- $optional := dict "securityContext" $fabric.podSecurityContext "volumes" $volumes }}
      {{- range $key, $value := merge $optional (pick .Values "imagePullSecrets" "priorityClassName") (pick $fabric "affinity" "nodeSelector" "tolerations") }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: fabric
          image: {{ include "topology-agent.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [topology-agent, fabric, run]
          args:
            - --port={{ $fabric.port }}
            - {{ ternary "--cleanup" "--no-cleanup" $fabric.cleanup.enable }}
            - --cleanup-limit={{ int $fabric.cleanup.limit }}
            {{- $labelling := $fabric.nodeLabels.enable }}
            {{- if $labelling }}
            - --node-labels
            {{- end }}
            {{- range $flag, $values := dict
              "cleanup-grace" (list $fabric.cleanup.grace)
              "domain-label" $fabric.domainLabels
              "exclude-adapter" $fabric.excludeAdapters
              "instance" (list (printf "%s.%s" .Release.Name .Release.Namespace))
              "log-format" (list $fabric.logFormat)
              "names" (list $fabric.names)
              "nfd-namespace" (list $fabric.nfdNamespace)
              "node-selector" (list $fabric.publishedNodes)
              "tier-label" $fabric.tierLabels
              "write-domain-label" (list (and $labelling $fabric.nodeLabels.domain))
              "write-tier-label" (ternary $fabric.nodeLabels.tiers list $labelling)
            }}
            {{- range compact ($values | default list) }}
            - {{ printf "--%s=%s" $flag . | quote }}
            {{- end }}
            {{- end }}
            {{- range $name, $_ := $files }}
            - --{{ $name }}=/etc/topology-agent/fabric/{{ $name }}
            {{- end }}
            {{- with $fabric.extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: {{ $fabric.port }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            initialDelaySeconds: 2
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          {{- range $key, $value := set (pick $fabric "resources" "securityContext") "volumeMounts" $mounts }}
          {{- if $value }}
          {{- dict $key $value | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
{{- end }}
