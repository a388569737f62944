import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.json.JSONObject;

/** Answers a posted picture with its label. Runs model.onnx, or a digit model's model.photo.onnx, as its card says. */
public class Service {
    private static final int MAX_BYTES = 32 << 20;

    private final OrtEnvironment environment = OrtEnvironment.getEnvironment();
    private final OrtSession session;
    private final JSONObject card;
    final Preprocessing preprocessing;

    Service(String file) throws OrtException {
        session = environment.createSession(file);
        card = new JSONObject(session.getMetadata().getCustomMetadataValue("edgecnn").orElseThrow(
                () -> new IllegalArgumentException(file + " has no model card. Give a file from edgecnn export.")));
        var method = card.getString("preprocessing");
        if (!List.of("resize", "crop", "pad").contains(method)) {
            throw new IllegalArgumentException(file + " leaves '" + method + "' to the app. Use model.photo.onnx.");
        }
        var shape = card.getJSONArray("input_shape");
        preprocessing = new Preprocessing(method, shape.getInt(0), shape.getInt(1), shape.getInt(2));
    }

    /** `label` is the best guess, even where `unsure`. It is null for a blank picture. */
    JSONObject classify(byte[] file) throws IOException, OrtException {
        var pixels = ByteBuffer.wrap(preprocessing.prepare(file));
        long[] shape = {1, preprocessing.height(), preprocessing.width(), preprocessing.channels()};
        try (var image = OnnxTensor.createTensor(environment, pixels, shape, OnnxJavaType.UINT8);
                var result = session.run(Map.of("image", image))) {
            float[] scores = ((float[][]) result.get(0).getValue())[0];
            int best = IntStream.range(0, scores.length).reduce(0, (a, b) -> scores[b] > scores[a] ? b : a);
            boolean blank = card.optString("front_end").equals("ink")
                    && IntStream.range(0, scores.length).allMatch(i -> scores[i] == scores[0]);
            return new JSONObject()
                    .put("label", blank ? JSONObject.NULL : card.getJSONArray("labels").getString(best))
                    .put("confidence", blank ? 0 : scores[best])
                    .put("unsure", blank || scores[best] < card.optDouble("unsure_below", 0));
        }
    }

    private void answer(HttpExchange exchange) throws IOException {
        try {
            byte[] file = exchange.getRequestBody().readNBytes(MAX_BYTES + 1);
            if (file.length > MAX_BYTES) throw new IOException("Post a picture of up to 32 MiB.");
            send(exchange, 200, classify(file));
        } catch (IOException | OrtException | RuntimeException error) {
            send(exchange, error instanceof IOException ? 400 : 500, new JSONObject().put("error", error.getMessage()));
        }
    }

    private static void send(HttpExchange exchange, int status, JSONObject answer) throws IOException {
        try (exchange) {
            byte[] body = (answer + "\n").getBytes(StandardCharsets.UTF_8);
            exchange.getResponseHeaders().set("Content-Type", "application/json");
            exchange.sendResponseHeaders(status, body.length);
            exchange.getResponseBody().write(body);
        }
    }

    public static void main(String[] arguments) throws IOException, OrtException {
        if (arguments.length != 2) throw new IllegalArgumentException("Give a model file and a port.");
        var service = new Service(arguments[0]);
        var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[1])), 0);
        server.createContext("/predict", service::answer);
        // Threads can share a session.
        server.setExecutor(Executors.newFixedThreadPool(Runtime.getRuntime().availableProcessors()));
        server.start();
        System.out.println("Post a picture to http://127.0.0.1:" + server.getAddress().getPort() + "/predict");
    }
}
