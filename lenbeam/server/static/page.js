// Starts the page. state.js says how its parts fit together.

import { get } from "./api.js";
import { $ } from "./dom.js";
import { listenForFiles, resumed, runQueue } from "./files.js";
import { listenForGlossaries, loadGlossaries } from "./glossaries.js";
import { askForKey, listenForKeys } from "./keys.js";
import { save, savedJobs, savedState } from "./saved.js";
import { state, update, watch } from "./state.js";
import { askIfChanged, chooseLanguages, listenForText } from "./text.js";
import { draw } from "./view.js";
import { listenForWords } from "./words.js";

async function start() {
  update({ startProblem: "" });
  try {
    const [settings, listed] = await Promise.all([get("frontend/settings"), get("languages")]);
    const languages = listed.filter((language) => !language.sameAs);
    languages.sort((one, other) => one.name.localeCompare(other.name));
    update({ settings, languages, needsKey: settings.keyRequired && !state.key });
  } catch (error) {
    update({ startProblem: error.message });
    return;
  }
  chooseLanguages(state.source, state.target);
  if (state.needsKey) askForKey();
  loadGlossaries();
}

/** Does again whatever the problem that is shown has stopped. */
function retry() {
  if (state.startProblem) start();
  else if (state.needsKey) askForKey();
  else if (state.glossariesProblem) loadGlossaries();
  else update({ attempt: state.attempt + 1 });
}

/** So that the browser scrolls the caret clear of the notices, which float over a long text. */
function keepRoomForNotices() {
  const observer = new ResizeObserver(() => {
    document.documentElement.style.scrollPaddingBottom = `${$("notices").offsetHeight}px`;
  });
  observer.observe($("notices"));
}

watch(askIfChanged, runQueue, draw, save);
update({ ...savedState(), text: $("text").value, limit: $("limit").value }); // Typing may have begun.
listenForText();
listenForWords();
listenForFiles();
listenForGlossaries();
listenForKeys();
$("retry").addEventListener("click", retry);
keepRoomForNotices();

const earlierJobs = resumed(await savedJobs());
update({ jobs: [...earlierJobs, ...state.jobs] });
start();
