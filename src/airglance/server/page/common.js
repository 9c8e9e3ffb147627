// What the page's three views share. Text from users goes into the page only as text nodes.

export const $ = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, reported(value));
    else node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

export const element = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

let noticeTimer;

export function notify(text, bad = false) {
  Object.assign($("notice"), { textContent: text, hidden: !text, className: bad ? "bad" : "" });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => ($("notice").hidden = true), bad ? 10000 : 4000);
}

/** Wrap a handler, so that its failure is shown. */
export const reported = (work) => async (event) => {
  try {
    await work(event);
  } catch (error) {
    notify(error.message, true);
  }
};

export const on = (id, kind, work) => $(id).addEventListener(kind, reported(work));

export async function request(path, query = {}, method = "GET", body = undefined) {
  const token = localStorage.getItem("airglance-token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const url = `api/${path}?${new URLSearchParams(given)}`;
  const response = await fetch(url, { method, body, headers }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  if ([401, 403].includes(response.status)) dispatchEvent(new Event("locked"));
  const refusal = await response.json().catch(() => ({ error: response.statusText }));
  throw new Error(refusal.error);
}

export const ask = async (...parts) => (await request(...parts)).json();

const MOST_PICTURES = 600;
const pictures = new Map();

/** Fetch a picture with the token, which an img cannot send. Null if it is gone.
 * A photo is kept under its label too: in an index that was replaced, its id is another's. */
export function picture(path, side, label = "") {
  const key = `${path} ${side} ${label}`;
  if (!pictures.has(key)) {
    const address = request(path, { side_px: side })
      .then(async (response) => URL.createObjectURL(await response.blob()))
      .catch(() => (pictures.delete(key), null));
    pictures.set(key, address);
    if (pictures.size > MOST_PICTURES) {
      const [[oldest, forgotten]] = pictures;
      pictures.delete(oldest);
      forgotten.then((url) => url && URL.revokeObjectURL(url));
    }
  }
  return pictures.get(key);
}

export function image(path, label, attributes = {}) {
  const node = element("img", { alt: "", ...attributes });
  picture(path, 240, label).then((url) => url && (node.src = url));
  return node;
}

export async function download(path, query, name) {
  const href = URL.createObjectURL(await (await request(path, query)).blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

export async function showFacts() {
  const { photos, labels, kits } = await ask("info");
  $("facts").textContent = `${count(photos, "photo")} of ${count(labels, "item")} · kit ${kits.at(-1).id}`;
}
