// Getting in: by the local stack's link, by a wallet, or by an API key.

import { useAnswer } from "./answers.js";
import { Action, Alert, Busy, boundTo, Hash, submitting } from "./parts.js";
import { html, useSignal, useState } from "./preact.js";
import { linkedToken } from "./routing.js";
import { farewell, IS_LOCAL, owner, signIn, signOut } from "./session.js";
import { tokenFrom, wallets } from "./wallets.js";
import { Problem } from "./words.js";

export function SignIn({ site }) {
  const key = useSignal("");
  // A later attempt takes the place of one that is still waiting.
  const [chosen, choose] = useState({});
  const link = linkedToken.value;
  const attempt = link ? { link } : chosen;
  const { isBusy, error } = useAnswer((signal) => enter(attempt, signal), [link, chosen]);
  const start = (next) => {
    linkedToken.value = null;
    choose(next);
  };
  const outcome = (busy) => html`
    ${isBusy && html`<${Busy}>${busy} <${Action} onClick=${() => start({})}>Cancel<//><//>`}
    <${Alert} error=${error} />`;
  return html`
    <section id="sign-in" tabindex="-1" aria-label="Sign in">
      ${owner.value ? html`<${Ended} />` : html`<${Welcome} />`}
      <div class="card">
        ${link && outcome("Signing in…")}
        <${Wallets} home=${site.url} onChoose=${(wallet) => start({ wallet })} />
        ${attempt.wallet && outcome(`Waiting for you to approve in ${attempt.wallet.name}.`)}
        <form id="key-form" onSubmit=${submitting(() => start({ key: key.value.trim() }))}>
          <label for="api-key">API key</label>
          <div class="row">
            <input id="api-key" type="password" autocomplete="off" required ...${boundTo(key)} />
            <button>Sign in</button>
          </div>
          ${"key" in attempt && outcome("Signing in…")}
          <p class="note">
            ${
              IS_LOCAL
                ? html`On the local stack, open the link that it printed. For a new link, run${" "}
                  <code>moorlog dev --link</code>`
                : "The operator of this site can give you one."
            }
          </p>
        </form>
      </div>
      <p class="note">Holding a proof bundle? <a href="#verify">Verify it</a> without signing in.</p>
    </section>`;
}

async function enter({ link, wallet, key }, signal) {
  if (wallet) await signIn(await tokenFrom(wallet, signal), signal);
  if (key !== undefined) await signIn(checkKey(key), signal).catch(reword("That key"));
  if (!link) return;
  // Elsewhere, a stranger's link could sign the reader in to the stranger's log.
  if (!IS_LOCAL) throw new Problem("A sign-in link works only on a local stack.");
  await signIn(link, signal).catch(reword("That link"));
  linkedToken.value = null;
}

function checkKey(key) {
  if (/^[!-~]+$/.test(key)) return key;
  throw new Problem("That is not an API key. A key has no spaces.");
}

const reword = (what) => (error) => {
  if (error.status === 401) throw new Problem(`${what} is wrong, or no longer works.`);
  if (error.message.includes("needs a user")) {
    throw new Problem("That is a backend's service key. This page needs one user's key.");
  }
  throw error;
};

const Welcome = () => html`
  <h1>Memory that can be proved</h1>
  <p class="lead">
    What your agent remembers goes into an encrypted, append-only log whose root is anchored on Solana.
  </p>
  ${farewell.value && html`<p id="farewell" class="note" role="status">${farewell.value}</p>`}`;

const Ended = () => html`
  <h1>Your sign-in has ended</h1>
  <p class="lead" role="status">
    Your conversation and drafts are kept in this tab. To go on, sign in again as${" "}
    <${Hash} of=${owner.value} />. Signing in as anyone else discards them.
  </p>
  <p><${Action} onClick=${signOut}>Discard them, and sign out<//></p>`;

/** A wallet signs for one address, which is the server's own. */
function Wallets({ home, onChoose }) {
  if (!wallets.value.length)
    return html`<p class="note">No Solana wallet was found in this browser.</p>`;
  if (new URL(home).host !== location.host) {
    return html`<p>To sign in with a wallet, open this page at <a href=${home}>${home}</a></p>`;
  }
  return wallets.value.map(
    (wallet) => html`
    <button class="primary" onClick=${() => onChoose(wallet)}>Sign in with ${wallet.name}</button>`,
  );
}
