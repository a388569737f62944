// Takes a picture from the pad, a file or the camera, and shows what a model makes of it.
import { AnswerView } from "./answer.js";
import { Camera } from "./camera.js";
import { Pad } from "./pad.js";

// An answer that comes sooner than this replaces the last one without a flicker.
const BUSY_AFTER_MS = 250;
const FRAME_PAUSE_MS = 150;

const MARKUP = `
  <section class="picture">
    <div class="stage">
      <canvas id="pad" width="640" height="640" aria-label="The picture"></canvas>
      <video muted playsinline autoplay hidden></video>
      <p id="hint"></p>
    </div>
    <fieldset disabled>
      <button id="choose" type="button">Choose a photo</button>
      <button id="camera" type="button" aria-pressed="false">Camera</button>
      <button id="clear" type="button">Clear</button>
      <input id="file" type="file" accept="image/*,.heic,.heif" hidden />
    </fieldset>
  </section>
  <section class="answer"></section>`;

export function describe({ labels, input_shape: [height, width, channels] }) {
  return `${labels.length} classes, ${width}×${height} ${channels === 1 ? "grey" : "RGB"}`;
}

export class Panel {
  #find;
  #pad;
  #camera;
  #answer;
  #model = null;
  #loading = null;
  #task = new AbortController();

  constructor(root) {
    root.innerHTML = MARKUP;
    const find = (this.#find = (selector) => root.querySelector(selector));
    this.#answer = new AnswerView(find(".answer"));
    this.#camera = new Camera(find("video"));
    this.#pad = new Pad(find("#pad"), (drawing) => this.#start((signal) => this.#ask(drawing, signal)));

    find("#clear").onclick = () => this.#clear();
    find("#camera").onclick = () => (this.#camera.isOn ? this.#takePhoto(this.#camera.frame()) : this.#watch());
    find("#choose").onclick = () => find("#file").click();
    find("#file").onchange = ({ target }) => {
      this.#takePhoto(target.files[0]);
      target.value = ""; // So that the same file can be chosen again.
    };
    document.addEventListener("paste", (event) => this.#takePhoto(event.clipboardData.files[0]));
    document.addEventListener("dragover", (event) => event.preventDefault());
    document.addEventListener("drop", (event) => {
      event.preventDefault();
      this.#takePhoto(event.dataTransfer.files[0]);
    });
  }

  /**
   * `load` resolves to a model: its `card`, and `classify(blob, signal)`, which answers as POST /predict does.
   * If it fails, the model before it stays. Returns the model that is then in use, if any.
   */
  async open(load) {
    this.#clear();
    this.#answer.say("Loading the model…");
    const loading = (this.#loading = load());
    try {
      const model = await loading;
      if (loading === this.#loading) this.#use(model);
    } catch (error) {
      const kept = this.#model ? " The previous model is still in use." : "";
      if (loading === this.#loading) this.#answer.fail(error.message + kept);
    }
    return this.#model;
  }

  #use(model) {
    this.#model = model;
    this.#pad.allowsDrawing = readsDrawings(model.card);
    const hint = this.#pad.allowsDrawing ? "Draw here, or use a photo" : "Choose, drop or paste a photo";
    this.#find("#hint").textContent = hint;
    this.#find("fieldset").disabled = false;
    this.#clear();
  }

  #clear() {
    this.#task.abort();
    this.#pad.clear();
    this.#answer.say("The answer will appear here.");
  }

  /** Ends the task before it, so that nothing is shown about a picture that is gone. */
  async #start(task) {
    this.#task.abort();
    const mine = (this.#task = new AbortController());
    try {
      await task(mine.signal);
    } catch (error) {
      if (!mine.signal.aborted) this.#answer.fail(error.message);
      mine.abort();
    }
  }

  async #ask(picture, signal, { keepsLastAnswer = false } = {}) {
    const busy = setTimeout(() => signal.aborted || keepsLastAnswer || this.#answer.say("Working…"), BUSY_AFTER_MS);
    try {
      const answer = await this.#model.classify(await picture, signal);
      if (!signal.aborted) this.#answer.show(answer);
    } finally {
      clearTimeout(busy);
    }
  }

  #takePhoto(photo) {
    if (!photo || !this.#model) return;
    this.#clear();
    this.#start(async (signal) => {
      const file = await photo;
      await file.slice(0, 1).arrayBuffer().catch(() => {
        throw new Error(`${file.name} is a folder, or cannot be read. Give one picture.`);
      });
      // The server reads formats, such as TIFF and HEIC, that a browser may be unable to preview.
      const preview = await createImageBitmap(file).catch(() => null);
      signal.throwIfAborted();
      if (preview) this.#pad.showPhoto(preview);
      await this.#ask(file, signal);
    });
  }

  #watch() {
    this.#clear();
    this.#answer.say("Starting the camera…");
    this.#start(async (signal) => {
      await this.#camera.turnOn(signal);
      this.#find("#camera").ariaPressed = true;
      signal.addEventListener("abort", () => (this.#find("#camera").ariaPressed = false));
      for (let frame = 0; !signal.aborted; frame++) {
        await this.#ask(this.#camera.frame(), signal, { keepsLastAnswer: frame > 0 });
        await new Promise((resolve) => setTimeout(resolve, FRAME_PAUSE_MS));
      }
    });
  }
}

// Drawing is of no use to a model of colour photos.
function readsDrawings({ input_shape, preprocessing, front_end }) {
  return input_shape[2] === 1 || preprocessing === "ink" || Boolean(front_end);
}
