// Checked against LiteRT's documentation, but not compiled by edgecnn's tests. For API level 28 or later.
// Gradle: implementation("com.google.ai.edge.litert:litert:2.1.5"). Put the file into src/main/assets.
import android.content.Context
import android.graphics.Bitmap
import android.graphics.Canvas
import android.graphics.Color
import android.graphics.ImageDecoder
import android.graphics.Matrix
import android.graphics.Paint
import android.graphics.Rect
import android.net.Uri
import java.nio.ByteBuffer
import java.nio.ByteOrder
import kotlin.math.max
import kotlin.math.min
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
            decoder.setTargetSampleSize(max(1, min(info.size.width / width, info.size.height / height) / 2))
        }
        return classify(picture)
    }

    /** For a frame from CameraX: `classify(frame.toBitmap(), frame.imageInfo.rotationDegrees)`. */
    fun classify(picture: Bitmap, rotationDegrees: Int = 0): Prediction {
        val turn = Matrix().apply { postRotate(rotationDegrees.toFloat()) }
        val inMemory = picture.copy(Bitmap.Config.ARGB_8888, false)
        val upright = Bitmap.createBitmap(inMemory, 0, 0, picture.width, picture.height, turn, true)
        val probabilities = FloatArray(labels.size)
        interpreter.run(directBuffer(pixelsOf(prepare(upright))), arrayOf(probabilities))
        if (card.optString("front_end") == "ink" && probabilities.all { it == probabilities[0] }) {
            return Prediction(null, 0f, true)
        }
        val best = probabilities.indices.reduce { a, b -> if (probabilities[b] > probabilities[a]) b else a }
        return Prediction(labels[best], probabilities[best], probabilities[best] < card.optDouble("unsure_below", 0.0))
    }

    override fun close() = interpreter.close()

    private fun prepare(picture: Bitmap): Bitmap {
        val place = placeOf(picture)
        // One bilinear step skips pixels, and with them a thin stroke, so a large picture is halved first.
        var small = picture
        while (small.width > 2 * place.width() || small.height > 2 * place.height()) {
            val across = max(small.width / 2, place.width())
            val down = max(small.height / 2, place.height())
            small = Bitmap.createScaledBitmap(small, across, down, true)
        }
        val input = Bitmap.createBitmap(width, height, Bitmap.Config.ARGB_8888)
        val canvas = Canvas(input)
        canvas.drawColor(Color.BLACK) // The bars of `pad`.
        canvas.clipRect(place)
        canvas.drawColor(Color.WHITE) // What shows through a transparent picture.
        canvas.drawBitmap(small, null, place, Paint(Paint.FILTER_BITMAP_FLAG))
        return input
    }

    /** Where the whole picture goes in the input. Under `crop`, it overhangs. */
    private fun placeOf(picture: Bitmap): Rect {
        if (preprocessing == "resize") return Rect(0, 0, width, height)
        val across = width.toFloat() / picture.width
        val down = height.toFloat() / picture.height
        val scale = if (preprocessing == "crop") max(across, down) else min(across, down)
        val columns = max(1, (picture.width * scale).roundToInt())
        val rows = max(1, (picture.height * scale).roundToInt())
        return Rect(0, 0, columns, rows).apply { offset((width - columns) / 2, (height - rows) / 2) }
    }

    private fun pixelsOf(input: Bitmap): ByteArray {
        val colours = IntArray(width * height)
        input.getPixels(colours, 0, width, 0, 0, width, height)
        if (channels == 3) return ByteArray(3 * colours.size) { (colours[it / 3] shr (16 - 8 * (it % 3))).toByte() }
        return ByteArray(colours.size) { luma(colours[it]).toByte() }
    }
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
