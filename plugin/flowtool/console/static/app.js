// The entry point. Every page comes as a sign-in page; with a key, this swaps the real one in.
import "./forms.js";
import "./graph.js";
import { listen } from "./live.js";
import { show } from "./pages.js";
import { hasKey, signIn } from "./session.js";

async function enter(token) {
  const form = document.querySelector("#sign-in form");
  try {
    if (token) await signIn(token);
    if (hasKey() && (await show(location.href))) return listen();
  } catch (error) {
    form.querySelector(".form-error").textContent = error.message;
  }
  form.parentElement.hidden = false;
  form.elements.token.focus();
}

function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) history.replaceState(null, "", location.pathname + location.search);
  return token;
}

document.querySelector("#sign-in form")?.addEventListener("submit", (event) => {
  event.preventDefault();
  event.stopPropagation();
  enter(event.target.elements.token.value.split("#token=").at(-1));
});

// A new link pasted into an open tab differs only after the #, so the browser loads nothing.
addEventListener("hashchange", () => location.hash.startsWith("#token=") && location.reload());
addEventListener("storage", () => document.querySelector("#sign-in") && enter());

enter(takeTokenFromLink());
