// <flow-editor>: the text, the checker's issues, the graph, and saving.
import { Code } from "./code.js";
import { html, icon, prose, toast } from "./dom.js";
import { go } from "./pages.js";
import { post } from "./session.js";

const PAUSE_MS = 200;
const count = (amount, noun) => `${amount} ${noun}${amount === 1 ? "" : "s"}`;

function verdictOn(issues) {
  const errors = issues.filter((issue) => !issue.warning).length;
  if (errors) return ["failed", count(errors, "issue")];
  return issues.length ? ["waiting", count(issues.length, "warning")] : ["succeeded", "No issues"];
}

class FlowEditor extends HTMLElement {
  #code;
  #savedText;
  #checkedText;
  #timer;
  #isSaving = false;

  connectedCallback() {
    if (this.#code) return;
    this.#code = new Code(this.#part("code"), JSON.parse(this.dataset.text), "locked" in this.dataset, () => this.#changed());
    this.#savedText = this.#code.text;
    this.#part("save").onclick = () => this.save();
    this.#part("reload").onclick = () => this.#leaveFor(this.#name);
    this.querySelector("flow-graph").addEventListener("click", (event) => {
      event.preventDefault();
      const line = event.target.closest("a")?.getAttribute("href").split("=")[1];
      if (line) this.#code.jumpTo({ line: Number(line) });
    });
    const line = Number(new URLSearchParams(location.search).get("line"));
    if (line) this.#code.jumpTo({ line });
    this.#tellIfSaved();
    this.#check();
  }

  disconnectedCallback() {
    clearTimeout(this.#timer);
    queueMicrotask(() => this.isConnected || this.#code.view.destroy());
  }

  /** The text follows its file, for as long as the person has not changed it. */
  update({ base, text, locked }) {
    const isOwn = this.isUnsaved || this.#isSaving || "unsaved" in this.dataset;
    if (isOwn || base === this.dataset.base || locked !== this.dataset.locked) return;
    this.#code.text = JSON.parse(text).replace(/\r\n?/g, "\n");
    [this.dataset.base, this.#savedText] = [base, this.#code.text];
    this.#tellIfSaved();
  }

  get isUnsaved() {
    return this.#code.text !== this.#savedText;
  }

  get #name() {
    return this.dataset.name || this.#part("name").value || "untitled";
  }

  #part(id) {
    return this.querySelector(`#${id}`);
  }

  #post(action, body) {
    return post(`/workflows/${encodeURIComponent(this.#name)}/${action}`, body);
  }

  #tellIfSaved() {
    this.#part("saved").textContent = this.isUnsaved || "unsaved" in this.dataset ? "Not saved" : "Saved";
  }

  #changed() {
    this.#tellIfSaved();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#check(), PAUSE_MS);
  }

  async #check() {
    const text = this.#code.text;
    const { issues = [], graph, failure } = await this.#post("check", { text }).catch((failure) => ({ failure }));
    if (text !== this.#code.text || !this.isConnected) return;
    this.#code.mark(issues, (issue) => this.#repair(issue));
    if (failure) return this.#report("waiting", "Not checked", [html("li", {}, html("p", {}, ...prose(failure.message)))]);
    this.#checkedText = text;
    this.#report(...verdictOn(issues), issues.map((issue) => this.#issue(issue)));
    const drawing = this.querySelector("flow-graph");
    drawing.classList.toggle("stale", !graph);
    if (graph) drawing.update({ graph: JSON.stringify(graph) });
  }

  #report(status, verdict, lines) {
    this.#part("verdict").replaceChildren(html("span", { class: `status ${status}` }, verdict));
    this.#part("issues").replaceChildren(...lines);
  }

  #issue(issue) {
    const jump = html("button", { class: "link", click: () => this.#code.jumpTo(issue) }, `Line ${issue.line}`);
    const repair = issue.repair && html("button", { "aria-label": `Repair line ${issue.line}`, click: () => this.#repair(issue) }, "Repair");
    return html("li", {}, icon(issue.warning ? "warning" : "failed"), html("p", {}, jump, " ", ...prose(issue.message)), repair);
  }

  async #repair({ repair, line }) {
    const text = this.#checkedText;
    try {
      const mended = await this.#post("repair", { text, repair });
      if (text !== this.#code.text) return toast("The text has changed since it was checked. Try again.");
      this.#code.text = mended.text;
      this.#part("issues").replaceChildren();
      this.#code.jumpTo({ line });
    } catch (error) {
      toast(error.message);
    }
  }

  async save() {
    if (this.#isSaving || "locked" in this.dataset || this.#part("name")?.reportValidity() === false) return;
    const text = this.#code.text;
    this.#isSaving = true;
    try {
      const saved = await this.#post("save", { text, base: this.dataset.base || null });
      toast(saved.said);
      if (!this.dataset.name || "unsaved" in this.dataset) return this.#leaveFor(this.#name);
      [this.dataset.base, this.#savedText, this.#part("trouble").hidden] = [saved.version, text, true];
      this.#tellIfSaved();
      if (this.#checkedText !== text) this.#check();
    } catch (error) {
      this.#refused(error.message, error.reply?.disk);
    } finally {
      this.#isSaving = false;
    }
  }

  #leaveFor(name) {
    this.#savedText = this.#code.text;
    return go(`/workflows/${encodeURIComponent(name)}/edit`, { replace: true });
  }

  #refused(message, disk) {
    const trouble = this.#part("trouble");
    trouble.querySelector(".message").replaceChildren(...prose(message));
    [trouble.hidden, this.#part("conflict").hidden] = [false, !disk];
    if (!disk) return;
    const kinds = { "+": "added", "-": "removed", "@": "hunk" };
    trouble.querySelector("pre").replaceChildren(...disk.changes.split("\n").map((line) => html("span", { class: kinds[line[0]] }, `${line}\n`)));
    this.#part("merged").onclick = () => {
      [this.dataset.base, trouble.hidden] = [disk.version ?? "", true];
      this.#part("save").focus();
    };
  }
}

customElements.define("flow-editor", FlowEditor);

document.addEventListener("keydown", (event) => {
  const editor = document.querySelector("flow-editor");
  if (!editor || event.key.toLowerCase() !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  editor.save();
});
