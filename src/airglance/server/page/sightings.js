// The live feed, for every device or for one.

import { $, ask, count, download, element, image, notify, on, showFacts } from "./common.js";

const PAGE = 50;
const MOST_DEVICES = 100;
const EVERY_MS = 1000;

const rows = new Map();
let device, revision, room, timer, listed;
let turn = 0;

export async function showSightings() {
  const mine = ++turn;
  clearTimeout(timer);
  // The mark is taken first, so that nothing falls between it and the list.
  const mark = (await ask("revision")).revision;
  const first = await ask("sightings", { device, limit: PAGE });
  if (mine !== turn) return;
  [revision, room] = [mark, PAGE];
  rows.clear();
  $("feed").replaceChildren();
  $("older").hidden = first.length < PAGE;
  await place(first);
  follow(mine);
}

function follow(mine) {
  timer = setTimeout(async () => {
    if ($("sightings").hidden) return;
    try {
      const changed = await ask("sightings", { device, after: revision, limit: 1000 });
      if (mine !== turn) return;
      revision = changed.at(-1)?.revision ?? revision;
      if (changed.length) await place(changed);
    } catch (error) {
      notify(error.message, true);
    }
    if (mine === turn) follow(mine);
  }, EVERY_MS);
}

/** Touch only the rows that changed, so that a label being typed is left alone. */
async function place(sightings) {
  const ids = [...new Set([...rows.keys(), ...sightings.map((one) => one.id)])].sort((a, b) => b - a);
  const changed = new Map(sightings.map((one) => [one.id, one]));
  for (const id of ids.splice(room)) {
    rows.get(id)?.remove();
    rows.delete(id);
    $("older").hidden = false;
  }
  let below = null;
  for (const id of ids.reverse()) {
    if (changed.has(id)) {
      rows.get(id)?.remove();
      rows.set(id, $("feed").insertBefore(row(changed.get(id)), below));
    }
    below = rows.get(id);
  }
  $("no-sightings").hidden = rows.size > 0;
  await showDevices();
}

function row(sighting) {
  const { id, label, state, picture } = sighting;
  const unsearched = sighting.problem && !sighting.matches.length;
  const verdict = label ?? (state === "open" ? "Arriving…" : unsearched ? "Not searched" : "No match");
  const cost = [`${sighting.bytes} B in ${count(sighting.packets, "packet")}`, count(sighting.downlinks, "downlink")];
  const when = new Date(sighting.captured_at).toLocaleString();
  return element("li", { class: "card" },
    label === null ? element("span", { class: "blank" }, "?") : image(`photos/${sighting.matches[0].photo}`, label, { class: "shot" }),
    element("div", { class: "what" },
      element("strong", { class: label === null ? "unnamed" : "named" }, verdict),
      label !== null && element("span", { class: "quiet" }, ` ${sighting.confidence.toFixed(2)}`),
      element("p", {}, element("bdi", {}, sighting.device), ` · ${when}`),
      element("small", {}, sighting.problem ?? [sighting.network, ...cost].join(" · "))),
    picture === "here" && image(`sightings/${id}/picture`, "", { class: "shot sent", alt: "The camera's picture" }),
    action(sighting));
}

function action({ id, label, state, picture, can_ask }) {
  if (picture === "asked") return element("small", {}, "The camera will send its picture when it next listens.");
  if (picture === "coming") return element("small", {}, "The picture is arriving…");
  if (label !== null || state === "open") return null;
  if (picture !== "here") {
    const click = async () => place([await ask(`sightings/${id}/picture`, {}, "POST")]);
    return can_ask && element("button", { click }, picture === "gone" ? "No picture came: ask again" : "Ask for a picture");
  }
  const name = element("input", { placeholder: "What is it?", "aria-label": "Label", required: "" });
  const submit = async (event) => {
    event.preventDefault();
    await ask(`sightings/${id}/enrol`, { label: name.value }, "POST");
    notify(`Enrolled as ${name.value}. Unmatched sightings are searched again.`);
    await showFacts();
  };
  return element("form", { class: "row", submit }, name, element("button", { class: "main" }, "Enrol"));
}

async function showDevices() {
  const devices = await ask("devices", { limit: MOST_DEVICES });
  const facts = JSON.stringify([device, devices]);
  if (facts === listed) return;
  listed = facts;
  const chip = (name, title, note) => element("button", {
    "aria-pressed": name === device,
    click: () => ((device = name), showSightings()),
  }, title, element("small", {}, note));
  $("devices").replaceChildren(
    chip(undefined, "All", devices.length < MOST_DEVICES ? count(devices.length, "device") : `the ${MOST_DEVICES} last heard`),
    ...devices.map((one) => chip(one.name, one.name, `${one.bytes.toLocaleString("en")} B up · ${count(one.downlinks, "downlink")}`)));
}

on("older", "click", async () => {
  const older = await ask("sightings", { device, before: Math.min(...rows.keys()), limit: PAGE });
  room = rows.size + PAGE;
  $("older").hidden = older.length < PAGE;
  await place(older);
});
on("export", "click", () => download("sightings.csv", { device }, "sightings.csv"));
