// Checked against LiteRT's documentation, but not compiled by edgecnn's tests.
// Add the TensorFlowLite product of the LiteRT-Swift package, and the file, to the app's target.
import TensorFlowLite
import UIKit

/// For any edgecnn file that takes RGB. Use it from one thread at a time.
final class PictureClassifier {
    private let interpreter: Interpreter

    init(path: String = Bundle.main.path(forResource: "model.photo", ofType: "tflite")!) throws {
        interpreter = try Interpreter(modelPath: path)
        try interpreter.allocateTensors()
    }

    /// A probability for each label, in the order of the note beside the file.
    func classify(_ picture: UIImage) throws -> [Float] {
        let shape = try interpreter.input(at: 0).shape.dimensions
        let (height, width) = (shape[1], shape[2])
        var rgbx = [UInt8](repeating: 255, count: 4 * width * height)
        rgbx.withUnsafeMutableBytes { memory in
            let context = CGContext(
                data: memory.baseAddress, width: width, height: height, bitsPerComponent: 8, bytesPerRow: 4 * width,
                space: CGColorSpaceCreateDeviceRGB(), bitmapInfo: CGImageAlphaInfo.noneSkipLast.rawValue)!
            context.interpolationQuality = .high
            // UIKit applies the picture's orientation, and counts rows from the top.
            context.translateBy(x: 0, y: CGFloat(height))
            context.scaleBy(x: 1, y: -1)
            UIGraphicsPushContext(context)
            picture.draw(in: CGRect(x: 0, y: 0, width: width, height: height))
            UIGraphicsPopContext()
        }
        let rgb = rgbx.indices.filter { $0 % 4 < 3 }.map { rgbx[$0] }
        try interpreter.copy(Data(rgb), toInputAt: 0)
        try interpreter.invoke()
        return try interpreter.output(at: 0).data.withUnsafeBytes { Array($0.bindMemory(to: Float.self)) }
    }
}
