// Signs in, and shows the view that the address names.

import { call, session } from "./api.js";
import * as collection from "./collection.js";
import { $ } from "./dom.js";
import * as find from "./find.js";
import * as item from "./item.js";

// A view may export: enter(parameters), leave(), mayLeave(), and takeFiles(files) for drops and pastes.
const views = { "sign-in": {}, find, collection, item };
let current;

function show(name, parameters) {
  const moved = current !== undefined && current !== name;
  if (moved) views[current].leave?.();
  current = name;
  for (const other in views) $(`view-${other}`).hidden = other !== name;
  $("tabs").hidden = $("sign-out").hidden = !session.owner;
  $("tab-find").ariaCurrent = name === "find" ? "page" : null;
  $("tab-collection").ariaCurrent = name === "find" ? null : "page";
  views[name].enter?.(parameters);
  if (moved) $(`view-${name}`).querySelector("h1").focus();
}

async function route() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  if (parameters.has("token")) {
    history.replaceState(null, "", location.pathname);
    return signIn(parameters.get("token"));
  }
  if (session.owner === undefined) return show("sign-in");
  const wanted = ["item", "collection"].find((name) => parameters.has(name));
  if (!session.owner && (wanted || $("sign-in-error").textContent)) return show("sign-in");
  show(wanted ?? "find", parameters);
}

async function signIn(token) {
  try {
    await call("POST", "v1/session", { headers: { Authorization: `Bearer ${token.trim()}` } });
    $("token").value = $("sign-in-error").textContent = "";
  } catch (error) {
    $("sign-in-error").textContent = error.status === 0 ? error.message : "That is not this server's token.";
  }
  await refresh();
}

async function refresh() {
  try {
    Object.assign(session, await call("GET", "v1/session"));
  } catch (error) {
    delete session.owner;
    if (error.status !== 401) $("sign-in-error").textContent = error.message;
  }
  await route();
}

function takeFiles(event, files) {
  document.body.classList.remove("dropping");
  if (!files.length) return;
  event.preventDefault();
  views[current].takeFiles?.([...files]);
}

addEventListener("hashchange", async (event) => {
  if (await (views[current]?.mayLeave?.() ?? true)) route();
  else history.replaceState(null, "", event.oldURL);
});
addEventListener("signed-out", refresh);
addEventListener("paste", (event) => takeFiles(event, event.clipboardData.files));
addEventListener("drop", (event) => takeFiles(event, event.dataTransfer.files));
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dropping", Boolean(views[current].takeFiles));
});
$("sign-in-form").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn($("token").value);
});
$("sign-out").addEventListener("click", async () => {
  await call("DELETE", "v1/session");
  location.replace(location.pathname); // a fresh page, with nothing of the collection left in it
});

refresh();
