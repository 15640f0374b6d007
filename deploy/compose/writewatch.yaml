host: 0.0.0.0
grpcPort: 4317
publicUrl: http://localhost:4319
dataDir: /var/lib/writewatch
storeUrl: postgres://postgres:${POSTGRES_PASSWORD}@postgres/writewatch
rules: /etc/writewatch/rules
sources:
  - name: app
    url: postgres://postgres:${POSTGRES_PASSWORD}@postgres/app
kafka:
  brokers: [kafka:9092]
auth:
  tokens:
    - { name: admin, role: admin, token: "${ADMIN_TOKEN}" }
