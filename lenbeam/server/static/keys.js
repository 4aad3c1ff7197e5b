// Entering, changing and forgetting the key.

import { get } from "./api.js";
import { $ } from "./dom.js";
import { jobsForNextKey } from "./files.js";
import { editorForNextKey, loadGlossaries } from "./glossaries.js";
import { saveKey } from "./saved.js";
import { state, update } from "./state.js";

/** The one way in which the key changes. Nothing of the last key's stays on the page. */
function changeKey(key) {
  update({
    jobs: jobsForNextKey(),
    editor: editorForNextKey(),
    key,
    needsKey: !key,
    keyDialog: null,
    answer: null,
    undo: null,
    glossaries: null,
    glossaryId: "",
  });
  loadGlossaries();
}

/** A key that the server refuses never replaces one that works. */
async function submitKey(dialog) {
  const key = dialog.typed.trim();
  update({ isBusy: true, problem: "" }, dialog);
  const problem = await problemOf(key);
  update({ isBusy: false, problem }, dialog);
  if (state.keyDialog !== dialog) return;
  if (problem) {
    $("key").select();
  } else if (key === state.key) {
    update({ needsKey: false, keyDialog: null, attempt: state.attempt + 1 });
    loadGlossaries();
  } else {
    saveKey(key);
    changeKey(key);
  }
}

async function problemOf(key) {
  if (!/^[!-~]+$/.test(key)) return "A key is one word, with no spaces or accents.";
  try {
    await get("v2/usage", { key });
  } catch (error) {
    if (error.wantsKey) return "That key was not accepted.";
    if (error.status !== 429) return error.message; // Only a known key can be over its rate.
  }
  return "";
}

export function askForKey() {
  update({ keyDialog: { typed: "", problem: "" } });
}

export function listenForKeys() {
  const cancel = () => update({ keyDialog: null });
  $("change-key").addEventListener("click", askForKey);
  $("key").addEventListener("input", () => update({ typed: $("key").value }, state.keyDialog));
  $("key-form").addEventListener("submit", (event) => {
    event.preventDefault();
    if (!state.keyDialog.isBusy) submitKey(state.keyDialog);
  });
  $("key-dialog").addEventListener("cancel", cancel);
  $("cancel-key").addEventListener("click", cancel);
  $("forget-key").addEventListener("click", () => {
    saveKey("");
    changeKey("");
  });
  addEventListener("storage", () => { // Another tab has changed something.
    const key = localStorage.getItem("key") ?? "";
    if (key !== state.key) changeKey(key);
  });
}
