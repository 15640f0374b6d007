{{- define "writewatch.name" -}}
{{- ternary .Release.Name (printf "%s-writewatch" .Release.Name) (contains "writewatch" .Release.Name) | trunc 54 | trimSuffix "-" -}}
{{- end -}}

{{- define "writewatch.labels" -}}
app.kubernetes.io/name: writewatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* The monitor's pods, and not the migration's. */}}
{{- define "writewatch.selector" -}}
app.kubernetes.io/name: writewatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: monitor
{{- end -}}

{{- define "writewatch.metadata" -}}
name: {{ include "writewatch.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "writewatch.labels" . | nindent 2 }}
{{- end -}}

{{- define "writewatch.settings" -}}
{{- $own := dict "host" "0.0.0.0" "port" 4318 "dataDir" "/var/lib/writewatch" -}}
{{- if .Values.service.grpcPort }}{{ $_ := set $own "grpcPort" 4317 }}{{ end -}}
{{- if .Values.rules.configMaps }}{{ $_ := set $own "rules" "/etc/writewatch/rules" }}{{ end -}}
{{- if .Values.canary.packVolume -}}
{{- $_ := set $own "canary" (dict "pack" "/etc/writewatch/pack") -}}
{{- $scratch := false -}}
{{- range .Values.settings.sources }}{{ if .canary }}{{ $scratch = true }}{{ end }}{{ end -}}
{{- if not $scratch -}}
{{- fail "canary.packVolume needs a scratch database that every pod can see: add one to settings.sources, with `canary: true`" -}}
{{- end -}}
{{- end -}}
{{- if .Values.ingress.enabled -}}
{{- $scheme := ternary "http" "https" (empty .Values.ingress.tlsSecretName) -}}
{{- $_ := set $own "publicUrl" (printf "%s://%s" $scheme .Values.ingress.host) -}}
{{- end -}}
{{- mergeOverwrite $own (deepCopy .Values.settings) | toYaml -}}
{{- end -}}

{{/* What the monitor's pods and the migration's have in common. */}}
{{- define "writewatch.pod" -}}
automountServiceAccountToken: false
{{- /* A Service named writewatch would otherwise set WRITEWATCH_PORT to a URL. */}}
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
affinity: {{ toJson .Values.affinity }}
{{- end -}}

{{- define "writewatch.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{ toJson .Values.securityContext }}
resources: {{ toJson .Values.resources }}
env:
  - name: WRITEWATCH_STORE_URL
    valueFrom:
      secretKeyRef: { name: {{ .Values.existingSecret | quote }}, key: STORE_URL }
  {{- range .Values.extraEnv }}
  - {{ toJson . }}
  {{- end }}
{{- end -}}
