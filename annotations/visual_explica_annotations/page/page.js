// The server holds all state. This script shows the screen that it is sent, and sends what the rater does.

const RETRY_MS = 2000;
const REQUEST_MS = 15000;
const LOOK_AGAIN_MS = 20000;
// A tap or a key that comes sooner than this after the pictures was meant for the question before.
const SETTLE_MS = 300;
// To keep the answers in view, pictures shrink to this height and no further.
const MIN_PICTURE_PX = 130;
const ORDINALS = ["1st", "2nd", "3rd"];

const byId = id => document.getElementById(id);
const pause = ms => new Promise(resolve => setTimeout(resolve, ms));

let screen = null;
let isBusy = true;
let shownAt = 0;
let order = [];
let queriedYear = "";
let ownId = rememberedId();
// The pictures that are loaded ahead. A browser may drop those that nothing refers to.
let upcoming = [];

// Talking to the server.

function rememberedId(id) {
  try {
    if (id && !screen.is_preview) localStorage.setItem(location.pathname, id);
    return id ?? localStorage.getItem(location.pathname);
  } catch {
    return id ?? null; // The browser allows no storage.
  }
}

// A step can be sent any number of times, so it is repeated until the server has it. Returns null if it is refused.
async function send(step) {
  const body = JSON.stringify({ ...step, own_id: ownId });
  for (;;) {
    try {
      const signal = AbortSignal.timeout?.(REQUEST_MS);
      const headers = { "Content-Type": "application/json" };
      const reply = await fetch(`step${location.search}`, { method: "POST", headers, body, signal });
      if (reply.ok || [400, 404].includes(reply.status)) {
        const content = await reply.json();
        complain(reply.ok ? "" : content.message);
        return reply.ok ? content : null;
      }
    } catch {
      // The connection is lost, or a proxy has answered in the server's place.
    }
    complain("There is no connection. Keep this page open: it keeps trying, and nothing is lost.");
    await pause(RETRY_MS);
  }
}

async function act(action, given = "") {
  if (isBusy) return;
  setBusy(true);
  const question = screen.question?.name ?? screen.consent_name;
  const seconds = (performance.now() - shownAt) / 1000;
  const next = await send({ action, given, question, seconds, turn: screen.turn });
  if (!next) setBusy(false);
  else if (next.feedback) explain(next);
  else await show(next);
  if (next?.is_behind) complain("That question was already answered, perhaps in another tab. The first answer counts.");
}

async function look() {
  const next = await send({ action: "look" });
  if (next) await show(next);
}

// Showing a screen.

function complain(text) {
  if (byId("problem").textContent !== text) byId("problem").textContent = text;
}

function setBusy(value) {
  isBusy = value;
  for (const button of document.querySelectorAll("main button")) button.setAttribute("aria-disabled", value);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function show(next) {
  const isSameWait = next.name === "full" && screen?.name === "full";
  screen = next;
  const isOwnId = /^web-[0-9a-f]{16}$/.test(screen.rater) && !new URLSearchParams(location.search).has("id");
  if (isOwnId) ownId = rememberedId(screen.rater);
  byId("rater").textContent = screen.rater;
  byId("own-link").hidden = !isOwnId || !screen.question;
  byId("own-link").href = `?id=${encodeURIComponent(screen.rater)}`;
  byId("keys-label").hidden = !screen.question;
  byId("preview").hidden = !screen.is_preview;
  document.querySelector("footer").hidden = ["full", "closed", "left_out"].includes(screen.name);
  for (const line of document.querySelectorAll(".back")) {
    line.hidden = !screen.can_go_back;
    line.querySelector("span").textContent = screen.last_answer;
  }

  const section = byId(`${screen.name}-screen`);
  for (const other of document.querySelectorAll("main > section")) other.hidden = other !== section;
  if (screen.name === "consent") showConsent();
  if (screen.name === "end") showEnd();
  if (screen.name === "full") setTimeout(look, LOOK_AGAIN_MS);
  if (screen.question) showQuestion(screen.question);
  setBusy(true);
  if (!isSameWait) {
    section.querySelector("h1").focus();
    scrollTo(0, 0);
  }

  if (screen.question && !(await picturesHaveLoaded())) {
    complain("A picture has not loaded. This page keeps trying.");
    await pause(RETRY_MS);
    return look();
  }
  fitPictures();
  shownAt = performance.now();
  upcoming = screen.upcoming.map(src => element("img", { src }));
  await pause(SETTLE_MS);
  setBusy(false);
  // On a phone, the keyboard would cover the picture before it has been seen.
  if (screen.question?.kind === "year" && matchMedia("(hover: hover)").matches) byId("year").focus();
}

async function picturesHaveLoaded() {
  document.body.classList.add("loading");
  const images = [...byId("pictures").querySelectorAll("img")];
  const outcomes = await Promise.allSettled(images.map(image => image.decode()));
  document.body.classList.remove("loading");
  return outcomes.every(outcome => outcome.status === "fulfilled");
}

// The lowest thing that a rater must see, to know all the answers that there are.
function pixelsOutOfView() {
  if (!screen?.question || byId("answers").hidden) return 0;
  return Math.max(...["cannot-tell", "pictures"].map(id => byId(id).getBoundingClientRect().bottom)) - innerHeight;
}

function fitPictures() {
  const pictures = byId("pictures");
  pictures.style.removeProperty("--room");
  let room = Math.max(...[...pictures.querySelectorAll("img")].map(image => image.height));
  while (pixelsOutOfView() + scrollY > 0 && room > MIN_PICTURE_PX) {
    room = Math.max(MIN_PICTURE_PX, room - 10);
    pictures.style.setProperty("--room", `${room}px`);
  }
  sayIfMoreIsBelow();
}

function sayIfMoreIsBelow() {
  byId("more").hidden = pixelsOutOfView() <= 0 || document.activeElement === byId("year");
}

function showConsent() {
  byId("minutes").textContent = screen.minutes === 1 ? "1 minute" : `${screen.minutes} minutes`;
  byId("consent").textContent = screen.consent;
}

function showEnd() {
  for (const line of document.querySelectorAll("[data-outcome]")) line.hidden = line.dataset.outcome !== screen.outcome;
  byId("code").textContent = screen.code;
  byId("return").hidden = !screen.return_url;
  byId("no-return").hidden = Boolean(screen.return_url);
  if (screen.return_url) byId("return").href = screen.return_url;
}

function showQuestion(question) {
  byId("count").textContent = `Question ${screen.total - screen.left + 1} of ${screen.total}`;
  Object.assign(byId("bar"), { max: screen.total, value: screen.total - screen.left });
  byId("practice").hidden = !question.is_practice;
  byId("text").textContent = question.text;
  byId("pictures").replaceChildren(...question.pictures.map((src, index) => pictureFigure(question, src, index + 1)));
  byId("choices").replaceChildren(...question.choices.map(choiceButton));
  const isScale = question.kind === "option" && question.choices.every(choice => /^\d\d?$/.test(choice.label));
  byId("choices").classList.toggle("scale", isScale);
  byId("scale-hint").hidden = !isScale;
  byId("year-form").hidden = question.kind !== "year";
  byId("year-form").reset();
  queryYear("");
  byId("others").classList.toggle("keyless", question.kind === "year");
  byId("ten-hint").hidden = !hasTen(question);
  byId("order-hint").hidden = question.kind !== "order";
  byId("answers").hidden = byId("others").hidden = false;
  byId("explained").hidden = true;
  order = [];
  if (question.kind === "order") showOrder();
}

function choiceButton({ value, label, key }) {
  const button = element("button", { onclick: () => act("answer", value) }, label);
  if (key) {
    button.dataset.key = key;
    button.append(" ", element("kbd", { ariaHidden: "true" }, key.toUpperCase()));
  }
  return button;
}

function pictureFigure(question, src, number) {
  const name = question.pictures.length > 1 ? `Picture ${number}` : "The picture";
  const enlarge = isRight => showEnlarged(src, name, { isJoined: question.is_joined, isRight });
  const picture = element("button", { className: "picture" }, element("img", { src, alt: name }));
  picture.onclick = event => enlarge(event.offsetX > event.target.clientWidth / 2);
  if (question.kind === "order") {
    picture.onclick = () => placeNext(number);
    picture.dataset.key = number;
  } else {
    picture.tabIndex = -1; // The button below it does the same.
  }
  const enlarger = element("button", { ariaLabel: `Enlarge ${name.toLowerCase()}` }, "Enlarge");
  enlarger.onclick = () => enlarge(false);
  const caption = element("figcaption", {}, element("span", {}, question.pictures.length > 1 ? name : ""), enlarger);
  return element("figure", {}, picture, element("span", { className: "rank" }), caption);
}

function showEnlarged(src, alt, { isJoined, isRight }) {
  const half = name => element("figure", {}, element("figcaption", {}, name), element("img", { src, alt: name }));
  const parts = isJoined ? [half("The left photo"), half("The right photo")] : [element("img", { src, alt })];
  byId("enlarged").querySelector("div").replaceChildren(...parts);
  byId("enlarged").showModal();
  parts.at(isRight ? -1 : 0).scrollIntoView();
}

// The practice question stays in view with its explanation, until the rater goes on.
function explain(next) {
  byId("feedback").textContent = next.feedback;
  byId("answers").hidden = byId("others").hidden = true;
  byId("explained").hidden = false;
  sayIfMoreIsBelow();
  for (const button of [byId("next"), ...byId("pictures").querySelectorAll("figcaption button")]) {
    button.setAttribute("aria-disabled", false);
  }
  byId("next").onclick = () => {
    byId("next").onclick = null;
    show(next);
  };
  byId("next").focus();
}

// Giving an order or a year.

function placeNext(number) {
  if (isBusy) return;
  order = order.includes(number) ? order.filter(placed => placed !== number) : [...order, number];
  showOrder();
  if (order.length === screen.question.pictures.length) act("answer", order.join(","));
}

function showOrder() {
  for (const [index, figure] of [...byId("pictures").children].entries()) {
    const rank = order.indexOf(index + 1);
    figure.querySelector(".picture").setAttribute("aria-pressed", rank >= 0);
    figure.querySelector(".rank").textContent = rank < 0 ? "" : (ORDINALS[rank] ?? `${rank + 1}th`);
  }
  byId("order-hint").textContent = order.length
    ? `So far: ${order.join(", ")}. Tap the next oldest, or tap a picture again to unmark it.`
    : "Tap the pictures in order, the oldest first, or press their numbers.";
}

function giveYear(event) {
  event.preventDefault();
  const typed = byId("year").value.normalize("NFKC").trim();
  const digits = typed.replace(/^-|\s*bce?$/gi, "");
  const isBc = byId("bc").checked || digits !== typed;
  // A short year is more often a slip than meant. The query depends on nothing but what was typed.
  if (!isBc && /^[1-9]\d{0,2}$/.test(digits) && digits !== queriedYear) queryYear(digits);
  else act("answer", isBc ? `-${digits}` : digits);
}

function queryYear(digits) {
  queriedYear = digits;
  byId("year-query").textContent = digits && `Do you mean the year AD ${digits}? If so, answer again. If not, correct it.`;
}

function pressKey(event) {
  const isModified = event.ctrlKey || event.metaKey || event.altKey || event.repeat;
  // Where a year is typed, a letter such as the x of "approx" is part of what is typed.
  const isTyping = screen?.question?.kind === "year";
  if (isModified || isTyping || !byId("keys").checked || byId("enlarged").open) return;
  // A 1 may be the start of 10, so it only marks its button. Enter then answers 1, and 0 answers 10.
  const isAfterOne = document.activeElement.dataset.key === "1" && hasTen(screen.question);
  if (isAfterOne && /^[1-9]$/.test(event.key)) {
    return complain(`There is no 1${event.key}. Press Enter for 1, 0 for 10, or Esc to begin again.`);
  }
  if (isAfterOne && ["Escape", "Backspace"].includes(event.key)) {
    complain("");
    return byId("count").focus();
  }
  const key = isAfterOne && event.key === "0" ? "10" : event.key.toLowerCase();
  const button = [...document.querySelectorAll("[data-key]")].find(each => each.dataset.key === key && each.offsetParent);
  if (!button || isBusy) return;
  event.preventDefault();
  if (key === "1" && hasTen(screen.question)) button.focus();
  else button.click();
}

function hasTen(question) {
  return Boolean(question?.choices.some(choice => choice.label === "10"));
}

byId("agree").onclick = () => act("answer", "agree");
byId("decline").onclick = () => confirm("End here without taking part? This cannot be undone.") && act("answer", "decline");
byId("cannot-tell").onclick = () => act("answer", "cannot tell");
byId("skip").onclick = () => act("skip");
byId("finish").onclick = () => act("finish");
byId("year-form").onsubmit = giveYear;
for (const button of document.querySelectorAll(".back button")) button.onclick = () => act("back");
byId("year").oninput = () => queryYear("");
byId("more").onclick = () => byId("cannot-tell").scrollIntoView({ block: "end", behavior: "smooth" });
addEventListener("scroll", sayIfMoreIsBelow);
addEventListener("resize", sayIfMoreIsBelow);
addEventListener("keydown", pressKey);
look();
