// Every page works without this file. It adds live updates, local times and a few conveniences.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

async function fetchPart(address, id) {
  const response = await fetch(address);
  return new DOMParser().parseFromString(await response.text(), "text/html").getElementById(id);
}

// Times arrive in UTC and are shown in the reader's zone, which they name.
const language = document.documentElement.lang;
const localTime = new Intl.DateTimeFormat(language === "en" ? "en-GB" : language, {
  day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short",
});

function showTimes() {
  for (const time of all("time[datetime]")) time.textContent = localTime.format(new Date(time.dateTime));
}

function countDown() {
  for (const clock of all("[data-countdown]")) {
    const left = Math.max(0, Math.round((clock.dataset.countdown - Date.now()) / 1000));
    const days = Math.floor(left / 86400);
    const time = new Date(left * 1000).toISOString().slice(11, 19);
    const inDays = days.toLocaleString(language, { style: "unit", unit: "day", unitDisplay: "long" });
    clock.textContent = days ? `${inDays} ${time}` : time;
  }
}

// The element #live is fetched again for as long as it has data-live, from the moment that holds.
let shown = "";
async function keepLive() {
  const live = document.getElementById("live");
  if (!live || !("live" in live.dataset)) return;
  const busy = () => live.querySelector("details[open], input:focus, textarea:focus, select:focus");
  if (!document.hidden && Date.now() >= Number(live.dataset.live) && !busy()) {
    const fresh = await fetchPart(live.dataset.from || location.href, "live").catch(() => null);
    if (fresh && fresh.outerHTML !== shown && !busy()) {
      const focused = live.contains(document.activeElement) && document.activeElement.outerHTML;
      shown = fresh.outerHTML;
      live.replaceWith(fresh);
      all("a, button, summary", fresh).find((control) => control.outerHTML === focused)?.focus();
      showTimes();
      countDown();
    }
  }
  setTimeout(keepLive, Number(live.dataset.every || 700));
}

// A part with data-when="name=a b" is shown only while that control has one of those values.
function showRelevant() {
  for (const part of all("[data-when]")) {
    const [name, values] = part.dataset.when.split("=");
    part.hidden = !values.split(" ").includes(part.closest("form").elements[name].value);
  }
}

function offerZones() {
  for (const input of all("input[name=zone]")) {
    const list = Object.assign(document.createElement("datalist"), { id: "zones" });
    list.append(...["UTC", ...Intl.supportedValuesOf("timeZone")].map((zone) => new Option(zone)));
    input.after(list);
    input.setAttribute("list", list.id);
    input.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
  }
}

let asked = 0;
async function showNextTimes(picker) {
  const query = new URLSearchParams(all("input, select", picker).map((control) => [control.name, control.value]));
  const turn = ++asked;
  const fresh = await fetchPart(`/jobs/times?${query}`, "times").catch(() => null);
  if (fresh && turn === asked) document.getElementById("times").replaceChildren(...fresh.childNodes);
}

// The reveal shows the stored result one step at a time.
function reveal(stage) {
  const slides = all(".slide", stage);
  let at = 0;
  const go = (step) => {
    at = Math.min(Math.max(at + step, 0), slides.length - 1);
    slides.forEach((slide, i) => { slide.hidden = i !== at; });
  };
  go(0);
  all("[data-step]", stage).forEach((button) => button.addEventListener("click", () => go(Number(button.dataset.step))));
  document.addEventListener("keydown", (event) => {
    const onControl = event.key === " " && event.target.closest("button, a");
    if (!onControl) go({ ArrowRight: 1, " ": 1, PageDown: 1, ArrowLeft: -1, PageUp: -1 }[event.key] || 0);
  });
}

const actions = {
  print: () => window.print(),
  fullscreen: () => document.documentElement.requestFullscreen(),
  addPrize: () => {
    const last = all(".prize").pop();
    const row = last.cloneNode(true);
    const [name, quantity] = all("input", row);
    [name.value, name.placeholder, quantity.value] = ["", "", "1"];
    last.after(row);
    name.focus();
  },
};

document.addEventListener("click", (event) => actions[event.target.dataset.action]?.());
document.addEventListener("input", (event) => {
  showRelevant();
  const picker = event.target.closest(".picker");
  if (picker) showNextTimes(picker);
});
document.addEventListener("change", (event) => {
  const form = event.target.closest("form[data-autosubmit]");
  if (form && event.target.name === "sheet") form.elements.header_row.value = "";
  form?.requestSubmit();
});

showTimes();
showRelevant();
offerZones();
all(".picker").forEach(showNextTimes);
all(".stage").forEach(reveal);
countDown();
setInterval(countDown, 1000);
setTimeout(keepLive, 250);
document.querySelector("[aria-invalid]")?.focus();
