// The chat. A conversation lives in this tab alone; only its facts go into the log.

import { useAnswer } from "./answers.js";
import { isMemoryOn, lessons, message, send, startAfresh, stop, turns } from "./conversation.js";
import { MemoryCard } from "./memory-card.js";
import { Action, Alert, Busy, boundTo, submitting } from "./parts.js";
import { html, useLayoutEffect, useState } from "./preact.js";
import { count } from "./progress.js";
import { readAt } from "./reading.js";
import { IS_LOCAL } from "./session.js";
import { joined, memories, number } from "./words.js";

const SETTINGS = "MOORLOG_LLM_URL=http://127.0.0.1:11434/v1\nMOORLOG_LLM_MODEL=llama3.2";

const isAtEnd = () => scrollY + innerHeight >= document.documentElement.scrollHeight - 4;
const scrollToEnd = () => scrollTo(0, document.documentElement.scrollHeight);
const focusMessage = () => document.getElementById("message").focus();

export function Chat({ site, isShown }) {
  const startOver = () => {
    startAfresh();
    focusMessage();
  };
  return html`
    <section id="chat" tabindex="-1" aria-label="Chat" hidden=${!isShown}>
      <div class="heading">
        <h1>Chat</h1>
        ${site.model && html`<button onClick=${startOver}>New conversation</button>`}
      </div>
      ${
        site.model
          ? html`<${Turns} isShown=${isShown} /><${Composer} model=${site.model} />`
          : html`<${NoModel} />`
      }
    </section>`;
}

function Turns({ isShown }) {
  // Measured before the new words are drawn: only a reader who is at the end is kept there.
  const isFollowing = isShown && isAtEnd();
  useLayoutEffect(() => void (isFollowing && scrollToEnd()), [turns.jobs, lessons.jobs]);
  const earlier = lessons.jobs.filter(({ key, saved }) => !turns.get(key) && saved?.length !== 0);
  return html`
    ${
      earlier.length > 0 &&
      html`
      <div id="earlier" class="chips">
        <span class="note">From your last conversation:</span>
        ${earlier.map((lesson) => html`<${Lesson} key=${lesson.key} lesson=${lesson} />`)}
      </div>`
    }
    <ol id="turns" aria-live="polite">
      ${turns.jobs.map((turn) => html`<${Turn} key=${turn.key} turn=${turn} />`)}
    </ol>
    ${
      turns.jobs.length === 0 &&
      html`
      <div id="opening">
        <h2>Tell it something worth keeping</h2>
        <p class="lead">
          Try “Never ship on Fridays”. Then, in a new conversation, ask “Can we ship this Friday?”
        </p>
      </div>`
    }`;
}

function Turn({ turn: { key, content, text, state, problem, recalled, usesMemory } }) {
  const lesson = lessons.get(key);
  const retry = () => turns.retry(key, { usesMemory: usesMemory && isMemoryOn.value });
  const edit = () => {
    message.value = joined(message.value, content);
    turns.remove(key);
    focusMessage();
  };
  return html`
    <li class="turn user"><p class="text" dir="auto">${content}</p></li>
    <li class="turn assistant" data-state=${state} aria-busy=${state === "waiting"}>
      <p class="text" dir="auto">${text}</p>
      <${Alert} problem=${problem && { ...problem, text: `${problem.text} Nothing was remembered.` }}>
        <${Action} onClick=${retry}>Try again<//><${Action} onClick=${edit}>Edit<//>
      <//>
      <div class="chips">
        ${
          recalled?.length > 0 &&
          html`<${Chip} kind="applied" label="${memories(recalled.length)} applied" pointers=${recalled} />`
        }
        ${lesson && html`<${Lesson} lesson=${lesson} />`}
        ${state === "done" && !usesMemory && html`<span class="note">Not remembered: Memory was off</span>`}
      </div>
    </li>`;
}

function Lesson({ lesson: { key, state, problem, content, saved, replacedCount } }) {
  if (state === "waiting") return html`<${Busy}>Remembering…<//>`;
  if (state === "failed") {
    const what = turns.get(key) ? "This" : `“${content}”`;
    return html`
      <${Alert} problem=${{ ...problem, text: `${what} may not have been remembered. ${problem.text}` }}>
        <${Action} onClick=${() => lessons.retry(key)}>Remember it<//>
        <${Action} onClick=${() => lessons.remove(key)}>Dismiss<//>
      <//>`;
  }
  const replacing = replacedCount ? `, replacing ${number(replacedCount)}` : "";
  const label = `${memories(saved.length)} saved${replacing}`;
  return saved.length > 0 && html`<${Chip} kind="saved" label=${label} pointers=${saved} />`;
}

function Chip({ kind, label, pointers }) {
  const [isOpen, setOpen] = useState(false);
  return html`
    <details class="chip ${kind}" onToggle=${({ target }) => setOpen(target.open)}>
      <summary>${label}</summary>
      ${isOpen && html`<${ChipMemories} pointers=${pointers} />`}
    </details>`;
}

/** The memories as they are now, and not as they were during the turn. */
function ChipMemories({ pointers }) {
  const read = (signal) => Promise.all(pointers.map(({ leafIndex }) => readAt(leafIndex, signal)));
  const { value: entries, error } = useAnswer(read, [pointers], [count.value]);
  const card = (entry, at) =>
    entry && html`<${MemoryCard} entry=${{ ...entry, score: pointers[at].score }} offersUndo />`;
  if (error) return html`<${Alert} error=${error} />`;
  return entries
    ? html`<ul class="memories">${entries.map(card)}</ul>`
    : html`<${Busy}>Loading…<//>`;
}

/** It stays on the screen, and the Memory switch with it. */
function Composer({ model }) {
  const isOn = isMemoryOn.value;
  const submit = submitting(() => {
    if (!message.value.trim()) return;
    scrollToEnd();
    send(message.value.trim().toWellFormed());
    message.value = "";
  });
  const onKeyDown = (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
  };
  return html`
    <form id="composer" onSubmit=${submit}>
      <div class="box">
        <textarea id="message" rows="1" aria-label="Message" placeholder="Write a message" dir="auto"
          onKeyDown=${onKeyDown} ...${boundTo(message)}></textarea>
        <div class="row">
          <button id="memory-switch" type="button" role="switch" aria-checked=${isOn}
            aria-label="Memory" onClick=${() => (isMemoryOn.value = !isOn)}>
            Memory <b>${isOn ? "on" : "off"}</b>
          </button>
          ${turns.next.value && html`<button type="button" onClick=${stop}>Stop</button>`}
          <button class="primary">Send</button>
        </div>
      </div>
      <p class="note">
        ${isOn ? "Facts from your words are kept until you erase them." : "Nothing is recalled or stored."}
        ${" "}Model: ${model}
      </p>
    </form>`;
}

const NoModel = () => html`
  <div class="card">
    <h2>This site has no language model</h2>
    <p>So there is no chat. The <a href="#log">log</a> and <a href="#verify">verifying</a> work without one.</p>
    ${
      IS_LOCAL &&
      html`
      <details>
        <summary>If you run this server</summary>
        <p>Name any OpenAI-compatible endpoint, such as Ollama or llama.cpp, and start it again:</p>
        <pre>${SETTINGS}</pre>
      </details>`
    }
  </div>`;
