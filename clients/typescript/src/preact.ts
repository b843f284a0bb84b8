// What the web page draws with. It is built into the page's own `preact.js`, and is not published.

export { batch, computed, effect, signal, untracked, useSignal } from "@preact/signals";
export { html } from "htm/preact";
export { render } from "preact";
export { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
