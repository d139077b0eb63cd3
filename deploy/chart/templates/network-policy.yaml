{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
# Nothing reaches a pod but what the next ones allow. A node's probes always do.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "petrimesh.metadata" (list . "closed") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "petrimesh.selector" . | nindent 6 }}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "petrimesh.metadata" (list . "gateway") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "petrimesh.component" (list . "gateway") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7400}]
      {{- with $policy.gatewayFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- if include "petrimesh.ownNats" . }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "petrimesh.metadata" (list . "nats") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "petrimesh.component" (list . "nats") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 4222}]
      from:
        # Of any release in the namespace, since nets that are linked share a NATS.
        - podSelector:
            matchLabels: {app.kubernetes.io/name: petrimesh}
    - ports: [{port: 6222}]
      from:
        - podSelector:
            matchLabels: {{- include "petrimesh.component" (list . "nats") | nindent 14 }}
{{- end }}
{{- with $policy.workerEgress }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "petrimesh.metadata" (list $ "worker") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "petrimesh.component" (list $ "worker") | nindent 6 }}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if ($.Values.postgres).urlSecret }}
    - ports:
        {{- range $.Values.postgres.ports | default (list 5432) }}
        - port: {{ int . }}
        {{- end }}
    {{- else }}
    - ports: [{port: 4222}]
    {{- end }}
      {{- if include "petrimesh.ownNats" $ }}
      to:
        - podSelector:
            matchLabels: {{- include "petrimesh.component" (list $ "nats") | nindent 14 }}
      {{- end }}
    {{- range . }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
