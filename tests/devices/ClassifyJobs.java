import java.io.File;
import java.nio.file.Files;

/** For the Java service, what examples/android/test/PictureClassifierTest.kt is for the app. */
public class ClassifyJobs {
    public static void main(String[] arguments) throws Exception {
        for (var job : new File(System.getProperty("jobs")).listFiles()) {
            var service = new Service(new File(job, "model.onnx").getPath());
            var answers = Files.createDirectory(job.toPath().resolve("answers"));
            for (var picture : new File(job, "pictures").listFiles()) {
                byte[] file = Files.readAllBytes(picture.toPath());
                Files.writeString(answers.resolve(picture.getName() + ".json"), service.classify(file).toString());
                Files.write(answers.resolve(picture.getName() + ".pixels"), service.preprocessing.prepare(file));
            }
        }
    }
}
