{{- $updater := .Values.topologyUpdater }}
{{- if $updater.enable }}
{{- $socket := include "updater.socket" . }}
{{- /* The agent refuses an empty config file, but not an empty drop-in. So a file that may be empty is the first of those. */}}
{{- $mayBeEmpty := and $updater.kubeletConfigPath (eq $updater.kubeletConfigPathType "FileOrCreate") }}
{{- $configFile := ternary "/host-var/kubelet-config.d/config.conf" "/host-var/kubelet-config" (not (empty $mayBeEmpty)) }}
{{- range $gpu := ternary (list false) (list false true) (eq $updater.nvml.mode "none") }}
{{- $nvml := ternary $updater.nvml.mode "none" $gpu }}
{{- $nodes := dict "topology-agent/nodes" (ternary "gpu" "default" $gpu) }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "updater.name" $ }}{{ if $gpu }}-gpu{{ end }}
  namespace: {{ include "topology-agent.namespace" $ | quote }}
  labels:
    {{- include "updater.labels" $ | nindent 4 }}
  {{- with $updater.daemonsetAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- if not (kindIs "invalid" $updater.revisionHistoryLimit) }}
  revisionHistoryLimit: {{ $updater.revisionHistoryLimit }}
  {{- end }}
  {{- with $updater.updateStrategy }}
  updateStrategy:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "updater.selectorLabels" $ | nindent 6 }}
      {{- toYaml $nodes | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "updater.labels" $ | fromYaml) $nodes ($updater.labels | default dict) (dict "role" "topology-updater") | toYaml | nindent 8 }}
      {{- $annotations := deepCopy ($updater.annotations | default dict) }}
      {{- with $updater.config }}
      {{- $_ := set $annotations "checksum/config" (toYaml . | sha256sum) }}
      {{- end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "updater.account" $ | quote }}
      enableServiceLinks: false
      {{- if and (eq $nvml "runtime") $updater.nvml.runtimeClassName (not (include "updater.lacksRuntimeClass" $)) }}
      runtimeClassName: {{ $updater.nvml.runtimeClassName | quote }}
      {{- end }}
      {{- if kindIs "bool" $updater.hostUsers }}
      hostUsers: {{ $updater.hostUsers }}
      {{- end }}
      {{- $optional := dict
        "affinity" (include "updater.affinity" (dict "root" $ "gpu" $gpu) | fromYaml)
        "imagePullSecrets" $.Values.imagePullSecrets
        "priorityClassName" $.Values.priorityClassName
        "securityContext" $updater.podSecurityContext
      }}
      {{- range $key, $value := merge $optional (pick $updater "dnsPolicy" "hostNetwork" "initContainers" "nodeSelector" "tolerations") }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: topology-updater
          image: {{ include "topology-agent.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [topology-agent, run]
          args:
            - --port={{ $updater.port }}
            - {{ printf "--podresources-socket=/host-var/lib/kubelet/pod-resources/%s" (base $socket) | quote }}
            - --pods-fingerprint={{ $updater.podSetFingerprint }}
            {{- range $flag, $value := dict
              "configz-service-account" (include "updater.configzAccount" $)
              "cpu-manager-policy" $updater.cpuManagerPolicy
              "kubelet-config-dir" (and (or $updater.kubeletConfigDir $mayBeEmpty) "/host-var/kubelet-config.d")
              "kubelet-config-uri" (and $updater.kubeletConfigPath (not $mayBeEmpty) (printf "file://%s" $configFile))
              "log-format" $updater.logFormat
              "memory-manager-policy" $updater.memoryManagerPolicy
              "nvidia-driver-root" (and (eq $nvml "driverRoot") "/driver-root")
              "omit-unmanaged" $updater.omitUnmanaged
              "scheduler-cache-resync" $updater.schedulerCacheResync
              "scheduler-informer" $updater.schedulerInformer
              "sleep-interval" $updater.updateInterval
              "topology-manager-policy" $updater.topologyManagerPolicy
              "topology-manager-scope" $updater.topologyManagerScope
              "watch-namespace" $updater.watchNamespace
            }}
            {{- if $value }}
            - {{ printf "--%s=%v" $flag $value | quote }}
            {{- end }}
            {{- end }}
            {{- with $updater.extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: NODE_ADDRESS
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
            {{- if eq $nvml "runtime" }}
            - name: NVIDIA_VISIBLE_DEVICES
              value: all
            - name: NVIDIA_DRIVER_CAPABILITIES
              value: utility
            {{- end }}
            {{- with $updater.extraEnvs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: {{ $updater.port }}
          livenessProbe:
            {{- include "updater.probe" (list "/healthz" $updater.livenessProbe) | nindent 12 }}
          readinessProbe:
            {{- include "updater.probe" (list "/readyz" $updater.readinessProbe) | nindent 12 }}
          resources:
            {{- toYaml ($updater.resources | default dict) | nindent 12 }}
          securityContext:
            {{- include "updater.securityContext" (dict "root" $ "nvml" $nvml) | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: host-sys, mountPath: /host-sys, readOnly: true}
            - {name: pod-resources, mountPath: /host-var/lib/kubelet/pod-resources, readOnly: true}
            {{- if $updater.kubeletConfigPath }}
            - {name: kubelet-config, mountPath: {{ $configFile }}, readOnly: true}
            {{- end }}
            {{- if $updater.kubeletConfigDir }}
            - {name: kubelet-config-dir, mountPath: /host-var/kubelet-config.d/drop-ins, readOnly: true}
            {{- end }}
            {{- if $updater.config }}
            - {name: config, mountPath: /etc/kubernetes/node-feature-discovery, readOnly: true}
            {{- end }}
            {{- if eq $nvml "driverRoot" }}
            {{- /* A driver container mounts its root there, perhaps after this pod has started. */}}
            - {name: driver-root, mountPath: /driver-root, readOnly: true, mountPropagation: HostToContainer}
            {{- end }}
            {{- with $updater.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: host-sys
          hostPath: {path: /sys, type: Directory}
        {{- /* The folder, because each kubelet restart replaces the socket. */}}
        - name: pod-resources
          hostPath: {path: {{ dir $socket | quote }}, type: Directory}
        {{- with $updater.kubeletConfigPath }}
        - name: kubelet-config
          hostPath: {path: {{ quote . }}, type: {{ $updater.kubeletConfigPathType }}}
        {{- end }}
        {{- with $updater.kubeletConfigDir }}
        - name: kubelet-config-dir
          hostPath: {path: {{ quote . }}, type: {{ $updater.kubeletConfigDirType }}}
        {{- end }}
        {{- if $updater.config }}
        - name: config
          configMap:
            name: {{ include "updater.name" $ }}
        {{- end }}
        {{- if eq $nvml "driverRoot" }}
        - name: driver-root
          hostPath: {path: {{ quote $updater.nvml.driverRoot }}, type: DirectoryOrCreate}
        {{- end }}
        {{- with $updater.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
