// Checked against LiteRT's documentation, but not compiled by edgecnn's tests.
// Add the TensorFlowLite product of the LiteRT-Swift package, and the file, to the app's target.
import CoreImage
import TensorFlowLite
import UIKit

/// `label` is the best guess, even where `unsure`. It is nil for a blank picture.
struct Prediction {
    let label: String?
    let confidence: Float
    let unsure: Bool
}

enum ClassifierError: Error {
    /// The file is damaged, or was not made by edgecnn export.
    case noModelCard
    /// The file leaves the ink front end to the app. Use model.photo.tflite, which has it inside.
    case needsPhotoFile
    case notAPicture
}

/// Runs model.tflite, or a digit model's model.photo.tflite, as the card inside the file says.
/// Use it from one thread at a time, and not the main one.
final class PictureClassifier {
    let card: ModelCard
    private let interpreter: Interpreter
    private let frames = CIContext()

    init(file: URL = Bundle.main.url(forResource: "model", withExtension: "tflite")!) throws {
        card = try ModelCard.read(Data(contentsOf: file))
        guard ["resize", "crop", "pad"].contains(card.preprocessing) else { throw ClassifierError.needsPhotoFile }
        interpreter = try Interpreter(modelPath: file.path)
        try interpreter.allocateTensors()
    }

    /// The content of a file, as the photo picker or `AVCapturePhoto.fileDataRepresentation()` gives it.
    func classify(file: Data) throws -> Prediction {
        guard let picture = UIImage(data: file) else { throw ClassifierError.notAPicture }
        return try classify(picture)
    }

    /// A frame from `AVCaptureVideoDataOutput`. That of the rear camera of an upright phone lies `.right`.
    func classify(frame: CVPixelBuffer, orientation: CGImagePropertyOrientation = .right) throws -> Prediction {
        let upright = CIImage(cvPixelBuffer: frame).oriented(orientation)
        guard let picture = frames.createCGImage(upright, from: upright.extent) else {
            throw ClassifierError.notAPicture
        }
        return try classify(UIImage(cgImage: picture))
    }

    func classify(_ picture: UIImage) throws -> Prediction {
        try interpreter.copy(Data(pixels(of: picture)), toInputAt: 0)
        try interpreter.invoke()
        let probabilities = try interpreter.output(at: 0).data.withUnsafeBytes { Array($0.bindMemory(to: Float.self)) }
        let best = probabilities.indices.max { probabilities[$0] < probabilities[$1] }!
        let confidence = probabilities[best]
        if card.frontEnd == "ink" && confidence == probabilities.min() {
            return Prediction(label: nil, confidence: 0, unsure: true)
        }
        let unsure = Double(confidence) < (card.unsureBelow ?? 0)
        return Prediction(label: card.labels[best], confidence: confidence, unsure: unsure)
    }

    private func pixels(of picture: UIImage) -> [UInt8] {
        let (height, width) = (card.inputShape[0], card.inputShape[1])
        let area = place(of: picture.size, in: CGSize(width: width, height: height))
        var rgbx = [UInt8](repeating: 0, count: 4 * width * height)  // The black bars of `pad`.
        rgbx.withUnsafeMutableBytes { memory in
            let context = CGContext(
                data: memory.baseAddress, width: width, height: height, bitsPerComponent: 8, bytesPerRow: 4 * width,
                space: CGColorSpace(name: CGColorSpace.sRGB)!, bitmapInfo: CGImageAlphaInfo.noneSkipLast.rawValue)!
            context.interpolationQuality = .high
            // UIKit applies the picture's orientation, and counts rows from the top.
            context.translateBy(x: 0, y: CGFloat(height))
            context.scaleBy(x: 1, y: -1)
            context.setFillColor(gray: 1, alpha: 1)  // What shows through a transparent picture.
            context.fill(area)
            UIGraphicsPushContext(context)
            picture.draw(in: area)
            UIGraphicsPopContext()
        }
        if card.inputShape[2] == 3 { return rgbx.indices.filter { $0 % 4 < 3 }.map { rgbx[$0] } }
        return stride(from: 0, to: rgbx.count, by: 4).map { (i: Int) -> UInt8 in
            let (red, green, blue) = (Float(rgbx[i]), Float(rgbx[i + 1]), Float(rgbx[i + 2]))
            let luma: Float = 0.299 * red + 0.587 * green + 0.114 * blue
            return UInt8(luma.rounded())
        }
    }

    /// Where the whole picture goes in the input. Under `crop`, it overhangs.
    private func place(of picture: CGSize, in input: CGSize) -> CGRect {
        if card.preprocessing == "resize" { return CGRect(origin: .zero, size: input) }
        let (across, down) = (input.width / picture.width, input.height / picture.height)
        let scale = card.preprocessing == "crop" ? max(across, down) : min(across, down)
        let columns = max(1, (picture.width * scale).rounded())
        let rows = max(1, (picture.height * scale).rounded())
        let (left, top) = (floor((input.width - columns) / 2), floor((input.height - rows) / 2))
        return CGRect(x: left, y: top, width: columns, height: rows)
    }
}

struct ModelCard: Decodable {
    let labels: [String]
    let inputShape: [Int]
    let preprocessing: String
    let frontEnd: String?
    let unsureBelow: Double?

    /// The card is JSON with a fixed opening. In a .tflite file, its length stands in the four bytes before it.
    static func read(_ content: Data) throws -> ModelCard {
        guard let start = content.range(of: Data("{\"edgecnn_card\":".utf8))?.lowerBound, start >= 4 else {
            throw ClassifierError.noModelCard
        }
        let length = content[start - 4..<start].reversed().reduce(0) { 256 * $0 + Int($1) }
        let decoder = JSONDecoder()
        decoder.keyDecodingStrategy = .convertFromSnakeCase
        return try decoder.decode(ModelCard.self, from: Data(content[start...].prefix(length)))
    }
}
