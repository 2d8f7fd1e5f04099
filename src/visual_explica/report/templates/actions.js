// Under `serve`, a button runs its command. In a page opened as a file, it copies it.
const isServed = location.protocol === "http:";
const toast = document.querySelector(".toast");
const reload = toast.querySelector("[name=reload]");

const quote = word => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
const line = ([command, ...rest]) => ["visual-explica", command, workspace, ...rest].map(quote).join(" ");

function say(text) {
  toast.firstElementChild.textContent = text;
  toast.hidden = false;
}

async function copy(words) {
  const copied = await navigator.clipboard?.writeText(line(words)).then(() => true, () => false);
  say(`${copied ? "Copied. Run it in a terminal" : "Run this in a terminal"}:\n${line(words)}`);
}

async function run(words) {
  say("Logging it...");
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(words) };
  const outcome = await fetch("actions", request).then(reply => reply.json()).catch(() => null);
  if (outcome) say(outcome.message);
  else await copy(words);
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
  if (isServed && button.dataset.ask && !confirm(button.dataset.ask)) return;
  if (button.name === "ban") button.textContent = "Ban";
  (isServed ? run : copy)(wordsOf(button));
});
for (const button of document.querySelectorAll("[data-copy]")) button.textContent = line(JSON.parse(button.dataset.copy));
toast.querySelector("[name=close]").addEventListener("click", () => (toast.hidden = true));
reload.addEventListener("click", () => location.reload());

if (isServed) {
  const version = () => fetch("report.html", { method: "HEAD" }).then(reply => reply.headers.get("ETag"), () => null);
  const first = version();
  const timer = setInterval(async () => {
    if (((await version()) ?? (await first)) === (await first)) return;
    clearInterval(timer);
    reload.hidden = false;
    if (toast.hidden) say("A build has changed this report.");
  }, 2000);
}
