// Publishes with Kafka's own producer, whose framing of compressed batches other clients do not share.
// Arguments: broker, topic, then a file of messages, one a line, for each codec. The file's name is the codec's.
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

public class Produce {
  public static void main(String[] args) throws Exception {
    for (int index = 2; index < args.length; index++) {
      var file = Path.of(args[index]);
      Map<String, Object> settings = Map.of(
          "bootstrap.servers", args[0],
          "compression.type", file.getFileName().toString(),
          "batch.size", 1 << 20,
          "linger.ms", 60_000,
          "max.request.size", 1 << 27,
          "buffer.memory", 1 << 27);
      try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
        var sent = Files.lines(file).map(line -> producer.send(new ProducerRecord<>(args[1], 0, null, line))).toList();
        producer.flush();
        for (var result : sent) result.get();
      }
    }
  }
}
