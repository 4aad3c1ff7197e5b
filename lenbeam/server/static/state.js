// All that the page knows, and what follows from it.
//
// Nothing else holds state, and nothing reads it back from the document. An event calls `update`,
// and then each watcher brings its part up to date: the view, the request for the text, the queue
// of files, and what outlasts a reload.

export const state = {
  settings: null, // The server's. Null until they and the languages have come.
  languages: [],
  startProblem: "",

  key: "",
  needsKey: false, // While it is true, nothing is sent.
  keyDialog: null, // { typed, problem, isBusy }

  text: "",
  source: "auto",
  target: "",
  limit: "", // On characters, as it was typed.
  undo: null, // The text and the languages that Clear or Swap replaced.
  attempt: 0, // Raising it asks the same question again.
  // The last one, which may be outdated: { question, wordings, source, confidence, usedGlossary },
  // or { question, problem }. A wording is { text, flags, alignment }.
  answer: null,
  wordingIndex: 0,
  isSlow: false,
  copied: null, // The wording that was copied a moment ago.

  glossaries: null, // Each is { id, name, pairs: [{ source, target }] }. Null until they have come.
  glossariesProblem: "",
  glossaryId: "",
  editor: null, // See glossaries.js.

  jobs: [], // See files.js.
  areJobsInView: true,
  isDragging: false,
};

const watchers = [];
let isScheduled = false;

export function watch(...more) {
  watchers.push(...more);
}

/** Changes the state, or a `part` of it such as a job. The watchers run before the next paint. */
export function update(changes, part = state) {
  Object.assign(part, changes);
  if (isScheduled) return;
  isScheduled = true;
  queueMicrotask(() => {
    isScheduled = false;
    for (const watcher of watchers) watcher();
  });
}

// Languages

export const withoutRegion = (code) => code.split("-")[0];
const language = (code) => state.languages.find((each) => each.code === code);
export const nameOf = (code) => language(code)?.name ?? code;
export const translates = (source, target) => Boolean(language(source)?.targets.includes(target));
export const sources = () => state.languages.filter((each) => each.targets.length);

export function targetsOf(source) {
  const readers = source === "auto" ? sources() : [language(source)];
  return state.languages.filter(({ code }) => readers.some((each) => each.targets.includes(code)));
}

/** The chosen source language, or the one that the current text was read as, if that is known. */
export function knownSource() {
  return state.source === "auto" ? currentAnswer()?.source : state.source;
}

// The limit on characters

export function limit() {
  const typed = state.limit.trim();
  return /^\d{1,9}$/.test(typed) && Number(typed) > 0 ? Number(typed) : null;
}

export const isLimitWrong = () => state.limit.trim() !== "" && limit() === null;

// Glossaries

export const chosenGlossary = () => state.glossaries?.find(({ id }) => id === state.glossaryId);

/** The source languages, of those that are chosen, from which the glossary leads to the target. */
export function glossarySources() {
  const pairs = chosenGlossary()?.pairs ?? [];
  const hasTerms = (code) => pairs.some((pair) => {
    return pair.source === withoutRegion(code) && pair.target === withoutRegion(state.target);
  });
  const codes = state.source === "auto" ? sources().map(({ code }) => code) : [state.source];
  return codes.filter((code) => hasTerms(code) && translates(code, state.target));
}

/** Whether a text or a file may be sent. It must not go without a glossary that is yet to come. */
export function canSend() {
  const awaitsGlossary = state.glossaryId && !state.glossaries;
  return Boolean(state.settings) && !state.needsKey && !awaitsGlossary;
}

// The translation

/** All that a translation depends on. Null if there is nothing to ask. */
export function question() {
  if (!canSend() || !state.text.trim()) return null;
  const { key, text, source, target, attempt } = state;
  return { key, text, source, target, attempt, limit: limit(), glossary: chosenGlossary() };
}

export function isSameQuestion(one, other) {
  if (!one || !other) return one === other;
  return Object.keys(one).every((name) => one[name] === other[name]);
}

/** The answer, if it is to the question that the page now shows. */
export function currentAnswer() {
  const { answer } = state;
  return answer && isSameQuestion(answer.question, question()) ? answer : null;
}

export const currentWording = () => currentAnswer()?.wordings?.[state.wordingIndex];
export const isTranslating = () => Boolean(question()) && !currentAnswer();

/** While a new text is being translated, Swap would have no translation to put in its place. */
export function canSwap() {
  const hasTextToSwap = !state.text.trim() || Boolean(currentWording());
  return hasTextToSwap && translates(state.target, knownSource());
}

// Files and the editor

export const hasEnded = (job) => job.stage === "done" || job.stage === "failed";
export const isBlank = (row) => !row.term.trim() && !row.translation.trim();

/** The rows that the user has written or changed since the terms were loaded. */
export function changedRows({ rows, savedTerms }) {
  const isSaved = (row) => savedTerms.get(row.term.trim()) === row.translation.trim();
  return rows.filter((row) => !isBlank(row) && !isSaved(row));
}

export function hasUnsavedWork(editor) {
  const rowCount = editor.rows.filter((row) => !isBlank(row)).length;
  const hasLostRows = rowCount < editor.savedTerms.size;
  return editor.name !== editor.savedName || hasLostRows || changedRows(editor).length > 0;
}
