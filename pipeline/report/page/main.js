// The build joins dom.js, viewer.js, landscape.js, sections.js and this file into one module.

const data = JSON.parse(byId("data").textContent);
showVerdict(data);
showParameters(data);
showRivals(data);
showLandscape(data);
showDetails(data);
await showViewer(data);
