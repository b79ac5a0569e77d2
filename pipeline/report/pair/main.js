// The build joins the scripts of this folder into one module.

const data = JSON.parse(byId("data").textContent);
showVerdict(data);
showParameters(data);
showDirections(data);
showShifts(data);
showRivals(data);
showLandscape(data);
showDetails(data);
byId("print").addEventListener("click", () => print());
await showViewer(data.viewer);
