// Choosing a glossary, and writing one.
//
// The editor has the terms of one language pair. Its `rows` are each { term, translation }, and
// the last is always blank. `savedName` and `savedTerms` are the server's, as last seen.

import { get, post, request } from "./api.js";
import { $, counted, itemOf } from "./dom.js";
import {
  changedRows, chosenGlossary, glossarySources, hasUnsavedWork, isBlank, knownSource, sources, state,
  translates, update,
} from "./state.js";

const CHANGED_MEANWHILE = 412;
const UNDECODABLE = "\uFFFD"; // What the browser reads in place of a byte of another encoding.
let latestLoad = null;

export async function loadGlossaries() {
  const load = (latestLoad = {});
  update({ glossariesProblem: "" });
  if (state.needsKey) return;
  try {
    const glossaries = (await get("v3/glossaries")).glossaries.map(described);
    if (load !== latestLoad) return;
    update({ glossaries });
  } catch (error) {
    if (load === latestLoad) update({ glossariesProblem: error.message });
  }
}

function described({ glossary_id: id, name, dictionaries }) {
  const pairs = dictionaries.map((each) => ({ source: each.source_lang, target: each.target_lang }));
  return { id, name, pairs };
}

// The editor

function withBlankRow(rows) {
  return rows.length && isBlank(rows.at(-1)) ? rows : [...rows, { term: "", translation: "" }];
}

function newEditor(glossary, source, target, rows = []) {
  const name = glossary?.name ?? "";
  return {
    glossaryId: glossary?.id, source, target, name, rows: withBlankRow(rows),
    savedName: name, savedTerms: new Map(),
    isBusy: false, problem: "", badRow: null, note: "",
  };
}

function openEditor(glossary) {
  const likely = [
    knownSource(),
    ...(glossary ? glossarySources() : []),
    state.settings.language.source.code,
    ...sources().map(({ code }) => code),
  ];
  const source = likely.find((code) => translates(code, state.target));
  const editor = newEditor(glossary, source, state.target);
  update({ editor });
  if (glossary) attempt(editor, () => takeSavedTerms(editor));
}

/** Rows that only wait for a key are kept, as a new glossary. The last key's terms are not. */
export function editorForNextKey() {
  const { editor } = state;
  const rows = editor && state.needsKey ? changedRows(editor) : [];
  if (!rows.length) return null;
  const next = newEditor(null, editor.source, editor.target, rows);
  return { ...next, name: editor.glossaryId ? "" : editor.name };
}

function closeEditor() {
  const { editor } = state;
  if (!hasUnsavedWork(editor) || confirm("Discard your changes to this glossary?")) {
    update({ editor: null });
  }
}

/** Does one thing at a time, and shows its failure in the editor. */
async function attempt(editor, work) {
  if (editor.isBusy) return;
  update({ isBusy: true, problem: "", badRow: null, note: "" }, editor);
  try {
    await work();
  } catch (error) {
    const { entry, message } = error;
    const problem = entry ? message.replace(`Entry ${entry}`, "The marked row") : message;
    update({ problem, badRow: entry ? editor.rows[entry - 1] : error.row }, editor);
  }
  update({ isBusy: false }, editor);
}

/**
 * Brings in what others have saved since the editor last looked, and keeps the user's own changes.
 * Returns the version of the saved terms, or null if there are none for these languages.
 */
async function takeSavedTerms(editor) {
  const pair = new URLSearchParams({ source_lang: editor.source, target_lang: editor.target });
  let response;
  try {
    response = await request("GET", `v3/glossaries/${editor.glossaryId}/entries?${pair}`);
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
  const lines = response.content.dictionaries[0].entries.split("\n");
  const savedTerms = new Map(lines.map((line) => line.split("\t")));
  const { rows, disputed } = merged(editor, savedTerms);
  update({ rows: withBlankRow(rows), savedTerms }, editor);
  if (disputed.length) {
    const terms = disputed.map(({ term }) => `“${term}” as “${savedTerms.get(term.trim())}”`);
    const message = `Somebody else has just saved ${terms.join(", ")}. Save again to keep yours.`;
    throw Object.assign(new Error(message), { row: disputed[0] });
  }
  return response.headers.get("ETag");
}

/** A row is disputed if the user and somebody else have each given its term a new translation. */
function merged(editor, theirs) {
  const changed = new Set(changedRows(editor));
  const isNews = (term) => theirs.has(term) && theirs.get(term) !== editor.savedTerms.get(term);
  const rows = [];
  const disputed = [];
  for (const row of editor.rows) {
    const term = row.term.trim();
    if (changed.has(row)) {
      rows.push(row);
      if (isNews(term) && theirs.get(term) !== row.translation.trim()) disputed.push(row);
    } else if (theirs.has(term)) {
      rows.push(isNews(term) ? { term, translation: theirs.get(term) } : row);
    }
  }
  const listed = new Set(rows.map((row) => row.term.trim()));
  for (const [term, translation] of theirs) {
    if (isNews(term) && !listed.has(term)) rows.push({ term, translation });
  }
  return { rows, disputed };
}

function dictionaryOf({ source, target, rows }) {
  const cell = (text) => text.replaceAll("\t", " ");
  const entries = rows.map((row) => `${cell(row.term)}\t${cell(row.translation)}`).join("\n");
  return { source_lang: source, target_lang: target, entries };
}

/** Returns the glossary as the server now describes it. */
async function saveChanges(editor) {
  const path = `v3/glossaries/${editor.glossaryId}`;
  const name = editor.name === editor.savedName ? null : editor.name;
  const patch = async (body) => (await request("PATCH", path, { body })).content;
  for (;;) {
    const version = await takeSavedTerms(editor);
    try {
      if (!version) return await patch({ name, dictionaries: [dictionaryOf(editor)] });
      const headers = { "If-Match": version };
      await request("PUT", `${path}/dictionaries`, { body: dictionaryOf(editor), headers });
      return await patch({ name });
    } catch (error) {
      if (error.status === 404) {
        update({ glossaryId: null, savedTerms: new Map() }, editor);
        throw new Error("Somebody has deleted this glossary. Save again to keep it as a new one.");
      }
      if (error.status !== CHANGED_MEANWHILE) throw error;
    }
  }
}

async function save(editor) {
  const { key } = state;
  const saved = editor.glossaryId
    ? await saveChanges(editor)
    : await post("v3/glossaries", { name: editor.name, dictionaries: [dictionaryOf(editor)] });
  if (key === state.key) finish(editor, described(saved));
}

async function remove(editor) {
  const { key } = state;
  if (!confirm(`Delete the glossary “${editor.savedName}” with all its terms, in every language?`)) return;
  await request("DELETE", `v3/glossaries/${editor.glossaryId}`).catch((error) => {
    if (error.status !== 404) throw error;
  });
  if (key === state.key) finish(editor, null);
}

/** Closes the editor, and chooses the glossary that it has become, if any. */
function finish(editor, glossary) {
  const others = (state.glossaries ?? []).filter(({ id }) => id !== editor.glossaryId);
  update({
    editor: state.editor === editor ? null : state.editor,
    glossaries: glossary ? [...others, glossary] : others,
    glossaryId: glossary?.id ?? "",
  });
}

/** The server reads them as it would a glossary's file. They go before the row `next`. */
async function addRows(editor, text, next) {
  const { source, target } = editor;
  const { terms } = await post("frontend/read-glossary", { text, source, target });
  const added = terms.map(([term, translation]) => ({ term, translation }));
  const index = editor.rows.indexOf(next);
  const rows = [...editor.rows.slice(0, index), ...added, ...editor.rows.slice(index)];
  const note = `Added ${counted(added.length, "term", "terms")}. A header and any further columns are left out.`;
  update({ rows, note }, editor);
}

async function addFiles(editor, files) {
  for (const file of files) {
    const text = await file.text().catch(() => null);
    if (text === null || text.includes(UNDECODABLE)) {
      throw new Error(`${file.name} cannot be read as text in UTF-8. Save it as “CSV UTF-8”, and drop it again.`);
    }
    await addRows(editor, text, editor.rows.at(-1));
  }
}

export function listenForGlossaries() {
  $("glossary").addEventListener("change", () => update({ glossaryId: $("glossary").value }));
  $("edit-glossary").addEventListener("click", () => openEditor(chosenGlossary()));
  $("new-glossary").addEventListener("click", () => openEditor(null));

  $("glossary-name").addEventListener("input", (event) => update({ name: event.target.value }, state.editor));
  $("terms").addEventListener("input", (event) => {
    const { editor } = state;
    const row = itemOf(event);
    update({ [event.target.name]: event.target.value }, row);
    update({ rows: withBlankRow(editor.rows) }, editor);
    if (row === editor.badRow) update({ problem: "", badRow: null }, editor);
  });
  $("terms").addEventListener("paste", (event) => {
    const { editor } = state;
    const text = event.clipboardData.getData("text");
    if (!/[\t\n\r]/.test(text.trim())) return;
    event.preventDefault();
    attempt(editor, () => addRows(editor, text, itemOf(event)));
  });
  addEventListener("drop", (event) => {
    const { editor } = state;
    const files = [...event.dataTransfer.files];
    if (editor && files.length) attempt(editor, () => addFiles(editor, files));
  });

  $("glossary-form").addEventListener("submit", (event) => {
    event.preventDefault();
    const { editor } = state;
    attempt(editor, () => save(editor));
  });
  $("delete-glossary").addEventListener("click", () => {
    const { editor } = state;
    attempt(editor, () => remove(editor));
  });
  $("cancel-glossary").addEventListener("click", closeEditor);
  $("glossary-dialog").addEventListener("cancel", (event) => {
    event.preventDefault();
    closeEditor();
  });
  // A second Escape closes a dialog whatever its page says. The view then opens it again.
  $("glossary-dialog").addEventListener("close", () => update({}));
  addEventListener("beforeunload", (event) => {
    if (state.editor && hasUnsavedWork(state.editor)) event.preventDefault();
  });
}
