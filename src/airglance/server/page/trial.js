// Try a photo: its answer at each size, with its cost and its keypoints.

import { $, ask, count, element, image, notify, on, picture, reported, shape } from "./common.js";

const MOST_BYTES = 496;
const FIRST_KEYPOINT_BYTES = 53;
const TICKS = [2, 4, 10, 24, 50, 120, 240, 496];
const HEIGHT = 100;
const GAP = 4;

let trial, photo, busy, stale;

// The slider and the chart are logarithmic: the first bytes tell the most.
const placeOf = (bytes) => Math.log(bytes) / Math.log(MOST_BYTES);
const percent = (share) => `${100 * share}%`;
const chosenSize = () => Math.round(MOST_BYTES ** $("size").valueAsNumber);

async function loaded(url) {
  const bitmap = Object.assign(new Image(), { src: url });
  await bitmap.decode();
  return { url, width: (HEIGHT * bitmap.naturalWidth) / bitmap.naturalHeight };
}

async function begin(file) {
  if (!file) return;
  notify("Encoding…");
  const begun = await ask("trials", {}, "POST", file);
  [trial, photo] = [begun, await loaded(begun.picture)];
  notify("");
  $("trial").hidden = false;
  await showTrial();
}

/** Ask for the slider's size. While one answer is on its way, only the latest size waits. */
export async function showTrial() {
  if (!trial) return;
  $("size-text").textContent = count(chosenSize(), "byte");
  $("size").ariaValueText = $("size-text").textContent;
  drawCurve();
  stale = true;
  if (busy) return;
  $("trial").ariaBusy = busy = true;
  try {
    while (stale) {
      stale = false;
      await show(await ask(`trials/${trial.id}`, { bytes: chosenSize(), link: $("link").value }));
    }
  } finally {
    $("trial").ariaBusy = busy = false;
  }
}

function drawCurve() {
  const spots = trial.curve.map((point) => [percent(placeOf(point.bytes)), percent(1 - point.confidence)]);
  const line = ([x1, y1], [x2, y2], kind = "") => shape("line", { x1, y1, x2, y2, class: kind });
  const now = percent(placeOf(chosenSize()));
  $("curve").replaceChildren(
    ...[0, 0.5, 1].map((y) => line([0, percent(y)], ["100%", percent(y)])),
    shape("text", { x: 0, y: 13 }, "1"),
    shape("text", { x: "100%", y: "100%", dy: -6, "text-anchor": "end" }, "confidence by bytes; filled if named"),
    shape("text", { x: 0, y: "50%", dy: 13 }, "0.5"),
    ...TICKS.map((bytes) =>
      shape("text", { x: percent(placeOf(bytes)), y: "100%", dy: 16, "text-anchor": "middle" }, `${bytes}`)),
    line([now, 0], [now, "100%"], "now"),
    ...spots.slice(1).map((spot, i) => line(spots[i], spot, "trace")),
    ...spots.map(([cx, cy], i) => shape("circle", { cx, cy, r: 3.5, class: trial.curve[i].named ? "named" : "" })),
  );
}

async function show(result) {
  const { answer, cost, message, keypoints } = result;
  const url = answer.matches.length && (await picture(`photos/${answer.matches[0].photo}`, 640, answer.matches[0].label));
  drawPair(url && (await loaded(url)), keypoints);
  const unnamed = !message ? "Nothing to see" : result.arrived_bytes ? "No match" : "Lost on the way";
  $("verdict").textContent = answer.label ?? unnamed;
  $("verdict").className = answer.label === null ? "unnamed" : "named";
  $("confidence").textContent = answer.confidence.toFixed(2);
  $("proof").textContent = keypoints.length
    ? `${keypoints.filter((point) => point.matches).length} of ${count(keypoints.length, "keypoint")} match the nearest item.`
    : `No keypoints in ${count(result.arrived_bytes, "byte")}${result.arrived_bytes < FIRST_KEYPOINT_BYTES ? ": it takes 52 or 53 to hold the first" : ""}.`;
  $("matches").replaceChildren(...answer.matches.map((match) =>
    element("li", {}, image(`photos/${match.photo}`, match.label), element("p", { title: match.label }, match.label), element("small", {}, match.score.toFixed(2)))));
  $("message").textContent = message;
  const sent = message.length / 2;
  const facts = {
    "On the radio": `${cost?.bytes ?? sent} B`,
    Arrived: result.arrived_bytes < sent && `${result.arrived_bytes} of ${sent} B`,
    Packets: cost?.packets,
    Airtime: cost && (cost.airtime_s < 1 ? `${Math.round(1000 * cost.airtime_s)} ms` : `${cost.airtime_s.toFixed(2)} s`),
    Credits: cost?.credits,
    "Most a day": result.messages_a_day?.toLocaleString("en"),
  };
  $("cost").replaceChildren(...Object.entries(facts).filter(([, value]) => value).map(([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, `${value}`))));
}

function drawPair(match, keypoints) {
  const start = photo.width + GAP;
  const nodes = [shape("image", { href: photo.url, width: photo.width, height: HEIGHT })];
  if (match) nodes.push(shape("image", { href: match.url, x: start, width: match.width, height: HEIGHT }));
  for (const { at, matches } of keypoints) {
    const [x1, y1] = [at[0] * photo.width, at[1] * HEIGHT];
    if (matches && match) {
      const [x2, y2] = [start + matches[0] * match.width, matches[1] * HEIGHT];
      nodes.push(shape("line", { x1, y1, x2, y2 }), shape("circle", { cx: x2, cy: y2, r: 0.9, class: "twin" }));
    }
    nodes.push(shape("circle", { cx: x1, cy: y1, r: 0.9, class: matches ? "twin" : "" }));
  }
  $("pair").setAttribute("viewBox", `0 0 ${start + (match ? match.width : 0)} ${HEIGHT}`);
  $("pair").replaceChildren(...nodes);
}

$("size").value = placeOf(50);
for (const id of ["choose", "take"]) {
  on(id, "change", ({ target }) => begin(target.files[0]).finally(() => (target.value = "")));
}
on("size", "input", showTrial);
on("link", "change", () => {
  const { fits } = $("link").selectedOptions[0].dataset;
  if (fits) $("size").value = placeOf(fits);
  return showTrial();
});
for (const kind of ["dragover", "dragleave", "drop", "paste"]) {
  addEventListener(kind, reported((event) => {
    if ($("try").hidden) return;
    event.preventDefault();
    $("drop").classList.toggle("over", kind === "dragover");
    if (kind === "drop" || kind === "paste") return begin((event.dataTransfer ?? event.clipboardData).files[0]);
  }));
}
