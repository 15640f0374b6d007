# An OpenTelemetry Collector (contrib distribution) that hands every span to Writewatch over HTTP.
#   otelcol-contrib --config collector.yaml

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_GRPC_ADDRESS:-127.0.0.1:4317}
      http:
        endpoint: ${env:COLLECTOR_HTTP_ADDRESS:-127.0.0.1:4318}

processors:
  # Refuses with an error that senders retry. It drops nothing that it has accepted.
  memory_limiter:
    check_interval: 1s
    limit_mib: 400

extensions:
  file_storage:
    # Holds spans unredacted until they are delivered. Put it on a volume.
    directory: ${env:COLLECTOR_QUEUE_DIR:-/var/lib/otelcol/queue}
    create_directory: true
    fsync: true

exporters:
  otlp_http/writewatch:
    endpoint: ${env:WRITEWATCH_URL}
    headers:
      authorization: Bearer ${env:WRITEWATCH_TOKEN:-}
    retry_on_failure:
      initial_interval: 1s
      max_interval: 10s
      max_elapsed_time: 0s # Never gives up.
    sending_queue:
      storage: file_storage
      sizer: bytes
      queue_size: 1073741824
      batch:
        sizer: bytes
        flush_timeout: 100ms
        min_size: 500000
        max_size: 4000000

service:
  extensions: [file_storage]
  pipelines:
    # No sampler, filter or attribute limit belongs here: a run with a span missing can never pass.
    # To sample for another backend, give it a pipeline of its own on the same receiver.
    traces/writewatch:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/writewatch]
