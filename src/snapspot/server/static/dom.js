// Everything on the page is built here, from text nodes, so that no name or value can become markup.

export const $ = (id) => document.getElementById(id);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice("on".length), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, ...children);
}

/** Replaces a node's children, leaving out the falsy ones. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const icon = (name) =>
  svg("svg", { class: "icon", "aria-hidden": "true" }, svg("use", { href: `#icon-${name}` }));

/** Leaves unchanged text alone, since a screen reader would announce it again. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const clamp = (value, low = 0, high = 1) => Math.min(high, Math.max(low, value));

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Makes `button` open the file chooser of `input`. */
export function onFiles(button, input, take) {
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = ""; // so that choosing the same file again counts as a change
    if (files.length) take(files);
  });
}

/** Shows a dialog. Resolves to whether the button labelled `yes`, if there is one, was pressed. */
export function ask(title, body, yes) {
  const dialog = $("dialog");
  $("dialog-title").textContent = title;
  fill($("dialog-body"), body);
  Object.assign($("dialog-yes"), { textContent: yes ?? "", hidden: !yes, onclick: () => dialog.close("yes") });
  Object.assign($("dialog-no"), { textContent: yes ? "Cancel" : "Close", onclick: () => dialog.close() });
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }),
  );
}
