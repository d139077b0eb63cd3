{{- /* Makes nothing. It refuses values that leave in doubt where the net is kept. */}}
{{- $postgres := .Values.postgres | default dict }}
{{- range $key := list "urlSecret" "urlKey" "listenUrlKey" "caSecret" }}
{{- /* Not in the schema, whose error would quote the password. */}}
{{- if not (regexMatch "^[\\w.-]*$" (get $postgres $key)) }}
{{- fail (printf "postgres.%s must be a name. Keep the URL in a Secret, and give the names of that Secret and its key." $key) }}
{{- end }}
{{- end }}
{{- if $postgres.urlSecret }}
{{- range $key, $value := .Values.nats.external }}
{{- if $value }}{{ fail (printf "A net is kept in one store. Give postgres.urlSecret or nats.external.%s, and not both." $key) }}{{ end }}
{{- end }}
{{- else }}
{{- range $key := list "listenUrlKey" "caSecret" }}
{{- if get $postgres $key }}{{ fail (printf "postgres.%s needs postgres.urlSecret. Give that too, or leave both out to use NATS." $key) }}{{ end }}
{{- end }}
{{- end }}

{{- $other := ternary "PETRIMESH_POSTGRES" "PETRIMESH_NATS" (empty $postgres.urlSecret) }}
{{- range .Values.workers.env }}
{{- if eq .name $other }}
{{- fail (printf "workers.env sets %s, but the release uses the other store. Take it out: postgres.urlSecret chooses the store for all pods." $other) }}
{{- end }}
{{- end }}
{{- with (lookup "apps/v1" "Deployment" .Release.Namespace (printf "%s-gateway" (include "petrimesh.name" .))).spec }}
{{- range (first .template.spec.containers).env }}
{{- if eq .name $other }}
{{- fail "This upgrade would change between NATS and PostgreSQL, and leave the net's tokens behind. Keep postgres.urlSecret as it was, or back up, uninstall, restore and install." }}
{{- end }}
{{- end }}
{{- end }}
