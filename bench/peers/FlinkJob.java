import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.functions.ScalarFunction;

/** Runs a SELECT over a file of ticks several times in one JVM, printing a line of JSON for each run. */
public class FlinkJob {
  /** Counts results on their way to the sink, which discards them. One task calls it. */
  public static class Counted extends ScalarFunction {
    static long rows;

    public String eval(String symbol) {
      rows++;
      return symbol;
    }

    @Override
    public boolean isDeterministic() {
      return false;
    }
  }

  public static void main(String[] args) throws Exception {
    String select = args[0];
    String file = args[1];
    int runs = Integer.parseInt(args[2]);

    TableEnvironment tables = TableEnvironment.create(
        EnvironmentSettings.newInstance().inStreamingMode().withConfiguration(configuration()).build());
    tables.createTemporarySystemFunction("counted", Counted.class);
    tables.executeSql("CREATE TABLE ticks (ts BIGINT, symbol STRING, price DOUBLE, volume DOUBLE,"
        + " event_time AS TO_TIMESTAMP_LTZ(ts, 3), WATERMARK FOR event_time AS event_time)"
        + " WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '" + file + "')");
    tables.executeSql("CREATE TABLE results (symbol STRING, a DOUBLE, b DOUBLE) WITH ('connector' = 'blackhole')");

    var system = (OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
    for (int run = 0; run < runs; run++) {
      Counted.rows = 0;
      long start = System.nanoTime();
      long cpuBefore = system.getProcessCpuTime();
      tables.executeSql("INSERT INTO results SELECT counted(symbol), a, b FROM (" + select + ")").await();
      System.out.println("{\"wallMs\":" + (System.nanoTime() - start) / 1_000_000
          + ",\"cpuMs\":" + (system.getProcessCpuTime() - cpuBefore) / 1_000_000
          + ",\"rows\":" + Counted.rows + "}");
    }
    System.exit(0);
  }

  private static Configuration configuration() {
    Configuration settings = new Configuration();
    settings.setString("parallelism.default", "1");
    settings.setString("pipeline.object-reuse", "true");
    settings.setString("table.local-time-zone", "UTC");
    List.of("jobmanager.bind-host", "jobmanager.rpc.address", "rest.address", "rest.bind-address",
        "taskmanager.bind-host", "taskmanager.host").forEach(key -> settings.setString(key, "127.0.0.1"));
    return settings;
  }
}
