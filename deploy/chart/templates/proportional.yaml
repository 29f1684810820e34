{{- /* One `bellows proportional` for each entry of the value `proportional`, with rights on its own objects only. */ -}}
{{- range $key, $entry := .Values.proportional }}
{{- $at := printf "proportional.%s" $key }}
{{- $known := list "target" "namespace" "linear" "ladder" "nodeLabels" "extraArgs" "priorityClassName" "resources" }}
{{- range keys $entry }}
{{- if not (has . $known) }}{{ fail (printf "%s.%s is unknown; the fields are %s" $at . (join ", " $known)) }}{{ end }}
{{- end }}
{{- if eq (empty $entry.linear) (empty $entry.ladder) }}
{{- fail (printf "%s needs exactly one of linear and ladder" $at) }}
{{- end }}
{{- $target := required (printf "%s.target is missing; write it as deployment/NAME" $at) $entry.target }}
{{- $target = kindIs "slice" $target | ternary $target (list $target) | join "," | lower | nospace }}
{{- $name := printf "%s-proportional-%s" $.Release.Name $key }}
{{- $namespace := $entry.namespace | default $.Release.Namespace }}
{{- $labels := dict "app.kubernetes.io/name" "bellows-proportional" "app.kubernetes.io/instance" $name }}
{{- $own := dict "name" $name "namespace" $.Release.Namespace | toJson }}
{{- $beside := dict "name" $name "namespace" $namespace | toJson }}
{{- $global := dict "name" (printf "%s-%s" $.Release.Namespace $name) }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $name "namespace" $.Release.Namespace) | toJson }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ $own }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ toJson $global }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ toJson $global }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $global.name }}}
subjects: {{ $subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ $beside }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ quote $name }}], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
{{- range splitList "," $target }}
{{- if not (regexMatch "^(deployment|replicaset|statefulset|replicationcontroller)/[a-z0-9][-.a-z0-9]*$" .) }}
{{- fail (printf "%s.target has %q; write deployment/NAME, replicaset/NAME, statefulset/NAME or replicationcontroller/NAME" $at .) }}
{{- end }}
{{- $group := eq (dir .) "replicationcontroller" | ternary "" "apps" | quote }}
  - {apiGroups: [{{ $group }}], resources: [{{ dir . }}s], resourceNames: [{{ base . | quote }}], verbs: [list, watch]}
  - {apiGroups: [{{ $group }}], resources: [{{ dir . }}s/scale], resourceNames: [{{ base . | quote }}], verbs: [get, update]}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ $beside }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects: {{ $subjects }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ $beside }}
data:
  {{ empty $entry.linear | ternary "ladder" "linear" }}: {{ $entry.linear | default $entry.ladder | toJson | toJson }}
---
{{- $args := list (print "--namespace=" $namespace) (print "--configmap=" $name) (print "--target=" $target) }}
{{- with $entry.nodeLabels }}
{{- if not (kindIs "string" .) }}{{ fail (printf "%s.nodeLabels is not text; write it as key=value,key=value" $at) }}{{ end }}
{{- $args = append $args (print "--nodelabels=" .) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{ $own }}
spec:
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      labels: {{ toJson $labels }}
    spec:
      serviceAccountName: {{ quote $name }}
      priorityClassName: {{ $entry.priorityClassName | default "" | quote }}
      nodeSelector: {{ toJson $.Values.nodeSelector }}
      tolerations: {{ toJson $.Values.tolerations }}
      containers:
        - name: proportional
          image: {{ quote $.Values.image }}
          command: [bellows, proportional]
          args: {{ concat $args ($entry.extraArgs | default list) | toJson }}
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}}
          readinessProbe: {httpGet: {path: /healthz, port: metrics}}
          resources: {{ $entry.resources | default (dict "requests" (dict "cpu" "10m" "memory" "20Mi")) | toJson }}
          securityContext: {{ (first ($.Files.Get "files/operator.yaml" | fromYaml).spec.template.spec.containers).securityContext | toJson }}
{{- end }}
