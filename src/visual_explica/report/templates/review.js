// The card and the choice of cards live in the address, so that they survive a reload.
const main = document.querySelector("main");
const outcome = document.querySelector("#outcome");
const everything = document.querySelector("#everything");
const choosing = document.querySelector(".choosing");
const searchBox = choosing.querySelector("input");
const searchState = choosing.querySelector("[role=status]");

// `keys` is the server's queue, of which the first `done` have been looked over. `key` is null at its end.
const at = { keys: [], done: 0, key: null };
// Each has the time of a ruling that was made here, and the key of its card.
const undoable = [];
let isBusy = false;

const card = () => main.querySelector("[data-card]");

function tell(lines, isRefusal = false) {
  outcome.textContent = lines.join("\n");
  outcome.classList.toggle("refused", isRefusal);
}

async function readQueue() {
  const queue = await get("queue", { everything: everything.checked ? "yes" : "" });
  Object.assign(at, { keys: queue.keys, done: queue.done });
  document.querySelector("#progress").textContent = queue.progress;
  showBuilds(queue);
}

// Nothing can be decided about a card until its pictures are on the screen.
async function open(key) {
  const template = document.createElement("template");
  template.innerHTML = key === null ? document.querySelector("#finished").innerHTML : await get("parts/review", { key });
  const fresh = document.importNode(template.content, true);
  await Promise.allSettled([...fresh.querySelectorAll("img")].map(image => Object.assign(image, { loading: "eager" }).decode()));
  main.replaceChildren(fresh);
  at.key = key;
  history.replaceState(null, "", `#${new URLSearchParams({ key: key ?? "", everything: everything.checked ? "yes" : "" })}`);
  const unable = { k: !card(), d: !card(), u: !undoable.length && !card()?.dataset.undo, ArrowLeft: place() === 0, ArrowRight: !card() };
  for (const button of document.querySelectorAll(".keys button")) button.disabled = unable[button.dataset.key];
}

// A card that is not in the queue, such as one that is not ready, stands before the first that is still to do.
function place() {
  if (at.key === null) return at.keys.length;
  return at.keys.includes(at.key) ? at.keys.indexOf(at.key) : at.done;
}

const following = () => at.keys[place() + Number(at.keys.includes(at.key))] ?? null;

// Returns whether the command was logged.
async function rule(action) {
  const key = at.key;
  const reply = await send({ ...action, card: key, seen: card()?.dataset.seen });
  if (!reply) return false;
  tell(reply.lines, reply.outcome !== "done");
  if (reply.undo) undoable.push({ time: reply.undo, key });
  await readQueue();
  if (reply.outcome !== "done") await open(key);
  return reply.outcome === "done";
}

async function decide(command) {
  const next = following();
  const wasDone = at.keys.indexOf(next) < at.done;
  if (!(await rule({ command, subject: at.key }))) return;
  const isStillDue = next !== null && (wasDone || at.keys.indexOf(next) >= at.done);
  await open(isStillDue ? next : (at.keys[at.done] ?? null));
}

// On a card that has been kept or dropped, that is what is undone. Elsewhere it is the last ruling.
async function undo() {
  const own = card()?.dataset.undo && { time: card().dataset.undo, key: at.key };
  const last = undoable.at(-1)?.key === at.key ? undoable.at(-1) : own || undoable.at(-1);
  const reply = await send({ command: "undo", subject: last.time });
  if (!reply) return;
  const position = undoable.findIndex(each => each.time === last.time);
  if (position >= 0) undoable.splice(position, 1);
  tell(reply.lines, reply.outcome !== "done");
  await readQueue();
  await open(last.key);
}

async function showChoices(words) {
  choosing.lastElementChild.innerHTML = await get("parts/choices", { key: choosing.dataset.subject, words });
  choosing.querySelector("[name=close]").focus();
}

async function choose(button) {
  choosing.dataset.subject = button.dataset.choose;
  choosing.querySelector("h2").textContent = `Another picture for: ${button.dataset.choose}`;
  searchBox.value = "";
  searchState.textContent = "";
  await showChoices("");
  choosing.showModal();
  choosing.querySelector("[name=close]").focus();
}

async function settle(subject, value) {
  choosing.close();
  if (await rule({ command: "settle", subject, value })) await open(at.key);
}

async function ban(subject) {
  if (await rule({ command: "ban", subject })) await open(at.key);
}

async function alone(work) {
  if (isBusy) return;
  isBusy = true;
  document.body.ariaBusy = "true";
  await work().catch(error => tell([error instanceof TypeError ? silent : error.message], true));
  document.body.ariaBusy = "false";
  isBusy = false;
}

const commands = {
  k: () => decide("keep"),
  d: () => decide("drop"),
  u: undo,
  ArrowLeft: () => open(at.keys[place() - 1]),
  ArrowRight: () => open(following()),
};

addEventListener("click", event => {
  const button = event.target.closest("button");
  if (!button || event.detail > 1) return;
  if (button.name === "close") choosing.close();
  else if (button.matches(".pick")) alone(() => settle(choosing.dataset.subject, button.dataset.id));
  else if (button.dataset.ban) alone(() => ban(button.dataset.ban));
  else if (button.dataset.choose) alone(() => choose(button));
  else if (button.closest(".keys")) alone(commands[button.dataset.key]);
});

// A key presses the button that shows it, or moves to the box that does. None acts from inside a box.
addEventListener("keydown", event => {
  const isTyping = event.target.matches("input:not([type=checkbox])");
  if (isTyping && event.key === "Escape" && !choosing.open) event.target.blur();
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest(".asking") || asking.open || enlarged.open) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const scope = choosing.open ? choosing : document;
  const control = choosing.open && key === "/" ? searchBox : [...scope.querySelectorAll("[data-key]")].find(each => each.dataset.key === key && each.checkVisibility());
  if (!control) return;
  event.preventDefault();
  if (control.matches("input")) control.focus();
  else control.click();
});

addEventListener("submit", async event => {
  if (event.target.closest(".asking")) return;
  event.preventDefault();
  if (!choosing.contains(event.target)) return alone(() => settle(at.key, event.target.elements[0].value.trim()));
  const subject = choosing.dataset.subject;
  const words = searchBox.value;
  choosing.lastElementChild.replaceChildren(); // Their numbers are about to go to other pictures.
  searchState.textContent = "Searching. The first search loads a model, which takes some seconds.";
  const reply = await post("search", { subject, words });
  if (!choosing.open || choosing.dataset.subject !== subject) return;
  searchState.textContent = reply.lines.join(" ");
  await showChoices(reply.outcome === "done" ? words : "");
});
searchBox.addEventListener("focus", () => post("search", { subject: "", words: "" }), { once: true });

everything.addEventListener("change", () => alone(async () => {
  await readQueue();
  await open(at.key ?? at.keys[at.done] ?? null);
  everything.blur();
}));

alone(async () => {
  const saved = new URLSearchParams(location.hash.slice(1));
  everything.checked = Boolean(saved.get("everything"));
  await readQueue();
  await open(saved.get("key") || (at.keys[at.done] ?? null)).catch(() => open(at.keys[at.done] ?? null));
});
setInterval(() => get("state").catch(() => null).then(showBuilds), 3000);
