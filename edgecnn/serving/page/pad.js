// Labels and error messages reach the page through textContent only.
const element = (id) => document.getElementById(id);
const pad = element("pad");
const pen = pad.getContext("2d");
Object.assign(pen, { lineWidth: 28, lineCap: "round", lineJoin: "round", strokeStyle: "#111", fillStyle: "#fff" });

let latest = 0; // Answers may arrive out of order, and only the newest question's is shown.
let holdsPhoto = false;
let lastPoint = null;

const percent = (share) => `${(100 * share).toFixed(1)}%`;

function render({ label, top = [], seen }, note, isError = false) {
  element("label").textContent = label ?? "";
  element("label").classList.toggle("long", label?.length > 8);
  element("note").textContent = note;
  element("note").classList.toggle("error", isError);
  element("seen").hidden = !seen;
  if (seen) element("seen").querySelector("img").src = seen;
  element("ranking").replaceChildren();
  for (const entry of top) {
    const row = element("ranking").insertRow();
    row.appendChild(document.createElement("th")).textContent = entry.label;
    const bar = row.insertCell().appendChild(document.createElement("div"));
    bar.className = "bar";
    bar.style.width = percent(entry.confidence);
    row.insertCell().textContent = percent(entry.confidence);
  }
}

async function ask(picture) {
  const question = ++latest;
  let answer;
  try {
    const response = await fetch("predict?top_k=10&show=true", { method: "POST", body: await picture });
    answer = await response.json();
  } catch {
    answer = { detail: "The server did not answer. Check that it is still running." };
  }
  if (question !== latest) return;
  if (answer.detail) render({}, answer.detail, true);
  else render(answer, answer.label === null ? "The picture is blank." : `${percent(answer.confidence)} sure`);
}

function clear() {
  latest++;
  holdsPhoto = false;
  pen.fillRect(0, 0, pad.width, pad.height);
  render({}, "Nothing yet.");
}

async function takePhoto(file) {
  if (!file) return;
  clear();
  holdsPhoto = true;
  ask(file);
  const question = latest;
  // The server reads formats, such as TIFF and HEIC, that a browser may be unable to preview.
  const photo = await createImageBitmap(file).catch(() => null);
  if (!photo || question !== latest) return;
  const scale = pad.width / Math.max(photo.width, photo.height);
  const [width, height] = [photo.width * scale, photo.height * scale];
  pen.drawImage(photo, (pad.width - width) / 2, (pad.height - height) / 2, width, height);
}

function drawTo(event) {
  const scale = pad.width / pad.clientWidth;
  const point = [event.offsetX * scale, event.offsetY * scale];
  pen.beginPath();
  pen.moveTo(...(lastPoint ?? point));
  pen.lineTo(...point);
  pen.stroke();
  lastPoint = point;
}

pad.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  if (holdsPhoto) clear();
  pad.setPointerCapture(event.pointerId);
  drawTo(event);
});
pad.addEventListener("pointermove", (event) => lastPoint && drawTo(event));
pad.addEventListener("lostpointercapture", () => {
  lastPoint = null;
  ask(new Promise((resolve) => pad.toBlob(resolve)));
});

element("clear").addEventListener("click", clear);
element("choose").addEventListener("click", () => element("file").click());
element("file").addEventListener("change", ({ target }) => {
  takePhoto(target.files[0]);
  target.value = ""; // So that the same file can be chosen again.
});
document.addEventListener("paste", (event) => takePhoto(event.clipboardData.files[0]));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  takePhoto(event.dataTransfer.files[0]);
});

clear();
const model = await (await fetch("health")).json();
const [height, width, channels] = model.input_shape;
element("model").textContent =
  `${model.labels.length} classes, ${width}×${height} ${channels === 1 ? "grey" : "RGB"} input, on ${model.provider}`;
