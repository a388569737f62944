// Runs a .tflite file from edgecnn, as the card inside it says. Call LiteRT.js's `loadLiteRt` first.
import { loadAndCompile, Tensor } from "@litertjs/core";

/** For each preprocessing, the picture's scale across and down, from the two that would stretch it to the input. */
const SCALES = {
  resize: (across, down) => [across, down],
  crop: (across, down) => Array(2).fill(Math.max(across, down)),
  pad: (across, down) => Array(2).fill(Math.min(across, down)),
};

export class Classifier {
  #model;

  /** `content` is the file, as a Uint8Array. */
  static async open(content) {
    const card = readCard(content);
    if (!(card.preprocessing in SCALES)) {
      throw new Error(
        `This file leaves the preprocessing “${card.preprocessing}” to edgecnn's runtime. ` +
          "Use model.photo.tflite, which has it inside.",
      );
    }
    const model = await loadAndCompile(content, { accelerator: "wasm" }).catch((error) => {
      throw new Error(`LiteRT.js cannot open this file. Copy or export it again. ${error.message}`);
    });
    return new Classifier(card, model);
  }

  constructor(card, model) {
    this.card = card;
    this.#model = model;
  }

  /**
   * `picture` is an ImageBitmap or a canvas: `createImageBitmap` makes one of a file, an <img> or a camera's <video>.
   * `label` is the best guess, even where `unsure`, and null for a blank picture. `input` is what the file was given.
   */
  async classify(picture) {
    const { labels, front_end, unsure_below = 0 } = this.card;
    const input = prepare(picture, this.card);
    const probabilities = await this.#run(pixelsOf(input, this.card.input_shape[2]));
    const top = labels.map((label, i) => ({ label, confidence: probabilities[i] }));
    top.sort((a, b) => b.confidence - a.confidence);
    if (front_end === "ink" && top[0].confidence === top.at(-1).confidence) {
      return { label: null, confidence: 0, unsure: true, top: [], input };
    }
    return { ...top[0], unsure: top[0].confidence < unsure_below, top, input };
  }

  async #run(pixels) {
    const input = new Tensor(pixels, [1, ...this.card.input_shape]);
    const [output] = await this.#model.run(input).finally(() => input.delete());
    const probabilities = Array.from(await output.data());
    output.delete();
    return probabilities;
  }
}

/** The card is JSON with a fixed opening. In a .tflite file, its length stands in the four bytes before it. */
function readCard(content) {
  const text = new TextDecoder("latin1").decode(content);
  if (text.slice(4, 8) !== "TFL3") throw new Error("This is not a .tflite file. Export one with --format tflite.");
  const start = text.indexOf('{"edgecnn_card":');
  if (start < 0) throw new Error("This file has no model card: it is damaged, or was not made by edgecnn export.");
  const length = new DataView(content.buffer, content.byteOffset).getUint32(start - 4, true);
  return JSON.parse(text.slice(start, start + length));
}

function prepare(picture, { input_shape: [height, width], preprocessing }) {
  const scales = SCALES[preprocessing](width / picture.width, height / picture.height);
  const size = [picture.width, picture.height].map((length, axis) => Math.max(1, Math.round(length * scales[axis])));
  const place = [Math.floor((width - size[0]) / 2), Math.floor((height - size[1]) / 2), ...size];
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.fillRect(0, 0, width, height); // The black bars of `pad`.
  context.fillStyle = "white"; // What shows through a transparent picture.
  context.fillRect(...place);
  context.imageSmoothingQuality = "high";
  context.drawImage(picture, ...place);
  return canvas;
}

function pixelsOf(canvas, channels) {
  const rgba = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
  if (channels === 3) return new Uint8Array(rgba.filter((_, i) => i % 4 < 3));
  const luma = (i) => Math.round(0.299 * rgba[4 * i] + 0.587 * rgba[4 * i + 1] + 0.114 * rgba[4 * i + 2]);
  return Uint8Array.from({ length: rgba.length / 4 }, (_, i) => luma(i));
}
