apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "writewatch.metadata" . | nindent 2 }}
data:
  writewatch.yaml: |
    {{- include "writewatch.settings" . | nindent 4 }}
