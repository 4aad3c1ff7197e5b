// Lights up a word and its counterparts, under the pointer, the caret or the arrow keys.

import { $, make } from "./shared.js";

let partners = new Map(); // From a word's element to those on the other side.
let lit = [];

/** Fills the element, and gives the element of each range by its start. Ranges are in code points. */
function fill(element, text, ranges) {
  const letters = Array.from(text), words = new Map(), all = new DocumentFragment();
  let done = 0, word = null;
  for (const [start, end] of ranges.sort((a, b) => a[0] - b[0])) {
    if (start >= done) {
      word = make("span", { textContent: letters.slice(start, end).join("") });
      all.append(letters.slice(done, start).join(""), word);
      done = end;
    }
    words.set(start, word);
  }
  all.append(letters.slice(done).join(""));
  element.replaceChildren(all);
  return words;
}

export function showTexts(source, translation, alignment = []) {
  const left = fill($("mirror"), source, alignment.map((pair) => pair[0]));
  const right = fill($("translation"), translation, alignment.map((pair) => pair[1]));
  partners = new Map();
  for (const [[from], [to]] of alignment) {
    const [one, other] = [left.get(from), right.get(to)];
    partners.set(one, [...(partners.get(one) ?? []), other]);
    partners.set(other, [...(partners.get(other) ?? []), one]);
  }
}

function light(word) {
  for (const each of lit) each.classList.remove("lit");
  lit = partners.has(word) ? [word, ...partners.get(word)] : [];
  for (const each of lit) each.classList.add("lit");
}

function underPointer(event) {
  light(document.elementsFromPoint(event.clientX, event.clientY).find((each) => partners.has(each)));
}

function underCaret() {
  let left = $("text").selectionStart;
  light([...$("mirror").childNodes].find((node) => {
    left -= node.textContent.length;
    return left < 0 || (left === 0 && partners.has(node));
  }));
}

for (const pane of [$("text"), $("translation")]) {
  pane.addEventListener("pointermove", underPointer);
  pane.addEventListener("click", underPointer);
  pane.addEventListener("mouseleave", () => light(null));
  pane.addEventListener("blur", () => light(null));
}
$("text").addEventListener("keyup", (event) => /^(Arrow|Home|End)/.test(event.key) && underCaret());
$("translation").addEventListener("keydown", (event) => {
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key], words = [...$("translation").children];
  if (!step || event.shiftKey) return;
  event.preventDefault();
  light(words[Math.max(0, Math.min(words.indexOf(lit[0]) + step, words.length - 1))]);
});
