// The verdict, and a card for each match.

import { itemPage, previewUrl, session } from "./api.js";
import { $, fill, html, setText, svg } from "./dom.js";
import { describe, linkOrText, showSpot, spotKey, spotName, titleOf } from "./metadata.js";

const MOST_CARDS = 12;
const MOST_REFUSED = 5;

let shownKey;
let cards = new Map();

export function say(tone, heading, detail) {
  $("verdict").dataset.tone = tone;
  setText($("verdict").firstElementChild, heading);
  setText($("verdict").lastElementChild, detail);
}

export function clearResults() {
  shownKey = undefined;
  fill($("results"));
}

export function showAnswer(answer) {
  if (answer.matches.length) return showMatches(answer);
  say("unsure", "Not found", answer.reason ?? "");
  fill($("results"), refused(answer.similar.slice(0, MOST_REFUSED)));
}

/** The last result stays when the sheet leaves the view, so that its link can still be tapped. */
export function showLiveAnswer(answer) {
  if (answer.matches.length) return showMatches(answer);
  const stale = shownKey ? " Below is what was seen last." : "";
  say("idle", "Looking…", `${(answer.reason ?? "").replace(/\.?$/, ".")}${stale}`);
}

export function placeOf({ page, label, sheet }) {
  if (page === null) return sheet > 1 ? `view ${sheet}` : "";
  return label && label !== String(page) ? `page ${label} (${page} in the file)` : `page ${page}`;
}

const nameOf = (sheet) => [titleOf(sheet.metadata ?? {}) ?? sheet.id, placeOf(sheet)].filter(Boolean).join(", ");

const keyOf = (match) => JSON.stringify([match.id, match.sheet, match.metadata]);

function showMatches({ status, matches }) {
  const shown = matches.slice(0, MOST_CARDS);
  if (status === "found") {
    say("good", matches.length > 1 ? `Found ${matches.length}` : "Found", shown.map(nameOf).sort().join("; "));
  } else {
    say("unsure", `Could be any of ${matches.length}`, "What is in view is on each of these sheets. Show more of it.");
  }
  const key = shown.map(keyOf).sort().join();
  if (key !== shownKey) {
    shownKey = key;
    cards = new Map(shown.map((match) => [keyOf(match), card(match)]));
    const rest = matches.length - shown.length;
    fill(
      $("results"),
      [...cards.values()].map(({ node }) => node),
      rest && html("p", { class: "muted" }, `And ${rest} more.`),
    );
  }
  for (const match of shown) cards.get(keyOf(match)).update(match, status === "found");
}

/** A card whose `update` follows the camera without rebuilding what a finger or the focus may be on. */
function card(match) {
  const title = titleOf(match.metadata);
  const region = svg("polygon", { class: "region" });
  const [subtitle, words] = [html("p", { class: "muted" }), html("p", { class: "words", tabindex: 0, dir: "auto" })];
  const [chips, links] = [html("div", { class: "chips", role: "group", "aria-label": "Spots in view" }), html("ul")];
  const inView = html("details", { open: true }, html("summary", {}, "Text in view"), words, links);
  const sheet =
    session.owner &&
    html(
      "a",
      { class: "marked", href: itemPage(match.id, match.sheet) },
      html("img", {
        src: previewUrl(match.id, match.sheet, 480),
        alt: `${nameOf(match)}, with the part in view marked`,
      }),
      svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" }, region),
    );
  const names = html(
    "div",
    {},
    html("h3", {}, title ?? match.id),
    title && html("p", { class: "muted" }, match.id),
    subtitle,
  );
  const facts = html("div", { class: "facts" }, names, describe(match.metadata));
  const node = html("article", { class: "card match" }, html("div", { class: "summary" }, sheet, facts), chips, inView);
  const [showChips, showLinks] = [whenChanged(chips), whenChanged(links)];
  const update = (now, sure) => {
    region.setAttribute("points", now.region.join(" "));
    const confidence = sure && `${Math.floor(100 * now.confidence)}% sure`;
    setText(subtitle, [placeOf(now), confidence].filter(Boolean).join(" · "));
    setText(words, now.text ?? "");
    const urls = [...new Set(now.links?.map(({ url }) => url))];
    inView.hidden = !sure || !(now.text || urls.length);
    words.hidden = !now.text;
    showLinks(urls, () => urls.map((url) => html("li", {}, linkOrText(url))));
    showChips(
      now.spots.map((spot) => spotKey(now, spot)),
      () => now.spots.map((spot) => html("button", { onclick: () => showSpot(spot) }, spotName(spot))),
    );
  };
  return { node, update };
}

function whenChanged(parent) {
  let last;
  return (keys, make) => {
    const key = [...keys].sort().join();
    if (key !== last) fill(parent, make());
    last = key;
  };
}

function refused(similar) {
  const rows = similar.map((sheet) =>
    html(
      "li",
      {},
      html("a", { href: itemPage(sheet.id, sheet.sheet) }, nameOf(sheet)),
      html("p", { class: "muted" }, sheet.reason),
    ),
  );
  const summary = html("summary", {}, "The nearest sheets, and why not");
  return rows.length && html("div", { class: "card" }, html("details", {}, summary, html("ul", {}, rows)));
}
