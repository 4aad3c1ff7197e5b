// The queue of files.
//
// A job has an id, a name, the `fields` of its upload and a `label` that says what they are. Its
// stage goes from "waiting" through "uploading", "queued" and "translating" to "done" or "failed".
// It keeps its `upload` until it has its `result`, so it can start again if the server loses it.

import { post, request, RequestError, sleep } from "./api.js";
import { $, itemOf, make } from "./dom.js";
import {
  canSend, chosenGlossary, glossarySources, hasEnded, limit, nameOf, state, update,
} from "./state.js";

const AT_ONCE = 2; // So that a short file can pass a long one.
const MOST_UPLOADS = 3; // Of one file, in case it is what stops the server.
const LONGEST_PAUSE = 8; // Seconds.
const POLL_SECONDS = 0.25;
const NO_TEXT = "This file has no text to translate. Check that it is the right one.";
const running = new Map(); // Each job's AbortController.

/** It is no use to try again with a file that `needsAnotherFile`. */
const failure = (message, needsAnotherFile) => Object.assign(new Error(message), { needsAnotherFile });

/** A watcher. */
export function runQueue() {
  for (const [job, controller] of running) {
    if (state.jobs.includes(job) && canSend()) continue;
    controller.abort();
    running.delete(job);
    update({ stage: "waiting", delay: "" }, job);
  }
  if (!canSend()) return;
  for (const job of state.jobs) {
    if (job.stage === "waiting" && !running.has(job) && running.size < AT_ONCE) run(job);
  }
}

async function run(job) {
  const controller = new AbortController();
  running.set(job, controller);
  let outcome;
  try {
    outcome = { stage: "done", upload: null, ...await translate(job, controller.signal) };
  } catch (error) {
    outcome = { stage: "failed", problem: error.message };
    if (error.needsAnotherFile) outcome.upload = null;
  }
  if (controller.signal.aborted) return;
  running.delete(job);
  removeFromServer(job);
  update({ ...outcome, handle: null, delay: "" }, job);
  if (job.result) download(job);
}

async function translate(job, signal) {
  const patiently = (send) => untilAnswered(job, signal, send);
  for (let uploads = 0; job.handle || uploads < MOST_UPLOADS; ) {
    if (!job.handle) {
      if (!job.upload) throw new Error("The page no longer has this file. Choose it again.");
      uploads += 1;
      update({ stage: "uploading", ...(job.fields ? {} : currentChoices()) }, job);
      const handle = await patiently(() => post("v2/document", formOf(job), signal));
      update({ handle, wasAccepted: true }, job);
    }
    try {
      const outcome = await follow(job, patiently, signal);
      if (outcome) return outcome;
    } catch (error) {
      if (error.status !== 404) throw error;
    }
    update({ handle: null }, job);
  }
  throw new Error("The server stopped several times before this file was finished.");
}

/** Returns what the job gains, or null if the server stopped before the end. */
async function follow(job, patiently, signal) {
  const path = `v2/document/${job.handle.document_id}`;
  for (;;) {
    const status = await patiently(() => post(path, job.handle, signal));
    if (status.interrupted) return null;
    if (status.status === "error") throw failure(status.error_message, status.needs_another_file);
    if (status.status === "done") {
      if (status.billed_characters === 0) throw failure(NO_TEXT, true);
      const result = await patiently(() => post(`${path}/result`, job.handle, signal));
      return { result, resultName: status.filename, flags: status.flags };
    }
    update({ stage: status.status, progress: status.progress }, job);
    await sleep(POLL_SECONDS, signal);
  }
}

/** Sends again for as long as the failure is of a kind that passes. */
async function untilAnswered(job, signal, send) {
  for (let pause = 0.5; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
    try {
      const answer = await send();
      signal.throwIfAborted();
      update({ delay: "" }, job);
      return answer;
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof RequestError && (error.mayPass || error.wantsKey))) throw error;
      update({ delay: error.message }, job);
      await sleep(error.retryAfter || pause, signal);
    }
  }
}

function formOf({ fields, upload, name }) {
  const form = new FormData();
  for (const [field, value] of Object.entries(fields)) {
    if (value) form.append(field, value);
  }
  form.append("file", upload, name);
  return form;
}

/** The server removes it in time in any case, so a failure does not matter. */
function removeFromServer({ handle }) {
  if (!handle) return;
  request("DELETE", `v2/document/${handle.document_id}`, { body: handle }).catch(() => {});
}

function download({ result, resultName }) {
  const href = URL.createObjectURL(result);
  make("a", { href, download: resultName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A job keeps these, whatever is chosen later. */
function currentChoices() {
  const [glossarySource] = glossarySources();
  const glossary = glossarySource ? chosenGlossary() : null;
  const { source } = state;
  const target = nameOf(state.target);
  const label = [source === "auto" ? `Into ${target}` : `${nameOf(source)} to ${target}`];
  if (glossary) label.push(`with “${glossary.name}”`);
  if (limit()) label.push(`each passage within ${limit()} characters`);
  return {
    fields: {
      source_lang: source,
      target_lang: state.target,
      glossary_id: glossary?.id,
      glossary_source_lang: glossarySource,
      max_chars: limit(),
    },
    label: label.join(", "),
  };
}

/** Reads the file at once, since it may change or go away while it waits. */
async function take(file, isFolder) {
  const job = { id: Date.now() + Math.random(), name: file.name, stage: "reading" };
  update({ jobs: [...state.jobs, job] });
  if (canSend()) update(currentChoices(), job);
  const problem = problemOf(file, isFolder);
  if (problem) return update({ stage: "failed", problem }, job);
  try {
    update({ upload: new Blob([await file.arrayBuffer()]), stage: "waiting" }, job);
  } catch {
    const unreadable = "This cannot be read. If it is a folder, open it and drop its files.";
    update({ stage: "failed", problem: unreadable }, job);
  }
}

function problemOf(file, isFolder) {
  if (isFolder) return "This is a folder. Open it, and drop the files that are in it.";
  if (!file.size) return "This file is empty. Check that it was saved, and choose it again.";
  const most = state.settings?.maxUpload;
  if (file.size > most) return `This file is over the limit of ${most / 1e6} MB. Split it into parts.`;
  return "";
}

/** Returns the saved jobs as they go on after a reload. */
export function resumed(jobs) {
  return jobs.map((job) => {
    if (job.stage === "failed" || job.result) return job;
    return { ...job, stage: "waiting", delay: "" };
  });
}

/** Ends the last key's jobs. A file that only waits for a key belongs to the next one. */
export function jobsForNextKey() {
  const kept = state.jobs.filter((job) => state.needsKey && !job.wasAccepted && !hasEnded(job));
  for (const job of kept) update({ fields: null, label: "" }, job);
  state.jobs.forEach(removeFromServer);
  return kept;
}

const ACTIONS = {
  download,
  retry: (job) => update({ stage: "waiting", problem: "", fields: null }, job),
  close: (job) => {
    removeFromServer(job);
    update({ jobs: state.jobs.filter((each) => each !== job) });
    $("choose-file").focus({ preventScroll: true });
  },
};

export function listenForFiles() {
  $("choose-file").addEventListener("click", () => $("file").click());
  $("file").addEventListener("change", () => {
    for (const file of $("file").files) take(file, false);
    $("file").value = "";
  });
  $("jobs").addEventListener("click", (event) => ACTIONS[event.target.name]?.(itemOf(event)));
  const noteSight = (entries) => update({ areJobsInView: entries.at(-1).isIntersecting });
  new IntersectionObserver(noteSight, { rootMargin: "0px 0px -15%" }).observe($("jobs"));

  // The queue is this tab's, and the browser does not say whether the tab reloads or closes.
  addEventListener("beforeunload", (event) => {
    if (!state.jobs.every(hasEnded)) event.preventDefault();
  });

  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    update({ isDragging: true });
  });
  addEventListener("dragleave", (event) => {
    if (!event.relatedTarget) update({ isDragging: false });
  });
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    update({ isDragging: false });
    if (state.editor) return; // It takes the file as terms.
    for (const item of event.dataTransfer.items) {
      if (item.kind === "file") take(item.getAsFile(), item.webkitGetAsEntry()?.isDirectory);
    }
  });
}
