// Follows the console's server-sent events. A browser allows a site six connections, so one tab listens for all.
import { toast } from "./dom.js";
import { go, refresh } from "./pages.js";
import { request } from "./session.js";

const tabs = new BroadcastChannel("flowtool");
const root = document.documentElement;
let isListening = false;

export function listen() {
  if (isListening) return;
  isListening = true;
  tabs.onmessage = (event) => heed(event.data);
  // Locks need HTTPS or loopback. Elsewhere each tab listens for itself.
  if (navigator.locks) navigator.locks.request("flowtool-events", follow);
  else follow();
}

function heed({ isOnline }) {
  root.classList.toggle("is-offline", !isOnline);
  if (!document.querySelector("[data-still]")) refresh(); // a page too large to fetch at every change
}

function spread(news) {
  if (navigator.locks) tabs.postMessage(news);
  heed(news);
}

async function follow() {
  for (;;) {
    try {
      for await (const { notices } of events()) {
        spread({ isOnline: true });
        notices.forEach(notify);
      }
    } catch {
      // The console has stopped, or is starting again.
    }
    spread({ isOnline: false });
    await new Promise((resolve) => setTimeout(resolve, 2000));
  }
}

/** EventSource can send no header, so the stream is read here. */
async function* events() {
  const response = await request("/events");
  if (!response.ok) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let held = "", chunk; !(chunk = await reader.read()).done; ) {
    const messages = (held + chunk.value).split("\n\n");
    held = messages.pop();
    for (const message of messages) if (message.startsWith("data: ")) yield JSON.parse(message.slice(6));
  }
}

function notify({ run, title, body }) {
  if (window.Notification?.permission !== "granted") return;
  new Notification(title, { body, tag: `${run} ${title}` }).onclick = () => {
    focus();
    go(`/runs/${run}`);
  };
}

const offerNotifications = () => root.classList.toggle("may-notify", window.Notification?.permission === "default");
offerNotifications();

document.addEventListener("click", async (event) => {
  if (!event.target.closest("[data-notify]")) return;
  const isGranted = (await Notification.requestPermission()) === "granted";
  offerNotifications();
  toast(isGranted ? "You will hear of new waits and failed runs while a tab is open." : "The browser did not allow it.");
});
