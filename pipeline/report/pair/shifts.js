// Where each part of the anatomy would rather be, seen from three sides.

const VIEWS = [
  { name: "Axial", axes: [0, 1], up: -1, letters: "RLAP" },
  { name: "Coronal", axes: [0, 2], up: 1, letters: "RLSI" },
  { name: "Sagittal", axes: [1, 2], up: 1, letters: "APSI" },
];

function shiftPlot(cells, { axes: [across, along], up, letters }) {
  const [margin, side] = [20, 290];
  const spans = [0, 1, 2].map((axis) => span(cells.map((cell) => cell.centre_mm[axis])));
  const longest = Math.max(...cells.map((cell) => Math.hypot(...cell.shift_mm)));
  const reach = Math.max(...spans.map(([low, high]) => high - low)) / 2 + longest || 1;
  const place = (point, axis, sign) =>
    margin + (side / 2) * (1 + (sign * (point[axis] - (spans[axis][0] + spans[axis][1]) / 2)) / reach);
  const lines = cells.map(({ centre_mm, shift_mm, weight }) => {
    const end = centre_mm.map((mm, axis) => mm + shift_mm[axis]);
    const [x1, x2] = [centre_mm, end].map((point) => place(point, across, 1));
    const [y1, y2] = [centre_mm, end].map((point) => place(point, along, -up));
    const attributes = { class: "shift", opacity: 0.15 + 0.85 * weight };
    return svg("g", attributes, svg("line", { x1, y1, x2, y2 }), svg("circle", { cx: x1, cy: y1, r: 1.5 }));
  });
  const [middle, far] = [margin + side / 2, margin + side];
  const rulerMm = roundStep(reach / 3);
  const ruler = { x1: margin + 8, x2: margin + 8 + (side * rulerMm) / (2 * reach), y1: far - 8, y2: far - 8 };
  return svg(
    "svg",
    { viewBox: `0 0 ${far + margin} ${far + margin}`, role: "img" },
    svg("rect", { class: "rule", x: margin, y: margin, width: side, height: side }),
    label(margin - 5, middle, "end", letters[0]),
    label(far + 5, middle, "start", letters[1]),
    label(middle, margin - 5, "middle", letters[2]),
    label(middle, far + 14, "middle", letters[3]),
    ...lines,
    svg("line", { class: "ruler-line", ...ruler }),
    label(ruler.x1, far - 14, "start", `${brief(rulerMm)} mm`),
  );
}

function showShifts({ result: { local_shifts, misfit_mm, uncertainty_mm, region_moved_mm, warp } }) {
  const left = warp?.misfit_mm ?? null;
  const afterWarp = left === null ? "" : ` before the warp, and ${brief(left, 2)} mm after it`;
  const figures = [
    uncertainty_mm !== null && `The pose is uncertain by about ${brief(uncertainty_mm, 2)} mm.`,
    misfit_mm !== null && `Local anatomy lies ${brief(misfit_mm, 2)} mm from its match${afterWarp}.`,
    region_moved_mm !== null &&
      `The region moved ${brief(region_moved_mm, 2)} mm from where the whole scans put it.`,
    warp &&
      `The warp moves the anatomy by ${brief(warp.rms_mm, 2)} mm (RMS), and at most by ${brief(warp.max_mm, 2)} mm. ` +
        `Its least Jacobian is ${brief(warp.min_jacobian, 2)}, and its inverse returns to within ` +
        `${brief(warp.inverse_error_mm, 1)} mm (RMS).`,
  ];
  byId("millimetres").textContent = figures.filter(Boolean).join(" ");
  byId("local").hidden = local_shifts.length === 0;
  if (local_shifts.length === 0) return;
  byId("shifts").append(
    ...VIEWS.map((view) => html("figure", {}, html("figcaption", {}, html("b", {}, view.name)), shiftPlot(local_shifts, view))),
  );
}
