// Sends the pages' forms to the JSON API, and gives them keys.
import { drawBoxes } from "./boxes.js";

const said = document.getElementById("said");
let busy = false;

function say(text, { change = null, bad = false } = {}) {
  said.className = bad ? "bad" : "";
  said.replaceChildren(Object.assign(document.createElement("span"), { textContent: text }));
  if (change) {
    const undo = Object.assign(document.createElement("button"), { textContent: "Undo (u)" });
    undo.dataset.key = "u";
    undo.onclick = () => send(`/api/changes/${change}/undo`, {});
    said.append(undo);
  }
}

function prepare() {
  document.querySelectorAll("form.boxes").forEach(drawBoxes);
  document.querySelectorAll("[data-job] pre").forEach((output) => (output.scrollTop = output.scrollHeight));
}

async function show(address = location.href) {
  const page = new DOMParser().parseFromString(await (await fetch(address)).text(), "text/html");
  if (new URL(address, location).href !== location.href) history.pushState(null, "", address);
  document.title = page.title;
  document.querySelector("main").replaceWith(page.querySelector("main"));
  document.getElementById("names").replaceChildren();
  prepare();
}

async function send(address, body) {
  // A key pressed twice must not answer a question that has yet to be seen.
  if (busy) return;
  busy = true;
  try {
    const response = await fetch(address, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
    const answer = await response.json().catch(() => ({ detail: `the server answered ${response.status}` }));
    if (!response.ok) return say(`Not done: ${answer.detail}`, { bad: true });
    await show(answer.page ?? undefined);
    document.querySelector("main").focus({ preventScroll: true });
    say(answer.text, answer);
  } catch {
    say("The server cannot be reached. Look under Changes before you try again.", { bad: true });
  } finally {
    busy = false;
  }
}

function bodyOf(form, submitter) {
  const body = {};
  for (const [name, value] of new FormData(form, submitter)) {
    const options = form.querySelector(`[name="${name}"]`).dataset;
    if (value === "" && !("keepEmpty" in form.dataset)) continue;
    body[name] = "list" in options ? [...(body[name] ?? []), value] : "json" in options ? JSON.parse(value) : value;
  }
  const without = [...document.querySelectorAll("[data-without]:not(:checked)")].map((box) => +box.dataset.without);
  return without.length && form.dataset.api.startsWith("/api/review/") ? { ...body, without } : body;
}

document.addEventListener("submit", (event) => {
  const { api, confirm: question } = event.target.dataset;
  if (!api) return;
  event.preventDefault();
  if (!question || confirm(question)) send(api, bodyOf(event.target, event.submitter));
});

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input:not([type=checkbox]), select, textarea")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!control) return;
  event.preventDefault();
  if (control.matches("audio")) control.paused ? control.play() : control.pause();
  else if (control.matches("input")) control.focus();
  else control.click();
});

document.addEventListener("focusin", async ({ target }) => {
  if (target.list && !target.list.children.length) {
    target.list.replaceChildren(...(await (await fetch("/api/names")).json()).map((name) => new Option(name)));
  }
});

document.getElementById("author")?.addEventListener("change", ({ target }) => {
  document.cookie = `author=${encodeURIComponent(target.value)}; max-age=31536000; path=/; samesite=strict`;
});

addEventListener("popstate", () => location.reload());

setInterval(async () => {
  const panel = document.querySelector("[data-job]");
  if (!panel || busy) return;
  const job = await (await fetch(`/api/jobs/${panel.dataset.job}`)).json();
  if (job.state !== "running") return show();
  const output = Object.assign(panel.querySelector("pre"), { textContent: job.output });
  output.scrollTop = output.scrollHeight;
}, 1000);

// The stations' page is left open, and must not look well when the server has gone.
if (document.querySelector("[data-refresh]")) {
  setInterval(() => {
    if (document.querySelector("main details[open], main :focus")) return;
    show().then(() => said.replaceChildren(), () => say("The server cannot be reached, so this page is out of date.", { bad: true }));
  }, 1000 * document.querySelector("[data-refresh]").dataset.refresh);
}

prepare();
