// Choosing a glossary, and writing one.

import { $, call, json, make, tell } from "./shared.js";

const base = (code) => code.split("-")[0];
let known = []; // One for each language pair of each glossary.
let editing = null;

/** It has the glossary's id, name, source and target. */
export const chosenGlossary = () => ($("glossary").value ? known[$("glossary").value] : undefined);

/** Offers those that suit the chosen languages. */
export function offerGlossaries(wanted = chosenGlossary()?.id) {
  const source = base($("source").value), target = base($("target").value);
  const options = [...known.entries()]
    .filter(([, each]) => each.target === target && [each.source, "auto"].includes(source))
    .map(([index, each]) => new Option(each.name, index, false, each.id === wanted));
  $("glossary").replaceChildren(new Option("None", ""), ...options);
  $("edit-glossary").hidden = !chosenGlossary();
}

export async function loadGlossaries(wanted) {
  const { glossaries } = await json("GET", "v3/glossaries");
  known = glossaries.flatMap(({ glossary_id: id, name, dictionaries }) =>
    dictionaries.map((each) => ({ id, name, source: each.source_lang, target: each.target_lang })));
  offerGlossaries(wanted ?? null);
}

const cellsOf = (row) => [...row.children].map((input) => input.value.trim());
const rowsOf = (text) => text.split(/\r?\n/).filter(Boolean).map((line) => line.split("\t"));

function termRow(cells = []) {
  const row = make("div", { className: "term" });
  row.append(...["Term", "Its translation"].map((label, index) =>
    make("input", { ariaLabel: label, placeholder: label, dir: "auto", value: cells[index] ?? "" })));
  return row;
}

/** Shows any failure in the dialog. */
async function attempt(work) {
  try {
    await work();
  } catch (error) {
    tell($("glossary-problem"), error.message);
  }
}

export function editGlossary(glossary, nameOf) {
  const { id, name = "", source, target } = (editing = glossary);
  $("glossary-name").value = name;
  $("glossary-from").textContent = nameOf(source);
  $("glossary-into").textContent = nameOf(target);
  $("delete-glossary").hidden = !id;
  $("save-glossary").disabled = true; // Until it has its terms, which saving would replace.
  $("terms").replaceChildren(termRow());
  tell($("glossary-problem"), "");
  $("glossary-dialog").showModal();
  attempt(async () => {
    if (id) {
      const found = await json("GET", `v3/glossaries/${id}/entries?source_lang=${source}&target_lang=${target}`);
      for (const cells of rowsOf(found.dictionaries[0].entries)) $("terms").lastChild.before(termRow(cells));
    }
    $("save-glossary").disabled = false;
  });
}

async function finish(id) {
  await loadGlossaries(id);
  $("glossary-dialog").close();
  $("glossary").dispatchEvent(new Event("change"));
}

$("terms").addEventListener("input", () => {
  if (cellsOf($("terms").lastChild).some(Boolean)) $("terms").append(termRow());
});
$("terms").addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text");
  if (!text.includes("\t")) return;
  event.preventDefault();
  for (const cells of rowsOf(text)) event.target.parentNode.before(termRow(cells));
});
$("glossary-form").addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(async () => {
    const entries = [...$("terms").children].map((row) => cellsOf(row).join("\t")).join("\n");
    const terms = { source_lang: editing.source, target_lang: editing.target, entries };
    const name = $("glossary-name").value, path = `v3/glossaries/${editing.id}`;
    if (editing.id) await call("PUT", `${path}/dictionaries`, terms);
    const saved = editing.id
      ? await json("PATCH", path, { name })
      : await json("POST", "v3/glossaries", { name, dictionaries: [terms] });
    await finish(saved.glossary_id);
  });
});
$("delete-glossary").addEventListener("click", () => attempt(async () => {
  if (!confirm(`Delete the glossary “${editing.name}” with all its terms, in every language?`)) return;
  await call("DELETE", `v3/glossaries/${editing.id}`);
  await finish();
}));
$("cancel-glossary").addEventListener("click", () => $("glossary-dialog").close());
