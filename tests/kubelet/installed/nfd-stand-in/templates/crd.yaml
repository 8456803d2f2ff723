{{- if and .Values.topologyUpdater.enable .Values.topologyUpdater.createCRDs }}
{{ .Values.crd }}
{{- end }}
