/** What a browser has and Node 20 lacks. Import this first. */

import WebSocket from "ws";

Object.assign(globalThis, { WebSocket, self: globalThis, ProgressEvent: Event });

export async function until<Value>(condition: () => Value | Promise<Value>): Promise<Value> {
  for (let tries = 0; tries < 6000; tries++) {
    const value = await condition();
    if (value) return value;
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  throw new Error(`waited in vain for ${condition}`);
}
