{{- if and .Values.topologyUpdater.enable .Values.topologyUpdater.createCRDs }}
{{- $crd := .Files.Get "files/noderesourcetopologies.yaml" | fromYaml }}
{{- /* Helm refuses to install over another tool's object, so a CRD that is not this release's is left alone. */}}
{{- $found := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $release := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found }}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $found }}
{{- if or (not $found) (and (eq $release .Release.Name) (eq $namespace .Release.Namespace)) }}
{{- /* Deleting a CRD deletes every object of its kind, whoever wrote it. */}}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
{{- $_ := set $crd.metadata.annotations "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- $_ := set $crd.metadata.annotations "kustomize.toolkit.fluxcd.io/prune" "disabled" }}
{{- toYaml $crd }}
{{- end }}
{{- end }}
