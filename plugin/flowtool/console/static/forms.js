// Forms go as JSON, with the key in a header. A field named fields.X goes under `fields`.
import { confirmed, html, prose, toast } from "./dom.js";
import { go, refresh } from "./pages.js";
import { post } from "./session.js";

function bodyOf(form, submitter) {
  const entries = [...new FormData(form, submitter)].map(([name, value]) => [name, value.replaceAll("\r\n", "\n")]);
  const fields = entries.filter(([name]) => name.startsWith("fields.")).map(([name, value]) => [name.slice(7), value]);
  const rest = Object.fromEntries(entries.filter(([name]) => !name.startsWith("fields.")));
  return fields.length ? { ...rest, fields: Object.fromEntries(fields) } : rest;
}

const busy = new WeakSet();

async function send(form, submitter) {
  // Read first, as the page may change while the person is being asked.
  const [action, body] = [form.getAttribute("action"), bodyOf(form, submitter)];
  if (busy.has(form) || (form.dataset.confirm && !(await confirmed(form.dataset.confirm, submitter.textContent)))) return;
  const place = form.querySelector(".form-error");
  place?.replaceChildren();
  busy.add(form);
  try {
    const reply = await post(action, body);
    if (reply.download) return html("a", { href: reply.download, download: "" }).click();
    if (reply.said) toast(reply.said);
    await (reply.go ? go(reply.go) : refresh());
  } catch (error) {
    if (place?.isConnected && error.reply?.error?.code !== "too_late") place.append(...prose(error.message));
    else toast(error.message);
  } finally {
    busy.delete(form);
  }
}

function search(form, replace) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  go(form.getAttribute("action") + (query.size ? `?${query}` : ""), { replace });
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.getAttribute("method") === "post") send(event.target, event.submitter);
  else search(event.target, false);
});

// By the second click of a double click, the first may have put another button there, such as the next wait's Approve.
document.addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

document.addEventListener("input", ({ target }) => target.form?.matches("[data-at-once]") && search(target.form, true));

// A text field is one line until it needs more: Enter sends the form, and Shift+Enter breaks the line.
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  if (!event.target.matches("form:not([data-decides]) textarea.string")) return;
  event.preventDefault();
  event.target.form.requestSubmit();
});
