const enlarged = document.querySelector(".enlarged");
enlarged.addEventListener("click", () => enlarged.close());
addEventListener("click", ({ target }) => {
  const image = target.closest(".look")?.querySelector("img");
  if (!image) return;
  Object.assign(enlarged.querySelector("img"), { src: image.src, alt: image.alt, className: image.className });
  enlarged.showModal();
});
