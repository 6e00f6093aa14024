// Moving between pages, and bringing the one in view up to date without disturbing the person.
import { confirmed, toast } from "./dom.js";
import { request } from "./session.js";
import { tellTimes } from "./times.js";
import { Idiomorph } from "./vendor/idiomorph.js";

let latest = 0;
let underWay = 0;
let isStale = false;
let shown = null;

const hasUnsavedText = () => document.querySelector("flow-editor")?.isUnsaved;
const hasTyping = () => hasUnsavedText() || [...document.querySelectorAll("[data-keep] :is(input, textarea)")].some((field) => field.value !== field.defaultValue);
const mayLeave = async () => !hasUnsavedText() || confirmed("Leave without saving your changes?", "Discard changes");

export async function go(href, { replace = false } = {}) {
  if (!(await mayLeave())) return;
  const before = location.href;
  try {
    const record = () => history[replace || location.href === shown.href ? "replaceState" : "pushState"](null, "", href);
    history.replaceState({ scrollY }, "");
    if (!(await show(href, record))) location.assign(href);
  } catch (error) {
    if (location.href === before) toast(error.message);
  }
}

/** Many calls in a row cost one fetch after the one under way. */
export async function refresh() {
  isStale = true;
  if (underWay || document.hidden) return;
  isStale = false;
  const isSignedIn = await show(shown.href, null, true).catch(() => true);
  if (!isSignedIn && !hasTyping()) location.reload();
}

/** False if the console does not take this browser's key. */
export async function show(href, record, isRefresh = false) {
  const turn = ++latest;
  underWay++;
  try {
    const response = await request(href);
    if (response.status === 401) return false;
    const next = new DOMParser().parseFromString(await response.text(), "text/html");
    if (next.querySelector("flow-editor")) await import("./editor.js");
    if (turn !== latest || (isRefresh && !response.ok && hasUnsavedText())) return true;
    const [url, before] = [new URL(href, location), shown];
    shown = url;
    record?.();
    document.title = next.title;
    tellTimes(next);
    const isSamePage = url.pathname === before?.pathname && (isRefresh || !next.querySelector("flow-editor"));
    if (isSamePage) morph(next.getElementById("page"), isRefresh);
    else swap(next.getElementById("page"), before !== null);
    return true;
  } finally {
    if (!--underWay && isStale) setTimeout(refresh, 100);
  }
}

function swap(page, movesFocus) {
  document.getElementById("page").replaceWith(page);
  scrollTo(0, 0);
  if (movesFocus && document.activeElement === document.body) page.querySelector("main").focus({ preventScroll: true });
  for (const output of page.querySelectorAll(".follows")) output.scrollTop = output.scrollHeight;
}

function morph(page, isRefresh) {
  const isScrolledBack = [...document.querySelectorAll(".follows")].some(
    (output) => output.scrollHeight - output.scrollTop - output.clientHeight > 30,
  );
  const hadFocus = document.activeElement !== document.body;
  Idiomorph.morph(document.getElementById("page"), page, { callbacks: { beforeNodeMorphed } });
  if (hadFocus && document.activeElement === document.body) document.querySelector("main").focus({ preventScroll: true });
  if (!isRefresh) for (const output of document.querySelectorAll("#panel .text")) output.scrollTop = 0;
  if (!isRefresh || !isScrolledBack) for (const output of document.querySelectorAll(".follows")) output.scrollTop = output.scrollHeight;
  if (!isRefresh && shown.searchParams.has("step")) document.querySelector("#panel .tabs")?.scrollIntoView({ block: "nearest" });
}

/** What holds a person's typing says so with data-keep, and is left alone for as long as that value stands. */
function beforeNodeMorphed(old, next) {
  if (old.matches?.("flow-graph, flow-editor")) {
    old.update(next.dataset);
    return false;
  }
  if (old.matches?.("[data-at-once]")) return !old.contains(document.activeElement);
  return !(old.dataset?.keep !== undefined && old.id === next.id && old.dataset.keep === next.dataset.keep);
}

document.addEventListener("click", (event) => {
  const href = event.target.closest("a[href]:not([download])")?.getAttribute("href");
  const wantsNewTab = event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
  if (!href || wantsNewTab || event.defaultPrevented) return;
  event.preventDefault();
  if (href.startsWith("#")) document.querySelector(href).focus();
  else go(href);
});

addEventListener("popstate", async ({ state }) => {
  if (!shown || location.hash) return;
  if (await mayLeave()) show(location.href).then(() => scrollTo(0, state?.scrollY ?? 0), (error) => toast(error.message));
  else history.pushState(null, "", shown);
});
addEventListener("beforeunload", (event) => hasUnsavedText() && event.preventDefault());
document.addEventListener("visibilitychange", () => isStale && refresh());
setInterval(() => document.querySelector("[data-ticks]") && refresh(), 1000);
