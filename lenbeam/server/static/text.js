// The text, its languages and its translation.

import { post, sleep } from "./api.js";
import { $ } from "./dom.js";
import { loadGlossaries } from "./glossaries.js";
import {
  currentWording, glossarySources, isSameQuestion, knownSource, question, sources, state, targetsOf,
  update,
} from "./state.js";

export const SHORT = 300; // Characters. A longer text gets smaller type, and no other wordings.
export const SURE = 90; // Percent.
const OTHER_WORDINGS = 3;
const SLOW_SECONDS = 0.7;
const COPIED_SECONDS = 1.5;
let asked = { question: null, controller: new AbortController() };

/** A watcher. It hangs up on an outdated request, which frees its place on the server. */
export function askIfChanged() {
  const wanted = question();
  if (isSameQuestion(wanted, asked.question)) return;
  asked.controller.abort();
  asked = { question: wanted, controller: new AbortController() };
  update(wanted ? { isSlow: false } : { isSlow: false, answer: null });
  if (!wanted) return;
  const { signal } = asked.controller;
  ask(wanted, signal).catch((error) => {
    if (!signal.aborted) throw error;
  });
}

async function ask(wanted, signal) {
  await sleep(state.settings.frontendTimeout / 1000, signal); // Until the typing pauses.
  setTimeout(() => signal.aborted || update({ isSlow: true }), 1000 * SLOW_SECONDS);
  for (;;) {
    try {
      const answer = await translate(wanted, signal);
      signal.throwIfAborted();
      update({ answer: { question: wanted, ...answer }, wordingIndex: 0 });
      return;
    } catch (error) {
      signal.throwIfAborted();
      update({ answer: { question: wanted, problem: error.message } });
      if (error.status === 404) loadGlossaries(); // Somebody has deleted it.
      if (!error.retryAfter) return;
      await sleep(error.retryAfter, signal);
    }
  }
}

async function translate({ text, source, target, limit, glossary }, signal) {
  const byGlossary = await sourceForGlossary(text, source, signal);
  const response = await post("translate", {
    q: text,
    source: byGlossary?.language ?? source,
    target,
    max_chars: limit,
    glossary_id: byGlossary ? glossary.id : null,
    alignment: true,
    alternatives: text.length > SHORT ? 0 : OTHER_WORDINGS,
  }, signal);

  const best = { text: response.translatedText, flags: response.flags, alignment: response.alignment };
  const others = (response.alternatives ?? []).map((wording, index) => ({
    text: wording,
    flags: response.alternativeFlags[index],
    alignment: response.alternativeAlignments[index],
  }));
  const readAs = byGlossary ?? response.detectedLanguage;
  return {
    wordings: [best, ...others],
    source: readAs?.language ?? source,
    confidence: readAs?.confidence,
    usedGlossary: Boolean(byGlossary),
  };
}

/** A glossary needs the source language. Returns null if it has no terms for the text's. */
async function sourceForGlossary(text, source, signal) {
  const candidates = glossarySources();
  if (!candidates.length) return null;
  if (source !== "auto") return { language: source };
  const [likeliest] = await post("detect", { q: text }, signal);
  if (candidates.includes(likeliest.language)) return likeliest;
  // The server names a language that it lacks only if the text is surely in none of its own.
  const isForeign = !state.languages.some(({ code }) => code === likeliest.language);
  return isForeign || likeliest.confidence >= SURE ? null : { language: candidates[0], confidence: 0 };
}

/** Takes the nearest pair that the server has. */
export function chooseLanguages(wantedSource, wantedTarget) {
  const source = sources().some(({ code }) => code === wantedSource) ? wantedSource : "auto";
  const targets = targetsOf(source).map(({ code }) => code);
  const preferred = [wantedTarget, state.settings.language.target.code, ...targets];
  update({ source, target: preferred.find((code) => targets.includes(code)) });
}

function replaceText(text) {
  const { source, target } = state;
  update({ undo: state.text ? { text: state.text, source, target } : null, text });
}

function swap() {
  const newTarget = knownSource();
  replaceText(currentWording()?.text ?? state.text);
  chooseLanguages(state.target, newTarget);
}

function undo() {
  update({ ...state.undo, undo: null });
  $("text").focus();
}

/** A page that is not on HTTPS or localhost has no navigator.clipboard. */
function copy() {
  const wording = currentWording();
  getSelection().selectAllChildren($("translation"));
  if (!document.execCommand("copy")) return;
  getSelection().removeAllRanges();
  update({ copied: wording });
  setTimeout(() => update({ copied: null }), 1000 * COPIED_SECONDS);
}

/** However it is copied, the translation goes without the page's colours, and only while current. */
function copyPlainText(event) {
  const selection = getSelection();
  const range = selection.rangeCount ? selection.getRangeAt(0) : null;
  if (!range || range.collapsed || !$("translation").contains(range.commonAncestorContainer)) return;
  event.preventDefault();
  if (currentWording()) event.clipboardData.setData("text/plain", range.toString());
}

export function listenForText() {
  $("text").addEventListener("input", () => update({ text: $("text").value, undo: null }));
  addEventListener("keydown", (event) => {
    const isUndo = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key === "z";
    if (!isUndo || !state.undo || event.target.closest("input, dialog")) return;
    event.preventDefault();
    undo();
  });
  $("limit").addEventListener("input", () => update({ limit: $("limit").value }));
  $("source").addEventListener("change", () => chooseLanguages($("source").value, state.target));
  $("target").addEventListener("change", () => chooseLanguages(state.source, $("target").value));
  $("swap").addEventListener("click", swap);
  $("clear").addEventListener("click", () => {
    replaceText("");
    $("text").focus();
  });
  $("undo").addEventListener("click", (event) => {
    if (event.detail < 2) undo(); // It takes Clear's place, and so would get a double click's second.
  });
  $("alternatives").addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (!button) return;
    update({ wordingIndex: Number(button.value) });
    $("translation").focus();
  });
  $("copy").addEventListener("click", copy);
  document.addEventListener("copy", copyPlainText);
}
