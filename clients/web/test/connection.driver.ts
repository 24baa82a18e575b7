/** A page for tests/web/test_package_connection.py. Each line of input is JavaScript to await. */

import { createInterface } from "node:readline";
import * as cospeech from "cospeech";
import { until } from "./node.js";

Object.assign(globalThis, cospeech, { until });
for await (const line of createInterface({ input: process.stdin })) {
  const result = new Function(`return (async () => ${line})()`)();
  console.log(JSON.stringify((await result.catch((error: Error) => `${error}`)) ?? null));
}
process.exit();
