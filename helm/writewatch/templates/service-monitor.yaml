{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "writewatch.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  # Gives job="writewatch", which the shipped alert rules expect.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: writewatch
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  endpoints:
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
      authorization:
        credentials: { name: {{ .Values.existingSecret | quote }}, key: {{ .Values.serviceMonitor.tokenKey | quote }} }
{{- end }}
