// Keeps the element #live current: it is fetched again from data-from, every data-every milliseconds.
// Where that fails, the page says why and how old it is.
"use strict";

const live = () => document.getElementById("live");

// inUse reports whether someone is reading a form's question, is at it, or has typed in it. It is then left exactly as it is.
function inUse(form, fresh) {
  const typed = (f) => JSON.stringify(typedValues(f).filter(([name]) => name !== "revision"));
  const hasFile = all("[type=file]", form).some((input) => input.files.length);
  return form.closest(".ask[open]") || form.matches(":focus-within, :active") || hasFile || typed(form) !== typed(fresh);
}

// formsInUse pairs each such form, and each element around it, with its counterpart on the fresh page.
function formsInUse(old, fresh) {
  const freshForms = new Map(all("form", fresh).map((form) => [formKey(form), form]));
  const pairs = new Map();
  for (const form of all("form", old)) {
    let [mine, theirs] = [form, freshForms.get(formKey(form))];
    if (!theirs || !inUse(mine, theirs)) continue;
    for (; mine !== old && theirs !== fresh && mine.tagName === theirs.tagName; [mine, theirs] = [mine.parentElement, theirs.parentElement]) {
      pairs.set(theirs, mine);
    }
  }
  return pairs;
}

// update makes old like fresh. It never moves a form that is in use, which would lose its focus and any half-typed character.
function update(old, fresh, pairs) {
  if (old.matches("form, .ask")) return;
  const keep = (node) => (pairs.get(node)?.parentNode === old ? pairs.get(node) : null);
  const children = [...fresh.childNodes];
  const kept = new Set(children.map(keep));
  for (const node of [...old.childNodes]) if (!kept.has(node)) node.remove();
  let next = old.firstChild;
  for (const node of children) {
    const mine = keep(node);
    if (!mine) {
      old.insertBefore(node, next);
      continue;
    }
    next = mine.nextSibling;
    update(mine, node, pairs);
  }
}

// rescue shows a text that was being typed in a form which the fresh page no longer has.
function rescue(old, fresh) {
  const stay = all("form", fresh).map(formKey);
  const lost = all("form[data-keep] textarea", old).find((box) => box.value && !stay.includes(formKey(box.form)));
  if (!lost) return;
  const note = document.getElementById("unsent");
  note.querySelector("pre").textContent = lost.value;
  note.hidden = false;
}

// Each form has a new secret each time, which is no change to the page.
const withoutSecrets = (element) => element.outerHTML.replace(/(name="(?:once|key)" value="|once=)\w+/g, "");

let shown = "";
function show(fresh) {
  const html = withoutSecrets(fresh);
  if (html === shown) return;
  const old = live();
  const pairs = formsInUse(old, fresh);
  shown = pairs.size ? "" : html;
  const unfolded = all("details[id][open]", old).map((fold) => fold.id);
  const controls = () => all("a, button, summary", old).filter((control) => control.outerHTML === focused.outerHTML);
  const focused = document.activeElement;
  const focusedAt = controls().indexOf(focused);
  rescue(old, fresh);
  update(old, fresh, pairs);
  Object.assign(old.dataset, fresh.dataset);
  for (const fold of all("details[id]", old)) fold.open ||= unfolded.includes(fold.id);
  if (!focused.isConnected) controls()[focusedAt]?.focus({ preventScroll: true });
  showTimes();
  countDown();
}

let currentAt = new Date();

// sayWhyStale shows the note for a reason, or with none hides them all.
function sayWhyStale(reason) {
  for (const note of all("[data-stale]")) {
    note.hidden = note.dataset.stale !== reason;
    note.querySelector(".since").textContent = localTime(currentAt);
  }
  live().classList.toggle("stale", Boolean(reason));
}

// refresh returns why the page could not be brought up to date, or nothing.
async function refresh() {
  const response = await fetch(live().dataset.from, { headers: { "Steward-Live": "1" }, redirect: "manual", signal: AbortSignal.timeout(60_000) });
  if (response.type === "opaqueredirect") return "ended";
  if (response.status === 404) return "gone";
  const fresh = parse(await response.text()).getElementById("live");
  if (!fresh) return "unreachable";
  show(fresh);
  currentAt = new Date();
  return "";
}

async function keepLive() {
  const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));
  const seenAgain = () => new Promise((done) => document.addEventListener("visibilitychange", done, { once: true }));
  // A page that is slow to make is asked for less often.
  for (let took = 0; ; ) {
    await pause(Math.max(live().dataset.every, Math.min(4 * took, 15_000)));
    if (document.hidden) await seenAgain();
    const start = Date.now();
    const slow = setTimeout(sayWhyStale, 5000, "unreachable");
    const reason = await refresh().catch(() => "unreachable");
    clearTimeout(slow);
    sayWhyStale(reason);
    took = Date.now() - start;
  }
}

if (live()) keepLive();
