{{- /* The objects are in files/, where kustomize reads them too. This puts the values into them. */ -}}
{{- if .Values.operator }}
{{- $namespace := printf "namespace: %q" .Release.Namespace }}
{{- $secret := .Values.certificateSecret | default "bellows-operator-certificate" }}
{{- $openshift := eq .Values.cloudProvider "openshift" }}
{{- if not (or $openshift (eq .Values.cloudProvider "clusterapi")) }}
{{- fail "cloudProvider must be openshift or clusterapi" }}
{{- end }}
{{- if and $openshift (ne .Release.Namespace "openshift-machine-api") }}
{{- fail "on OpenShift, install with --namespace openshift-machine-api, where the MachineSets are" }}
{{- end }}

{{- range list "autoscaler-roles" "operator-roles" "network-policy" }}
---
{{ $.Files.Get (printf "files/%s.yaml" .) | replace "namespace: bellows" $namespace }}
{{- end }}

{{- $operator := .Files.Get "files/operator.yaml" | replace "namespace: bellows" $namespace | fromYaml }}
{{- $pod := $operator.spec.template.spec }}
{{- $container := first $pod.containers }}
{{- $words := list }}
{{- range .Values.extraArgs }}{{ $words = append $words (replace "'" "'\\''" . | squote) }}{{ end }}
{{- $variables := list
      (dict "name" "WATCH_NAMESPACE" "value" (ternary .Release.Namespace "" $openshift))
      (dict "name" "CLUSTER_AUTOSCALER_IMAGE" "value" .Values.image)
      (dict "name" "CLUSTER_AUTOSCALER_CLOUD_PROVIDER" "value" .Values.cloudProvider)
      (dict "name" "CLUSTER_AUTOSCALER_EXTRA_ARGS" "value" (join " " $words)) }}
{{- $_ := set $container "env" (concat $container.env $variables) }}
{{- $_ := set $container "image" .Values.image }}
{{- $_ := set $container "resources" .Values.resources }}
{{- $_ := set (first $pod.volumes) "secret" (dict "secretName" $secret) }}
{{- $_ := set $pod "nodeSelector" .Values.nodeSelector }}
{{- $_ := set $pod "tolerations" .Values.tolerations }}
{{- $_ := set $operator.spec "replicas" .Values.replicas }}
---
{{ toYaml $operator }}

{{- $service := .Files.Get "files/service.yaml" | replace "namespace: bellows" $namespace | fromYaml }}
{{- if and $openshift (not .Values.certificateSecret) }}
{{- $_ := set $service.metadata "annotations" (dict "service.beta.openshift.io/serving-cert-secret-name" $secret) }}
{{- end }}
---
{{ toYaml $service }}

{{- if not (or $openshift .Values.certificateSecret) }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $secret).data }}
{{- if not $data }}
{{- $host := printf "bellows-operator.%s.svc" .Release.Namespace }}
{{- $authority := genCA "bellows-operator" 3650 }}
{{- $pair := genSignedCert "bellows-operator-webhooks" nil (list $host) 3650 $authority }}
{{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata: {name: {{ $secret }}, {{ $namespace }}}
data: {{ toJson $data }}
{{- end }}

{{- if .Values.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: bellows-dashboard, {{ $namespace }}, labels: {grafana_dashboard: "1"}}
data:
  bellows.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}
