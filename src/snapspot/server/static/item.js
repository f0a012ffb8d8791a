// The view of one item: its sheets, its metadata and its spots.

import { call, itemUrl, previewUrl } from "./api.js";
import { $, ask, clamp, count, fill, html } from "./dom.js";
import { metadataEditor } from "./metadata.js";
import { editSpots } from "./spots.js";

let item; // as the server last gave it
let draft; // {metadata, spots} as edited
let sheet;
let unsaved = false;
let turn = 0; // so that a slow answer about one item cannot land in the form of another

export async function enter(parameters) {
  const id = parameters.get("item");
  const editor = $("view-item").querySelector(".editor");
  $("item-name").textContent = id;
  editor.hidden = true;
  const mine = ++turn;
  try {
    const loaded = await call("GET", itemUrl(id));
    if (mine !== turn) return;
    load(loaded, Number(parameters.get("sheet")));
    editor.hidden = false;
  } catch (error) {
    if (mine !== turn) return;
    await ask("Cannot open this item", html("p", {}, error.message));
    location.hash = "collection";
  }
}

export function leave() {
  turn++;
}

export async function mayLeave() {
  if (unsaved && (await ask("Discard your changes?", html("p", {}, "They have not been saved."), "Discard")))
    unsaved = false;
  return !unsaved;
}

function report(words, style = "muted") {
  Object.assign($("item-status"), { textContent: words, className: style });
}

function edited() {
  unsaved = true;
  report("Not saved yet");
}

function load(loaded, number) {
  item = loaded;
  draft = structuredClone({ metadata: item.metadata, spots: item.spots });
  unsaved = false;
  report("");
  const rating = item.rating != null && `rated ${Math.round(100 * item.rating)}% for ease of finding`;
  $("item-facts").textContent = [item.sources.join(", "), count(item.sheets, "sheet"), rating]
    .filter(Boolean)
    .join(" · ");
  fill(
    $("item-warnings"),
    item.warnings.map((warning) => html("li", {}, warning)),
  );
  const onChange = (metadata) => {
    draft.metadata = metadata;
    edited();
  };
  fill($("item-metadata"), metadataEditor(item.metadata, onChange));
  $("pager").hidden = item.sheets === 1;
  $("sheet-count").textContent = `of ${item.sheets}`;
  showSheet(number);
}

function showSheet(number) {
  sheet = clamp(Math.round(number) || 1, 1, item.sheets);
  Object.assign($("sheet-number"), { value: sheet, max: item.sheets });
  Object.assign($("sheet-picture"), { src: previewUrl(item.id, sheet, 1600), alt: `Sheet ${sheet} of ${item.id}` });
  $("previous-sheet").ariaDisabled = sheet === 1; // `disabled` would drop the keyboard's focus
  $("next-sheet").ariaDisabled = sheet === item.sheets;
  editSpots(draft.spots, sheet, item.sheets, edited);
}

function turnTo(number) {
  if ($("item-form").reportValidity()) showSheet(number);
}

/** Only what was edited is sent, so that what another client changed meanwhile stays. */
function changes() {
  const differs = (one, other) => JSON.stringify(one) !== JSON.stringify(other);
  const keys = Object.keys({ ...item.metadata, ...draft.metadata });
  const changed = keys.filter((key) => differs(item.metadata[key], draft.metadata[key]));
  return {
    metadata: Object.fromEntries(changed.map((key) => [key, draft.metadata[key] ?? null])),
    ...(differs(item.spots, draft.spots) && { spots: draft.spots }),
  };
}

async function save(event) {
  event.preventDefault();
  const [mine, { id }] = [turn, item];
  try {
    const saved = await call("PATCH", itemUrl(id), { json: changes() });
    if (mine !== turn) return;
    load(saved, sheet);
    report("Saved");
  } catch (error) {
    if (mine === turn) report(error.message, "problem");
    else ask(`${id} was not saved`, html("p", {}, error.message));
  }
}

async function remove() {
  const warning = html("p", {}, `${item.id} will no longer be found. Its details and spots go with it.`);
  if (!(await ask("Remove this item?", warning, "Remove"))) return;
  const [mine, { id }] = [turn, item];
  try {
    await call("DELETE", itemUrl(id));
    if (mine !== turn) return;
    unsaved = false;
    location.hash = "collection";
  } catch (error) {
    if (mine === turn) report(error.message, "problem");
    else ask(`${id} was not removed`, html("p", {}, error.message));
  }
}

$("item-form").addEventListener("submit", save);
$("remove").addEventListener("click", remove);
$("previous-sheet").addEventListener("click", () => turnTo(sheet - 1));
$("next-sheet").addEventListener("click", () => turnTo(sheet + 1));
$("sheet-number").addEventListener("change", (event) => turnTo(Number(event.target.value)));
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
