// Debezium's embedded engine, reading a WAL backlog to records with parsed before and after images.
// For each slot that is named on standard input, it prints the changes a second from its first batch to its last.
import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.util.Properties;
import java.util.Scanner;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.connect.data.Struct;

public class Drain {
  private int seen;
  private int seenAtStart;
  private long startNanos;

  public static void main(String[] args) throws Exception {
    for (var slots = new Scanner(System.in); slots.hasNextLine(); ) {
      System.out.println(new Drain().rate(args[0], args[1], slots.nextLine(), Integer.parseInt(args[2])));
    }
  }

  private double rate(String port, String publication, String slot, int changes) throws Exception {
    var settings = new Properties();
    settings.put("name", slot);
    settings.put("topic.prefix", slot);
    settings.put("connector.class", "io.debezium.connector.postgresql.PostgresConnector");
    settings.put("offset.storage", "org.apache.kafka.connect.storage.MemoryOffsetBackingStore");
    settings.put("database.hostname", "127.0.0.1");
    settings.put("database.port", port);
    settings.put("database.user", "postgres");
    settings.put("database.dbname", "postgres");
    settings.put("plugin.name", "pgoutput");
    settings.put("slot.name", slot);
    settings.put("publication.name", publication);
    settings.put("publication.autocreate.mode", "disabled");
    settings.put("snapshot.mode", "no_data");
    // All in its favour: larger batches and a shorter poll than by default, and no records for the markers.
    settings.put("max.batch.size", "8192");
    settings.put("max.queue.size", "32768");
    settings.put("poll.interval.ms", "10");
    settings.put("message.prefix.exclude.list", ".*");

    var rate = new CompletableFuture<Double>();
    try (var engine = DebeziumEngine.create(Connect.class)
        .using(settings)
        .using((success, message, error) -> rate.completeExceptionally(new Exception(message, error)))
        .notifying((events, committer) -> {
          for (var event : events) {
            var change = (Struct) event.value().value();
            if (change.schema().field("after") != null && change.getStruct("after") != null) seen++;
          }
          if (seenAtStart == 0) {
            seenAtStart = seen;
            startNanos = System.nanoTime();
          }
          if (seen >= changes) rate.complete((seen - seenAtStart) * 1e9 / (System.nanoTime() - startNanos));
          committer.markBatchFinished();
        })
        .build()) {
      new Thread(engine).start();
      return rate.get();
    }
  }
}
