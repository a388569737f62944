// The rear camera, shown live in a video element.
export class Camera {
  #video;

  constructor(video) {
    this.#video = video;
  }

  get isOn() {
    return !this.#video.hidden;
  }

  /** Until `signal` aborts. */
  async turnOn(signal) {
    if (!isSecureContext) {
      throw new Error("A live camera needs HTTPS or localhost. On a phone, “Choose a photo” can take one.");
    }
    const wanted = { video: { facingMode: "environment" } };
    const stream = await navigator.mediaDevices.getUserMedia(wanted).catch((error) => {
      throw new Error(`The camera did not open: ${error.message}.`);
    });
    const turnOff = () => {
      for (const track of stream.getTracks()) track.stop();
    };
    if (signal.aborted) turnOff();
    signal.throwIfAborted();
    signal.addEventListener("abort", () => {
      turnOff();
      this.#video.hidden = true;
    });
    this.#video.srcObject = stream;
    await this.#video.play();
    signal.throwIfAborted();
    this.#video.hidden = false;
  }

  /** The promise of a JPEG of what it sees now. */
  frame() {
    const canvas = new OffscreenCanvas(this.#video.videoWidth, this.#video.videoHeight);
    canvas.getContext("2d").drawImage(this.#video, 0, 0);
    return canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
  }
}
