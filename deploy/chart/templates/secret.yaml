{{- if not .Values.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (printf "%s-secrets" (include "petrimesh.name" .))).data | default dict }}
apiVersion: v1
kind: Secret
metadata: {{- include "petrimesh.metadata" (list . "secrets") | nindent 2 }}
data:
  {{- range concat (list "read-token" "write-token" "admin-token") (ternary (list "nats-password") list (empty (.Values.postgres).urlSecret)) }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
