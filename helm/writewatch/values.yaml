image:
  # Build it with deploy/Dockerfile, and push it to a registry of your own.
  repository: writewatch
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A Secret that you make. Each of its keys becomes an environment variable, which `settings` can name.
# The default settings need STORE_URL, AUDIT_KEY, ADMIN_TOKEN, INGEST_TOKEN and METRICS_TOKEN.
existingSecret: writewatch

# The settings file, as in docs/settings.md. The chart sets host, port, dataDir, storeUrl and the folders it mounts.
settings:
  audit:
    key: ${AUDIT_KEY}
  auth:
    tokens:
      - { name: admin, role: admin, token: "${ADMIN_TOKEN}" }
      - { name: agents, role: ingest, token: "${INGEST_TOKEN}" }
      - { name: prometheus, role: viewer, token: "${METRICS_TOKEN}" }

rules:
  # ConfigMaps whose keys are rule files. Running pods pick up an edit.
  configMaps: []

canary:
  # The volume that holds the pack, such as `persistentVolumeClaim: { claimName: thinkingbox-pack }`.
  # The canary also needs an empty database in settings.sources, with `canary: true`.
  packVolume: {}

migrations:
  # Migrates the store in a hook, so that a failed migration stops the upgrade before any pod is replaced.
  job: true

replicaCount: 2

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 6
  targetCPUUtilizationPercentage: 70

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

resources:
  requests: { cpu: 500m, memory: 512Mi }
  limits: { memory: 2Gi }

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  seccompProfile: { type: RuntimeDefault }

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }

service:
  type: ClusterIP
  port: 4318
  # A port such as 4317 turns on OTLP/gRPC. The Ingress does not carry it.
  grpcPort: null

ingress:
  enabled: false
  className: ""
  annotations: {}
  host: ""
  tlsSecretName: ""

networkPolicy:
  enabled: false
  # Peers that may connect. With none, only pods of this namespace may.
  from: []
  # Egress rules for the store, the sources, Kafka and the receivers. With none, egress is not limited.
  egress: []

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
  # The key of existingSecret that holds a viewer's token.
  tokenKey: METRICS_TOKEN

extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
