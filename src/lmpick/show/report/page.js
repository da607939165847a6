// Folded tables print open, also in browsers whose style sheets cannot unfold them.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  folded.forEach((one) => (one.open = true));
});
addEventListener("afterprint", () => folded.forEach((one) => (one.open = false)));

// On a phone the contents open and close by a tap or a key. Without scripts, the focus opens them.
const contents = document.querySelector("nav"), opener = contents.querySelector("span");
const show = (open) => opener.setAttribute("aria-expanded", contents.classList.toggle("open", open));
const flip = () => show(!contents.classList.contains("open"));
contents.classList.add("scripted");
addEventListener("click", (event) => (event.target === opener ? flip() : show(false)));
addEventListener("keydown", (event) => {
  if (event.key === "Escape") show(false);
  else if (event.target === opener && [" ", "Enter"].includes(event.key)) {
    event.preventDefault();
    flip();
  }
});

// The plane is a canvas, which no style sheet reaches. On a phone it stands back, so its labels fit.
const surface = document.getElementById("plane");
const queries = ["(prefers-color-scheme: dark)", "(max-width: 46rem)"].map((one) => matchMedia(one));
const restyle = () => {
  const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
  const distance = queries[1].matches ? 2.1 : 1.6;
  const layout = {
    paper_bgcolor: colour("paper"),
    "font.color": colour("ink"),
    "scene.camera.eye": { x: distance, y: -distance, z: 0.375 * distance },
  };
  for (const axis of "xyz") {
    layout[`scene.${axis}axis.gridcolor`] = colour("rule");
    layout[`scene.${axis}axis.nticks`] = queries[1].matches ? 5 : 0;
  }
  Plotly.relayout(surface, layout);
};
if (surface) {
  restyle();
  queries.forEach((query) => query.addEventListener("change", restyle));
}
