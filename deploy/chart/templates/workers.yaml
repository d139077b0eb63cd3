{{- $name := include "petrimesh.name" . }}
{{- $workers := .Values.workers }}
{{- $sets := list (dict "suffix" "worker" "replicas" $workers.partitions) }}
{{- if $workers.standbys }}
{{- $sets = append $sets (dict "suffix" "standby" "replicas" $workers.partitions) }}
{{- end }}
{{- range $partition, $own := $workers.dedicated }}
{{- $sets = append $sets (dict "suffix" (printf "dedicated-%s" $partition) "replicas" (ternary 2 1 $workers.standbys) "partition" $partition "resources" $own.resources) }}
{{- end }}
# Not in the pods' own spec, so that a change of the count restarts none of them.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "petrimesh.metadata" (list . "partitions") | nindent 2 }}
data:
  first: {{ range $i := until (int $workers.partitions) }}{{ if $i }},{{ end }}p{{ add1 $i }}{{ end }}
{{- range $sets }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "petrimesh.metadata" (list $ .suffix) | nindent 2 }}
spec:
  {{- if or .partition (not ($workers.autoscaling).enabled) }}
  replicas: {{ .replicas }}
  {{- else }}
  {{- /* The count is the autoscaler's. To leave out one that Helm has set before would take the set back to one pod. */}}
  {{- with (lookup "apps/v1" "StatefulSet" $.Release.Namespace (printf "%s-%s" $name .suffix)).spec }}
  replicas: {{ .replicas }}
  {{- end }}
  {{- end }}
  ordinals: {start: 1}
  # Nothing connects to a worker, so there is no such Service.
  serviceName: {{ $name }}-worker
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "petrimesh.component" (list $ "worker") | nindent 6 }}
      petrimesh/set: {{ .suffix }}
  template:
    metadata:
      labels:
        {{- include "petrimesh.component" (list $ "worker") | nindent 8 }}
        petrimesh/set: {{ .suffix }}
      annotations: {{ toJson $workers.podAnnotations }}
    spec:
      {{- include "petrimesh.pod" (list $ $workers) | nindent 6 }}
      {{- include "petrimesh.apart" (list $ "worker" (ternary "petrimesh/set" "apps.kubernetes.io/pod-index" (hasKey . "partition"))) | nindent 6 }}
      {{- include "petrimesh.volumes" (list $ (concat $workers.volumes (ternary list (list (dict "name" "petrimesh-disk" "emptyDir" dict)) (not (empty $workers.disk.size))))) | nindent 6 }}
      # So that the pod's pause process reaps what an effect's children leave behind, which Node as process 1 would not.
      shareProcessNamespace: true
      # After its effects, a worker commits and gives up its lease.
      terminationGracePeriodSeconds: {{ add $workers.graceSeconds 15 }}
      containers:
        - name: worker
          {{- include "petrimesh.container" $ | nindent 10 }}
          {{- include "petrimesh.mounts" (list $ (append $workers.volumeMounts (dict "name" "petrimesh-disk" "mountPath" "/var/lib/petrimesh"))) | nindent 10 }}
          args:
            - worker
            - {{ include "petrimesh.literal" $.Values.net.file }}
            - --health-port=7401
            - --grace={{ int $workers.graceSeconds }}s
            - --lease={{ int $workers.leaseSeconds }}s
            {{- if .partition }}
            - --partition={{ .partition }}
            - --dedicated
            {{- else }}
            - --partition=p$(POD_INDEX)
            - --partitions=$(FIRST_PARTITIONS)
            {{- end }}
          env:
            - {name: PETRIMESH_DISK_DIR, value: /var/lib/petrimesh}
            - name: POD_INDEX
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
            - name: FIRST_PARTITIONS
              valueFrom:
                configMapKeyRef: {name: {{ $name }}-partitions, key: first}
            {{- include "petrimesh.heap" (list (.resources | default $workers.resources) $workers.env) | nindent 12 }}
            {{- include "petrimesh.netEnv" $ | trim | nindent 12 }}
          envFrom: {{ toJson $workers.envFrom }}
          ports:
            - {name: health, containerPort: 7401}
          startupProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: {{ int $workers.startupSeconds }}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          # A minute, so that only an event loop that has stopped is killed, and not one that is busy.
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ .resources | default $workers.resources | toJson }}
  {{- with $workers.disk.size }}
  # The claims hold only copies, which a new worker rebuilds from the store.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  volumeClaimTemplates:
    - metadata: {name: petrimesh-disk}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $workers.disk.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote . }}}
  {{- end }}
{{- end }}
