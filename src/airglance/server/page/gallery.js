// The gallery, with add and remove.

import { $, ask, count, download, element, image, notify, on, showFacts } from "./common.js";

const PAGE = 48;

let turn = 0;

export async function showGallery(offset = 0) {
  const mine = ++turn;
  const { total, items } = await ask("items", { containing: $("filter").value, offset, limit: PAGE });
  if (mine !== turn) return;
  if (!offset) $("items").replaceChildren();
  $("items").append(...items.map(tile));
  $("more").hidden = offset + PAGE >= total;
}

function tile({ label, photos }) {
  const size = count(photos.length, "photo");
  const click = async ({ target }) => {
    if (!confirm(`Remove ${label} and its ${size} for good?`)) return;
    await ask("items", { label }, "DELETE");
    target.closest("li").remove();
    notify(`Removed ${label}.`);
    await showFacts();
  };
  return element("li", { class: "card" },
    image(`photos/${photos[0]}`, label),
    element("strong", {}, label),
    element("div", { class: "row spread" }, element("small", {}, size), element("button", { click }, "Remove")));
}

on("add", "change", async ({ target }) => {
  const [files, label, troubles] = [[...target.files], $("label").value.trim(), []];
  let [added, known] = [0, 0];
  target.value = "";
  for (const [done, file] of files.entries()) {
    notify(`Adding ${done + 1} of ${files.length}…`);
    // A file's name never joins a label that exists: two cards both hold an IMG_0001.
    const query = label ? { label } : { label: file.name.replace(/(?<=.)\.[^.]*$/, ""), join: false };
    try {
      const summary = await ask("items", query, "POST", file);
      added += summary.added;
      known += summary.already_there;
    } catch (error) {
      troubles.push(`${file.name}: ${error.message}`);
    }
  }
  await Promise.all([showGallery(), showFacts()]);
  const notes = [`${count(added, "photo")} added`, known && `${known} already there`, ...troubles];
  notify(`${notes.filter(Boolean).join("; ")}.`, troubles.length > 0);
});
on("filter", "input", () => showGallery());
on("more", "click", () => showGallery($("items").children.length));
on("kit", "click", () => download("kit", {}, "site.kit"));
