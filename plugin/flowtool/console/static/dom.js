// Making elements. Text only ever goes in as text.
const SVG = "http://www.w3.org/2000/svg";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS(SVG, tag), attributes, children);

export const icon = (name, attributes = {}) =>
  svg("svg", { class: `icon ${name}`, "aria-hidden": true, ...attributes }, svg("use", { href: `/static/icons.svg#${name}` }));

/** Backticks in flowtool's messages mark code. */
export function prose(text) {
  const pieces = text.split("`");
  return pieces.length % 2 ? pieces.map((piece, index) => (index % 2 ? html("code", {}, piece) : piece)) : [text];
}

let toastTimer;
export function toast(text) {
  const place = document.getElementById("toast");
  place.replaceChildren(html("p", {}, ...prose(text)));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => place.replaceChildren(), 5000);
}

export function confirmed(question, action) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = question;
  dialog.querySelector(".danger").textContent = action;
  dialog.onclick = (event) => event.target.matches("button") && dialog.close(event.target.value);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
