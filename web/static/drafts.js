// Keeps what was typed, in this tab only. Any form gets it back after Back or Forward.
// One with data-keep also gets it back whenever it is shown again, until it has been sent and accepted.
"use strict";

// formKey is the same for a form on every showing of its page. A row's own form names its row in its address.
function formKey(form) {
  const address = (form.getAttribute("action") ?? "").replace(/(once|revision)=\w+/g, "");
  return `${address} ${all("button", form).pop()?.textContent}`;
}

const draftKey = (form) => ("keep" in form.dataset ? "" : location.href) + formKey(form);

// A draft has the revision that it was typed over, so that it cannot silently undo a later change.
function drafted(form) {
  const worthKeeping = (control) => control.type === "hidden"
    ? ["revision", "shown"].includes(control.name)
    : !["password", "file"].includes(control.type);
  return all("input, select, textarea", form).filter(worthKeeping);
}

const isTickable = (control) => ["checkbox", "radio"].includes(control.type);

function typedValues(form) {
  return drafted(form).filter((control) => control.checked || !isTickable(control)).map((control) => [control.name, control.value]);
}

const refused = document.getElementById("fault") !== null;

function saveDraft(form, sent) {
  try {
    sessionStorage.setItem(draftKey(form), JSON.stringify({ values: typedValues(form), sent, refused }));
    if (sent) sessionStorage.setItem("unanswered", location.href);
  } catch {
    // It is larger than the browser will keep.
  }
}

function putBack(form, draft) {
  const values = new URLSearchParams(draft.values);
  for (const kind of ["prize", "step"]) {
    while (all(`[name=${kind}]`, form).length < values.getAll(kind).length) addRow(kind);
  }
  const seen = {};
  for (const control of drafted(form)) {
    const before = isTickable(control) ? control.checked : control.value;
    seen[control.name] = (seen[control.name] ?? -1) + 1;
    if (isTickable(control)) control.checked = values.has(control.name, control.value);
    else control.value = values.getAll(control.name)[seen[control.name]] ?? control.value;
    if (before !== (isTickable(control) ? control.checked : control.value)) unfold(control);
  }
}

// unsaved has the forms that have been typed in, and whether each has been sent since.
const unsaved = new Map();
document.addEventListener("input", (event) => {
  if (event.target.form?.method === "post") unsaved.set(event.target.form, false);
});
document.addEventListener("submit", (event) => {
  if (unsaved.has(event.target)) unsaved.set(event.target, true);
  if (event.target.getAttribute("action") === "/signout") {
    unsaved.clear();
    sessionStorage.clear();
  }
});
addEventListener("pagehide", () => unsaved.forEach((sent, form) => saveDraft(form, sent)));

{
  const cameBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  if (!cameBack && sessionStorage.getItem("unanswered") === document.referrer) sessionStorage.removeItem("unanswered");
  const unanswered = sessionStorage.getItem("unanswered") === location.href; // Steward was down when it was sent
  if (unanswered) sessionStorage.removeItem("unanswered");
  for (const form of all("form[method=post]")) {
    const draft = JSON.parse(sessionStorage.getItem(draftKey(form)));
    if (!draft) continue;
    // A form that came back with a fault has the same address as the one that was sent, and is newer than that one's draft.
    const typedHere = cameBack && (draft.refused || !refused);
    if (unanswered || typedHere || ("keep" in form.dataset && (!draft.sent || refused))) {
      putBack(form, draft);
      unsaved.set(form, draft.sent && !refused && !unanswered);
    } else if (!refused) {
      sessionStorage.removeItem(draftKey(form));
    }
  }
}

// A browser keeps no copy of the page that asks to sign in and send. So Back from its result goes to the form itself.
if (document.getElementById("ended") && document.referrer.startsWith(`${location.origin}/`)) history.replaceState(null, "", document.referrer);
