// The Collection view: browsing, adding, catalogues, duplicates and sync.

import { call, itemPage, itemUrl, previewUrl, session } from "./api.js";
import { $, ask, count, fill, html, onFiles } from "./dom.js";
import { titleOf } from "./metadata.js";
import { placeOf } from "./results.js";
import { Task } from "./tasks.js";

const PAGE_SIZE = 48;
const CHANGES = ["added", "replaced", "renamed", "updated", "removed"];
const MOST_LISTED = 20;

let next;
let turn = 0; // so that a slow listing cannot replace a newer one

export function enter() {
  $("sync").hidden = !session.sync;
  list();
}

export function takeFiles(files) {
  if (files.some(isCatalogue)) return importCatalogue(files);
  for (const file of files) new Task(file.name).start((task) => add(task, file, false));
}

const isCatalogue = (file) => /\.[ct]sv$/i.test(file.name);

async function list(after) {
  const mine = ++turn;
  const contains = $("filter").value.trim();
  const query = new URLSearchParams({ limit: PAGE_SIZE, ...(contains && { contains }), ...(after && { after }) });
  try {
    const page = await call("GET", `v1/items?${query}`);
    if (mine !== turn) return;
    fill($("items"), after && [...$("items").children], page.items.map(itemTile));
    next = page.next;
    $("more").hidden = next === null;
    $("count").textContent = count(page.total, "item");
    $("no-items").hidden = $("items").hasChildNodes();
    $("no-items").textContent = page.total
      ? "No item has that in its name or details."
      : "Nothing here yet. Add PDFs or pictures, or drop them here.";
  } catch (error) {
    Object.assign($("no-items"), { hidden: false, textContent: error.message });
  }
}

function tile(id, sheet, title, ...lines) {
  const picture = html("img", { src: previewUrl(id, sheet, 320), alt: "", loading: "lazy" });
  return html("li", {}, html("a", { href: itemPage(id, sheet), title: id }, picture, html("strong", {}, title), lines));
}

function itemTile({ id, metadata, sheets, spots, rating, warnings }) {
  const facts = [
    count(sheets, "sheet"),
    spots.length && count(spots.length, "spot"),
    rating != null && `rated\u00a0${Math.round(100 * rating)}%`,
  ];
  return tile(
    id,
    1,
    titleOf(metadata) ?? id,
    html("span", { class: "muted" }, facts.filter(Boolean).join(" · ")),
    warnings.length &&
      html("span", { class: "warnings" }, sheets > 1 ? "Some sheets are hard to find" : "Hard to find"),
  );
}

async function add(task, file, replace, password) {
  const body = new FormData();
  body.append("file", file);
  if (password) body.append("password", password);
  try {
    const item = await task.send("PUT", itemUrl(file.name), { body, headers: replace ? {} : { "If-None-Match": "*" } });
    task.append(listOf(item.warnings, "warnings"));
    list();
    return `${replace ? "Replaced" : "Added"}, ${count(item.sheets, "sheet")}`;
  } catch (error) {
    if (error.status === 422 && /password/.test(error.message.replace(file.name, ""))) {
      const field = html("input", { type: "password", "aria-label": `Password of ${file.name}` });
      task.append(field);
      task.append(html("button", { onclick: () => task.start(() => add(task, file, replace, field.value)) }, "Unlock"));
      throw new Error(password ? "That password does not open it" : "It needs a password");
    }
    if (error.status !== 412) throw error;
    task.append(html("button", { onclick: () => task.start(() => add(task, file, true)) }, "Replace it"));
    return "Already in the collection";
  }
}

function listOf(lines, style) {
  const rest = lines.length - MOST_LISTED;
  const shown = [...lines.slice(0, MOST_LISTED), ...(rest > 0 ? [`and ${rest} more`] : [])];
  return html(
    "ul",
    { class: style },
    shown.map((line) => html("li", {}, line)),
  );
}

const changesIn = (report) => CHANGES.filter((change) => report[change].length);

function conclude(task, report) {
  task.append(
    listOf(
      [...report.skipped, ...report.warnings].map(({ name, cause }) => `${name}: ${cause}`),
      "warnings",
    ),
  );
  list();
  return (
    changesIn(report)
      .map((change) => `${report[change].length} ${change}`)
      .join(", ") || "Nothing changed"
  );
}

function importCatalogue(files) {
  const catalogues = files.filter(isCatalogue);
  new Task(catalogues[0]?.name ?? "Import").start(async (task) => {
    if (catalogues.length !== 1) throw new Error("Choose one CSV file, with the new pictures and PDFs that it names.");
    const body = new FormData();
    for (const file of files) body.append(isCatalogue(file) ? "catalog" : "file", file);
    return conclude(task, await task.send("POST", "v1/catalog", { body }));
  });
}

async function sync(task) {
  const plan = await task.send("POST", "v1/sync?dry_run=true&confirmed=true");
  if (!changesIn(plan).length) return conclude(task, plan);
  const body = changesIn(plan).map((change) => [
    html("h3", {}, `${plan[change].length} to be ${change}`),
    listOf(plan[change], "muted"),
  ]);
  if (!(await ask("Sync with the server's folder?", body, "Sync"))) return "Cancelled";
  try {
    return conclude(task, await task.send("POST", "v1/sync"));
  } catch (error) {
    if (error.status !== 409) throw error;
    if (!(await ask("This could remove a lot", html("p", {}, error.message), "Sync anyway"))) return "Cancelled";
    return conclude(task, await task.send("POST", "v1/sync?confirmed=true"));
  }
}

async function findDuplicates(task) {
  const { groups } = await task.send("GET", "v1/duplicates");
  const cards = groups.map((group) => {
    const tiles = group.map((sheet) =>
      tile(sheet.id, sheet.sheet, sheet.id, html("span", { class: "muted" }, placeOf(sheet))),
    );
    return html(
      "div",
      { class: "card" },
      html("h2", {}, "A camera cannot tell these apart"),
      html("ul", { class: "tiles" }, tiles),
    );
  });
  fill($("duplicate-groups"), cards);
  return groups.length ? count(groups.length, "group") : "None found";
}

export function leave() {
  fill($("duplicate-groups"));
}

$("filter").addEventListener("input", () => list());
$("more").addEventListener("click", () => list(next));
$("sync").addEventListener("click", () => new Task("Sync").start(sync));
$("duplicates").addEventListener("click", () => new Task("Duplicates").start(findDuplicates));
onFiles($("add"), $("add-files"), takeFiles);
onFiles($("import"), $("import-files"), importCatalogue);
