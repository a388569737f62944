// A canvas that holds a drawing or a photo. Its `data-holds` tells the style sheet which.
const PEN_WIDTH = 28;

export class Pad {
  allowsDrawing = false;
  #canvas;
  #pen;
  /** The one pointer that is drawing, and where it was last. */
  #stroke = null;

  /** `onStroke` is given the promise of a PNG. */
  constructor(canvas, onStroke) {
    this.#canvas = canvas;
    this.#pen = Object.assign(canvas.getContext("2d"), { lineWidth: PEN_WIDTH, lineCap: "round", lineJoin: "round" });
    canvas.onpointerdown = (event) => this.#begin(event);
    canvas.onpointermove = (event) => this.#isDrawing(event) && this.#drawTo(event);
    // Chrome would take a quick stroke for a fling, and swallow the next tap to stop it.
    canvas.addEventListener("touchmove", (event) => this.#stroke && event.preventDefault(), { passive: false });
    canvas.onlostpointercapture = (event) => {
      if (!this.#isDrawing(event)) return;
      this.#stroke = null;
      onStroke(new Promise((resolve) => canvas.toBlob(resolve)));
    };
  }

  clear() {
    this.#reset(this.allowsDrawing ? "paper" : "nothing");
    if (!this.allowsDrawing) return;
    this.#pen.fillStyle = "white";
    this.#pen.fillRect(0, 0, this.#canvas.width, this.#canvas.height);
  }

  showPhoto(photo) {
    this.#reset("photo");
    const side = this.#canvas.width;
    const scale = side / Math.max(photo.width, photo.height);
    const [width, height] = [photo.width * scale, photo.height * scale];
    this.#pen.imageSmoothingQuality = "high";
    this.#pen.drawImage(photo, (side - width) / 2, (side - height) / 2, width, height);
  }

  #reset(content) {
    this.#stroke = null;
    this.#canvas.dataset.holds = content;
    this.#pen.clearRect(0, 0, this.#canvas.width, this.#canvas.height);
  }

  #begin(event) {
    // On a photo, a finger scrolls the page.
    if (event.button !== 0 || this.#stroke || !["paper", "drawing"].includes(this.#canvas.dataset.holds)) return;
    event.preventDefault(); // Or the browser would drag a selection that spans the pad.
    this.#canvas.setPointerCapture(event.pointerId);
    this.#canvas.dataset.holds = "drawing";
    this.#stroke = { pointer: event.pointerId, point: this.#pointOf(event) };
    // A line of no length is not drawn, so a tap needs a dot.
    this.#pen.fillStyle = "black";
    this.#pen.beginPath();
    this.#pen.arc(...this.#stroke.point, PEN_WIDTH / 2, 0, 2 * Math.PI);
    this.#pen.fill();
  }

  #drawTo(event) {
    this.#pen.beginPath();
    this.#pen.moveTo(...this.#stroke.point);
    this.#stroke.point = this.#pointOf(event);
    this.#pen.lineTo(...this.#stroke.point);
    this.#pen.stroke();
  }

  #isDrawing(event) {
    return event.pointerId === this.#stroke?.pointer;
  }

  #pointOf({ offsetX, offsetY }) {
    const scale = this.#canvas.width / this.#canvas.clientWidth;
    return [offsetX * scale, offsetY * scale];
  }
}
