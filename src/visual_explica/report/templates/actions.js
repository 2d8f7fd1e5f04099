// Under `serve`, a button runs its command. In a page opened as a file, it copies it.
const isServed = location.protocol === "http:";
const toast = document.querySelector(".toast");
const undo = toast.querySelector("[name=undo]");
// `sending` counts the commands that are on their way. `subject` is that of the latest, once one is logged.
const clicks = { sending: 0, isLogged: false, subject: null };

const quote = word => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
const line = ([command, ...rest]) => ["visual-explica", command, workspace, ...rest].map(quote).join(" ");

function say(text, undoing = null) {
  toast.firstElementChild.textContent = text;
  undo.hidden = !undoing;
  undo.dataset.run = JSON.stringify(undoing);
  toast.hidden = false;
}

async function copy(words, cost) {
  const copied = await navigator.clipboard?.writeText(line(words)).then(() => true, () => false);
  say([cost, `${copied ? "Copied. Run it in a terminal" : "Run this in a terminal"}:`, line(words)].filter(Boolean).join("\n"));
}

const canBeUndone = ([command]) => ["settle", "reopen", "approve", "reword"].includes(command);

async function send(words, subject) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(words) };
  try {
    const reply = await fetch("actions", request);
    const { message } = await reply.json();
    say(reply.ok ? message : `${message}\nThis click was not applied.`, reply.ok && subject && canBeUndone(words) ? ["undo", "--", subject] : null);
    if (reply.ok) Object.assign(clicks, { isLogged: true, subject: subject ?? clicks.subject });
  } catch {
    await copy(words, "This may not have been logged, because `serve` does not answer.");
  }
}

// Commands are sent one after another, so that they are logged in the order of the clicks.
let sent = Promise.resolve();
function run(words, subject) {
  say("Logging it...");
  clicks.sending += 1;
  sent = sent.then(() => send(words, subject)).finally(() => (clicks.sending -= 1));
}

// A typed id has no tile to say who has its picture, so the cards are asked.
function costOf(button, subject) {
  const typed = button.form?.elements[0].value.trim().toLowerCase().slice(0, 12) ?? "";
  if (typed.length < 8) return button.dataset.cost;
  const held = [...document.querySelectorAll(".side > [data-id]")].filter(each => each.dataset.id.startsWith(typed));
  const holder = held.map(each => each.parentElement.dataset.subject).find(each => each !== subject);
  return holder && `“${holder}” has this picture, and may lose it.`;
}

// There are thousands of offered pictures, so their buttons find their arguments around them.
function wordsOf(button) {
  const image = button.closest("[data-id]")?.dataset.id;
  if (button.name === "ban") return ["ban", image];
  if (button.name === "use") return ["settle", "--image", image, "--", button.closest("[data-subject]").dataset.subject];
  const words = JSON.parse(button.dataset.run);
  const slot = words.findIndex(word => word.includes("{}"));
  return button.form ? words.with(slot, words[slot].replace("{}", () => button.form.elements[0].value.trim())) : words;
}

addEventListener("click", event => {
  const button = event.target.closest("[data-run], [data-copy], [name=use], [name=ban]");
  if (!button || (button.form && !button.form.checkValidity())) return;
  event.preventDefault();
  if (button.dataset.copy) return copy(JSON.parse(button.dataset.copy));
  if (event.detail > 1) return; // A double click would confirm a ban unread.
  if (isServed && button.name === "ban" && button.classList.toggle("armed")) {
    button.textContent = "Ban for good?";
    return;
  }
  const words = wordsOf(button);
  const subject = button.closest("[data-subject]")?.dataset.subject;
  const cost = costOf(button, subject);
  if (!isServed) return copy(words, cost);
  if (cost && !confirm(`${cost}${canBeUndone(words) ? " You can undo this." : ""} Go on?`)) return;
  if (button.name === "ban") button.textContent = "Ban";
  if (button.form) button.form.reset();
  run(words, subject);
});
for (const button of document.querySelectorAll("[data-copy]")) button.textContent = line(JSON.parse(button.dataset.copy));
toast.querySelector("[name=close]").addEventListener("click", () => (toast.hidden = true));

function pointAtThisWorkspace(advice) {
  const [, command, rest] = advice.match(/^( +visual-explica \S+ )(.*)/) ?? [];
  if (command) return command + rest.replace(built.workspace, () => quote(workspace));
  return advice.replace(`${built.releases}/`, () => `${workspace}/releases/`);
}
const steps = document.querySelector("#steps");
steps.textContent = steps.textContent.split("\n").map(pointAtThisWorkspace).join("\n");
