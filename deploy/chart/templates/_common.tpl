{{/* Short enough that a StatefulSet's revision label, with the longest suffix, stays within 63 characters. */}}
{{- define "petrimesh.name" -}}
{{- if gt (len .Release.Name) 25 }}{{ fail "The release's name may have 25 characters. Choose a shorter one." }}{{ end -}}
{{- if not (regexMatch "^[a-z][^.]*$" .Release.Name) }}{{ fail "The release's name goes into Services' names. Begin it with a letter, and use no dot." }}{{ end -}}
{{- .Release.Name -}}
{{- end }}

{{- define "petrimesh.selector" -}}
app.kubernetes.io/name: petrimesh
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "petrimesh.component" -}}
{{ include "petrimesh.selector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ SUFFIX), and ends among the labels. */}}
{{- define "petrimesh.metadata" -}}
{{- $root := first . -}}
name: {{ include "petrimesh.name" $root }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "petrimesh.selector" $root | nindent 2 }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  helm.sh/chart: {{ $root.Chart.Name }}-{{ $root.Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "petrimesh.secret" -}}
{{ .Values.existingSecret | default (printf "%s-secrets" (include "petrimesh.name" .)) | quote }}
{{- end }}

{{- define "petrimesh.ownNats" -}}
{{ if not (or (.Values.postgres).urlSecret .Values.nats.external.url .Values.nats.external.urlSecret) }}true{{ end }}
{{- end }}

{{/* Kubernetes would expand $(NAME) in users' text. */}}
{{- define "petrimesh.literal" -}}
{{ . | replace "$" "$$" | toJson }}
{{- end }}

{{/* What every pod has, within the restricted level. Takes (list $ VALUES). */}}
{{- define "petrimesh.pod" -}}
{{- $own := last . -}}
# A Service named petrimesh would otherwise set PETRIMESH_PORT.
enableServiceLinks: false
{{- with $own.serviceAccountName }}
serviceAccountName: {{ . | quote }}
{{- else }}
automountServiceAccountToken: false
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ (first .).Values.image.pullSecrets | toJson }}
nodeSelector: {{ $own.nodeSelector | toJson }}
tolerations: {{ $own.tolerations | toJson }}
{{- end }}

{{- define "petrimesh.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes a container's resources. Gives three quarters of its memory limit in MiB, or nothing. */}}
{{- define "petrimesh.heapMiB" -}}
{{- $limit := (.limits | default dict).memory | toString }}
{{- $unit := regexFind "[MGT]i?$" $limit }}
{{- with get (dict "M" 0.9536 "Mi" 1 "G" 953.6 "Gi" 1024 "T" 953674 "Ti" 1048576) $unit }}
{{- mulf (trimSuffix $unit $limit) . 0.75 | int }}
{{- end }}
{{- end }}

{{/* Takes (list $ COMPONENT [LABEL]). Pods that agree on that label prefer different nodes. */}}
{{- define "petrimesh.apart" -}}
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {{- include "petrimesh.component" (slice . 0 2) | nindent 14 }}
          {{- if gt (len .) 2 }}
          matchLabelKeys: [{{ last . }}]
          {{- end }}
{{- end }}
