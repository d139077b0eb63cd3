{{/* The parts of a container that runs the petrimesh command. */}}

{{- define "petrimesh.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{ include "petrimesh.confined" . }}
{{- end }}

{{- define "petrimesh.postgresEnv" -}}
{{- $postgres := .Values.postgres }}
- name: PETRIMESH_POSTGRES
  valueFrom:
    secretKeyRef: {name: {{ $postgres.urlSecret | quote }}, key: {{ $postgres.urlKey | default "url" | quote }}}
{{- with $postgres.listenUrlKey }}
- name: PETRIMESH_POSTGRES_LISTEN
  valueFrom:
    secretKeyRef: {name: {{ $postgres.urlSecret | quote }}, key: {{ quote . }}}
{{- end }}
- {name: PETRIMESH_POSTGRES_WAIT, value: 2m}
{{- end }}

{{- define "petrimesh.natsEnv" -}}
{{- $nats := .Values.nats.external -}}
{{- if include "petrimesh.ownNats" . }}
- name: NATS_PASSWORD
  valueFrom:
    secretKeyRef: {name: {{ include "petrimesh.secret" . }}, key: nats-password}
- name: PETRIMESH_NATS
  value: nats://petrimesh:$(NATS_PASSWORD)@{{ include "petrimesh.name" . }}-nats:4222
{{- else if $nats.urlSecret }}
- name: PETRIMESH_NATS
  valueFrom:
    secretKeyRef: {name: {{ $nats.urlSecret | quote }}, key: url}
{{- else }}
- name: PETRIMESH_NATS
  value: {{ include "petrimesh.literal" $nats.url }}
{{- end }}
{{- if $nats.credsSecret }}
- {name: PETRIMESH_NATS_CREDS, value: /etc/petrimesh/creds/nats.creds}
{{- end }}
{{- if $nats.caSecret }}
- {name: PETRIMESH_NATS_CA, value: /etc/petrimesh/ca/ca.crt}
{{- end }}
- {name: PETRIMESH_NATS_WAIT, value: 2m}
{{- end }}

{{- define "petrimesh.env" -}}
{{- include (ternary "petrimesh.natsEnv" "petrimesh.postgresEnv" (empty (.Values.postgres).urlSecret)) . }}
- {name: PETRIMESH_HOST, value: {{ .Values.bindAddress | quote }}}
- {name: PETRIMESH_LOG_LEVEL, value: {{ .Values.logLevel }}}
{{- $limits := list }}
{{- range $name, $value := .Values.net.limits }}
{{- $limits = append $limits (printf "%s=%s" $name (toJson $value | trimAll "\"")) }}
{{- end }}
- {name: PETRIMESH_LIMIT, value: {{ join "\n" $limits | quote }}}
{{- end }}

{{/* For a container that loads the net. */}}
{{- define "petrimesh.netEnv" -}}
{{- include "petrimesh.env" . }}
{{- $set := list }}
{{- range $name, $value := .Values.net.set }}
{{- $set = append $set (printf "%s=%s" $name (toJson $value)) }}
{{- end }}
- {name: PETRIMESH_SET, value: {{ include "petrimesh.literal" (join "\n" $set) }}}
{{- with .Values.net.export }}
- {name: PETRIMESH_NET, value: {{ include "petrimesh.literal" . }}}
{{- end }}
{{- range .Values.workers.env }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* The command that brings the net to the values' partitions. */}}
{{- define "petrimesh.scaleArgs" -}}
{{- $dedicated := dict }}
{{- range $partition, $own := .Values.workers.dedicated }}
{{- $_ := set $dedicated $partition $own.keys }}
{{- end -}}
- scale
- {{ include "petrimesh.literal" .Values.net.file }}
- --partitions={{ int .Values.workers.partitions }}
- {{ include "petrimesh.literal" (printf "--dedicated=%s" (toJson $dedicated)) }}
{{- end }}

{{/* Takes (list RESOURCES ENV). By itself Node's heap takes half of the limit, and stops growing with it at a few GiB. */}}
{{- define "petrimesh.heap" -}}
{{- $heap := include "petrimesh.heapMiB" (first . | default dict) }}
{{- range last . }}{{ if eq .name "NODE_OPTIONS" }}{{ $heap = "" }}{{ end }}{{ end }}
{{- with $heap }}- {name: NODE_OPTIONS, value: --max-old-space-size={{ . }}}{{ end }}
{{- end }}

{{/* These two take (list $ MORE). */}}
{{- define "petrimesh.volumes" -}}
{{- $all := last . }}
{{- range $kind := list "creds" "ca" }}
{{- with get (first $).Values.nats.external (printf "%sSecret" $kind) }}
{{- $all = append $all (dict "name" (printf "nats-%s" $kind) "secret" (dict "secretName" .)) }}
{{- end }}
{{- end }}
{{- with ((first $).Values.postgres).caSecret }}
{{- $all = append $all (dict "name" "postgres-ca" "secret" (dict "secretName" .)) }}
{{- end -}}
volumes: {{ toJson $all }}
{{- end }}

{{- define "petrimesh.mounts" -}}
{{- $all := last . }}
{{- range $kind := list "creds" "ca" }}
{{- if get (first $).Values.nats.external (printf "%sSecret" $kind) }}
{{- $all = append $all (dict "name" (printf "nats-%s" $kind) "mountPath" (printf "/etc/petrimesh/%s" $kind) "readOnly" true) }}
{{- end }}
{{- end }}
{{- if ((first $).Values.postgres).caSecret }}
{{- $all = append $all (dict "name" "postgres-ca" "mountPath" "/etc/petrimesh/ca" "readOnly" true) }}
{{- end -}}
volumeMounts: {{ toJson $all }}
{{- end }}
