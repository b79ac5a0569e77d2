// Before and after, in three planes, with the controls.

const FLICKER_MS = 550;
const ZOOMS = [1, 2, 4];
const STAGES = [
  { name: "Warped", layer: "after", heading: "After the warp" },
  { name: "Linear", layer: "linear", heading: "After the linear part alone" },
];

const within = (value, low, high) => Math.min(Math.max(value, low), high);

/** Such as "S 12.5 mm". */
function placeWords({ normal }, { place_mm }) {
  return `${["RL", "AP", "IS"][normal][Number(place_mm > 0)]} ${brief(Math.abs(place_mm))} mm`;
}

/** Calls `move` with how far a drag has gone, in shares of the element's sides. */
function onDrag(element, move) {
  let last;
  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    last = event;
  });
  element.addEventListener("pointermove", (event) => {
    if (!element.hasPointerCapture(event.pointerId)) return;
    move([(event.x - last.x) / element.clientWidth, (event.y - last.y) / element.clientHeight]);
    last = event;
  });
}

/** One plane's elements, and how to redraw them and step through its slices. */
async function planeColumn(plane, state) {
  const slices = await Promise.all(plane.slices.map((slice) => decodeSlice(slice, plane, state.pixelsPerNode)));
  const panels = ["before", "after"].map((stage) => {
    const picture = pictureOf(plane, `${plane.name}, ${stage}`);
    const absent = html("span", { class: "absent" }, "The moving scan is elsewhere");
    const letters = [...plane.letters].map((text, n) => html("span", { class: `side-${n}` }, text));
    return { stage, picture, absent, element: html("div", { class: "panel" }, picture.element, absent, ...letters) };
  });
  const [ruler, place] = ["ruler", "place"].map((kind) => html("span", { class: kind }));
  panels[1].element.append(ruler, place);

  let shown;
  let centre = [0, 0]; // What a zoom shows, from the picture's middle, in shares of its sides.
  const pan = (by) => {
    const limit = 0.5 - 0.5 / state.zoom;
    centre = centre.map((share, axis) => within(share - by[axis] / state.zoom, -limit, limit));
    const transform = `scale(${state.zoom}) translate(${-100 * centre[0]}%, ${-100 * centre[1]}%)`;
    panels.forEach(({ picture }) => (picture.element.style.transform = transform));
  };
  panels.forEach(({ element }) => onDrag(element, pan));
  const drawPanels = () => {
    for (const { stage, picture, absent } of panels) {
      const layer = stage === "before" ? stage : state.stage.layer;
      picture.draw(slices[shown], layer, state, (stage === "before" ? 2 : 1) / state.zoom);
      absent.hidden = plane.slices[shown].layers[layer] !== null;
    }
    const widthMm = (plane.width * plane.pixel_mm) / state.zoom;
    const lengthMm = roundStep(widthMm / 4);
    ruler.style.width = `${(100 * lengthMm) / widthMm}%`;
    ruler.textContent = `${brief(lengthMm)} mm`;
    place.textContent = placeWords(plane, plane.slices[shown]);
    pan([0, 0]);
  };
  const frames = slices.map((_, n) => pictureOf(plane, `${plane.name} slice ${n + 1}`));
  const buttons = frames.map(({ element }) => html("button", {}, element));
  const show = chooseAmong(buttons, (n) => {
    shown = n;
    drawPanels();
  });
  show(plane.first);
  return {
    before: panels[0].element,
    after: panels[1].element,
    filmstrip: html("div", { class: "filmstrip" }, ...buttons),
    step: (by) => show(within(shown + by, 0, slices.length - 1)),
    drawPanels,
    drawFrames: () => frames.forEach((frame, n) => frame.draw(slices[n], state.stage.layer, state, 2)),
  };
}

/** Each picture is as wide as its share of the pixels, so that a row's pictures have one scale. */
async function viewPanels({ name, planes }, state) {
  const widths = planes.map((plane) => plane.width);
  const heights = planes.map((plane) => plane.height);
  const bentStep = Math.max(...widths, ...heights) / BENT_LINES;
  const columns = await Promise.all(planes.map((plane) => planeColumn({ ...plane, bentStep }, state)));
  const [before, after] = ["before", "after"].map((stage) => html("div", { class: stage }));
  columns.forEach((column, n) => {
    for (const panel of [column.before, column.after]) {
      panel.style.setProperty("--share", `${(100 * widths[n]) / Math.max(...widths)}%`);
    }
    before.append(column.before);
    after.append(column.after, column.filmstrip);
  });
  const heading = html("h2");
  const element = html("div", { class: "panels" }, html("h2", {}, "Before"), before, heading, after);
  const total = (sizes) => sizes.reduce((a, b) => a + b);
  element.style.setProperty("--planes", widths.map((width) => `${width}fr`).join(" "));
  // The stack on the left ends about where the film strips do.
  const stack = (1.1 * Math.max(...heights) * Math.max(...widths)) / total(heights);
  element.style.setProperty("--stages", `${stack}fr ${total(widths)}fr`);
  return { name, element, heading, columns };
}

function legendOf(state, hasRegion) {
  const { name, level, width } = state.window ?? {};
  return [
    state.mode.legend(state),
    hasRegion && "The region is outlined in light blue.",
    name && `${name} window: level ${level}, width ${width} HU.`,
  ].filter(Boolean).join(" ");
}

function showJacobianKey(widest) {
  const colours = [SMALLER, [96, 96, 96], LARGER].map((colour) => `rgb(${colour})`);
  const bar = html("i", { style: `background: linear-gradient(to right, ${colours})` });
  byId("jacobian-key").append(`× ${brief(1 / widest, 2)}`, bar, `× ${widest}`);
}

/** Fills a group with a button for each choice, unless there is only one, and presses the first. */
function offer(id, choices, onChoice, labelOf = ({ name }) => [name]) {
  const buttons = choices.map((choice, n) => html("button", {}, ...labelOf(choice, n)));
  if (choices.length > 1) byId(id).append(...buttons);
  const choose = chooseAmong(buttons, (n) => onChoice(choices[n]));
  choose(0);
  return choose;
}

async function showViewer({ views, outline_colour, is_ct, hounsfield_levels, pixels_per_warp_node, widest_jacobian }) {
  const hasWarp = widest_jacobian !== null;
  const modes = hasWarp ? [...MODES, ...WARP_MODES] : MODES;
  const state = { showFixed: false, ink: outline_colour, pixelsPerNode: pixels_per_warp_node };
  let shown = [];
  const draw = (changes, parts = ["drawPanels", "drawFrames"]) => {
    Object.assign(state, changes);
    for (const { name, heading, columns } of shown) {
      heading.textContent = shown.length > 1 ? `${state.stage.heading}: ${name.toLowerCase()}` : state.stage.heading;
      columns.forEach((column) => parts.forEach((part) => column[part]()));
    }
    byId("legend").textContent = legendOf(state, shown.length > 1);
    byId("jacobian-key").hidden = !state.mode.hasJacobian;
    byId("viewer").classList.toggle("zoomed", state.zoom > 1);
  };

  const chooseMode = offer("modes", modes, (mode) => draw({ mode }), ({ name }, n) => [name, html("kbd", {}, n + 1)]);
  offer("stages", hasWarp ? STAGES : [{ layer: "after", heading: "After" }], (stage) => draw({ stage }));
  offer("windows", is_ct.fixed || is_ct.moving ? WINDOWS : [null], (window) => {
    const [fixedGreys, movingGreys] = [is_ct.fixed, is_ct.moving].map((isCt) => greysFor(isCt && window, hounsfield_levels));
    draw({ window, fixedGreys, movingGreys });
  }, (window) => [window?.name]);
  const chooseZoom = offer("zooms", ZOOMS, (zoom) => draw({ zoom }, ["drawPanels"]), (zoom) => [`${zoom}×`]);
  if (hasWarp) showJacobianKey(widest_jacobian);

  shown = await Promise.all(views.map((view) => viewPanels(view, state)));
  let chosen;
  offer("views", shown, (view) => {
    chosen = view;
    shown.forEach(({ element }) => element.classList.toggle("chosen", element === view.element));
  });
  draw({});
  byId("viewer").append(...shown.map(({ element }) => element));

  setInterval(() => state.mode.flickers && draw({ showFixed: !state.showFixed }, ["drawPanels"]), FLICKER_MS);
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.altKey || event.metaKey || event.target.closest("form")) return;
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const closer = { "-": -1, "+": 1, "=": 1 }[event.key];
    if (step) chosen.columns.forEach((column) => column.step(step));
    if (closer) chooseZoom(within(ZOOMS.indexOf(state.zoom) + closer, 0, ZOOMS.length - 1));
    if (modes[event.key - 1]) chooseMode(event.key - 1);
  });
}
