// Checks a receipt's Merkle proof, by the method in docs/draw-method.md.
"use strict";

const fromHex = (hex) => Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));
const toHex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
const sha256 = async (hex) => toHex(new Uint8Array(await crypto.subtle.digest("SHA-256", fromHex(hex))));

// rootOf climbs from an entrant's leaf. A last node with no sibling moves up as it is.
async function rootOf(proof) {
  const tag = await sha256(proof.salt + proof.id_hex);
  let hash = await sha256(`00${tag}${proof.weight.toString(16).padStart(16, "0")}`);
  const path = [...(proof.path ?? [])];
  for (let node = proof.leaf - 1, last = proof.leaves - 1; last > 0; node >>= 1, last >>= 1) {
    if (node % 2 === 1) hash = await sha256(`01${path.shift()}${hash}`);
    else if (node < last) hash = await sha256(`01${hash}${path.shift()}`);
  }
  return path.length === 0 && tag === proof.tag ? hash : "";
}

async function checkProof() {
  const card = document.getElementById("proof");
  if (!card || !crypto.subtle) return;
  const root = await rootOf(JSON.parse(card.querySelector("pre").textContent));
  const verdict = root === document.getElementById("root").textContent ? "holds" : "fails";
  for (const note of all("[data-verdict]", card)) note.hidden = note.dataset.verdict !== verdict;
}

checkProof();
new MutationObserver(checkProof).observe(document.getElementById("live"), { childList: true });
