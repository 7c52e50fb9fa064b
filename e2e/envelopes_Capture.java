import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Objects;
import java.util.Properties;

/** Runs Debezium with the settings given as name=value, and prints each record as topic, key and value, between tabs. */
public class Capture {
    public static void main(String[] settings) {
        var properties = new Properties();
        for (var setting : settings) {
            var parts = setting.split("=", 2);
            properties.setProperty(parts[0], parts[1]);
        }
        var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        DebeziumEngine.create(Json.class)
            .using(properties)
            .using((success, message, error) -> {
                System.err.println(message);
                Runtime.getRuntime().halt(1);
            })
            .notifying(record -> out.println(
                record.destination() + "\t" + Objects.toString(record.key(), "") + "\t" + Objects.toString(record.value(), "")))
            .build()
            .run();
    }
}
