// Drawing and editing the spots of one sheet. Whatever a drag does can also be typed.

import { $, clamp, fill, html } from "./dom.js";
import { metadataEditor } from "./metadata.js";

const EDGES = ["Left", "Top", "Right", "Bottom"];
const SMALLEST = 0.01;

let spots, sheet, sheets, onEdit;
let shown = new Map(); // from each spot on this sheet to its {box, form, edges}

/** Shows the spots that apply to a sheet. It edits `allSpots` in place, and calls `edited` after each change. */
export function editSpots(allSpots, sheetNumber, sheetCount, edited) {
  [spots, sheet, sheets, onEdit] = [allSpots, sheetNumber, sheetCount, edited];
  render();
}

function render() {
  const here = spots.filter((spot) => (spot.first_page ?? 1) <= sheet && sheet <= (spot.last_page ?? sheets));
  shown = new Map(here.map((spot, position) => [spot, nodesOf(spot, position + 1)]));
  fill(
    $("boxes"),
    [...shown.values()].map(({ box }) => box),
  );
  fill(
    $("spot-forms"),
    [...shown.values()].map(({ form }) => form),
  );
  here.forEach(place);
}

const boxOf = (spot) => spot.box ?? [0, 0, 1, 1];

function numberField(label, value, attributes, onInput) {
  const oninput = ({ target }) => {
    onInput(target.valueAsNumber);
    onEdit();
  };
  return html("label", {}, label, html("input", { type: "number", required: true, value, oninput, ...attributes }));
}

function nodesOf(spot, number) {
  const edges = EDGES.map((edge, side) =>
    numberField(`${edge} %`, +(100 * boxOf(spot)[side]).toFixed(2), { min: 0, max: 100, step: "any" }, (percent) => {
      spot.box = boxOf(spot).map((old, which) => (which === side ? percent / 100 : old));
      place(spot);
    }),
  );
  const range = { first_page: spot.first_page ?? 1, last_page: spot.last_page ?? sheets };
  const pages = Object.entries({ first_page: "From sheet", last_page: "To sheet" }).map(([key, label]) =>
    numberField(label, range[key], { min: 1, max: sheets }, (value) =>
      Object.assign(spot, Object.assign(range, { [key]: value })),
    ),
  );
  const onChange = (metadata) => {
    spot.metadata = metadata;
    onEdit();
  };
  const onclick = () => {
    spots.splice(spots.indexOf(spot), 1);
    render();
    onEdit();
    $("add-spot").focus();
  };
  const form = html(
    "fieldset",
    {},
    html("legend", {}, `Spot ${number}`),
    html(
      "details",
      {},
      html("summary", {}, "Position"),
      html("div", { class: "numbers" }, edges),
      sheets > 1 && html("div", { class: "numbers" }, pages),
    ),
    metadataEditor(spot.metadata, onChange),
    html("button", { type: "button", class: "quiet danger", onclick }, `Remove spot ${number}`),
  );
  form.addEventListener("invalid", () => (form.querySelector("details").open = true), true);
  const onpointerdown = (event) => grab(event, spot);
  return {
    form,
    edges,
    box: html("div", { class: "box", "aria-hidden": "true", onpointerdown }, html("b", {}, String(number)), html("i")),
  };
}

function place(spot) {
  const [left, top, right, bottom] = boxOf(spot).map((fraction) => 100 * fraction);
  const { box } = shown.get(spot);
  box.hidden = !spot.box; // a whole-sheet spot would cover the others
  Object.assign(box.style, { left: `${left}%`, top: `${top}%`, width: `${right - left}%`, height: `${bottom - top}%` });
}

function setBox(spot, box) {
  spot.box = box.map((fraction) => +clamp(fraction).toFixed(3));
  shown.get(spot).edges.forEach((label, side) => (label.control.value = +(100 * spot.box[side]).toFixed(1)));
  place(spot);
  onEdit();
}

function addSpot(box) {
  const spot = { first_page: sheet, last_page: sheet, box, metadata: {} };
  spots.push(spot);
  const nodes = nodesOf(spot, shown.size + 1);
  shown.set(spot, nodes);
  $("boxes").append(nodes.box);
  $("spot-forms").append(nodes.form);
  setBox(spot, box);
  return spot;
}

const focusOn = (spot) => shown.get(spot).form.querySelector(".field input:nth-child(2)").focus();

function pointOf(event) {
  const { left, top, width, height } = $("sheet").getBoundingClientRect();
  return [clamp((event.clientX - left) / width), clamp((event.clientY - top) / height)];
}

function drag(start, onMove, onEnd) {
  start.preventDefault();
  start.stopPropagation();
  const node = $("sheet");
  node.setPointerCapture(start.pointerId);
  node.onpointermove = (event) => onMove(pointOf(event));
  node.onlostpointercapture = () => {
    node.onpointermove = null;
    onEnd?.();
  };
}

function grab(event, spot) {
  const [[x0, y0], [left, top, right, bottom]] = [pointOf(event), spot.box];
  const resize = ([x, y]) => setBox(spot, [left, top, Math.max(x, left + SMALLEST), Math.max(y, top + SMALLEST)]);
  const move = ([x, y]) => {
    const [across, down] = [clamp(x - x0, -left, 1 - right), clamp(y - y0, -top, 1 - bottom)];
    setBox(spot, [left + across, top + down, right + across, bottom + down]);
  };
  drag(event, event.target.matches("i") ? resize : move);
}

function draw(event) {
  if (event.pointerType === "touch" || event.button) return; // a finger on the sheet scrolls the page
  const [x0, y0] = pointOf(event);
  let spot;
  const stretch = ([x, y]) => {
    if (Math.min(Math.abs(x - x0), Math.abs(y - y0)) < SMALLEST) return;
    const box = [Math.min(x0, x), Math.min(y0, y), Math.max(x0, x), Math.max(y0, y)];
    if (spot) setBox(spot, box);
    else spot = addSpot(box);
  };
  drag(event, stretch, () => spot && focusOn(spot));
}

$("sheet").addEventListener("pointerdown", draw);
$("add-spot").addEventListener("click", () => focusOn(addSpot([0.3, 0.4, 0.7, 0.6])));
