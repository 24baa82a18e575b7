/** What the page's server says about itself. cospeech/web/page/server.py fills it in. */

import type { Connection } from "cospeech";

export interface Info {
  /** The tour starts by itself. */
  demo?: boolean;
  /** Lines can be typed. */
  voice?: boolean;
  /** The engine's own microphone is the voice of its default agent. */
  microphone?: boolean;
  /** The name of the file that `run` was given, which waits for the page. */
  recording?: string;
}

export const infoOf = (connection: Connection) => connection.state.info as Info;

/** Whether a request would reach an engine. One for an agent that does not exist creates it. */
export function canDrive({ state }: Connection): boolean {
  return !state.watch_only && (state.engine === "live" || state.engine === "no_agent");
}
