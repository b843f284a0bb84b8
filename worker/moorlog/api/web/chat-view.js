// The chat. A conversation lives in this tab alone; only its facts are kept.

import { events } from "./api.js";
import { $, el, memories, sentence } from "./dom.js";
import { memoryCard } from "./memory-card.js";
import { refresh } from "./progress.js";

let said = [];
let replying = null;

export function startChat(model) {
  $("no-model").hidden = Boolean(model);
  $("conversation").hidden = $("chat-tools").hidden = !model;
  $("model").textContent = model;
  $("new-conversation").onclick = startAfresh;
  $("memory-switch").onclick = () => {
    $("memory-switch").ariaChecked = String(!isMemoryOn());
    $("memory-state").textContent = isMemoryOn() ? "ON" : "OFF";
  };
  $("message").onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    $("composer").requestSubmit();
  };
  $("composer").onsubmit = (event) => {
    event.preventDefault();
    const content = $("message").value.trim();
    if (content && !replying) send(content);
  };
}

const isMemoryOn = () => $("memory-switch").ariaChecked === "true";

function startAfresh() {
  replying?.abort();
  said = [];
  $("turns").replaceChildren();
  $("message").focus();
}

async function send(content) {
  const [history, asked] = [said, { role: "user", content }];
  const text = el("p.text", { dir: "auto" });
  const reply = el("li.turn.assistant", { ariaBusy: "true" }, text);
  $("turns").append(el("li.turn.user", el("p.text", { dir: "auto" }, content)), reply);
  $("message").value = "";
  replying = new AbortController();
  $("send").disabled = true;
  try {
    const body = { messages: [...history, asked], memory: isMemoryOn() };
    await show(events("v1/chat", { body, signal: replying.signal }), reply, text);
  } catch (error) {
    reply.append(el("p.problem", { role: "alert" }, sentence(error.message)));
    if (!text.textContent && history === said) $("message").value ||= content;
  }
  if (text.textContent) history.push(asked, { role: "assistant", content: text.textContent });
  reply.ariaBusy = "false";
  replying = null;
  $("send").disabled = false;
}

async function show(stream, reply, text) {
  for await (const { recalled, text: piece, learned, done, error } of stream) {
    if (error) throw new Error(text.textContent ? `${error}; nothing was remembered` : error);
    if (done) return;
    if (piece) text.append(piece);
    if (recalled) reply.append(chip("applied", recalled));
    if (learned?.length) reply.append(chip("saved", learned));
    if (recalled || learned?.length) refresh();
    $("composer").scrollIntoView({ block: "nearest" });
  }
  throw new Error("the reply broke off");
}

function chip(verb, views) {
  const cards = el("ul.memories", ...views.map((view) => memoryCard(view)));
  return el(`details.chip.${verb}`, el("summary", `${memories(views.length)} ${verb}`), cards);
}
