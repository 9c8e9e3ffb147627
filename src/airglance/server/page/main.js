// The three views, and the token.

import { $, on, reported, showFacts } from "./common.js";
import { showGallery } from "./gallery.js";
import { showSightings } from "./sightings.js";
import { showTrial } from "./trial.js";

const views = { try: showTrial, sightings: showSightings, gallery: showGallery };

function reveal(name) {
  for (const id of ["login", ...Object.keys(views)]) $(id).hidden = id !== name;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
}

async function route() {
  const name = Object.keys(views).find((view) => location.hash === `#${view}`) ?? "try";
  reveal(name);
  scrollTo(0, 0);
  await showFacts();
  await views[name]();
}

addEventListener("hashchange", reported(route));
addEventListener("locked", () => {
  localStorage.removeItem("airglance-token");
  reveal("login");
});
on("login", "submit", (event) => {
  event.preventDefault();
  localStorage.setItem("airglance-token", encodeURI($("token").value.trim()));
  return route();
});
reported(() => route().catch((error) => $("login").hidden && Promise.reject(error)))();
