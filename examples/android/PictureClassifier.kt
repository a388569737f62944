// Checked against LiteRT's documentation, but not compiled by edgecnn's tests.
// Gradle: implementation("com.google.ai.edge.litert:litert:2.1.5"). Put the file into src/main/assets.
import android.content.Context
import android.graphics.Bitmap
import java.nio.ByteBuffer
import java.nio.ByteOrder
import org.tensorflow.lite.Interpreter

/** For any edgecnn file that takes RGB. Use it from one thread at a time. */
class PictureClassifier(context: Context, asset: String = "model.photo.tflite") : AutoCloseable {
    private val interpreter = context.assets.open(asset).use { Interpreter(directBuffer(it.readBytes())) }

    /** A probability for each label, in the order of the note beside the file. The picture is upright and opaque. */
    fun classify(picture: Bitmap): FloatArray {
        val (_, height, width) = interpreter.getInputTensor(0).shape()
        // One bilinear step skips pixels, and with them a thin stroke, so a large picture is halved first.
        var small = picture.copy(Bitmap.Config.ARGB_8888, false)
        while (small.width > 2 * width && small.height > 2 * height) {
            small = Bitmap.createScaledBitmap(small, small.width / 2, small.height / 2, true)
        }
        val colours = IntArray(width * height)
        Bitmap.createScaledBitmap(small, width, height, true).getPixels(colours, 0, width, 0, 0, width, height)
        val rgb = ByteArray(3 * colours.size) { (colours[it / 3] shr (16 - 8 * (it % 3))).toByte() }
        val probabilities = arrayOf(FloatArray(interpreter.getOutputTensor(0).shape()[1]))
        interpreter.run(directBuffer(rgb), probabilities)
        return probabilities[0]
    }

    override fun close() = interpreter.close()
}

private fun directBuffer(bytes: ByteArray): ByteBuffer =
    ByteBuffer.allocateDirect(bytes.size).order(ByteOrder.nativeOrder()).put(bytes).apply { rewind() }
