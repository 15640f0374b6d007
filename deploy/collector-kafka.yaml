# Laid over collector.yaml, this sends the spans through Kafka instead of HTTP.
#   otelcol-contrib --config collector.yaml --config collector-kafka.yaml

exporters:
  # Out of the pipeline, but the Collector still checks that it has an endpoint.
  otlp_http/writewatch:
    endpoint: http://unused.invalid
  kafka/writewatch:
    brokers: ["${env:KAFKA_BROKER}"]
    traces:
      topic: ${env:KAFKA_TOPIC:-writewatch.spans}
      encoding: ${env:KAFKA_ENCODING:-otlp_proto}
    partition_traces_by_id: true
    producer:
      required_acks: -1 # All in-sync replicas.
      compression: lz4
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
        min_size: 100000
        # Under the broker's default limit of 1 MB. Halve it for otlp_json, as this counts protobuf bytes.
        max_size: 900000

service:
  pipelines:
    traces/writewatch:
      exporters: [kafka/writewatch]
