// Turns a picture into a model's input, as edgecnn's Python runtime does. A canvas's own scaling gives other pixels.

/** For each preprocessing: the centred part of the picture that is used, and the size that it gets in the input. */
export const REGIONS = {
  resize: (picture, input) => [picture, input],
  crop(picture, input) {
    const scale = Math.min(picture[0] / input[0], picture[1] / input[1]);
    return [input.map((side) => side * scale), input];
  },
  pad(picture, input) {
    const scale = Math.min(input[0] / picture[0], input[1] / picture[1]);
    return [picture, picture.map((side) => Math.max(1, roundHalfToEven(side * scale)))];
  },
};

// A phone cannot hold a large photo in a canvas, so the browser first shrinks it to this many times the input.
const MOST_OVERSAMPLING = 8;
// From the first of these factors of shrinking, the runtime crops at whole pixels. Up to the second, it uses Mitchell.
const [WHOLE_PIXELS_FROM, MITCHELL_BELOW] = [1.25, 2.25];
const BILINEAR = { radius: 1, at: (x) => 1 - x };
const MITCHELL = { radius: 2, at: (x) => (x < 1 ? 21 * x ** 3 - 36 * x * x + 16 : (2 - x) ** 2 * (8 - 7 * x)) };
const LIGHT_STROKES = 170;

const luma = (rgba, at) => 0.299 * rgba[at] + 0.587 * rgba[at + 1] + 0.114 * rgba[at + 2];
const roundHalfToEven = (value) => (value % 2 === 0.5 ? value - 0.5 : Math.round(value));

/** An ImageData of the card's size. For a grey model, red, green and blue are equal. */
export function prepare(picture, { input_shape: [height, width, channels], preprocessing }) {
  const whole = [picture.width, picture.height];
  const [part, size] = REGIONS[preprocessing](whole, [width, height]);
  const read = whole.map((side, axis) => Math.ceil(side * Math.min(1, (MOST_OVERSAMPLING * size[axis]) / part[axis])));
  const factor = Math.min(part[0] / size[0], part[1] / size[1]);
  const snap = factor >= WHOLE_PIXELS_FROM ? roundHalfToEven : (edge) => edge;
  const filter = factor >= WHOLE_PIXELS_FROM && factor < MITCHELL_BELOW ? MITCHELL : BILINEAR;
  let pixels = opaquePixels(picture, ...read);
  for (const axis of [0, 1]) {
    const edges = [-1, 1].map((sign) => (snap((whole[axis] + sign * part[axis]) / 2) * read[axis]) / whole[axis]);
    pixels = scaleAndTranspose(pixels, read[axis], edges, size[axis], filter);
  }

  const input = new ImageData(width, height);
  const [left, top] = [(width - size[0]) >> 1, (height - size[1]) >> 1];
  for (let y = 0; y < size[1]; y++) {
    input.data.set(pixels.subarray(4 * y * size[0], 4 * (y + 1) * size[0]), 4 * ((top + y) * width + left));
  }
  for (let at = 0; at < input.data.length; at += 4) {
    if (channels === 1) input.data.fill(luma(input.data, at), at, at + 3);
    input.data[at + 3] = 255;
  }
  return input;
}

/** RGBA. A transparent picture goes on white, but light strokes on a mostly clear ground go on black. */
function opaquePixels(picture, width, height) {
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  context.imageSmoothingQuality = "high";
  context.drawImage(picture, 0, 0, width, height);
  const rgba = context.getImageData(0, 0, width, height).data;
  let [opacity, marked, brightness] = [0, 0, 0];
  for (let at = 0; at < rgba.length; at += 4) {
    if (!rgba[at + 3]) continue;
    opacity += rgba[at + 3];
    brightness += luma(rgba, at);
    marked++;
  }
  opacity /= 255 * width * height;
  if (opacity === 1) return rgba;
  context.globalCompositeOperation = "destination-over";
  context.fillStyle = opacity < 0.5 && brightness > LIGHT_STROKES * marked ? "black" : "white";
  context.fillRect(0, 0, width, height);
  return context.getImageData(0, 0, width, height).data;
}

/** Scales each row, from `left` to `right`, to `length` pixels, with antialiasing. Rows become columns. */
function scaleAndTranspose(rgba, width, [left, right], length, filter) {
  const height = rgba.length / 4 / width;
  const step = (right - left) / length;
  const reach = filter.radius * Math.max(1, step);
  const result = new Uint8ClampedArray(4 * length * height);
  for (let x = 0; x < length; x++) {
    const centre = left + (x + 0.5) * step;
    const [first, end] = [Math.max(0, Math.round(centre - reach)), Math.min(width, Math.round(centre + reach))];
    const weight = (_, i) => filter.at((filter.radius * Math.abs(first + i + 0.5 - centre)) / reach);
    const weights = Float64Array.from({ length: end - first }, weight);
    const total = weights.reduce((sum, next) => sum + next);
    for (let y = 0; y < height; y++) {
      for (let channel = 0; channel < 3; channel++) {
        let sum = 0;
        for (let i = 0; i < weights.length; i++) sum += weights[i] * rgba[4 * (y * width + first + i) + channel];
        result[4 * (x * height + y) + channel] = Math.round(sum / total);
      }
    }
  }
  return result;
}
