// Places a graph's nodes. dagre can't end an edge at a cluster, so each block is laid out on its own.
import { graphlib, layout } from "./vendor/dagre.js";

const PADDING = 14;
const HEADER = 42;
const ARROW = 7;

/** Gives {width, height, boxes, lines}. A box that holds others has them as `inner`, in the same form. */
export function arrange(graph, isUpright, sizeOf, widthOf) {
  const children = Map.groupBy(graph.nodes, (node) => node.parent ?? "");
  const parents = new Map(graph.nodes.map((node) => [node.id, node.parent ?? ""]));
  const within = (id, parent) => (!id || parents.get(id) === parent ? id : within(parents.get(id), parent));

  function block(parent) {
    const options = { rankdir: isUpright ? "TB" : "LR", ranksep: isUpright ? 32 : 40, nodesep: 16, edgesep: 12 };
    const plan = new graphlib.Graph().setGraph(options);
    for (const node of children.get(parent)) {
      const box = { node, ...sizeOf(node), inner: children.has(node.id) && block(node.id) };
      if (box.inner) {
        box.width = Math.max(box.width, box.inner.width + 2 * PADDING);
        box.height = box.inner.height + HEADER + PADDING;
        box.offset = { x: (box.width - box.inner.width) / 2, y: HEADER };
      }
      plan.setNode(`#${node.id}`, box); // the prefix keeps an id such as `constructor` apart from an object's own keys
    }
    const lifted = graph.edges.map((edge) => ({ ...edge, source: within(edge.source, parent), target: within(edge.target, parent) }));
    // dagre puts the last edge's target first, so they go in backwards to keep the order of the file.
    for (const edge of direct(lifted.filter(({ source, target }) => source && target && source !== target)).reverse()) {
      const room = edge.label ? { width: widthOf(edge.label), height: 16, labelpos: "c" } : {};
      plan.setEdge(`#${edge.source}`, `#${edge.target}`, { edge, ...room });
    }
    layout(plan);
    const { width, height } = plan.graph();
    const lines = plan.edges().map((id) => routed(plan.edge(id), plan.node(id.v), plan.node(id.w)));
    return { width, height, isUpright, lines, boxes: children.get(parent).map((node) => plan.node(`#${node.id}`)) };
  }

  /** From the middle of one side to the middle of another. A short plain edge needs no point between. */
  function routed(line, source, target) {
    const [along, length] = isUpright ? ["y", "height"] : ["x", "width"];
    const sign = Math.sign(target[along] - source[along]);
    const side = (box, distance) => ({ x: box.x, y: box.y, [along]: box[along] + distance });
    const between = line.points.length > 3 || line.edge.label ? line.points.slice(1, -1) : [];
    const arrival = [ARROW, 0].map((gap) => side(target, -sign * (target[length] / 2 + gap)));
    return { ...line, points: [side(source, (sign * source[length]) / 2), ...between, ...arrival] };
  }

  return block("");
}

/** Less each need that follows from others, which would only clutter the picture. */
function direct(edges) {
  const after = Map.groupBy(edges.filter((edge) => edge.kind === "needs"), (edge) => edge.source);
  const next = (id) => (after.get(id) ?? []).map((edge) => edge.target);
  return edges.filter(({ source, target, kind }) => {
    const reached = new Set(next(source).flatMap(next));
    for (const id of reached) next(id).forEach((each) => reached.add(each));
    return kind !== "needs" || !reached.has(target);
  });
}
