{{- $workers := .Values.workers }}
{{- range $before := ternary list (list true false) (not (empty ($workers.autoscaling).enabled)) }}
---
# Partitions are drained before their pods go, and added once their pods are there. A Job that Helm gave up on ends as
# soon as a later one starts, so that the two never pull against each other.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "petrimesh.metadata" (list $ (ternary "drain" "scale" $before)) | nindent 2 }}
  annotations:
    {{- /* Argo CD renders every sync as an install, and would run pre-upgrade before there is a NATS. */}}
    {{- $pre := ternary "pre-upgrade,pre-rollback" "pre-rollback" $.Release.IsUpgrade }}
    helm.sh/hook: {{ ternary $pre "post-install,post-upgrade,post-rollback" $before }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  # Status 2 is wrong input, or a later Job. Another try would only take the net back from that one.
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes: {operator: In, values: [2]}
  template:
    metadata:
      labels: {{- include "petrimesh.component" (list $ "scale") | nindent 8 }}
    spec:
      {{- include "petrimesh.pod" (list $ $workers) | nindent 6 }}
      {{- include "petrimesh.volumes" (list $ $workers.volumes) | nindent 6 }}
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
        - name: scale
          {{- include "petrimesh.container" $ | nindent 10 }}
          {{- include "petrimesh.mounts" (list $ $workers.volumeMounts) | nindent 10 }}
          args:
            {{- include "petrimesh.scaleArgs" $ | nindent 12 }}
            {{- if $before }}
            - --only-remove
            {{- end }}
          env: {{- include "petrimesh.netEnv" $ | trim | nindent 12 }}
          envFrom: {{ toJson $workers.envFrom }}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
{{- end }}
