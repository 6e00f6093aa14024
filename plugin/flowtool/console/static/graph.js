// <flow-graph>: a workflow's graph, with a run's states on it where there is a run.
import { html, icon, svg } from "./dom.js";
import { arrange } from "./layout.js";
import { duration } from "./times.js";

const MOST_NODES = 400;
const SMALLEST_SCALE = 0.8;
const MARGIN = 6;
const pen = document.createElement("canvas").getContext("2d");

const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

function widthOf(text, font) {
  pen.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(pen.measureText(text).width);
}

const kindOf = (node) => [node.calls ? clip(node.calls, 16) : node.type, node.for_each && "each", node.when && "if"].filter(Boolean).join(" · ");

function note(node, step) {
  if (!step) return kindOf(node);
  const items = "items" in step && `${"items_ended" in step ? `${step.items_ended}/` : ""}${step.items} items`;
  const time = step.status === "skipped" ? "skipped" : "seconds" in step ? duration(step.seconds) : !items && step.status;
  return [items || (step.times > 1 ? `${step.times} times` : step.attempts > 1 ? `${step.attempts} attempts` : node.type), time].filter(Boolean).join(" · ");
}

/** Each stretch leaves and arrives along the direction of flow. */
function curve(points, isUpright) {
  const stretches = points.slice(1).map((to, index) => {
    const from = points[index];
    const [x, y] = [(from.x + to.x) / 2, (from.y + to.y) / 2];
    return isUpright ? `C${from.x},${y} ${to.x},${y} ${to.x},${to.y}` : `C${x},${from.y} ${x},${to.y} ${to.x},${to.y}`;
  });
  return `M${points[0].x},${points[0].y}${stretches.join("")}`;
}

class FlowGraph extends HTMLElement {
  #steps = new Map();
  #drawn = "";
  #isFitted = false;

  connectedCallback() {
    new ResizeObserver(() => requestAnimationFrame(() => this.update({}))).observe(this);
    this.update({});
  }

  /** The nodes stay as they are while only states change, so that focus and scrolling do too. */
  update(data) {
    const chosenBefore = this.dataset.chosen;
    Object.assign(this.dataset, data);
    if (!this.dataset.graph || !this.clientWidth) return;
    const isUpright = "upright" in this.dataset || this.clientWidth < 640;
    const isNew = this.#drawn !== isUpright + this.dataset.graph;
    this.#drawn = isUpright + this.dataset.graph;
    if (isNew) this.#draw(JSON.parse(this.dataset.graph), isUpright);
    this.#scale();
    if (this.dataset.steps) this.#paint(new Map(Object.entries(JSON.parse(this.dataset.steps))));
    if (isNew || chosenBefore !== this.dataset.chosen) this.#reveal();
  }

  #draw(graph, isUpright) {
    this.#steps.clear();
    if (graph.nodes.length > MOST_NODES) {
      return this.replaceChildren(html("p", { class: "body muted" }, `A graph is drawn for up to ${MOST_NODES} steps, and this workflow has more.`));
    }
    const labelWidth = (label) => widthOf(clip(label, 28), "11px") + 8;
    const plan = arrange(graph, isUpright, (node) => this.#size(node), labelWidth);
    const viewBox = [-MARGIN, -MARGIN, plan.width + 2 * MARGIN, plan.height + 2 * MARGIN].join(" ");
    const head = svg("marker", { id: "head", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" }, svg("path", { d: "M0,0L8,4L0,8z" }));
    const fit = () => {
      this.#isFitted = !this.#isFitted;
      this.#scale();
    };
    this.replaceChildren(
      html("div", { class: "canvas" }, svg("svg", { viewBox, role: "group", "aria-label": "Steps" }, head, this.#block(plan))),
      html("button", { class: "fit", click: fit }),
    );
  }

  #size(node) {
    const label = widthOf(clip(node.label, 30), "600 13px");
    if (!node.type) return { width: label + 28, height: 30 };
    const longest = this.dataset.steps ? `${node.for_each ? "000/000 items" : node.type} · 000 ms` : "";
    const notes = Math.max(widthOf(kindOf(node), "11px"), widthOf(longest, "11px"), this.dataset.steps ? 92 : 56);
    return { width: Math.max(label, notes) + this.#indent + 10, height: 46 };
  }

  get #indent() {
    return this.dataset.steps ? 34 : 12;
  }

  #block({ boxes, lines, isUpright }, { x, y } = { x: 0, y: 0 }) {
    const drawn = lines.flatMap(({ edge, points, x, y }) => [
      svg("path", { class: `edge ${edge.kind}`, d: curve(points, isUpright), "marker-end": "url(#head)" }),
      edge.label && svg("text", { class: "edge-label", x, y: isUpright ? y + 4 : y - 6 }, svg("title", {}, edge.label), clip(edge.label, 28)),
    ]);
    return svg("g", { transform: `translate(${x},${y})` }, ...drawn, ...boxes.map((box) => this.#box(box)));
  }

  #box({ node, inner, offset, x, y, width, height }) {
    const frame = svg("rect", { width, height, rx: node.kind === "decision" ? 15 : 8 });
    const label = svg("text", { class: "label", x: node.type ? this.#indent : 14, y: node.type || !inner ? 19.5 : 25 }, clip(node.label, 30));
    const tip = svg("title", {}, [node.label, node.for_each && `for each of ${node.for_each}`, node.when && `when ${node.when}`].filter(Boolean).join("\n"));
    const href = this.dataset.steps || !node.type ? null : this.dataset.link + node.line;
    const body = svg(node.type ? "a" : "g", { class: `node ${node.type ? "" : "part"} ${inner ? "holds" : ""}`, href }, tip, frame, label);
    if (node.type) {
      const [detail, mark] = [svg("text", { class: "note", x: this.#indent, y: 35 }, kindOf(node)), svg("g", { transform: "translate(10,15)" })];
      body.append(" ", detail, mark);
      this.#steps.set(node.id, { node, body, detail, mark });
    }
    return svg("g", { transform: `translate(${x - width / 2},${y - height / 2})` }, body, inner && this.#block(inner, offset));
  }

  #paint(steps) {
    for (const [id, { node, body, detail, mark }] of this.#steps) {
      const step = steps.get(id);
      const status = step?.status ?? "pending";
      if (body.dataset.status !== status) mark.replaceChildren(icon(status, { width: 16, height: 16 }));
      body.dataset.status = status;
      body.classList.toggle("chosen", step !== undefined && step.id === this.dataset.chosen);
      detail.textContent = note(node, step);
      if (step) body.setAttribute("href", this.dataset.link + encodeURIComponent(step.id));
      else body.removeAttribute("href");
      body.setAttribute("role", step ? "link" : "img");
      body.setAttribute("aria-label", `${clip(node.label, 30)} ${detail.textContent}, ${status}`);
    }
  }

  #scale() {
    const [canvas, button] = this.children;
    if (!button) return;
    const picture = canvas.firstChild;
    const { width, height } = picture.viewBox.baseVal;
    const fitting = Math.min(1, (this.clientWidth - 28) / width);
    const scale = this.#isFitted ? fitting : Math.max(fitting, SMALLEST_SCALE);
    picture.setAttribute("width", width * scale);
    picture.setAttribute("height", height * scale);
    button.hidden = fitting >= SMALLEST_SCALE;
    button.textContent = this.#isFitted ? "Enlarge" : "Fit";
    canvas.tabIndex = canvas.scrollWidth > canvas.clientWidth || canvas.scrollHeight > canvas.clientHeight ? 0 : -1;
  }

  #reveal() {
    const [canvas, chosen] = [this.firstChild, this.querySelector(".chosen")?.getBoundingClientRect()];
    if (!chosen) return;
    const view = canvas.getBoundingClientRect();
    if (chosen.left < view.left || chosen.right > view.right) canvas.scrollLeft += chosen.left - view.left - view.width / 3;
    if (chosen.top < view.top || chosen.bottom > view.bottom) canvas.scrollTop += chosen.top - view.top - view.height / 3;
  }
}

customElements.define("flow-graph", FlowGraph);
