{{- $name := include "petrimesh.name" . }}
{{- $workers := .Values.workers }}
{{- $auto := $workers.autoscaling }}
{{- if ($auto).enabled }}
{{- if lt (int $auto.maxPartitions) (int $workers.partitions) }}{{ fail "workers.autoscaling.maxPartitions is below workers.partitions. Raise it." }}{{ end }}
{{- /* Each step moves keys, so it takes one pod at a time down, and waits before the next. */}}
{{- $up := dict "stabilizationWindowSeconds" $auto.upSeconds "policies" (list (dict "type" "Percent" "value" 100 "periodSeconds" $auto.upSeconds)) }}
{{- $down := dict "stabilizationWindowSeconds" $auto.downSeconds "policies" (list (dict "type" "Pods" "value" 1 "periodSeconds" $auto.downSeconds)) }}
{{- $behavior := dict "scaleUp" $up "scaleDown" $down }}
{{- $target := dict "apiVersion" "apps/v1" "kind" "StatefulSet" "name" (printf "%s-worker" $name) }}
{{- if $auto.backlog.place }}
{{- if $auto.metrics }}{{ fail "KEDA makes its own HorizontalPodAutoscaler. Give workers.autoscaling.metrics or backlog.place, and not both." }}{{ end }}
{{- $labels := printf "namespace=%q,service=%q,place=%s,state=\"available\"" .Release.Namespace (printf "%s-gateway" $name) (toJson $auto.backlog.place) }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "petrimesh.metadata" (list . "worker") | nindent 2 }}
spec:
  scaleTargetRef: {{ toJson $target }}
  minReplicaCount: {{ int $workers.partitions }}
  maxReplicaCount: {{ int $auto.maxPartitions }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior: {{ toJson $behavior }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "Give workers.autoscaling.backlog.prometheusUrl, from which KEDA reads the backlog." $auto.backlog.prometheusUrl | quote }}
        # Every gateway reports the same counts, so each partition's is taken once.
        query: {{ printf "sum(max by (net, partition) (petrimesh_tokens{%s}))" $labels | toJson }}
        threshold: {{ int $auto.backlog.tokensPerPartition | quote }}
        # No answer must not look like no backlog.
        ignoreNullValues: "false"
    {{- with $auto.cpuPercent }}
    - {type: cpu, metricType: Utilization, metadata: {value: {{ int . | quote }}}}
    {{- end }}
{{- else }}
{{- $metrics := $auto.metrics }}
{{- with $auto.cpuPercent }}
{{- $metrics = append $metrics (dict "type" "Resource" "resource" (dict "name" "cpu" "target" (dict "type" "Utilization" "averageUtilization" .))) }}
{{- end }}
{{- if not $metrics }}{{ fail "Autoscaling has nothing to measure. Give workers.autoscaling.cpuPercent, metrics or backlog.place." }}{{ end }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "petrimesh.metadata" (list . "worker") | nindent 2 }}
spec:
  scaleTargetRef: {{ toJson $target }}
  minReplicas: {{ int $workers.partitions }}
  maxReplicas: {{ int $auto.maxPartitions }}
  metrics: {{ toJson $metrics }}
  behavior: {{ toJson $behavior }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "petrimesh.metadata" (list . "scaler") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "petrimesh.metadata" (list . "scaler") | nindent 2 }}
rules:
  - {apiGroups: [apps], resources: [statefulsets/scale], resourceNames: [{{ $name }}-worker], verbs: [get]}
  - {apiGroups: [apps], resources: [statefulsets/scale], resourceNames: [{{ $name }}-standby], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "petrimesh.metadata" (list . "scaler") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-scaler}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-scaler, namespace: {{ .Release.Namespace | quote }}}
---
# A worker cannot tell a restart from a removal. This pod reads how many there are meant to be, and adds and drains partitions to match.
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "petrimesh.metadata" (list . "scaler") | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "petrimesh.component" (list . "scaler") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "petrimesh.component" (list . "scaler") | nindent 8 }}
    spec:
      {{- include "petrimesh.pod" (list . (merge (dict "serviceAccountName" (printf "%s-scaler" $name)) (pick $workers "nodeSelector" "tolerations"))) | nindent 6 }}
      {{- include "petrimesh.volumes" (list . $workers.volumes) | nindent 6 }}
      terminationGracePeriodSeconds: 1
      containers:
        - name: scaler
          {{- include "petrimesh.container" . | nindent 10 }}
          {{- include "petrimesh.mounts" (list . $workers.volumeMounts) | nindent 10 }}
          args:
            {{- include "petrimesh.scaleArgs" . | nindent 12 }}
            - --follow={{ $name }}-worker
            {{- if $workers.standbys }}
            - --standbys={{ $name }}-standby
            {{- end }}
            - --service-account
            - /var/run/secrets/kubernetes.io/serviceaccount
          env: {{- include "petrimesh.netEnv" . | trim | nindent 12 }}
          envFrom: {{ toJson $workers.envFrom }}
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: 1Gi}
{{- end }}
