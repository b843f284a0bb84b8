// The frame around the three views.

import { useAnswer } from "./answers.js";
import { ask } from "./api.js";
import { Chat } from "./chat-view.js";
import { lessons } from "./conversation.js";
import { isUnkept } from "./kept.js";
import { confirmSignOut } from "./leaving.js";
import { Log } from "./log-view.js";
import { Action, Alert, Busy, Hash } from "./parts.js";
import { html, render, useLayoutEffect, useState } from "./preact.js";
import { lookAgain, outage } from "./progress.js";
import { linkedToken, returnToPlace, route } from "./routing.js";
import { isSigningOut, owner, token } from "./session.js";
import { SignIn } from "./sign-in-view.js";
import { Verify } from "./verify-view.js";
import { writes } from "./writes.js";

const UNKEPT = {
  text: "This browser's storage is full or blocked, so a reload may lose your work and your choices.",
  tone: "warning",
};

function App() {
  const [tries, setTries] = useState(0);
  const { value: site, error } = useAnswer((signal) => ask("/v1/site", signal), [tries]);
  if (isSigningOut.value) return html`<main><${Busy}>Signing out…<//></main>`;
  return html`
    <${Header} />
    <main>
      <${Alert} error=${error}><${Action} onClick=${() => setTries(tries + 1)}>Try again<//><//>
      <${Alert} problem=${isUnkept.value && UNKEPT} />
      ${site && html`<${Views} site=${site} />`}
    </main>`;
}

/** Chat and Log stay drawn while hidden, so that the reader comes back to them as they were. */
function Views({ site }) {
  const { view, id } = route.value;
  const isSignedIn = Boolean(token.value) && !linkedToken.value;
  const shown = isSignedIn || (view === "verify" && !id) ? view : "sign-in";
  useLayoutEffect(() => returnToPlace(shown), [shown, id]);
  useLayoutEffect(lookAgain, [shown]);
  return html`
    ${
      isSignedIn &&
      html`
      <${Alert} error=${outage.value}><${Action} onClick=${lookAgain}>Try again<//><//>
      <${Chat} site=${site} isShown=${shown === "chat"} />
      <${Log} site=${site} isShown=${shown === "log"} />`
    }
    ${shown === "verify" && html`<${Verify} site=${site} id=${id} />`}
    ${shown === "sign-in" && html`<${SignIn} site=${site} />`}`;
}

function Header() {
  const tab = (view, label, queue) => html`
    <a href="#${view}" aria-current=${route.value.view === view ? "page" : null}>
      ${label}
      ${
        queue?.jobs.some(({ state }) => state === "failed") &&
        html`<i class="dot" role="img" aria-label="Something was not saved"></i>`
      }
    </a>`;
  return html`
    <header>
      <span class="brand"><img src="web/icon.svg" alt="" width="26" height="26" />Moorlog</span>
      <nav aria-label="Views">
        ${tab("chat", "Chat", lessons)}${tab("log", "Log", writes)}${tab("verify", "Verify")}
      </nav>
      ${
        token.value &&
        html`
        <span id="account">
          <${Hash} of=${owner.value} /><${Action} onClick=${confirmSignOut}>Sign out<//>
        </span>`
      }
    </header>`;
}

render(html`<${App} />`, document.getElementById("app"));
