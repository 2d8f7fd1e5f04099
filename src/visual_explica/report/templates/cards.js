// Filters live in the address, so that they survive Back and a reload, and a link can set them.
const form = document.querySelector(".filters");
const fields = [...form.querySelectorAll("input, select")];
const fold = text => text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[‘’]/g, "'").replace(/[“”]/g, '"').toLowerCase();
const texts = new WeakMap();
function textOf(card) {
  if (!texts.has(card)) texts.set(card, ` ${fold(card.dataset.words)} `);
  return texts.get(card);
}
const leftOut = [...document.querySelectorAll("#left-out li")].map(row => ({ row, text: ` ${fold(row.textContent)} ` }));
const mostOtherMatches = 20;

// Words may be pasted from a message, with its quotes and punctuation.
const bare = word => word.replace(/^["'«»(]+|["'«»).,:;!?]+$/g, "");

function matcher(word) {
  if (word.startsWith("pair#")) {
    const id = word.slice("pair#".length);
    return text => text.startsWith(` pair ${id} `) || text.includes(` pair_id=${id} `);
  }
  if (/^[0-9a-f]{13,}$/.test(word)) return text => text.includes(word.slice(0, 12));
  if (/^[0-9]{1,5}$/.test(word)) return text => new RegExp(`[^\\w]${word}[^\\w]`).test(text);
  if (/^\w+=-?[0-9]+$/.test(word)) return text => text.includes(` ${word} `);
  return text => text.includes(word);
}

function filter() {
  // In "pair 2", the number is the pair's own, and not a 2 anywhere on the card.
  const typed = fold(form.elements.words.value).replace(/\bpair\s+(?=[0-9])/g, "pair#");
  const words = typed.split(/\s+/).map(bare).filter(Boolean).map(matcher);
  const chosen = fields.filter(field => field.matches("select") && field.value);
  const cards = [...document.querySelectorAll("article")];
  for (const card of cards) {
    const fits = chosen.every(({ name, value }) => card.dataset[name].split("|").includes(value));
    card.hidden = !fits || !words.every(matches => matches(textOf(card)));
  }
  for (const group of document.querySelectorAll("main > section")) {
    group.hidden = !group.querySelector("article:not([hidden])");
  }
  const { shown } = form.elements;
  shown.value = `${cards.filter(card => !card.hidden).length} of ${cards.length} ${shown.dataset.noun}`;
  showLeftOut(words.length ? leftOut.filter(({ text }) => words.every(matches => matches(text))) : []);
}

// A row that was never indexed has no card, so it is named above the cards.
function showLeftOut(rows) {
  const list = document.querySelector("#other-matches");
  list.replaceChildren(...rows.slice(0, mostOtherMatches).map(({ row }) => row.cloneNode(true)));
  if (rows.length > mostOtherMatches) list.append(`${rows.length - mostOtherMatches} more rows that are left out match.`);
  list.hidden = !rows.length;
}

function restore() {
  const saved = new URLSearchParams(location.hash.slice(1));
  for (const field of fields) {
    const value = saved.get(field.name) ?? "";
    // A served page may have come to a cause since it was loaded.
    if (field.options && ![...field.options].some(option => option.value === value)) field.add(new Option(value.replaceAll("_", " "), value));
    field.value = value;
  }
  filter();
}

function remember() {
  const set = fields.filter(field => field.value).map(field => [field.name, field.value]);
  history.replaceState(null, "", `#${new URLSearchParams(set)}`);
  filter();
}

form.addEventListener("submit", event => event.preventDefault());
form.addEventListener("input", remember);
addEventListener("hashchange", restore);
addEventListener("pageshow", restore);
// On a long page, a filter may have been set before this script arrived.
if (fields.some(field => field.value)) remember();
else restore();

// A picture that is shown several times is in the file once.
for (const image of document.querySelectorAll("img[data-like]")) {
  image.src = document.getElementById(image.dataset.like).src;
}

// What is folded away becomes part of the page only when it is opened.
addEventListener("toggle", ({ target }) => {
  const folded = target.querySelector(":scope > template");
  folded?.replaceWith(folded.content);
}, true);

addEventListener("click", ({ target }) => {
  if (target.closest("a[href^='#']")) setTimeout(() => document.querySelector("main").scrollIntoView());
});
