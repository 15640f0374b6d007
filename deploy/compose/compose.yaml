# A whole stack on one machine: the monitor, Postgres for its store and for an example application, Kafka, a Collector.
# Agents send OTLP to the Collector on port 4318. The console is on port 4319. See docs/deploy.md.
name: writewatch

x-monitor: &monitor
  build: { context: ../.., dockerfile: deploy/Dockerfile }
  image: writewatch
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  environment:
    WRITEWATCH_CONFIG: /etc/writewatch/writewatch.yaml
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD, to letters and digits}
    ADMIN_TOKEN: ${ADMIN_TOKEN:?set ADMIN_TOKEN, to 16 characters or more}
  volumes:
    - ./writewatch.yaml:/etc/writewatch/writewatch.yaml:ro
    - ${RULES:-../../rules/demo}:/etc/writewatch/rules:ro
    - monitor:/var/lib/writewatch

services:
  monitor:
    <<: *monitor
    restart: unless-stopped
    stop_grace_period: 45s
    ports: ["127.0.0.1:4319:4318", "127.0.0.1:4320:4317"]
    depends_on:
      setup: { condition: service_completed_successfully }
      kafka: { condition: service_started }
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:4318/readyz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
      start_period: 60s

  # Run it again after creating tables: docker compose run --rm setup
  setup:
    <<: *monitor
    command: [setup, --apply]
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, wal_level=logical, -c, max_slot_wal_keep_size=4GB]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
      POSTGRES_DB: app
    configs:
      - { source: store, target: /docker-entrypoint-initdb.d/store.sql }
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 2s
      retries: 30

  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_NUM_PARTITIONS: 6
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]

  collector:
    image: otel/opentelemetry-collector-contrib:${COLLECTOR_VERSION:-latest}
    restart: unless-stopped
    command: [--config, /etc/otelcol/collector.yaml, --config, /etc/otelcol/collector-kafka.yaml]
    # A new volume belongs to root, and the image has no shell to hand it over.
    user: "0"
    cap_drop: [ALL]
    environment:
      KAFKA_BROKER: kafka:9092
      COLLECTOR_GRPC_ADDRESS: 0.0.0.0:4317
      COLLECTOR_HTTP_ADDRESS: 0.0.0.0:4318
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    volumes:
      - ../collector.yaml:/etc/otelcol/collector.yaml:ro
      - ../collector-kafka.yaml:/etc/otelcol/collector-kafka.yaml:ro
      - collector:/var/lib/otelcol
    depends_on: [kafka]

configs:
  store:
    content: CREATE DATABASE writewatch;

volumes:
  monitor: {}
  postgres: {}
  kafka: {}
  collector: {}
