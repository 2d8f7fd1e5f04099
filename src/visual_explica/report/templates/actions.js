// In a served page, a button sends its command. In a saved page, it copies it.
const toast = document.querySelector(".toast");
const undo = toast.querySelector("[name=undo]");

const quote = word => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
const line = ([command, ...rest]) => ["visual-explica", command, workspace, ...rest].map(quote).join(" ");

// `undoes` is the time of a ruling that can be taken back.
function say(text, undoes = null) {
  toast.firstElementChild.textContent = text;
  undo.hidden = !undoes;
  undo.dataset.run = JSON.stringify({ command: "undo", subject: undoes });
  toast.hidden = false;
}

async function copy(words) {
  const copied = await navigator.clipboard?.writeText(line(words)).then(() => true, () => false);
  say(`${copied ? "Copied. Run it in a terminal" : "Run this in a terminal"}:\n${line(words)}`);
}

function asTyped({ command, subject, value }) {
  switch (command) {
    case "settle": return ["settle", `--${settleOption}=${value}`, "--", subject];
    case "exclude": return ["settle", "--exclude", "--", subject];
    case "reword": return ["reword", "--", subject, value];
    case "repick": return subject ? ["repick", "--", subject] : ["repick", "--all"];
    case "rater": return ["rater", `--${value}`, "--", subject];
    case "payments": return ["payments", `--${value}`, subject];
    case "release": return value ? ["build", "--partial"] : ["build"];
    default: return [command, "--", subject];
  }
}

// There are thousands of offered pictures, so their buttons find their arguments around them.
function actionOf(button) {
  const image = button.closest("[data-id]")?.dataset.id;
  if (button.name === "ban") return { command: "ban", subject: image };
  if (button.name === "use") return { command: "settle", subject: button.closest("[data-subject]").dataset.subject, value: image };
  const action = JSON.parse(button.dataset.run);
  return button.form ? { ...action, value: button.form.elements[0].value.trim() } : action;
}

addEventListener("click", event => {
  const button = event.target.closest("[data-run], [data-copy], [name=use], [name=ban]");
  if (!button || (button.form && !button.form.checkValidity())) return;
  event.preventDefault();
  if (button.dataset.copy) return copy(JSON.parse(button.dataset.copy));
  if (event.detail > 1) return;
  return isServed ? run(button) : copy(asTyped(actionOf(button)));
});
toast.querySelector("[name=close]").addEventListener("click", () => (toast.hidden = true));

function pointAtThisWorkspace(advice) {
  const [, command, rest] = advice.match(/^( +visual-explica \S+ )(.*)/) ?? [];
  if (command) return command + rest.replace(built.workspace, () => quote(workspace));
  return advice.replace(`${built.releases}/`, () => `${workspace}/releases/`);
}

function nameThisWorkspace() {
  for (const button of document.querySelectorAll("[data-copy]")) button.textContent = line(JSON.parse(button.dataset.copy));
  const steps = document.querySelector("#steps");
  steps.textContent = steps.textContent.split("\n").map(pointAtThisWorkspace).join("\n");
}
nameThisWorkspace();
