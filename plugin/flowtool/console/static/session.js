// Requests to the console. The key is kept for this origin alone, where a cookie would go to every port.
const KEY = "flowtool-key";

export const hasKey = () => localStorage.getItem(KEY) !== null;

export async function signIn(token) {
  localStorage.setItem(KEY, (await post("/sign-in", { token })).key);
}

export async function request(url, options = {}) {
  const headers = { Authorization: `Bearer ${localStorage.getItem(KEY)}`, ...options.headers };
  try {
    return await fetch(url, { ...options, headers });
  } catch {
    throw new Error("The console can't be reached. Is flowtool console still running?");
  }
}

/** Gives the reply, or throws an error that holds it. */
export async function post(url, body) {
  const headers = { "Content-Type": "application/json" };
  const response = await request(url, { method: "POST", headers, body: JSON.stringify(body) });
  const reply = await response.json().catch(() => ({ error: { message: response.statusText } }));
  if (response.ok) return reply;
  const message = (reply.issues ?? [reply.error]).map((each) => each.message).join("\n");
  throw Object.assign(new Error(message), { reply });
}
