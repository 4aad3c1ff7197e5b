// Requests to the server.

import { state, update } from "./state.js";

const UNREACHABLE = "The server cannot be reached.";
const PASSING_STATUSES = [0, 408, 429, 502, 503, 504];

/** Its message is for the user. The status 0 means that no whole answer came. */
export class RequestError extends Error {
  constructor(message, status = 0, headers = new Headers()) {
    super(message);
    this.status = status;
    this.retryAfter = Number(headers.get("Retry-After"));
    this.wantsKey = status === 403 && headers.has("WWW-Authenticate");
    this.needsAnotherFile = headers.has("Lenbeam-Needs-Another-File");
    this.entry = Number(headers.get("Lenbeam-Entry")); // The line of a glossary at fault, or 0.
    this.mayPass = PASSING_STATUSES.includes(status);
  }
}

/**
 * Returns { content, headers }, or throws a RequestError. The content is JSON, or a Blob.
 * If the server refuses the page's own key, the page asks for another.
 */
export async function request(method, path, { body, signal, headers = {}, key = state.key } = {}) {
  const isJson = body && !(body instanceof FormData);
  const sent = { ...headers };
  if (key) sent.Authorization = `Bearer ${key}`;
  if (isJson) sent["Content-Type"] = "application/json";

  let response, content;
  try {
    const encoded = isJson ? JSON.stringify(body) : body;
    response = await fetch(path, { method, signal, headers: sent, body: encoded, cache: "no-store" });
    const givesJson = response.status !== 204 && response.headers.get("Content-Type")?.includes("json");
    content = await (givesJson ? response.json() : response.blob());
  } catch {
    throw new RequestError(UNREACHABLE);
  }
  if (response.ok) return { content, headers: response.headers };

  const message = content.error ?? content.message ?? `The server could not answer (status ${response.status}).`;
  const error = new RequestError(message, response.status, response.headers);
  if (error.wantsKey && key === state.key && !state.needsKey) {
    const problem = key ? "The server no longer accepts your key." : "";
    update({ needsKey: true, keyDialog: state.keyDialog ?? { typed: "", problem } });
  }
  throw error;
}

export const get = async (path, options) => (await request("GET", path, options)).content;
export const post = async (path, body, signal) => (await request("POST", path, { body, signal })).content;

/** Rejects as soon as the signal aborts. */
export function sleep(seconds, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = () => reject(signal.reason);
    signal.addEventListener("abort", abort, { once: true });
    setTimeout(() => {
      signal.removeEventListener("abort", abort);
      resolve();
    }, 1000 * seconds);
  });
}
