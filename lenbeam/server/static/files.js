// Takes a file, follows its translation, and hands the result back.

import { $, call, json, showFlags } from "./shared.js";

let job = new AbortController();

function say(state, { isOver = false, isProblem = false } = {}) {
  $("job-state").textContent = state;
  $("job-state").classList.toggle("problem", isProblem);
  $("job-close").textContent = isOver ? "Close" : "Cancel";
  $("progress").hidden = isOver;
}

async function follow(file, fields, signal) {
  const form = new FormData();
  for (const [name, value] of Object.entries({ ...fields, file })) if (value) form.append(name, value);
  const { document_id: id, document_key } = await json("POST", "v2/document", form, signal);
  const path = `v2/document/${id}`, key = { document_key };
  const remove = () => call("DELETE", path, key).catch(() => {}); // It expires in any case.
  signal.addEventListener("abort", remove);
  for (;;) {
    const status = await json("POST", path, key, signal);
    if (status.status === "error") throw new Error(status.error_message);
    if (status.status === "done") {
      const blob = await (await call("POST", `${path}/result`, key, signal)).blob();
      signal.removeEventListener("abort", remove);
      remove();
      return [blob, status.flags];
    }
    $("progress").value = status.progress;
    say(status.status === "queued" ? "Waiting for its turn…" : `Translating… ${Math.floor(100 * status.progress)}%`);
    await new Promise((resolve) => setTimeout(resolve, 250));
  }
}

async function translate(file, fields, limit) {
  job.abort();
  const { signal } = (job = new AbortController());
  $("job").hidden = false;
  $("job").scrollIntoView({ block: "nearest" });
  $("job-name").textContent = file.name;
  $("download").hidden = true;
  $("progress").removeAttribute("value");
  showFlags($("job-flags"), []);
  say("Uploading…");
  try {
    if (file.size > limit) throw new Error(`This file is too large. The limit is ${limit / 1e6} MB.`);
    const [blob, flags] = await follow(file, fields, signal);
    URL.revokeObjectURL($("download").href);
    const download = file.name.replace(/\.[^.]*$/, (suffix) => `_${fields.target_lang}${suffix}`);
    Object.assign($("download"), { href: URL.createObjectURL(blob), download, hidden: false }).click();
    showFlags($("job-flags"), Object.entries(flags));
    say("Translated. It is in your downloads.", { isOver: true });
  } catch (error) {
    if (!signal.aborted) say(error.message, { isOver: true, isProblem: true });
  }
}

/** `fields` gives those of the upload, at the time when a file comes. */
export function takeFiles(settings, fields) {
  const take = (file) => file && translate(file, fields(), settings.maxUpload);
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  $("file").accept = settings.supportedFilesFormat.join(",");
  $("choose-file").addEventListener("click", () => $("file").click());
  $("file").addEventListener("change", () => {
    take($("file").files[0]);
    $("file").value = "";
  });
  $("job-close").addEventListener("click", () => {
    job.abort();
    $("job").hidden = true;
    $("choose-file").focus();
  });
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    $("drop").hidden = false;
  });
  addEventListener("dragleave", (event) => ($("drop").hidden ||= !event.relatedTarget));
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    $("drop").hidden = true;
    take(event.dataTransfer.files[0]);
  });
}
