{{- if .Values.migrations.job }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "writewatch.name" . }}-migrate
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "writewatch.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "writewatch.labels" . | nindent 8 }}
        app.kubernetes.io/component: migration
    spec:
      {{- include "writewatch.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: migrate
          {{- include "writewatch.container" . | nindent 10 }}
          args: [migrate]
          volumeMounts: {{ toJson .Values.extraVolumeMounts }}
      volumes: {{ toJson .Values.extraVolumes }}
{{- end }}
