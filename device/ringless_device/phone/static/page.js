const byId = (id) => document.getElementById(id);
const say = (text) => (byId("message").textContent = text);
const clamp = (value, most) => Math.min(Math.max(value, 0), most);
const SILENT = "The station does not answer. Check that the phone is on its Wi-Fi, or press its button again.";
const SMALLEST_PERCH = 0.05;

// The label's QR code puts the password after the #, which a browser never sends.
let password = location.hash.slice(1);
let savedPerch = [0, 0, 1, 1];
let draftPerch = null;
let shownView = null;
let bestSharpness = 0;
let ended = false;

async function ask(path, body) {
  const options = { headers: { "X-Password": encodeURIComponent(password) }, signal: AbortSignal.timeout(60_000) };
  if (body) Object.assign(options, { method: "POST", body: JSON.stringify(body) });
  const answer = await fetch(path, options).catch(() => Promise.reject(new Error(SILENT)));
  if (answer.status === 403) password = "";
  if (!answer.ok) throw new Error(await answer.text());
  return answer;
}

function sayBriefly(text) {
  say(text);
  setTimeout(() => byId("message").textContent === text && say(""), 8000);
}

function place(element, region) {
  ["left", "top", "width", "height"].forEach((side, index) => (element.style[side] = `${100 * region[index]}%`));
  return element;
}

function showPerch() {
  place(byId("perch"), draftPerch ?? savedPerch);
  byId("save-perch").disabled = !draftPerch;
}

async function showCamera({ view, sharpness, birds, perch }) {
  savedPerch = perch;
  showPerch();
  const boxes = birds?.boxes;
  byId("boxes").replaceChildren(...(boxes ?? []).map((box) => place(document.createElement("div"), box)));
  if (boxes) byId("birds").textContent = `Birds found: ${boxes.length}.`;
  else byId("birds").textContent = birds ? "No birds are marked, since the station has no finder yet." : "";
  if (view === shownView || view === null) return;
  const previous = byId("view").src;
  byId("view").src = URL.createObjectURL(await (await ask("view")).blob());
  byId("view").alt = "What the camera sees";
  URL.revokeObjectURL(previous);
  shownView = view;
  bestSharpness = Math.max(bestSharpness, sharpness);
  byId("sharpness").textContent = sharpness.toFixed(1);
  byId("best").textContent = bestSharpness.toFixed(1);
}

function showTag(last) {
  if (!last) return;
  byId("tag").textContent = last.tag;
  byId("tag-use").textContent = last.recorded
    ? "was recorded as a bird, since the station has read it before."
    : "was read as a test, and is not recorded.";
}

function showLevel(level) {
  byId("meter").value = level?.decibels ?? -80;
  const warning = level?.decibels > -1 ? ", which is too loud" : "";
  byId("level").textContent = level ? `${Math.round(level.decibels)} dB of full scale${warning}` : "No sound is coming in.";
}

function showClock({ utc, synchronised }) {
  const ahead = Math.round(utc - Date.now() / 1000);
  const difference = `${Math.abs(ahead).toLocaleString()} s ${ahead > 0 ? "ahead of" : "behind"} this phone`;
  byId("clock").textContent = synchronised
    ? `${new Date(1000 * utc).toLocaleString()}, ${Math.abs(ahead) > 2 ? difference : "the same as this phone"}.`
    : "The station does not know the time.";
}

function findingItem({ part, ok, text }) {
  const item = document.createElement("li");
  item.className = ok ? "" : "fault";
  item.textContent = `${ok ? "" : "FAULT in "}${part}: ${text}`;
  return item;
}

async function refresh() {
  const state = await (await ask("state")).json();
  if (ended) return;
  if (byId("message").textContent === SILENT) say("");
  document.querySelector("main").hidden = false;
  for (const part of document.querySelectorAll("[data-daemon]")) part.hidden = !state.daemons.includes(part.dataset.daemon);
  byId("name").textContent = state.name;
  byId("minutes").textContent = Math.ceil(state.seconds_left / 60);
  byId("findings").replaceChildren(...state.findings.map(findingItem));
  showTag(state.tag);
  showLevel(state.level);
  showClock(state.now);
  await showCamera(state);
}

function onClick(id, action) {
  byId(id).addEventListener("click", () => action().catch((error) => sayBriefly(error.message)));
}

function pointOf(event) {
  const { left, top, width, height } = byId("frame").getBoundingClientRect();
  return [clamp((event.clientX - left) / width, 1), clamp((event.clientY - top) / height, 1)];
}

byId("frame").addEventListener("pointerdown", (down) => {
  const [startX, startY] = pointOf(down);
  const [left, top, width, height] = draftPerch ?? savedPerch;
  // A perch that fills the picture has nowhere to go, so a drag on it draws a new one.
  const moving = down.target === byId("perch") && width * height < 0.9;
  byId("frame").setPointerCapture(down.pointerId);
  byId("frame").onpointermove = (move) => {
    const [x, y] = pointOf(move);
    const region = moving
      ? [clamp(left + x - startX, 1 - width), clamp(top + y - startY, 1 - height), width, height]
      : [Math.min(x, startX), Math.min(y, startY), Math.abs(x - startX), Math.abs(y - startY)];
    if (Math.min(region[2], region[3]) >= SMALLEST_PERCH) draftPerch = region;
    showPerch();
  };
});
byId("frame").addEventListener("lostpointercapture", (event) => {
  if (event.target === byId("frame")) byId("frame").onpointermove = null;
});

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  password = byId("password").value.trim().toLowerCase();
  say("");
});
onClick("whole-picture", async () => {
  draftPerch = [0, 0, 1, 1];
  showPerch();
});
onClick("save-perch", async () => {
  await ask("perch", { perch: draftPerch });
  [savedPerch, draftPerch, bestSharpness] = [draftPerch, null, 0];
  showPerch();
  sayBriefly("The perch is saved. The camera starts again with it.");
});
onClick("set-clock", async () => {
  await ask("clock", { utc: Date.now() / 1000 });
  sayBriefly("The clock is set.");
});
onClick("report", async () => {
  const href = URL.createObjectURL(await (await ask("report")).blob());
  Object.assign(document.createElement("a"), { href, download: `ringless-${byId("name").textContent}.txt` }).click();
});
onClick("done", async () => {
  if (draftPerch && !confirm("The perch is not saved. Close the page anyway?")) return;
  await ask("end", {});
  ended = true;
  document.querySelector("main").hidden = true;
  say("The page has closed, and every tag is recorded again.");
});

while (!ended) {
  byId("login").hidden = Boolean(password);
  if (password && !document.hidden) await refresh().catch((error) => ended || say(error.message));
  await new Promise((resolve) => setTimeout(resolve, 400));
}
