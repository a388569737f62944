// Copy this file into an app for API level 28 or later, and the model into src/main/assets.
// Gradle: implementation("com.google.ai.edge.litert:litert:2.1.5")
import android.content.Context
import android.graphics.Bitmap
import android.graphics.Color
import android.graphics.ImageDecoder
import android.graphics.Matrix
import android.net.Uri
import java.nio.ByteBuffer
import java.nio.ByteOrder
import kotlin.math.abs
import kotlin.math.floor
import kotlin.math.max
import kotlin.math.min
import kotlin.math.round
import kotlin.math.roundToInt
import org.json.JSONObject
import org.tensorflow.lite.Interpreter

/** `label` is the best guess, even where `unsure`. It is null for a blank picture. */
data class Prediction(val label: String?, val confidence: Float, val unsure: Boolean)

/**
 * Runs model.tflite, or a digit model's model.photo.tflite, as the card inside the file says.
 * Use it from one thread at a time, and not the main one.
 */
class PictureClassifier(private val context: Context, asset: String = "model.tflite") : AutoCloseable {
    private val content = context.assets.open(asset).use { it.readBytes() }
    private val card = readCard(content)
    private val height = card.getJSONArray("input_shape").getInt(0)
    private val width = card.getJSONArray("input_shape").getInt(1)
    private val channels = card.getJSONArray("input_shape").getInt(2)
    private val preprocessing = card.getString("preprocessing").also {
        require(it in setOf("resize", "crop", "pad")) { "$asset leaves '$it' to the app. Use model.photo.tflite." }
    }
    private val interpreter = Interpreter(directBuffer(content))
    val labels: List<String> = card.getJSONArray("labels").let { array -> List(array.length()) { array.getString(it) } }

    /** A file from the photo picker or from `TakePicture`. The decoder turns it upright. */
    fun classify(file: Uri): Prediction {
        val source = ImageDecoder.createSource(context.contentResolver, file)
        val picture = ImageDecoder.decodeBitmap(source) { decoder, info, _ ->
            decoder.setAllocator(ImageDecoder.ALLOCATOR_SOFTWARE)
            // Only a JPEG is averaged, and only by 2, 4 or 8. Any other sample size skips pixels.
            val spare = min(info.size.width, info.size.height) / maxOf(256, 2 * width, 2 * height)
            if (info.mimeType == "image/jpeg") decoder.setTargetSampleSize(spare.coerceIn(1, 8).takeHighestOneBit())
        }
        return classify(picture)
    }

    /** For a frame from CameraX: `classify(frame.toBitmap(), frame.imageInfo.rotationDegrees)`. */
    fun classify(picture: Bitmap, rotationDegrees: Int = 0): Prediction {
        val turn = Matrix().apply { postRotate(rotationDegrees.toFloat()) }
        val onGpu = picture.config == Bitmap.Config.HARDWARE
        val inMemory = if (onGpu) picture.copy(Bitmap.Config.ARGB_8888, false) else picture
        val upright = Bitmap.createBitmap(inMemory, 0, 0, picture.width, picture.height, turn, true)
        val probabilities = FloatArray(labels.size)
        interpreter.run(directBuffer(prepare(upright)), arrayOf(probabilities))
        if (card.optString("front_end") == "ink" && probabilities.all { it == probabilities[0] }) {
            return Prediction(null, 0f, true)
        }
        val best = probabilities.indices.reduce { a, b -> if (probabilities[b] > probabilities[a]) b else a }
        return Prediction(labels[best], probabilities[best], probabilities[best] < card.optDouble("unsure_below", 0.0))
    }

    override fun close() = interpreter.close()

    /** Scales with the filter that the model was trained with. Android's own changes a few answers. */
    private fun prepare(picture: Bitmap): ByteArray {
        val scales = listOf(width.toDouble() / picture.width, height.toDouble() / picture.height)
        val columns = filters(picture.width, width, scales)
        val rows = filters(picture.height, height, scales)
        val ground = groundOf(picture)
        val row = IntArray(picture.width)
        val line = width * channels
        val narrow = Array(picture.height) { y ->
            picture.getPixels(row, 0, row.size, 0, y, row.size, 1)
            IntArray(line) { i -> columns[i / channels].average { level(row[it], i % channels, ground) } }
        }
        return ByteArray(height * line) { i -> rows[i / line].average { narrow[it][i % line] }.toByte() }
    }

    /** Along one axis, the scaled picture covers `span` pixels of the input. Under `crop`, it overhangs. */
    private fun filters(from: Int, to: Int, scales: List<Double>): List<Filter> {
        val span = when (preprocessing) {
            "crop" -> from * scales.max()
            "pad" -> max(1.0, round(from * scales.min()))
            else -> to.toDouble()
        }
        val start = if (preprocessing == "pad") floor((to - span) / 2) else (to - span) / 2
        return List(to) { Filter((it + 0.5 - start) * from / span, max(1.0, from / span), from) }
    }

    private fun level(colour: Int, channel: Int, ground: Int): Int {
        val level = if (channels == 1) luma(colour) else (colour shr (16 - 8 * channel)) and 255
        return (level * Color.alpha(colour) + ground * (255 - Color.alpha(colour)) + 127) / 255
    }
}

/** A weighted mean of the pixels around `centre`, along one axis. Outside the picture it is black, for `pad`. */
private class Filter(centre: Double, radius: Double, length: Int) {
    val first = max(0, (centre - radius).roundToInt())
    private val count = if (centre < 0 || centre > length) 0 else min(length, (centre + radius).roundToInt()) - first
    private val triangle = DoubleArray(count) { radius - abs(first + it + 0.5 - centre) }
    val weights = triangle.sum().let { sum -> DoubleArray(count) { triangle[it] / sum } }

    inline fun average(level: (Int) -> Int): Int =
        weights.foldIndexed(0.0) { i, sum, weight -> sum + weight * level(first + i) }.roundToInt()
}

/** What shows through a transparent picture: white, but black behind light strokes on a mostly clear canvas. */
private fun groundOf(picture: Bitmap): Int {
    if (!picture.hasAlpha()) return 255
    val sample = IntArray(128 * 128)
    Bitmap.createScaledBitmap(picture, 128, 128, true).getPixels(sample, 0, 128, 0, 0, 128, 128)
    if (sample.sumOf { Color.alpha(it) } >= 255 * sample.size / 2) return 255
    return if (sample.filter { Color.alpha(it) > 0 }.map(::luma).average() > 170) 0 else 255
}

private fun luma(colour: Int): Int =
    (299 * Color.red(colour) + 587 * Color.green(colour) + 114 * Color.blue(colour) + 500) / 1000

/** The card is JSON with a fixed opening. In a .tflite file, its length stands in the four bytes before it. */
private fun readCard(content: ByteArray): JSONObject {
    val text = String(content, Charsets.ISO_8859_1)
    val start = text.indexOf("{\"edgecnn_card\":")
    require(start >= 4) { "The file has no model card: it is damaged, or was not made by edgecnn export." }
    val length = ByteBuffer.wrap(content).order(ByteOrder.LITTLE_ENDIAN).getInt(start - 4)
    return JSONObject(text.substring(start, start + length))
}

private fun directBuffer(bytes: ByteArray): ByteBuffer =
    ByteBuffer.allocateDirect(bytes.size).order(ByteOrder.nativeOrder()).put(bytes).apply { rewind() }
