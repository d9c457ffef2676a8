// Every page works without scripts. This one adds local times and a few conveniences.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// Times arrive in UTC and are shown in the reader's zone, which they name.
const language = document.documentElement.lang;
const locale = language === "en" ? "en-GB" : language;
const clock = new Intl.DateTimeFormat(locale, { day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" });
const zone = new Intl.DateTimeFormat(locale, { timeZoneName: "short" });

function localTime(date) {
  return `${clock.format(date)} ${zone.formatToParts(date).find((part) => part.type === "timeZoneName").value}`;
}

function showTimes() {
  for (const time of all("time[datetime]")) time.textContent = localTime(new Date(time.dateTime));
}

function countDown() {
  for (const counter of all("[data-countdown]")) {
    const left = Math.max(0, Math.round((counter.dataset.countdown - Date.now()) / 1000));
    const days = Math.floor(left / 86400);
    const time = new Date(left * 1000).toISOString().slice(11, 19);
    const inDays = days.toLocaleString(language, { style: "unit", unit: "day", unitDisplay: "long" });
    counter.textContent = days ? `${inDays} ${time}` : time;
  }
}

// What a fault or a conflict is about is never hidden.
const flagged = "[aria-invalid], .error, .conflict";

// A part with data-when="name=a b" is shown only while that control has one of those values.
function showRelevant() {
  for (const part of all("[data-when]")) {
    const [name, values] = part.dataset.when.split("=");
    part.hidden = !values.split(" ").includes(part.closest("form").elements[name].value) && !part.querySelector(flagged);
  }
}

function unfold(element) {
  for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
}

function offerZones() {
  for (const input of all("input[name=zone]")) {
    const list = Object.assign(document.createElement("datalist"), { id: "zones" });
    list.append(...["UTC", ...Intl.supportedValuesOf("timeZone")].map((name) => new Option(name)));
    input.after(list);
    input.setAttribute("list", list.id);
    input.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
  }
}

let asked = 0;
async function showNextTimes(picker) {
  const query = new URLSearchParams(all("input, select", picker).map((control) => [control.name, control.value]));
  const turn = ++asked;
  const html = await fetch(`/jobs/times?${query}`).then((response) => response.text(), () => "");
  if (turn === asked) document.getElementById("times").replaceChildren(...parse(html).getElementById("times")?.childNodes ?? []);
}

// addRow adds an empty row to a list of prizes or steps, and returns its first control.
function addRow(kind) {
  const last = all(`.${kind}`).pop();
  const row = last.cloneNode(true);
  const [name, detail] = all("input, select", row);
  [name.value, name.placeholder, detail.value] = ["", "", detail.options?.[0].value ?? "1"];
  last.after(row);
  return name;
}

const actions = {
  print: () => window.print(),
  back: () => history.back(),
  addPrize: () => addRow("prize").focus(),
  addStep: () => addRow("step").focus(),
};

document.addEventListener("click", (event) => actions[event.target.dataset.action]?.());
document.addEventListener("input", (event) => {
  showRelevant();
  if (event.target.closest("[data-previewed]")) { // what acts on the preview would now act on old values
    for (const part of all("[data-saved], [data-unsaved]")) part.hidden = "saved" in part.dataset;
  }
  const picker = event.target.closest(".picker");
  if (picker) showNextTimes(picker);
});
document.addEventListener("change", (event) => {
  const form = event.target.closest("form[data-autosubmit]");
  if (form && event.target.name === "sheet") form.elements.header_row.value = "";
  form?.requestSubmit();
});

// This comes after the other scripts, and so after a draft has been put back.
document.addEventListener("DOMContentLoaded", () => {
  showTimes();
  showRelevant();
  offerZones();
  all(".picker").forEach(showNextTimes);
  countDown();
  setInterval(countDown, 1000);
  all(flagged).forEach(unfold);
  document.querySelector("[aria-invalid]")?.focus();
});
