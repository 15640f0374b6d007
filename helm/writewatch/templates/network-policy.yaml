{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "writewatch.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "writewatch.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    - from: {{ .Values.networkPolicy.from | default (list (dict "podSelector" dict)) | toJson }}
      ports: [{ port: http }{{ if .Values.service.grpcPort }}, { port: grpc }{{ end }}]
  {{- with .Values.networkPolicy.egress }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- range . }}
    - {{ toJson . }}
    {{- end }}
  {{- end }}
{{- end }}
