import android.content.res.AssetManager
import android.graphics.BitmapFactory
import android.net.Uri
import java.io.File
import java.nio.ByteBuffer
import java.util.HexFormat
import java.util.zip.ZipEntry
import java.util.zip.ZipOutputStream
import org.json.JSONObject
import org.junit.Rule
import org.junit.Test
import org.junit.rules.TemporaryFolder
import org.junit.runner.RunWith
import org.robolectric.RobolectricTestRunner
import org.robolectric.RuntimeEnvironment
import org.robolectric.annotation.ClassName
import org.robolectric.annotation.Config
import org.robolectric.annotation.GraphicsMode
import org.robolectric.annotation.Implementation
import org.robolectric.annotation.Implements

/**
 * Each folder in `-Djobs` holds model.tflite and pictures/. Each picture's answer and input pixels go to answers/,
 * which edgecnn's tests compare with the runtime's. A picture named `frame-90.png` is given as a camera's frame that
 * needs that turn.
 */
@RunWith(RobolectricTestRunner::class)
@GraphicsMode(GraphicsMode.Mode.NATIVE)
@Config(sdk = [35], shadows = [LiteRtInPython::class], instrumentedPackages = ["org.tensorflow.lite"])
class PictureClassifierTest {
    @get:Rule val temporary = TemporaryFolder()
    private val context = RuntimeEnvironment.getApplication()

    @Test
    fun classifiesEveryPicture() {
        for (job in File(checkNotNull(System.getProperty("jobs")) { "Give -Djobs=FOLDER." }).listFiles()!!) {
            val answers = job.resolve("answers").apply { mkdir() }
            addAsset(context.assets, job.name, job.resolve("model.tflite"))
            PictureClassifier(context, job.name).use { classifier ->
                for (picture in job.resolve("pictures").listFiles()!!) {
                    val (label, confidence, unsure) = classify(classifier, picture)
                    val answer = mapOf("label" to label, "confidence" to confidence, "unsure" to unsure)
                    answers.resolve("${picture.name}.json").writeText(JSONObject(answer).toString())
                    answers.resolve("${picture.name}.pixels").writeBytes(LiteRtInPython.pixels)
                }
            }
        }
    }

    private fun classify(classifier: PictureClassifier, picture: File): Prediction {
        if (!picture.name.startsWith("frame-")) return classifier.classify(Uri.fromFile(picture))
        val degrees = picture.nameWithoutExtension.removePrefix("frame-").toInt()
        return classifier.classify(BitmapFactory.decodeFile(picture.path), degrees)
    }

    private fun addAsset(assets: AssetManager, name: String, file: File) {
        val apk = temporary.newFile("$name.apk")
        ZipOutputStream(apk.outputStream()).use {
            it.putNextEntry(ZipEntry("assets/$name"))
            it.write(file.readBytes())
        }
        assets.addAssetPath(apk.path)
    }
}

/** The interpreter's native library is built for Android alone, so LiteRT's Python package runs the file. */
@Implements(className = "org.tensorflow.lite.NativeInterpreterWrapper")
class LiteRtInPython {
    private val model = File.createTempFile("model", ".tflite")
    private lateinit var python: Process

    @Implementation
    fun __constructor__(content: ByteBuffer, @ClassName("org.tensorflow.lite.InterpreterImpl\$Options") options: Any?) {
        model.writeBytes(bytesOf(content))
        python = ProcessBuilder(System.getProperty("python"), "test/litert.py", model.path).start()
    }

    @Implementation
    fun run(inputs: Array<Any>, outputs: Map<Int, Any>) {
        pixels = bytesOf(inputs.single() as ByteBuffer)
        python.outputWriter().apply { appendLine(HexFormat.of().formatHex(pixels)) }.flush()
        val line = python.inputReader().readLine() ?: error(python.errorReader().readText())
        line.split(" ").map(String::toFloat).toFloatArray().copyInto((outputs[0] as Array<*>).single() as FloatArray)
    }

    @Implementation
    fun close() {
        python.destroy()
        model.delete()
    }

    private fun bytesOf(buffer: ByteBuffer) = ByteArray(buffer.remaining()).also { buffer.get(it) }

    companion object {
        var pixels = ByteArray(0)
    }
}
