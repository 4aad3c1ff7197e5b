// What outlasts a reload. The key and the choices are the browser's, and the files are this tab's.

import { state } from "./state.js";

const CONTENTS = ["upload", "result"]; // The Blobs of a job.
const DAY = 24 * 3600 * 1000; // The files of a tab that was closed are kept no longer.
const savedBlobs = new Map(); // By their key in the database, as JSON.
const savedChoices = {};

const database = new Promise((resolve) => {
  const opening = indexedDB.open("lenbeam");
  opening.onupgradeneeded = () => opening.result.createObjectStore("files");
  opening.onsuccess = () => resolve(opening.result);
  opening.onerror = () => resolve(null); // Then only a file that is on the server outlasts a reload.
});

async function openFiles() {
  return (await database)?.transaction("files", "readwrite").objectStore("files");
}

export function savedState() {
  const [source = "auto", target = ""] = localStorage.getItem("languages")?.split(" ") ?? [];
  const key = localStorage.getItem("key") ?? "";
  return { key, source, target, glossaryId: localStorage.getItem("glossary") ?? "" };
}

/** Returns the jobs of the current key, each with what is left of its contents. */
export async function savedJobs() {
  const { key, jobs } = JSON.parse(sessionStorage.getItem("jobs")) ?? {};
  const ownJobs = key === state.key ? jobs : [];
  (await openFiles())?.delete(IDBKeyRange.upperBound([Date.now() - DAY]));
  for (const job of ownJobs) {
    for (const content of CONTENTS) job[content] = await readBlob([job.id, content]);
  }
  return ownJobs;
}

async function readBlob(key) {
  const reading = (await openFiles())?.get(key);
  if (!reading) return null;
  await new Promise((resolve) => (reading.onsuccess = reading.onerror = resolve));
  if (!reading.result) return null;
  savedBlobs.set(JSON.stringify(key), reading.result);
  return reading.result;
}

/** A watcher. */
export function save() {
  if (!state.settings) return; // What was saved has not all been read yet.
  saveChoice("languages", `${state.source} ${state.target}`);
  saveChoice("glossary", state.glossaryId);
  const withoutBlobs = (name, value) => (value instanceof Blob ? null : value);
  sessionStorage.setItem("jobs", JSON.stringify({ key: state.key, jobs: state.jobs }, withoutBlobs));
  saveBlobs();
}

/** Only a change is written, so that a tab does not keep undoing another's choice. */
function saveChoice(name, value) {
  if (savedChoices[name] !== value) localStorage.setItem(name, value);
  savedChoices[name] = value;
}

async function saveBlobs() {
  const wanted = new Map();
  for (const job of state.jobs) {
    for (const content of CONTENTS) {
      if (job[content]) wanted.set(JSON.stringify([job.id, content]), job[content]);
    }
  }
  const added = [...wanted].filter(([key]) => !savedBlobs.has(key));
  const removed = [...savedBlobs.keys()].filter((key) => !wanted.has(key));
  if (!added.length && !removed.length) return;
  for (const [key, blob] of added) savedBlobs.set(key, blob);
  for (const key of removed) savedBlobs.delete(key);

  const files = await openFiles();
  for (const [key, blob] of added) files?.put(blob, JSON.parse(key));
  for (const key of removed) files?.delete(JSON.parse(key));
}

/** Stores another key, or none, and removes every tab's files. */
export async function saveKey(key) {
  if (key) localStorage.setItem("key", key);
  else localStorage.removeItem("key");
  savedBlobs.clear();
  (await openFiles())?.clear();
}
