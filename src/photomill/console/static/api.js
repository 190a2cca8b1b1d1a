// Requests to the public API, as the signed-in key.

const TRIES = 4;
const csrf = document.querySelector("meta[name=csrf-token]").content;
const scopes = document.body.dataset.scopes.split(" ");

export const may = (scope) => scopes.includes(scope) || scopes.includes("admin");

class Refusal extends Error {
  /** The status is 0 when no answer came, and then nobody knows whether the request took effect. */
  constructor(status, message, retryAfter) {
    super(message);
    this.status = status;
    this.passing = status === 0 || status === 429 || status >= 500 || Boolean(retryAfter);
    this.retryAfterMs = Math.max(0, Number(retryAfter) * 1000 || Date.parse(retryAfter) - Date.now() || 0);
  }
}

export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export async function request(url, { headers, ...options } = {}) {
  const response = await fetch(url, { ...options, headers: { ...headers, "x-csrf-token": csrf } }).catch(() => {
    throw new Refusal(0, "The server cannot be reached.");
  });
  if (response.ok || response.status === 304) return response;
  if (response.status === 401) location.assign(address("/sign-in", { next: location.pathname + location.search }));
  const { detail } = await response.json().catch(() => ({}));
  throw new Refusal(
    response.status,
    detail ?? `The server answered ${response.status}.`,
    response.headers.get("retry-after"),
  );
}

export const get = async (path, query) => (await request(address(path, query))).json();

export async function getAll(path, query) {
  const items = [];
  let cursor;
  do {
    const page = await get(path, { ...query, limit: 1000, cursor });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return items;
}

export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** For requests that are safe to repeat. */
export async function persist(url, options) {
  for (let tries = 1; ; tries++) {
    try {
      return await (await request(url, options)).json();
    } catch (error) {
      if (!error.passing || tries === TRIES) throw error;
      await sleep(Math.max(error.retryAfterMs, 250 * 2 ** tries * (0.5 + Math.random() / 2)));
    }
  }
}

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export function command(path, body, { key = newKey(), ...options } = {}) {
  const headers = { "content-type": "application/json", "idempotency-key": key };
  return persist(path, { method: "POST", headers, body: JSON.stringify(body), ...options });
}
