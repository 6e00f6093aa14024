// CodeMirror, set up for workflow files.
import * as cm from "./vendor/codemirror.js";

const colours = cm.HighlightStyle.define([
  { tag: cm.tags.propertyName, color: "var(--accent-text)" },
  { tag: cm.tags.string, color: "var(--succeeded)" },
  { tag: [cm.tags.comment, cm.tags.punctuation], color: "var(--muted)" },
]);

const theme = cm.EditorView.theme({
  "&": { height: "100%", fontSize: "13px" },
  "&.cm-focused": { outline: "2px solid var(--accent-text)", outlineOffset: "-1px", borderRadius: "10px 10px 0 0" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.65" },
  ".cm-content": { padding: "10px 0", caretColor: "var(--text) !important" },
  ".cm-gutters": { background: "transparent", color: "var(--muted)", border: "none", paddingLeft: "6px" },
  ".cm-activeLine": { background: "color-mix(in srgb, var(--accent) 7%, transparent)" },
  ".cm-tooltip, .cm-panels": { background: "var(--surface)", color: "var(--text)", border: "1px solid var(--line)" },
  ".cm-textfield, .cm-button": { background: "var(--sunken)", color: "var(--text)" },
  // CodeMirror's own marks are data: images, which the content security policy refuses.
  ".cm-lintRange": { backgroundImage: "none !important", textDecoration: "underline wavy var(--mark)", textUnderlineOffset: "3px" },
  ".cm-lint-marker": { content: "normal !important", width: "9px", height: "9px", margin: "4px 2px", borderRadius: "50%", background: "var(--mark)" },
  ".cm-lintRange-error, .cm-lint-marker-error": { "--mark": "var(--failed)" },
  ".cm-lintRange-warning, .cm-lint-marker-warning": { "--mark": "var(--waiting)" },
  ".cm-diagnostic": { maxWidth: "32rem" },
});

export class Code {
  /** In a shadow root, CodeMirror's styles need no exception from the content security policy. */
  constructor(host, text, isLocked, onChange) {
    const root = host.attachShadow({ mode: "open" });
    const extensions = [
      cm.lineNumbers(),
      cm.lintGutter(),
      cm.history(),
      cm.yaml(),
      cm.indentOnInput(),
      cm.bracketMatching(),
      cm.highlightActiveLine(),
      cm.syntaxHighlighting(colours),
      cm.keymap.of([...cm.defaultKeymap, ...cm.historyKeymap, ...cm.searchKeymap, ...cm.lintKeymap, cm.indentWithTab]),
      cm.EditorState.readOnly.of(isLocked),
      cm.EditorView.contentAttributes.of({ "aria-label": "Workflow text", tabindex: "0" }),
      cm.EditorView.updateListener.of((update) => update.docChanged && onChange()),
      theme,
    ];
    this.view = new cm.EditorView({ doc: text, extensions, parent: root, root });
  }

  get text() {
    return this.view.state.doc.toString();
  }

  /** Only the part that differs is replaced, so the cursor stays, and one undo takes it back. */
  set text(next) {
    const old = this.text;
    const most = Math.min(old.length, next.length);
    let [from, tail] = [0, 0];
    while (from < most && old[from] === next[from]) from++;
    while (tail < most - from && old.at(-1 - tail) === next.at(-1 - tail)) tail++;
    this.view.dispatch({ changes: { from, to: old.length - tail, insert: next.slice(from, next.length - tail) } });
  }

  #span({ line, column = 1 }) {
    const { doc } = this.view.state;
    const { from, text } = doc.line(Math.max(1, Math.min(line, doc.lines)));
    const start = [...text].slice(0, column - 1).join("").length;
    return { from: from + start, to: from + start + text.slice(start).match(/^[\w.]+|.*/)[0].length };
  }

  mark(issues, repair) {
    const diagnostics = issues.map((issue) => ({
      ...this.#span(issue),
      severity: issue.warning ? "warning" : "error",
      message: issue.message,
      actions: issue.repair ? [{ name: "Repair", apply: () => repair(issue) }] : [],
    }));
    this.view.dispatch(cm.setDiagnostics(this.view.state, diagnostics));
  }

  jumpTo(place) {
    const anchor = this.#span(place).from;
    this.view.dispatch({ selection: { anchor }, effects: cm.EditorView.scrollIntoView(anchor, { y: "center" }) });
    this.view.focus();
  }
}
