// Runs a .tflite file from edgecnn, as the card inside it says. Call LiteRT.js's `loadLiteRt` first.
import { loadAndCompile, Tensor } from "@litertjs/core";
import { prepare, REGIONS } from "./prepare.js";

export class Classifier {
  #model;

  /** `content` is the file, as a Uint8Array. */
  static async open(content) {
    const card = readCard(content);
    if (!(card.preprocessing in REGIONS)) {
      throw new Error(
        "This file takes a digit or character that is already cut out and centred. " +
          "Use model.photo.tflite from the same folder, which finds it in a picture.",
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
   * `label` is the best guess, even where `unsure`, and null for a blank picture. `input` is the ImageData that
   * the file was given.
   */
  async classify(picture) {
    const { labels, front_end, unsure_below = 0 } = this.card;
    const input = prepare(picture, this.card);
    const probabilities = await this.#run(input.data.filter((_, i) => i % 4 < this.card.input_shape[2]));
    const top = labels.map((label, i) => ({ label, confidence: probabilities[i] }));
    top.sort((a, b) => b.confidence - a.confidence);
    if (front_end === "ink" && top[0].confidence === top.at(-1).confidence) {
      return { label: null, confidence: 0, unsure: true, top: [], input };
    }
    return { ...top[0], unsure: top[0].confidence < unsure_below, top, input };
  }

  async #run(pixels) {
    const input = new Tensor(new Uint8Array(pixels), [1, ...this.card.input_shape]);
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
