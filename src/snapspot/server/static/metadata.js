// Showing and editing metadata.

import { ask, html, icon } from "./dom.js";

const TITLE_KEYS = ["title", "name", "label"];
const LINK_KEYS = ["url", "link", "href"];

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** The value as a URL if it is an http(s) one. Nothing else is ever made clickable. */
function webAddress(value) {
  if (typeof value !== "string" || !/^https?:\/\/\S+$/i.test(value.trim())) return null;
  try {
    return new URL(value);
  } catch {
    return null;
  }
}

const outward = (url, attributes, ...children) =>
  html("a", { href: url.href, target: "_blank", rel: "noopener noreferrer", ...attributes }, ...children);

export function linkOrText(value) {
  const url = webAddress(value);
  return url ? outward(url, {}, value) : asText(value);
}

const keyAmong = (keys, wanted) => wanted.map((name) => keys.find((key) => key.toLowerCase() === name)).find(Boolean);

const titleKey = (metadata) =>
  keyAmong(
    Object.keys(metadata).filter((key) => metadata[key]),
    TITLE_KEYS,
  );

export function titleOf(metadata) {
  const key = titleKey(metadata);
  return key && asText(metadata[key]);
}

/** All but the title: a list of the values, and a button for the main link. */
export function describe(metadata) {
  const keys = Object.keys(metadata).filter((key) => key !== titleKey(metadata));
  const links = keys.filter((key) => webAddress(metadata[key]));
  const linkKey = keyAmong(links, LINK_KEYS) ?? links[0];
  const rows = keys
    .filter((key) => key !== linkKey && metadata[key] !== "")
    .map((key) => [html("dt", {}, key), html("dd", {}, linkOrText(metadata[key]))]);
  const url = webAddress(metadata[linkKey]);
  const button =
    url && outward(url, { class: "button primary", "aria-label": `Open ${url.host}` }, url.host, icon("out"));
  return [rows.length && html("dl", {}, rows), button];
}

export function spotName({ metadata }) {
  const [first] = Object.values(metadata).filter(Boolean);
  return titleOf(metadata) ?? (first ? (webAddress(first)?.host ?? asText(first)) : "Spot");
}

export const spotKey = (match, spot) => JSON.stringify([match.id, match.sheet, spot.box, spot.metadata]);

export const showSpot = (spot) => ask(spotName(spot), describe(spot.metadata));

/** Rows of name and value. Calls `onChange` with the whole of the metadata after each edit. */
export function metadataEditor(metadata, onChange) {
  const rows = new Set();
  const changed = () => {
    const named = new Map();
    for (const { name, value, original } of rows) {
      // What was not touched keeps its spaces, type and line breaks, and stays even if it is empty.
      const key = name.value === original.shownKey ? original.key : name.value.trim();
      const isUntouched = value.value === original.shown;
      const counts = value.value || (isUntouched && key === original.key && Object.hasOwn(metadata, key));
      name.setCustomValidity(!counts ? "" : !key ? "Name this field." : named.has(key) ? "This name is in use." : "");
      if (counts) named.set(key, isUntouched ? original.value : value.value);
    }
    onChange(Object.fromEntries(named));
  };
  const addRow = (key, stored) => {
    const name = html("input", { value: key, placeholder: "Field", "aria-label": "Field name", oninput: changed });
    const value = html("input", {
      value: asText(stored),
      placeholder: "Value",
      "aria-label": key || "Value",
      oninput: changed,
    });
    const row = { name, value, original: { key, shownKey: name.value, shown: value.value, value: stored } };
    const onclick = () => {
      rows.delete(row);
      node.remove();
      more.focus();
      changed();
    };
    const remove = html(
      "button",
      { type: "button", class: "quiet", "aria-label": `Remove ${key || "field"}`, onclick },
      icon("cross"),
    );
    const node = html("div", { class: "field" }, name, value, remove);
    rows.add(row);
    more.before(node);
    return name;
  };
  const more = html(
    "button",
    { type: "button", class: "quiet", onclick: () => addRow("", "").focus() },
    icon("plus"),
    "Add a field",
  );
  const editor = html("div", { class: "fields" }, more);
  const entries = Object.entries(metadata);
  for (const [key, value] of entries.length
    ? entries
    : [
        ["title", ""],
        ["url", ""],
      ])
    addRow(key, value);
  return editor;
}
