// What all parts of the page use. Users' text only ever goes into textContent or a value.

export const $ = (id) => document.getElementById(id);
export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

export function tell(element, message) {
  element.textContent = message;
  element.hidden = !message;
}

const FLAGS = {
  length_cap: "The translation may be unfinished.",
  unknown_source: "Some of the text is in letters that the translator cannot read, so it was left as it is.",
  long_sentence: "A very long sentence was translated in parts. Check that they fit together.",
  too_short: "The translation is unusually short, or lacks a number. Something may be missing.",
  loop: "The translation may repeat itself.",
  span_guessed: "A name, a link or a placeholder may be in the wrong place.",
  budget_missed: "No good translation fits your limit on characters, so this one is longer.",
  untranslated: "Some of the text was copied and not translated.",
  unfaithful: "The translation may say something else, or leave a part out.",
  term_missed: "A term of your glossary is missing from the translation.",
};

/** `flags` has each flag's name, and for a file how many passages have it. */
export function showFlags(list, flags) {
  const item = ([name, count]) => {
    const where = count ? `In ${count} ${count === 1 ? "passage" : "passages"}: ` : "";
    return make("li", { textContent: where + (FLAGS[name] ?? "Please check this translation.") });
  };
  list.replaceChildren(...flags.map(item));
}

let asking = null;

/** All calls that wait for a key share one dialog. */
export function askForKey(wasRefused) {
  asking ??= new Promise((resolve) => {
    $("key-problem").hidden = !wasRefused;
    $("key-dialog").onclose = () => {
      const key = $("key").value.trim();
      const isGiven = key && $("key").validity.valid;
      if (isGiven) localStorage.setItem("key", key);
      $("key").value = "";
      asking = null;
      resolve(isGiven);
    };
    $("key-dialog").showModal();
  });
  return asking;
}

/** Gives the response, or throws an error whose message is for the user. */
export async function call(method, path, body, signal) {
  const key = localStorage.getItem("key");
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const isJson = body && !(body instanceof FormData);
  if (isJson) headers["Content-Type"] = "application/json";
  const response = await fetch(path, {
    method, headers, signal, body: isJson ? JSON.stringify(body) : body,
  }).catch(() => {
    throw new Error("The server cannot be reached. Check your connection, and try again.");
  });
  if (response.ok) return response;
  if (response.status === 403 && (await askForKey(Boolean(key)))) return call(method, path, body, signal);
  const answer = await response.json().catch(() => ({}));
  const error = new Error(answer.error ?? answer.message ?? "The server could not answer. Try again soon.");
  throw Object.assign(error, { retryAfter: Number(response.headers.get("Retry-After")) });
}

export const json = async (...request) => (await call(...request)).json();
