// The panel of `edgecnn serve`, answered by a file that runs in the page.
import { loadLiteRt } from "@litertjs/core";
import { describe, Panel } from "edgecnn-page/panel.js";
import { Classifier } from "./classifier.js";

const MODEL = "../mnist/model.photo.tflite";

const panel = new Panel(document.querySelector("main"));
const liteRt = loadLiteRt("./node_modules/@litertjs/core/wasm/").catch(() => {
  throw new Error("LiteRT.js did not load its WebAssembly. Run npm install in the page's folder.");
});

async function open(name, read) {
  const model = await panel.open(async () => {
    const [content] = await Promise.all([read(), liteRt]);
    const classifier = await Classifier.open(new Uint8Array(content));
    return { name, card: classifier.card, classify: (file) => answer(classifier, file) };
  });
  if (model) document.querySelector("#model").textContent = `${model.name}: ${describe(model.card)}`;
}

async function download(url) {
  const response = await fetch(url).catch(() => null);
  if (!response?.ok) throw new Error(`${url} could not be fetched. Check MODEL in main.js, or choose a model below.`);
  return response.arrayBuffer();
}

async function answer(classifier, file) {
  const picture = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name} is not a picture that this browser can read.`);
  });
  const { input, top, ...prediction } = await classifier.classify(picture).finally(() => picture.close());
  const seen = Object.assign(document.createElement("canvas"), { width: input.width, height: input.height });
  seen.getContext("2d").putImageData(input, 0, 0);
  return { ...prediction, top: top.slice(0, 10), seen: seen.toDataURL() };
}

const openFile = (file) => file && open(file.name, () => file.arrayBuffer());

document.querySelector("#model-file").onchange = ({ target }) => {
  openFile(target.files[0]);
  target.value = ""; // So that the same file can be chosen again, once it is exported anew.
};
// In the capture phase, before the panel takes the file for a picture.
addEventListener(
  "drop",
  (event) => {
    const [file] = event.dataTransfer.files;
    if (!/\.(tflite|onnx)$/i.test(file?.name)) return;
    event.preventDefault();
    event.stopPropagation();
    openFile(file);
  },
  { capture: true },
);

open(MODEL.split("/").pop(), () => download(MODEL));
