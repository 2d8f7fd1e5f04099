// Under `serve`, the page says how the builds are going. After a click of its own, it shows the result by itself.
const building = document.querySelector(".building");
const reload = toast.querySelector("[name=reload]");
const underTheFilters = 110;
const withSubject = subject => [...document.querySelectorAll("main [data-subject]")].filter(each => each.dataset.subject === subject);

function describe(state) {
  if (!state) return "`serve` does not answer, so this page may be out of date. A new `serve` prints a new link.";
  if (state.failure) return `The last build failed, and this page shows an earlier one. Your rulings are kept.${state.buildsByItself ? " It is tried again every minute." : ""}\n${state.failure}`;
  if (!state.isBehind && !clicks.sending) return "";
  return state.buildsByItself ? "New decisions are being applied..." : `New decisions wait for a build:\n${line(["build"])}`;
}

// Cards are sorted by their state, so the card that was clicked stays where it is on the screen, and the others move.
function showNewBuild() {
  const inView = each => each.checkVisibility() && each.getBoundingClientRect().bottom > 0 && each.getBoundingClientRect().top < innerHeight;
  const anchor = withSubject(clicks.subject).find(inView) ?? [...document.querySelectorAll("main [data-subject]")].find(inView);
  const place = {
    open: [...document.querySelectorAll("[data-subject] > details[open]")].map(each => each.parentElement.dataset.subject),
    subject: anchor?.dataset.subject,
    top: anchor?.getBoundingClientRect().top ?? -scrollY,
    message: clicks.isLogged && !toast.hidden ? toast.firstElementChild.textContent : "",
    undoing: undo.hidden ? null : JSON.parse(undo.dataset.run),
  };
  sessionStorage.setItem("place", JSON.stringify(place));
  history.scrollRestoration = "manual";
  location.reload();
}

function returnToPlace() {
  const place = JSON.parse(sessionStorage.getItem("place"));
  sessionStorage.removeItem("place");
  if (!place) return;
  for (const details of place.open.flatMap(withSubject).map(each => each.querySelector("details"))) details.open = true;
  if (place.message) say(place.message.replace("Logged. The next build applies it.", "Applied."), place.undoing);
  const anchor = withSubject(place.subject).find(each => !each.closest("[hidden]"));
  const top = anchor ? Math.max(place.top, underTheFilters) : place.top;
  // Cards get their true heights only once they are in view, so this takes a few frames.
  const settle = frames => {
    scrollBy(0, (anchor?.getBoundingClientRect().top ?? -scrollY) - top);
    if (frames) requestAnimationFrame(() => settle(frames - 1));
    else history.scrollRestoration = "auto";
  };
  settle(10);
}

// A build writes the report before its release, and again after it. The cards are the same in both.
async function showRelease() {
  const text = await fetch("report.html").then(reply => reply.text());
  const later = new DOMParser().parseFromString(text, "text/html");
  const decisions = page => page.querySelector("#overview").dataset.decisions;
  document.querySelector(".coming").className = "";
  if (decisions(later) !== decisions(document)) return;
  for (const part of ["#overview", "#steps", "meta[name=version]"]) document.querySelector(part).replaceWith(later.querySelector(part));
}

const isInUse = () => dialog.open || document.querySelector("button.armed") || [...document.querySelectorAll(".typed input")].some(each => each.value);

async function follow() {
  const hadSent = !clicks.sending;
  const state = await fetch("state").then(reply => reply.json()).catch(() => null);
  building.textContent = describe(state);
  building.hidden = !building.textContent;
  building.classList.toggle("failed", !state || Boolean(state.failure));
  const isNewer = () => state?.version && state.version !== document.querySelector("meta[name=version]").content;
  if (isNewer() && !clicks.isLogged && document.querySelector(".coming")) await showRelease().catch(() => {});
  if (isNewer() && !state.isBehind && hadSent && !clicks.sending) {
    if (clicks.isLogged && !isInUse()) return showNewBuild();
    if (reload.hidden && toast.hidden) say("A build has changed this report.");
    reload.hidden = false;
  }
  setTimeout(follow, 250 * (state && !document.hidden ? 1 : 8));
}

if (isServed) {
  reload.addEventListener("click", showNewBuild);
  addEventListener("DOMContentLoaded", () => {
    returnToPlace();
    follow();
  });
}
