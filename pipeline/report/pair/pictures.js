// From a slice's layers to a picture of it. viewer.cpp says what the layers hold.

const CHECKS = 8; // Along a picture's longer side.
const BENT_LINES = 24; // Likewise.
const SMALLER = [40, 110, 255];
const LARGER = [255, 60, 30];
const FOLD = [0, 255, 0];

const WINDOWS = [
  { name: "Soft tissue", level: 50, width: 500 },
  { name: "Lung", level: -500, width: 1400 },
  { name: "Bone", level: 500, width: 2000 },
  { name: "Brain", level: 40, width: 100 },
];

// `shade` gives one channel of a pixel, from the two scans' shades, the outline's opacity and whether
// its checker square is odd.
const MODES = [
  {
    name: "Edges",
    legend: () => "The fixed scan's outline, over the moving scan.",
    shade: (channel, fixed, moving, outline, odd, { ink }) => moving + ((ink[channel] - moving) * outline) / 255,
  },
  {
    name: "Checkerboard",
    legend: () => "Structures should run on from square to square.",
    shade: (channel, fixed, moving, outline, odd) => (odd ? moving : fixed),
  },
  {
    name: "Fusion",
    legend: () => "Fixed in orange, moving in blue.",
    shade: (channel, fixed, moving) => fixed + ((moving - fixed) * channel) / 2,
  },
  {
    name: "Flicker",
    legend: ({ showFixed }) => `Nothing should jump. Now: ${showFixed ? "fixed" : "moving"}.`,
    shade: (channel, fixed, moving, outline, odd, { showFixed }) => (showFixed ? fixed : moving),
    flickers: true,
  },
];
const WARP_MODES = [
  {
    name: "Grid",
    legend: () => "A square grid on the moving scan, as the warp bends it.",
    shade: (channel, fixed, moving) => moving,
    hasGrid: true,
  },
  {
    name: "Jacobian",
    legend: () => "Moving volume over fixed, by the warp alone. A fold would be green.",
    shade: (channel, fixed, moving) => 0.75 * moving,
    hasJacobian: true,
  },
];

/** The grey of each stored level. Without a CT's `window`, it is the level itself. */
function greysFor(window, hounsfieldLevels) {
  return Uint8ClampedArray.from({ length: 256 }, (_, level) => {
    if (!window) return level;
    const above = Math.max(hounsfieldLevels.findIndex((knot) => knot[1] >= level), 1);
    const [[low, lowLevel], [high, highLevel]] = hounsfieldLevels.slice(above - 1);
    const units = linear([lowLevel, highLevel], [low, high])(level);
    return 255 * (0.5 + (units - window.level) / window.width);
  });
}

/** A function that gives one channel's bytes, which are 0 where there is no picture. */
async function decode(url, { width, height }) {
  const context = html("canvas", { width, height }).getContext("2d", { willReadFrequently: true });
  if (url) {
    const image = html("img", { src: url });
    await image.decode();
    context.drawImage(image, 0, 0, width, height);
  }
  const rgba = context.getImageData(0, 0, width, height).data;
  return (channel) => {
    const bytes = new Uint8Array(width * height);
    for (let n = 0; n < bytes.length; n++) bytes[n] = rgba[4 * n + channel];
    return bytes;
  };
}

/** The path along which `values` cross each multiple of `step`, by marching squares. It skips NaN. */
function contours(values, width, step, place) {
  const corners = [[0, 0], [1, 0], [1, 1], [0, 1]];
  let path = "";
  for (let at = 0; at + width + 1 < values.length; at++) {
    const [a, b, c, d] = [values[at], values[at + 1], values[at + width + 1], values[at + width]];
    const first = Math.floor(Math.min(a, b, c, d) / step) + 1;
    for (let level = first * step; level <= Math.max(a, b, c, d) && (at + 1) % width; level += step) {
      const around = [a, b, c, d, a];
      const crossings = corners.flatMap(([x, y], side) => {
        if (around[side] < level === around[side + 1] < level) return [];
        const share = (level - around[side]) / (around[side + 1] - around[side]);
        const [toX, toY] = corners[(side + 1) % 4];
        return [place((at % width) + x + share * (toX - x), Math.floor(at / width) + y + share * (toY - y))];
      });
      path += crossings.map(([x, y], n) => `${n % 2 ? "L" : "M"}${x.toFixed(2)} ${y.toFixed(2)}`).join("");
    }
  }
  return path;
}

/** The Jacobian's colours, and the lines where the place that a pixel comes from is round. */
async function decodeBend(bend, plane, pixelsPerNode) {
  const { width, height, reach } = bend;
  const [across, down, volumes] = [0, 1, 2].map(await decode(bend.url, bend));
  const share = (level) => (level - 128) / 126;
  const tint = new ImageData(width, height);
  volumes.forEach((level, n) => {
    const colour = level > 128 ? LARGER : SMALLER;
    if (level > 0) tint.data.set(level === 1 ? [...FOLD, 255] : [...colour, 220 * Math.abs(share(level))], 4 * n);
  });
  const [left, top] = [(plane.width - pixelsPerNode * width) / 2, (plane.height - pixelsPerNode * height) / 2];
  const place = (x, y) => [left + pixelsPerNode * (x + 0.5), top + pixelsPerNode * (y + 0.5)];
  const lines = (shifts, own) => {
    const sources = Float32Array.from(shifts, (level, n) => (volumes[n] ? own(n) + reach * share(level) : NaN));
    return contours(sources, width, plane.bentStep / pixelsPerNode, place);
  };
  let path;
  return {
    jacobian: [await createImageBitmap(tint), left, top, pixelsPerNode * width, pixelsPerNode * height],
    grid: () => (path ??= lines(across, (n) => n % width) + lines(down, (n) => Math.floor(n / width))),
  };
}

async function decodeSlice({ layers, bend }, plane, pixelsPerNode) {
  const named = Object.entries(layers).map(async ([name, url]) => [name, (await decode(url, plane))(0)]);
  const slice = Object.fromEntries(await Promise.all(named));
  slice.region &&= contours(slice.region, plane.width, 128, (x, y) => [x + 0.5, y + 0.5]);
  slice.bend = bend && (await decodeBend(bend, plane, pixelsPerNode));
  return slice;
}

function paint(canvas, slice, stage, state) {
  const { width, height } = canvas;
  const picture = new ImageData(width, height);
  const square = Math.max(width, height) / CHECKS;
  const { fixed, outline, [stage]: moving } = slice;
  const { fixedGreys, movingGreys, mode: { shade } } = state;
  const rgba = picture.data.fill(255);
  for (let y = 0, at = 0; y < height; y++) {
    for (let x = 0; x < width; x++, at++) {
      const odd = ((x / square) ^ (y / square)) & 1;
      for (let channel = 0; channel < 3; channel++) {
        rgba[4 * at + channel] = shade(channel, fixedGreys[fixed[at]], movingGreys[moving[at]], outline[at], odd, state);
      }
    }
  }
  const context = canvas.getContext("2d");
  context.putImageData(picture, 0, 0);
  if (state.mode.hasJacobian && stage === "after") context.drawImage(...slice.bend.jacobian);
}

/** An element that shows a slice. Its lines are drawn over the pixels, and so stay sharp under a zoom. */
function pictureOf({ width, height }, label) {
  const canvas = html("canvas", { width, height, role: "img", "aria-label": label });
  const [bent, region] = ["bent", "region"].map((kind) => svg("path", { class: kind }));
  const lines = svg("svg", { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true }, bent, region);
  return {
    element: html("div", { class: "picture" }, canvas, lines),
    draw(slice, stage, state, thickness) {
      paint(canvas, slice, stage, state);
      bent.setAttribute("d", state.mode.hasGrid && stage === "after" ? slice.bend.grid() : "");
      bent.setAttribute("stroke-width", 0.7 * thickness);
      region.setAttribute("d", slice.region ?? "");
      region.setAttribute("stroke-width", 1.6 * thickness);
    },
  };
}
