// Sends the pages' forms to the JSON API, gives them keys, and keeps the pages up to date.
import { drawBoxes } from "./boxes.js";
import { patch } from "./patch.js";
import { Refused, post, request } from "./server.js";
import { upload } from "./uploads.js";

// Longer than the gap in a double key press or click, and shorter than it takes to judge a bird.
const READING_MS = 500;
const UNREACHABLE = "The server cannot be reached, so this page is out of date.";

const said = document.getElementById("said");
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
let busy = false;
let latestDrawing = 0;
let drawnAt = Date.now();

function say(text, { change = null, link = null, back = undefined, bad = false } = {}) {
  said.className = bad ? "bad" : "";
  said.replaceChildren(make("span", { textContent: text }));
  if (link) said.append(make("a", { textContent: "Show", href: link }));
  if (change) {
    const undo = make("button", { textContent: "Undo (u)", onclick: () => send(`/api/changes/${change}/undo`, {}, { back }) });
    undo.dataset.key = "u";
    said.append(undo);
  }
  said.append(make("button", { textContent: "×", ariaLabel: "Close this message", onclick: () => said.replaceChildren() }));
}

// A question's answers come disabled, so that none is given before the question has been on the screen.
async function present(question) {
  question.dataset.presented = "";
  await Promise.allSettled([...question.querySelectorAll(".asked img")].map((picture) => picture.decode()));
  await new Promise((resolve) => setTimeout(resolve, READING_MS));
  question.querySelectorAll("button").forEach((button) => (button.disabled = false));
}

function prepare() {
  document.querySelectorAll("form.boxes:not([data-ready])").forEach(drawBoxes);
  document.querySelectorAll(".question:not([data-presented])").forEach(present);
  document.querySelectorAll("[data-job] pre").forEach((output) => (output.scrollTop = output.scrollHeight));
}

// Fetches a page, and has `draw` put its main part in place of the old one.
async function redraw(address, draw) {
  const drawing = ++latestDrawing;
  const response = await request(address);
  if (response.status === 401) return location.reload();
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (drawing !== latestDrawing) return;
  draw(document.querySelector("main"), page.querySelector("main"));
  document.title = page.title;
  document.getElementById("names").replaceChildren();
  drawnAt = Date.now();
  prepare();
}

function show(address = location.href) {
  return redraw(address, (old, fresh) => {
    old.replaceWith(fresh);
    fresh.focus({ preventScroll: true });
    if (new URL(address, location).href !== location.href) {
      history.pushState(null, "", address);
      scrollTo(0, 0);
    }
    fresh.querySelector("[data-in-view]")?.scrollIntoView();
  });
}

function update(spared) {
  return redraw(location.href, (old, fresh) => {
    const focused = document.activeElement;
    patch(old, fresh, spared);
    if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  });
}

// A form that someone is filling in keeps the state that it was drawn from, so that the server can tell if it is stale.
const refresh = () => update("form[data-edited], .question");

// An undo leads `back` to where the change was made, since the page that it led to may be gone.
async function send(address, body, { form, back } = {}) {
  if (busy) return;
  busy = true;
  try {
    const uploaded = form && (await upload(form, say));
    const answer = await post(address, uploaded ? { ...body, upload: uploaded } : body);
    if (form && "reload" in form.dataset) return location.reload();
    const here = location.href;
    await show(answer.page ?? back);
    say(answer.text, { ...answer, back: here });
  } catch (error) {
    if (!(error instanceof Refused)) return say("The server cannot be reached. Check Changes before you try again.", { bad: true });
    if (error.stale) await (form?.closest(".question, .boxes") ? show() : update());
    say(`Not done: ${error.message}`, { bad: true });
  } finally {
    busy = false;
  }
}

// A field with `data-in` goes into an object of that name. `data-shown` is what the form was drawn from.
function bodyOf(form, submitter) {
  const body = form.dataset.shown ? { shown: JSON.parse(form.dataset.shown) } : {};
  for (const [name, value] of new FormData(form, submitter)) {
    const options = form.querySelector(`[name="${CSS.escape(name)}"]`).dataset;
    if (value === "" && !("keepEmpty" in form.dataset)) continue;
    const place = options.in ? (body[options.in] ??= {}) : body;
    place[name] = "list" in options ? [...(place[name] ?? []), value] : "json" in options ? JSON.parse(value) : value;
  }
  const unticked = form.closest(".question")?.querySelectorAll("[data-without]:not(:checked)") ?? [];
  return unticked.length ? { ...body, without: [...unticked].map((box) => +box.dataset.without) } : body;
}

document.addEventListener("submit", (event) => {
  const { api, confirm: question } = event.target.dataset;
  if (!api) return;
  event.preventDefault();
  if (!question || confirm(question)) send(api, bodyOf(event.target, event.submitter), { form: event.target });
});

document.addEventListener("input", ({ target }) => target.form?.setAttribute("data-edited", ""));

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
  if (target.list?.id === "names" && !target.list.children.length) {
    target.list.replaceChildren(...(await (await request("/api/names")).json()).map((name) => new Option(name)));
  }
});

addEventListener("popstate", () => location.reload());

// Returns whether it reached the server.
async function keepUpToDate() {
  const panel = document.querySelector("[data-job]");
  const seconds = document.querySelector("[data-refresh]")?.dataset.refresh;
  if (busy || document.hidden) return false;
  if (seconds && Date.now() - drawnAt >= 1000 * seconds) await refresh();
  else if (panel) {
    const job = await (await request(`/api/jobs/${panel.dataset.job}`)).json();
    if (job.state !== "running") return refresh().then(() => true);
    const output = Object.assign(panel.querySelector("pre"), { textContent: job.output });
    output.scrollTop = output.scrollHeight;
  } else return false;
  return true;
}

// A page that is left open must not look well when the server has gone.
async function poll() {
  try {
    if ((await keepUpToDate()) && said.firstChild?.textContent === UNREACHABLE) said.replaceChildren();
  } catch {
    if (said.firstChild?.textContent !== UNREACHABLE) say(UNREACHABLE, { bad: true });
  }
  setTimeout(poll, 1000);
}

prepare();
setTimeout(poll, 1000);
