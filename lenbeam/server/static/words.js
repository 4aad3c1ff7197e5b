// Lights up a word and its counterparts, under the pointer, the caret or the arrow keys.

import { $, make } from "./dom.js";

let partners = new Map(); // From a word's element to those on the other side.
let lit = [];

/** Fills the element, and returns the element of each range by its start. Ranges are in code points. */
function fill(element, text, ranges) {
  const letters = Array.from(text);
  const words = new Map();
  const content = new DocumentFragment();
  let done = 0;
  let word = null;
  for (const [start, end] of ranges.sort((one, other) => one[0] - other[0])) {
    if (start >= done) {
      word = make("span", {}, letters.slice(start, end).join(""));
      content.append(letters.slice(done, start).join(""), word);
      done = end;
    }
    words.set(start, word);
  }
  content.append(letters.slice(done).join(""));
  element.replaceChildren(content);
  return words;
}

export function showTexts(source, translation, alignment) {
  const sourceWords = fill($("mirror"), source, alignment.map((pair) => pair[0]));
  const targetWords = fill($("translation"), translation, alignment.map((pair) => pair[1]));
  partners = new Map();
  const link = (word, partner) => partners.set(word, [...(partners.get(word) ?? []), partner]);
  for (const [[from], [to]] of alignment) {
    link(sourceWords.get(from), targetWords.get(to));
    link(targetWords.get(to), sourceWords.get(from));
  }
}

function light(word) {
  for (const each of lit) each.classList.remove("lit");
  lit = partners.has(word) ? [word, ...partners.get(word)] : [];
  for (const each of lit) each.classList.add("lit");
}

function lightUnderPointer(event) {
  light(document.elementsFromPoint(event.clientX, event.clientY).find((each) => partners.has(each)));
}

function lightUnderCaret(event) {
  if (!/^(Arrow|Home|End)/.test(event.key)) return;
  let remaining = $("text").selectionStart;
  light([...$("mirror").childNodes].find((node) => {
    remaining -= node.textContent.length;
    return remaining < 0 || (remaining === 0 && partners.has(node));
  }));
}

function lightNextWord(event) {
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  if (!step || event.shiftKey) return;
  event.preventDefault();
  const words = [...$("translation").children];
  const index = words.indexOf(lit[0]) + step;
  light(words[Math.max(0, Math.min(index, words.length - 1))]);
}

export function listenForWords() {
  for (const pane of [$("text"), $("translation")]) {
    pane.addEventListener("pointermove", lightUnderPointer);
    pane.addEventListener("click", lightUnderPointer);
    pane.addEventListener("mouseleave", () => light(null));
    pane.addEventListener("blur", () => light(null));
  }
  $("text").addEventListener("keyup", lightUnderCaret);
  $("translation").addEventListener("keydown", lightNextWord);
}
