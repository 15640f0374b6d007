apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "writewatch.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "writewatch.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "writewatch.selector" . | nindent 8 }}
      annotations:
        checksum/settings: {{ include "writewatch.settings" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "writewatch.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: 60
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "writewatch.selector" . | nindent 14 }}
      containers:
        - name: writewatch
          {{- include "writewatch.container" . | nindent 10 }}
          args: [serve, --config, /etc/writewatch/settings/writewatch.yaml]
          envFrom:
            - secretRef: { name: {{ .Values.existingSecret | quote }} }
          ports:
            - { name: http, containerPort: 4318 }
            {{- if .Values.service.grpcPort }}
            - { name: grpc, containerPort: 4317 }
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 90
          # Liveness leaves the store out: a restart does not mend an outage.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Keeps answering until the Service has dropped this pod.
            preStop:
              exec: { command: [sleep, "5"] }
          volumeMounts:
            - { name: settings, mountPath: /etc/writewatch/settings, readOnly: true }
            - { name: data, mountPath: /var/lib/writewatch }
            - { name: tmp, mountPath: /tmp }
            {{- if .Values.rules.configMaps }}
            - { name: rules, mountPath: /etc/writewatch/rules, readOnly: true }
            {{- end }}
            {{- if .Values.canary.packVolume }}
            - { name: pack, mountPath: /etc/writewatch/pack, readOnly: true }
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: settings
          configMap: { name: {{ include "writewatch.name" . }} }
        - { name: data, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        {{- with .Values.rules.configMaps }}
        - name: rules
          projected:
            sources:
              {{- range . }}
              - configMap: { name: {{ quote . }} }
              {{- end }}
        {{- end }}
        {{- with .Values.canary.packVolume }}
        - {{ merge (dict "name" "pack") . | toJson }}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
