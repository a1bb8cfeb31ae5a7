// Submits forms, refreshes pages in place, and formats times in the browser's time zone.
"use strict";

const root = document.documentElement;
const main = document.getElementById("main");

// Times

function formatLocalTime(instant) {
  const time = new Date(instant);
  return new Date(time - time.getTimezoneOffset() * 60000).toISOString().slice(0, 19);
}

function localizeTimes(scope) {
  for (const time of scope.querySelectorAll("time")) {
    const text = formatLocalTime(time.dateTime).replace("T", " ");
    const isAbsolute = "local" in time.dataset;
    time.title = isAbsolute ? time.dateTime : text;
    if (isAbsolute) time.textContent = text;
  }
  for (const label of scope.querySelectorAll("[data-timestamp*=T]")) {
    const { timestamp, value } = label.dataset;
    const text = formatLocalTime(timestamp).slice(5, 16).replace("T", " ");
    label.textContent = value ? `${text} · ${value}` : text;
  }
  for (const input of scope.querySelectorAll("[data-instant]")) {
    input.defaultValue = formatLocalTime(input.dataset.instant);
  }
}

// Forms

// Makes the server answer with errors as JSON.
const SCRIPT_HEADERS = { "X-Yyjob-Console": "1" };

// Shows `failure`, the JSON of an error response with `status`, in `element`.
function showError(element, { summary, error }, status) {
  const heading = document.createElement("b");
  heading.textContent = summary;
  element.replaceChildren(heading, " ", status === 401 && document.querySelector(".navbar nav a") ? buildSignInLink() : error);
}

// The link opens a new tab, so that the input of this page's form is preserved.
function buildSignInLink() {
  const link = document.querySelector("#stale a").cloneNode(true);
  return Object.assign(link, { href: location.href, target: "_blank", hidden: false });
}

// Shows `problem` below the visible input named `field`. Returns whether `form` has that input.
function showFieldError(form, { field, problem }) {
  const input = field && form.elements.namedItem(field);
  const container = input?.closest?.("label, .payload-editor");
  if (!container) return false;
  const message = Object.assign(document.createElement("span"), { className: "field-error", role: "alert" });
  message.textContent = problem;
  container.append(message);
  input.ariaInvalid = "true";
  input.focus();
  return true;
}

function clearFieldErrors(form) {
  for (const message of form.querySelectorAll(".field-error")) message.remove();
  for (const input of form.querySelectorAll("[aria-invalid]")) input.ariaInvalid = null;
}

// Fills the form's `[data-preview-url]` element from the server, for its `[data-previewed]` fields.
async function loadPreview(form) {
  const container = form.querySelector("[data-preview-url]");
  if (!container) return;
  const fields = [...form.querySelectorAll("[data-previewed]")].map(({ name, value }) => [name, value]);
  container.request?.abort();
  const { signal } = container.request = new AbortController();
  const errorElement = document.createElement("p");
  errorElement.className = "form-error";
  container.ariaBusy = "true";
  try {
    const url = `${container.dataset.previewUrl}?${new URLSearchParams(fields)}`;
    const response = await fetch(url, { headers: SCRIPT_HEADERS, signal });
    if (response.ok) {
      const fragment = new DOMParser().parseFromString(await response.text(), "text/html");
      localizeTimes(fragment);
      container.replaceChildren(...fragment.body.childNodes);
    } else {
      const failure = await response.json();
      if (failure.field) errorElement.textContent = failure.problem;
      else showError(errorElement, failure, response.status);
      container.replaceChildren(errorElement);
    }
  } catch {
    if (signal.aborted) return;
    errorElement.textContent = document.getElementById("toast").dataset.networkError;
    container.replaceChildren(errorElement);
  }
  container.ariaBusy = null;
}

async function openDialog(dialog) {
  await loadPreview(dialog);
  dialog.showModal();
}

for (const type of ["input", "change"]) {
  document.addEventListener(type, ({ target }) => "previewed" in target.dataset && loadPreview(target.form));
}

document.addEventListener("formdata", ({ target: form, formData }) => {
  for (const { name, value } of form.querySelectorAll("[type=datetime-local]")) {
    if (value) formData.set(name, new Date(value).toISOString());
  }
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
}, true);

// Submits with `fetch`, so that an error appears in the form and the input is preserved.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  clearFieldErrors(form);
  const toast = document.getElementById("toast");
  const errorElement = form.querySelector(".form-error") ?? toast;
  try {
    // A field named "action" shadows `form.action`.
    const response = await fetch(form.getAttribute("action"), {
      method: "POST",
      body: new URLSearchParams(new FormData(form)),
      headers: SCRIPT_HEADERS,
    });
    const output = form.querySelector("output[data-field]");
    if (response.ok && output) {
      output.value = (await response.json())[output.dataset.field];
      form.ariaBusy = null;
      errorElement.hidden = true;
      return;
    }
    if (response.ok) {
      const next = new URL(response.headers.get("Location"), response.url);
      const shouldReload = "reload" in form.dataset || next.href === location.href;
      return shouldReload ? location.reload() : location.assign(next);
    }
    const failure = await response.json();
    showError(errorElement, failure, response.status);
    errorElement.hidden = showFieldError(form, failure);
  } catch {
    errorElement.textContent = toast.dataset.networkError;
    errorElement.hidden = false;
  }
  // In a dialog that scrolls, `errorElement` can be outside the visible area.
  errorElement.scrollIntoView({ block: "nearest" });
  form.ariaBusy = null;
});

// A page restored from the back/forward cache has stale data, and its form is still `aria-busy`.
addEventListener("pageshow", (event) => event.persisted && location.reload());

function savePreference(name, value) {
  const directory = new URL(root.dataset.root || ".", location.href).pathname;
  document.cookie = `yyjob_${name}=${value}; path=${directory}; max-age=31536000; samesite=lax`;
}

document.addEventListener("click", ({ target }) => {
  document.getElementById("toast").hidden = true;
  const buttonData = target.closest("button")?.dataset ?? {};
  if (buttonData.open) openDialog(document.getElementById(buttonData.open));
  if ("dismiss" in buttonData) target.closest("dialog").close();
  if (buttonData.language) {
    savePreference("language", buttonData.language);
    location.reload();
  }
  if ("toggleTheme" in buttonData) {
    const isDark = root.dataset.theme === "auto"
      ? matchMedia("(prefers-color-scheme: dark)").matches
      : root.dataset.theme === "dark";
    root.dataset.theme = isDark ? "light" : "dark";
    savePreference("theme", root.dataset.theme);
  }
});

// Resets the form, so that input for one job version is not submitted with a later version.
document.addEventListener("close", ({ target: dialog }) => {
  dialog.querySelector("form").reset();
  clearFieldErrors(dialog);
  refreshPage();
}, true);

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});

// Refreshing

// Patches `current` to match `updated`, preserving focus, scroll position and open `<details>`.
function patchNode(current, updated) {
  if (current.nodeType !== Node.ELEMENT_NODE) {
    if (current.data !== updated.data) current.data = updated.data;
    return;
  }
  if ("preserve" in current.dataset) return;
  const names = new Set([...current.getAttributeNames(), ...updated.getAttributeNames()]);
  names.delete("open");
  for (const name of names) {
    const value = updated.getAttribute(name);
    if (value === null) current.removeAttribute(name);
    else if (value !== current.getAttribute(name)) current.setAttribute(name, value);
  }
  const isScrolledToEnd = current.matches(".log") && current.scrollTop + current.clientHeight >= current.scrollHeight - 8;
  const expectedIds = new Set([...updated.children].map((child) => child.id));
  for (const child of [...current.children]) if (child.id && !expectedIds.has(child.id)) child.remove();
  let next = current.firstChild;
  for (const child of [...updated.childNodes]) {
    const isMatch = (node) => node.nodeName === child.nodeName && node.id === child.id;
    let match = next;
    while (child.id && match && !isMatch(match)) match = match.nextSibling;
    if (match && isMatch(match)) {
      while (next !== match) next = removeAndGetNext(next);
      next = match.nextSibling;
      patchNode(match, child);
    } else {
      current.insertBefore(child, next);
    }
  }
  while (next) next = removeAndGetNext(next);
  if (isScrolledToEnd) current.scrollTop = current.scrollHeight;
}

function removeAndGetNext(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

// Refresh pauses while a dialog is open, so its form keeps the previewed job version and a
// concurrent change causes a conflict.
function isUserInteracting() {
  return main.querySelector("dialog[open], [aria-busy]") || getSelection().type === "Range";
}

// Says why the page is stale, or hides that notice if `failure` is null.
function showRefreshFailure(failure) {
  const notice = document.getElementById("stale");
  notice.hidden = !failure;
  notice.querySelector("span").textContent = failure?.summary;
  Object.assign(notice.querySelector("a"), { href: location.href.split("#")[0], hidden: failure?.status !== 401 });
  // The buttons of a deleted job or schedule can do nothing.
  main.inert = failure?.status === 404;
}

const scrolledLogs = new WeakSet();

// Scrolls each log to its end when it first becomes visible. `patchNode` then keeps it there.
function scrollNewLogsToEnd() {
  for (const log of document.querySelectorAll("details[open] .log")) {
    if (!scrolledLogs.has(log)) log.scrollTop = log.scrollHeight;
    scrolledLogs.add(log);
  }
}

document.addEventListener("toggle", scrollNewLogsToEnd, true);

let refreshTimer;

async function refreshPage() {
  clearTimeout(refreshTimer);
  if (!main.dataset.refreshSeconds) return;
  const startedAt = performance.now();
  if (!document.hidden && !isUserInteracting()) {
    try {
      const response = await fetch(location.href, { headers: SCRIPT_HEADERS, signal: AbortSignal.timeout(30000) });
      if (response.ok) {
        if ("reloadOnRecovery" in main.dataset) return location.reload();
        const updated = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("main");
        if (!isUserInteracting()) {
          localizeTimes(updated);
          patchNode(main, updated);
          scrollNewLogsToEnd();
        }
        showRefreshFailure(null);
      } else if (!("reloadOnRecovery" in main.dataset)) {
        showRefreshFailure({ ...await response.json(), status: response.status });
      }
    } catch {
      showRefreshFailure({ summary: "" });
    }
  }
  // Backs off to five times the response time when the server is slow.
  clearTimeout(refreshTimer);
  refreshTimer = setTimeout(refreshPage, Math.max(main.dataset.refreshSeconds * 1000, 5 * (performance.now() - startedAt)));
}

document.addEventListener("visibilitychange", refreshPage);
localizeTimes(document);
scrollNewLogsToEnd();
document.getElementById("time-zone").textContent = Intl.DateTimeFormat().resolvedOptions().timeZone;
for (const form of document.querySelectorAll("main > form")) loadPreview(form);
refreshTimer = setTimeout(refreshPage, main.dataset.refreshSeconds * 1000);
