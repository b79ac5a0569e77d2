// The parts of the page that are mostly words.

const MEANINGS = {
  confident: "One pose clearly fits best.",
  ambiguous: "This pose may be wrong. Check it against its rivals.",
  no_match: "No pose fits these scans. Do not use this transform.",
};
const METRICS = {
  auto: "a weighted sum of normalised cross-correlation, normalised mutual information and the agreement of edge orientations",
  orientation: "the agreement of edge orientations",
  ncc: "normalised cross-correlation",
  cr: "the correlation ratio",
  nmi: "normalised mutual information",
};
const MODELS = {
  3: "translation alone, 3 degrees of freedom",
  6: "rigid, 6 degrees of freedom",
  7: "rigid with one scale, 7 degrees of freedom",
  9: "rigid with three scales, 9 degrees of freedom",
  12: "affine, 12 degrees of freedom",
};

/** A folder's name is withheld, since it is often a patient's. */
function nameOf({ path, modality, format }) {
  if (path === "FOLDER") return modality ?? `${format} series`;
  return path ?? "an image in memory";
}

/** Each stage has a measure of its own, so the page gives every score as a share of the best. */
const percent = (score, best) => (best > 0 ? `${Math.round((100 * score) / best)} %` : "");

function showVerdict({ result, title }) {
  const { fixed, moving } = result.inputs;
  const names = [html("bdi", {}, nameOf(moving)), " moved onto ", html("bdi", {}, nameOf(fixed))];
  showHeading(result, title || nameOf(moving), MEANINGS[result.verdict]);
  byId("title").append(...(title ? [title] : names));
  document.documentElement.style.setProperty("--title", `"${CSS.escape(byId("title").textContent)}"`);
  byId("pair").append(...(title ? [...names, ". "] : []), modelSentence(result));
}

function modelSentence({ options, warp, inputs }) {
  const model = MODELS[options.dof].split(",")[0];
  const hasRegion = inputs.fixed.region || options.region_box_mm;
  return `The fit is ${model}${hasRegion ? ", refined on a region" : ""}${warp ? ", and then a warp" : ""}.`;
}

function showParameters({ result, parameters, knows_sides }) {
  const row = ({ name, values, unit }) => {
    const remark = (axis) => {
      if (name === "scale") return result.scale_held[axis] ? "held" : "";
      return knows_sides ? directionOf(name, axis, Number(values[axis])) : "";
    };
    const cells = values.map((value, axis) => html("td", {}, value, html("small", {}, remark(axis))));
    return html("tr", {}, html("th", { scope: "row" }, unit ? `${name}, ${unit}` : name), ...cells);
  };
  const head = html("tr", {}, html("td"), ...[..."xyz"].map((axis) => html("th", {}, axis)));
  byId("parameters").append(head, ...parameters.map(row));
}

function poseCard(picture, title, note, share, ...foot) {
  const bar = html("div", { class: "bar", style: `width: ${100 * Math.max(share, 0)}%` });
  return html(
    "figure",
    { class: "pose" },
    html("img", { src: picture, alt: `${title}, in three planes` }),
    html("figcaption", {}, html("b", {}, title), html("span", {}, note), bar, ...foot),
  );
}

function showRivals({ result, poses }) {
  const { rivals, score } = result;
  byId("rivals-lead").textContent = rivals.length
    ? "The other poses that the search found, with each score as a share of the best. To take one, run the same command with its --pick."
    : "The search kept no other distinct pose.";
  if (rivals.length === 0) return;
  const top = Math.max(score, ...rivals.map((rival) => rival.score));
  const hint = (text) => html("span", { class: "hint" }, text);
  const note = (value) => (top > 0 ? `score ${percent(value, top)}` : "");
  const cards = rivals.map((rival, n) =>
    poseCard(
      poses[n + 1],
      rival.pick === 0 ? "The best score" : `Rival ${rival.pick}`,
      note(rival.score),
      rival.score / top,
      hint(`${brief(rival.distance_mm)} mm from the answer`),
      html("code", {}, `--pick ${rival.pick}`),
    ),
  );
  const overlap = hint(`${(100 * result.overlap).toFixed(0)} % overlap`);
  const answer = poseCard(poses[0], "★ The answer", note(score), score / top, overlap);
  byId("poses").append(answer, ...cards);
}

function methodsSentence({ version, options, grid, metric, warp }) {
  const steps = [];
  if (grid.candidates > 0) {
    steps.push(`an exhaustive search of ${count(grid.candidates)} candidate poses`);
  }
  if (options.refine) {
    const start = options.init ? "a given starting pose" : "the pose in the image headers";
    steps.push(`local refinement${options.local ? ` of ${start}` : ""}`);
  }
  const picked = options.pick ? " An alternative to the best-scoring pose was selected." : "";
  const along = options.warp_along ? ", along one axis of the moving image" : "";
  const warped = warp ? ` A smooth, invertible deformation was then fitted${along}.` : "";
  return (
    `Images were registered with Ninefold ${version} (${MODELS[options.dof]}) by ` +
    `${steps.join(" followed by ")}, with ${METRICS[metric]} as the final similarity measure.${picked}${warped}`
  );
}

function inputEntries([role, input]) {
  return [
    [html("b", {}, role), nameOf(input)],
    ["modality", input.modality],
    ["format", input.format],
    ...gridEntries(input),
    ["mask", input.mask],
    ["region", input.region],
    ["frame", input.frame],
    ["series", input.series],
  ];
}

function showDetails({ result, options }) {
  const { candidates, samples } = result.grid;
  showFoot(result, methodsSentence(result), Object.entries(result.inputs).flatMap(inputEntries), options, [
    ["candidates", candidates && count(candidates)],
    ["samples each", samples && count(samples)],
  ]);
}
