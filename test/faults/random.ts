import { hash } from "node:crypto";

/** Numbers from 0 to 1 that depend on the labels alone, so that timing cannot change what a seed chooses. */
export function seeded(...labels: (string | number)[]) {
  let drawn = 0;
  return () => hash("sha1", `${labels} ${drawn++}`, "buffer").readUInt32BE() / 2 ** 32;
}

export const pick = (random, items) => items[Math.floor(random() * items.length)];

export function shuffled(random, items) {
  return items
    .map((item) => [random(), item])
    .sort(([a], [b]) => a - b)
    .map(([, item]) => item);
}
