// Wording that messages share.

const PLURALS = { entry: "entries", leaf: "leaves", memory: "memories", sibling: "siblings" };

/** As in "1 memory" or "1,200 leaves". */
export const counted = (count: number, noun: keyof typeof PLURALS = "memory"): string =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : PLURALS[noun]}`;
