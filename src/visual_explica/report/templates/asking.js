// Talks to `serve`. The server says what a command would cost, and logs it only once the lead has seen just that.
const asking = document.querySelector(".asking");
const building = document.querySelector(".building");
const silent = "`serve` does not answer, so this page may be out of date. A new `serve` prints a new link.";

async function get(path, parameters = {}) {
  const reply = await fetch(`${path}?${new URLSearchParams(parameters)}`);
  if (!reply.ok) throw new Error(await reply.text());
  return reply.headers.get("Content-Type").includes("json") ? reply.json() : reply.text();
}

async function post(path, body) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  try {
    return await (await fetch(path, request)).json();
  } catch {
    return { outcome: "refused", lines: ["`serve` does not answer, so this may not have been logged."] };
  }
}

function agreesTo(lines) {
  asking.querySelector("ul").replaceChildren(...lines.map(text => Object.assign(document.createElement("li"), { textContent: text })));
  asking.returnValue = "no";
  asking.showModal();
  return new Promise(resolve => asking.addEventListener("close", () => resolve(asking.returnValue === "yes"), { once: true }));
}
asking.addEventListener("keydown", event => {
  if (event.key.toLowerCase() === "y" && !event.repeat) asking.close("yes");
});
// The second half of a double click must not agree to what nobody has read.
asking.addEventListener("click", event => event.detail > 1 && event.preventDefault());

// Returns the server's last reply, whose outcome is "done" or "refused", or null if the lead has cancelled.
async function send(action) {
  let reply = await post("actions", action);
  while (reply.outcome === "confirm") {
    if (!(await agreesTo(reply.lines))) return null;
    reply = await post("actions", { ...action, accepted: reply.lines });
  }
  return reply;
}

function showBuilds(state) {
  building.textContent = state ? state.notice : silent;
  building.hidden = !building.textContent;
  building.classList.toggle("failed", !state || state.has_failed);
}
