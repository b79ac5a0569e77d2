// The transform's numbers as directions in the patient.

// For each axis of LPS, the word for a negative value and for a positive one.
const DIRECTIONS = {
  translation: [["right", "left"], ["anterior", "posterior"], ["inferior", "superior"]],
  rotation: [["front up", "front down"], ["top to right", "top to left"], ["front to right", "front to left"]],
};

const directionOf = (name, axis, value) => (value && DIRECTIONS[name]?.[axis][Number(value > 0)]) || "";

/** Where the linear transform finds the anatomy at `point`, such as "2.1 mm left and 0.4 mm superior". */
function offsetWords(matrix, point, decimals) {
  const parts = point.flatMap((own, axis) => {
    const mm = matrix[axis].reduce((sum, factor, n) => sum + factor * (point[n] ?? 1), -own);
    const word = directionOf("translation", axis, Number(mm.toFixed(decimals)));
    return word ? [`${Math.abs(mm).toFixed(decimals)}\u00a0mm ${word}`] : [];
  });
  return new Intl.ListFormat("en-GB").format(parts);
}

function showDirections({ result, parameters, viewer, knows_sides }) {
  if (!knows_sides) return;
  const decimals = parameters[1].values[0].split(".")[1].length - 1;
  const subject = viewer.region_centre_mm ? "The region's centre" : "The anatomy at the fixed scan's centre";
  const offset = offsetWords(result.moving_from_fixed_lps, viewer.region_centre_mm ?? result.centre_mm, decimals);
  const mover = result.warp ? "linear part" : "transform";
  byId("directions").textContent = offset
    ? `${subject} is displaced in the moving scan by ${offset}. The ${mover} moves it back.`
    : `${subject} is not displaced${result.warp ? " by the linear part" : ""}.`;
}
