// A served page replaces its parts as they change, so that the lead never loses their place.
const putOff = new Map();

async function unfold(details) {
  const { part, key } = details.dataset;
  details.lastElementChild.innerHTML = await get(`parts/${part}`, { key }).catch(() => silent);
}
addEventListener("toggle", ({ target }) => target.open && target.dataset.part && unfold(target), true);

const nameOf = details => details.id || `${details.dataset.part} ${details.dataset.key}`;

// What was open stays open, with its old content until the new has come.
function replace(old, html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  const opened = new Map([...old.querySelectorAll("details[open]")].map(details => [nameOf(details), details]));
  for (const details of template.content.querySelectorAll("details")) {
    const before = opened.get(nameOf(details));
    if (before?.dataset.part) details.lastElementChild.replaceWith(before.lastElementChild);
    details.open = Boolean(before);
  }
  if (old.matches(".part")) return old.replaceChildren(template.content);
  Object.assign(template.content.firstElementChild, { hidden: old.hidden }).style.contentVisibility = "visible";
  old.replaceWith(template.content);
}

function show(parts) {
  for (const [id, html] of Object.entries(parts)) putOff.set(id, html);
  if (!putOff.size) return;
  const inView = [...document.querySelectorAll(".part, article:not([hidden])")].find(each => each.getBoundingClientRect().bottom > 60);
  const anchor = document.getElementById(lastClicked) ?? inView;
  const top = anchor?.getBoundingClientRect().top;
  for (const [id, html] of putOff) {
    const old = document.getElementById(id);
    if (old && [...old.querySelectorAll(".typed input")].some(input => input.value)) continue;
    if (old) replace(old, html);
    putOff.delete(id);
  }
  if (anchor && scrollY) scrollBy(0, document.getElementById(anchor.id).getBoundingClientRect().top - top);
  lastClicked = null;
  nameThisWorkspace();
  for (const details of document.querySelectorAll("details[open][data-part]")) unfold(details);
}

let lastClicked = null;

async function catchUp() {
  const state = await get("state", { since: version }).catch(() => null);
  showBuilds(state);
  if (state?.has_other_cards) return location.reload();
  if (state) version = state.version;
  show(state?.parts ?? {});
  return state;
}

// Clicks and updates go one after another, so that rulings are logged in the order of the clicks.
let queue = Promise.resolve();
const inTurn = work => (queue = queue.then(work, work));

function run(button) {
  const card = button.closest("[data-card]");
  const action = { ...actionOf(button), card: card?.dataset.card, seen: card?.dataset.seen };
  const place = button.closest("article, .part")?.id;
  return inTurn(async () => {
    const reply = await send(action);
    if (!reply) return;
    if (reply.outcome === "done") button.form?.reset();
    lastClicked = place;
    await catchUp();
    say(reply.lines.join("\n"), reply.undo);
  });
}

async function follow() {
  const state = await inTurn(catchUp);
  setTimeout(follow, state && !document.hidden ? 500 : 2000);
}
follow();
