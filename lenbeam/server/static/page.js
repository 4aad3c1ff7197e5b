// The two panes and their languages.

import { takeFiles } from "./files.js";
import { chosenGlossary, editGlossary, loadGlossaries, offerGlossaries } from "./glossaries.js";
import { $, askForKey, json, make, showFlags, tell } from "./shared.js";
import { showTexts } from "./words.js";

const SHORT = 300; // Characters. A longer text gets smaller type, and no other wordings.
const SURE = 50; // Percent.
let settings, languages = [], detected = null, timer, request = new AbortController();

const language = (code) => languages.find((each) => each.code === code);
const nameOf = (code) => language(code)?.name ?? code;
const source = () => ($("source").value === "auto" ? detected : $("source").value);
const sizeOf = (text) => (text ? `${Array.from(text).length.toLocaleString()} characters` : "");
const budget = () => ($("budget").value && $("budget").validity.valid ? Number($("budget").value) : null);

function offer(select, choices, wanted, ...first) {
  select.replaceChildren(...first, ...choices.map(({ code, name }) => new Option(name, code, false, code === wanted)));
}

function setLanguages(from, into) {
  offer($("source"), languages.filter((each) => each.targets.length), from, new Option("", "auto"));
  const sources = $("source").value === "auto" ? languages : [language(from)];
  offer($("target"), languages.filter(({ code }) => sources.some((each) => each.targets.includes(code))), into);
  localStorage.setItem("languages", `${$("source").value} ${$("target").value}`);
  offerGlossaries();
  setDetected(null);
}

function setDetected(found) {
  detected = found?.language;
  const how = found?.confidence >= SURE ? "detected" : "a guess";
  $("source").options[0].text = found ? `${nameOf(detected)} (${how})` : "Detect language";
  $("swap").disabled = !language($("target").value).targets.includes(source());
}

function show(text, answer) {
  const { translatedText: best = "", alternatives = [], alignment, flags = [] } = answer;
  const wordings = [...new Set([best, ...alternatives])];
  const choose = (wording) => {
    showTexts(text, wording, wording === best ? alignment : []);
    showFlags($("flags"), wording === best ? flags.map((name) => [name]) : []);
    $("translation-size").textContent = sizeOf(wording);
    $("alternatives").replaceChildren(...wordings.filter((each) => each !== wording).map((each) => {
      const onclick = () => (choose(each), $("translation").focus());
      return make("button", { className: "quiet", dir: "auto", textContent: each, onclick });
    }));
  };
  choose(best);
  $("others").hidden = wordings.length < 2;
  $("copy").disabled = !best;
  $("translation").lang = $("target").value;
  $("translation").ariaBusy = "false";
  setDetected(answer.detectedLanguage);
  tell($("problem"), "");
}

/** A glossary says which language the text is in. */
function choices() {
  const glossary = chosenGlossary(), isAuto = $("source").value === "auto";
  return {
    source: (isAuto && glossary?.source) || $("source").value,
    target: $("target").value,
    glossary_id: glossary?.id,
    max_chars: budget(),
  };
}

async function translate(signal) {
  const q = $("text").value, extras = { alignment: true, alternatives: q.length > SHORT ? 0 : 3 };
  if (!q.trim()) return show(q, {});
  try {
    const answer = await json("POST", "translate", { q, ...choices(), ...extras }, signal);
    if (!signal.aborted) show(q, answer);
  } catch (error) {
    if (signal.aborted) return;
    show(q, {});
    tell($("problem"), error.message);
    if (error.retryAfter) timer = setTimeout(translate, 1000 * error.retryAfter, signal);
  }
}

/** Hangs up on the last request, which frees its place, and asks again once the typing pauses. */
function changed() {
  const text = ($("mirror").textContent = $("text").value);
  clearTimeout(timer);
  request.abort();
  request = new AbortController();
  timer = setTimeout(translate, text ? settings.frontendTimeout : 0, request.signal);
  document.body.classList.toggle("long", text.length > SHORT);
  $("translation").ariaBusy = "true";
  $("text-size").textContent = sizeOf(text);
  $("clear").hidden = !text;
  $("edit-glossary").hidden = !chosenGlossary();
}

async function copy() {
  // A page that is not on HTTPS or localhost has no navigator.clipboard.
  getSelection().selectAllChildren($("translation"));
  if (!document.execCommand("copy")) return;
  getSelection().removeAllRanges();
  $("copy").textContent = "Copied";
  setTimeout(() => ($("copy").textContent = "Copy"), 1500);
}

function listen() {
  const on = (id, event, act = () => {}) => $(id).addEventListener(event, async () => (await act(), changed()));
  on("text", "input");
  on("budget", "input");
  on("glossary", "change");
  for (const id of ["source", "target"]) on(id, "change", () => setLanguages($("source").value, $("target").value));
  on("swap", "click", () => {
    $("text").value = $("translation").textContent || $("text").value;
    setLanguages($("target").value, source());
  });
  on("clear", "click", () => Object.assign($("text"), { value: "" }).focus());
  on("change-key", "click", async () => (await askForKey(false)) && loadGlossaries());
  $("copy").addEventListener("click", copy);
  $("edit-glossary").addEventListener("click", () => editGlossary(chosenGlossary(), nameOf));
  $("new-glossary").addEventListener("click", () => {
    const target = $("target").value;
    const likely = [source(), settings.language.source.code, ...languages.map((each) => each.code)];
    editGlossary({ source: likely.find((code) => language(code)?.targets.includes(target)), target }, nameOf);
  });
  takeFiles(settings, () => {
    const { source: source_lang, target: target_lang, ...others } = choices();
    return { source_lang, target_lang, ...others };
  });
}

try {
  [settings, languages] = await Promise.all([json("GET", "frontend/settings"), json("GET", "languages")]);
  languages.sort((one, other) => one.name.localeCompare(other.name));
  setLanguages(...(localStorage.getItem("languages")?.split(" ") ?? ["auto", settings.language.target.code]));
  $("change-key").hidden = !settings.keyRequired;
  listen();
  await loadGlossaries();
  changed();
} catch (error) {
  tell($("problem"), error.message);
}
