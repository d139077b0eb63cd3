{{- $name := include "petrimesh.name" . }}
{{- $gateway := .Values.gateway }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "petrimesh.metadata" (list . "gateway") | nindent 2 }}
spec:
  {{- if not $gateway.autoscaling.enabled }}
  replicas: {{ $gateway.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{- include "petrimesh.component" (list . "gateway") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "petrimesh.component" (list . "gateway") | nindent 8 }}
      annotations: {{ toJson $gateway.podAnnotations }}
    spec:
      {{- include "petrimesh.pod" (list . $gateway) | nindent 6 }}
      {{- include "petrimesh.apart" (list . "gateway") | nindent 6 }}
      {{- include "petrimesh.volumes" (list . (list (dict "name" "backups" "emptyDir" dict))) | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $gateway.lingerSeconds 10 }}
      containers:
        - name: gateway
          {{- include "petrimesh.container" . | nindent 10 }}
          {{- include "petrimesh.mounts" (list . (list (dict "name" "backups" "mountPath" "/var/lib/petrimesh"))) | nindent 10 }}
          args: [gateway, --port=7400]
          env:
            # A backup copies the tokens of disk places there.
            - {name: SQLITE_TMPDIR, value: /var/lib/petrimesh}
            {{- include "petrimesh.env" . | trim | nindent 12 }}
            {{- include "petrimesh.heap" (list $gateway.resources list) | nindent 12 }}
            {{- range list "read" "write" "admin" }}
            - name: PETRIMESH_{{ upper . }}_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ include "petrimesh.secret" $ }}, key: {{ . }}-token}
            {{- end }}
          ports:
            - {name: http, containerPort: 7400}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep: {seconds: {{ $gateway.lingerSeconds }}}
          resources: {{ toJson $gateway.resources }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "petrimesh.metadata" (list . "gateway") | nindent 2 }}
    app.kubernetes.io/component: gateway
spec:
  selector: {{- include "petrimesh.component" (list . "gateway") | nindent 4 }}
  ports:
    - {name: http, port: 7400, targetPort: http}
{{- with $gateway.autoscaling }}
{{- if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "petrimesh.metadata" (list $ "gateway") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}-gateway}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .cpuPercent }}}
{{- end }}
{{- end }}
{{- with $gateway.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "petrimesh.metadata" (list $ "gateway") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $name }}-gateway, port: {name: http}}
{{- end }}
{{- end }}
