// Draws the page from the state, and changes nothing else.

import { $, counted, make, redraw, set, showChoices, showDialog, showItems, showLines, tell } from "./dom.js";
import { meaningOf } from "./flags.js";
import {
  canSwap, chosenGlossary, currentAnswer, currentWording, glossarySources, hasEnded, isLimitWrong,
  isTranslating, limit, nameOf, sources, state, targetsOf,
} from "./state.js";
import { SHORT, SURE } from "./text.js";
import { showTexts } from "./words.js";

const NO_ALIGNMENT = [];

/** A watcher. */
export function draw() {
  drawLanguages();
  drawTexts();
  drawWordings();
  drawNotices();
  drawOptions();
  drawJobs();
  drawEditor();
  drawKey();
}

function drawLanguages() {
  const choiceOf = ({ code, name }) => [code, name];
  const targets = state.settings ? targetsOf(state.source) : [];
  showChoices($("source"), [["auto", detectedLabel()], ...sources().map(choiceOf)], state.source);
  showChoices($("target"), targets.map(choiceOf), state.target);
  set($("swap"), { disabled: !canSwap() });
}

function detectedLabel() {
  const answer = currentAnswer();
  if (state.source !== "auto" || !answer?.source) return "Detect language";
  return `${nameOf(answer.source)} (${answer.confidence >= SURE ? "detected" : "a guess"})`;
}

function drawTexts() {
  const { text } = state;
  const wording = currentWording();
  // Until the next translation comes, the last one stays, dimmed, so that typing does not flicker.
  const shown = (wording ?? state.answer?.wordings?.[state.wordingIndex])?.text ?? "";
  const alignment = wording?.alignment ?? NO_ALIGNMENT;
  set($("text"), { value: text });
  redraw($("mirror"), [text, shown, alignment], () => {
    showTexts(text, shown, alignment);
    document.body.classList.toggle("long", text.length > SHORT);
    $("text-size").textContent = sizeOf(text);
  });
  set($("translation"), { lang: state.answer?.question.target ?? "", ariaBusy: String(isTranslating()) });
  redraw($("translation-size"), [wording, limit()], () => {
    const ofLimit = limit() ? `, limit ${limit().toLocaleString()}` : "";
    $("translation-size").textContent = wording ? sizeOf(wording.text) + ofLimit : "";
  });
  set($("clear"), { hidden: !text });
  set($("undo"), { hidden: !state.undo });
  const isCopied = wording && state.copied === wording;
  set($("copy"), { disabled: !wording, textContent: isCopied ? "Copied" : "Copy" });
}

function sizeOf(text) {
  return text ? counted(Array.from(text).length, "character", "characters") : "";
}

function drawWordings() {
  const wordings = currentAnswer()?.wordings ?? [];
  set($("others"), { hidden: wordings.length < 2 });
  redraw($("alternatives"), [state.wordingIndex, ...wordings], () => {
    const buttons = wordings.map(({ text, flags }, index) => {
      const className = flags.length ? "quiet flagged" : "quiet";
      const title = flags.map(meaningOf).join(" ");
      return make("button", { className, title, dir: "auto", value: index }, text);
    });
    $("alternatives").replaceChildren(...buttons.filter((_, index) => index !== state.wordingIndex));
  });
}

function drawNotices() {
  const problem = currentProblem();
  set($("problem"), { hidden: !problem });
  set($("problem-text"), { textContent: problem });
  set($("retry"), { textContent: state.needsKey ? "Enter a key" : "Try again" });
  showLines($("flags"), warnings());
  set($("busy"), { hidden: !(state.isSlow && isTranslating()) });
}

function currentProblem() {
  if (state.startProblem) return state.startProblem;
  if (state.needsKey) return "This server needs a key before it translates.";
  if (state.glossariesProblem) return `Your glossaries could not be loaded. ${state.glossariesProblem}`;
  return currentAnswer()?.problem ?? "";
}

function warnings() {
  const lines = (currentWording()?.flags ?? []).map(meaningOf);
  if (currentAnswer()?.source === state.target) {
    lines.push(`This text is in ${nameOf(state.target)} already, so it was left as it is.`);
  }
  if (isLimitWrong()) lines.push("The limit is not applied: it must be a whole number, such as 40.");
  return [...lines, glossaryWarning()].filter(Boolean);
}

function glossaryWarning() {
  if (!state.glossaryId || !state.glossaries) return "";
  const glossary = chosenGlossary();
  if (!glossary) return "The glossary that you chose has been deleted, so it is not used.";
  const answer = currentAnswer();
  if (answer?.wordings ? answer.usedGlossary : glossarySources().length) return "";
  const source = answer?.source ?? state.source;
  if (source === state.target) return "";
  const from = source === "auto" ? "" : ` from ${nameOf(source)}`;
  return `“${glossary.name}” has no terms${from} into ${nameOf(state.target)}, so it is not used.`;
}

function drawOptions() {
  set($("limit"), { value: state.limit, ariaInvalid: String(isLimitWrong()) });
  const choices = (state.glossaries ?? []).map(({ id, name }) => [id, name]);
  if (state.glossaryId && !chosenGlossary()) {
    choices.push([state.glossaryId, state.glossaries ? "(deleted)" : "(loading)"]);
  }
  showChoices($("glossary"), [["", "None"], ...choices], state.glossaryId);
  set($("edit-glossary"), { hidden: !chosenGlossary() });
  const takesGlossaries = state.settings?.takesGlossaries;
  set($("new-glossary"), { disabled: !takesGlossaries || state.needsKey });
  set($("no-glossaries"), { hidden: takesGlossaries !== false });
}

function drawJobs() {
  const { jobs } = state;
  set($("drop"), { hidden: !state.isDragging || Boolean(state.editor) });
  set($("files"), { hidden: !jobs.length });
  tell($("jobs-summary"), jobs.length > 1 && summaryOf(jobs));
  showItems($("jobs"), jobs, $("job-template"), drawJob);

  // Below a long text the list is out of sight, so the notices tell of the job that matters most.
  const failed = jobs.findLast((job) => job.stage === "failed");
  const job = failed ?? jobs.find((each) => !hasEnded(each)) ?? jobs.at(-1);
  set($("job-notice"), { hidden: !job || state.areJobsInView, className: failed ? "problem" : "" });
  const summary = jobs.length > 1 ? `${summaryOf(jobs)}. ` : "";
  const stage = failed ? withoutAdvice(failed.problem) : job && stageOf(job);
  set($("job-notice-text"), { textContent: job ? `${summary}${job.name}: ${stage}` : "" });
}

/** The advice is a problem's last sentence. In the notices, it would cover much of a small screen. */
function withoutAdvice(problem) {
  return problem.match(/^(.+\.) [A-Z]/)?.[1] ?? problem;
}

function summaryOf(jobs) {
  const count = (stage) => jobs.filter((job) => job.stage === stage).length;
  const failures = count("failed") ? `, and ${count("failed")} failed` : "";
  return `${count("done")} of ${jobs.length} files translated${failures}`;
}

function drawJob(element, job) {
  const part = (selector) => element.querySelector(selector);
  const hasFailed = job.stage === "failed";
  set(part(".name"), { textContent: job.name });
  tell(part(".label"), job.label);
  set(part(".stage"), { textContent: stageOf(job), className: hasFailed ? "stage problem" : "stage" });
  set(part("[name=download]"), { hidden: !job.result });
  set(part("[name=retry]"), { hidden: !(hasFailed && job.upload) });
  set(part("[name=close]"), { textContent: hasEnded(job) ? "Close" : "Cancel" });

  const progress = part("progress");
  set(progress, { hidden: hasEnded(job) || job.stage === "waiting" });
  if (job.stage === "translating" && !job.delay) progress.value = job.progress;
  else progress.removeAttribute("value");

  const flags = job.result ? Object.entries(job.flags) : [];
  const lineOf = ([flag, count]) => `In ${counted(count, "passage", "passages")}: ${meaningOf(flag)}`;
  showLines(part(".flags"), flags.map(lineOf));
}

function stageOf(job) {
  if (job.stage === "failed") return job.problem;
  if (job.stage === "done") return `Translated, as ${job.resultName}.`;
  if (state.needsKey) return "Waiting for a key…";
  if (job.delay) return `${job.delay} The page keeps trying.`;
  if (job.stage === "uploading") return "Uploading…";
  if (job.stage === "translating") return `Translating… ${Math.floor(100 * job.progress)}%`;
  return "Waiting for its turn…";
}

function drawEditor() {
  const { editor } = state;
  set($("glossary-name"), { value: editor?.name ?? "", readOnly: Boolean(editor?.isBusy) });
  showItems($("terms"), editor?.rows ?? [], $("row-template"), (element, row) => {
    const ariaInvalid = String(row === editor.badRow);
    for (const input of element.children) {
      set(input, { value: row[input.name], ariaInvalid, readOnly: editor.isBusy });
    }
  });
  tell($("glossary-problem"), editor?.problem);
  tell($("glossary-note"), editor?.note);
  showDialog($("glossary-dialog"), Boolean(editor));
  if (!editor) return;
  set($("glossary-from"), { textContent: nameOf(editor.source) });
  set($("glossary-into"), { textContent: nameOf(editor.target) });
  set($("save-glossary"), { ariaDisabled: String(editor.isBusy) }); // `disabled` would lose the focus.
  set($("delete-glossary"), { hidden: !editor.glossaryId });
  redraw($("terms"), [editor.badRow], () => {
    const marked = $("terms").querySelector("[aria-invalid=true]");
    marked?.focus();
    marked?.scrollIntoView({ block: "center" });
  });
}

function drawKey() {
  const dialog = state.keyDialog;
  const usesKeys = Boolean(state.settings?.keyRequired || state.needsKey);
  set($("change-key"), { hidden: !usesKeys, textContent: state.key ? "Change key" : "Enter key" });
  set($("key"), { value: dialog?.typed ?? "" });
  set($("forget-key"), { hidden: !state.key });
  set($("key-warning"), { hidden: !state.key || !state.jobs.length });
  tell($("key-problem"), dialog?.problem);
  showDialog($("key-dialog"), Boolean(dialog));
}
