// What is drawn over the photo or the camera's picture: each sheet's outline, and its spots as things to tap.

import { $, clamp, html, svg } from "./dom.js";
import { showSpot, spotKey, spotName } from "./metadata.js";

// Nodes last from frame to frame: one that was rebuilt between press and release would swallow the tap.
let drawn = new Map();

export function setShape(width, height) {
  $("frame").style.setProperty("--shape", width / height);
}

/** Draws an answer; with none, clears. */
export function drawOverlay(answer) {
  const kept = new Map();
  const keep = (key, parent, make) => {
    if (!kept.has(key)) kept.set(key, drawn.get(key) ?? parent.appendChild(make()));
    return kept.get(key);
  };
  const sure = answer?.status === "found";
  // Look-alikes all lie in one place, and which one's spots apply is not known.
  const matches = sure ? answer.matches : (answer?.matches.slice(0, 1) ?? []);
  for (const match of matches) {
    const [width, height] = answer.photo_size;
    const toPhoto = inverse(match.homography);
    setShape(width, height);
    $("outlines").setAttribute("viewBox", `0 0 ${width} ${height}`);
    const region = keep(JSON.stringify([match.id, match.sheet, sure]), $("outlines"), () =>
      svg("polygon", { class: sure ? "region" : "region unsure" }),
    );
    // The region, unlike the sheet's own corners, is never behind the camera.
    region.setAttribute("points", match.region.map(toPhoto).join(" "));
    for (const spot of sure ? match.spots : []) {
      const key = spotKey(match, spot);
      const onclick = () => showSpot(spot);
      const [left, top, right, bottom] = spot.box;
      if (left > 0 || top > 0 || right < 1 || bottom < 1) {
        const area = keep(`area ${key}`, $("outlines"), () => svg("polygon", { class: "spot", onclick }));
        area.setAttribute("points", spot.outline.join(" "));
      }
      const pin = keep(`pin ${key}`, $("pins"), () => html("button", { class: "pin", onclick }, spotName(spot)));
      const [x, y] = toPhoto(centreInView(spot.box, match.region));
      pin.style.left = `${100 * clamp(x / width, 0.12, 0.88)}%`;
      pin.style.top = `${100 * clamp(y / height, 0.07, 0.93)}%`;
    }
  }
  for (const [key, node] of drawn) if (!kept.has(key)) node.remove();
  drawn = kept;
  $("outlines").classList.toggle("held", Boolean(answer?.held));
}

function centreInView(box, region) {
  return [0, 1].map((axis) => {
    const seen = region.map((point) => point[axis]);
    return (Math.max(box[axis], Math.min(...seen)) + Math.min(box[axis + 2], Math.max(...seen))) / 2;
  });
}

/** The inverse of a homography, as a function on points. Scale does not matter, so the adjugate serves. */
function inverse([[a, b, c], [d, e, f], [g, h, i]]) {
  return ([u, v]) => {
    const w = (d * h - e * g) * u + (b * g - a * h) * v + (a * e - b * d);
    return [
      ((e * i - f * h) * u + (c * h - b * i) * v + (b * f - c * e)) / w,
      ((f * g - d * i) * u + (a * i - c * g) * v + (c * d - a * f)) / w,
    ];
  };
}
