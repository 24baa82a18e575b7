/** What the page's server says about itself. cospeech/web/page/server.py fills it in. */

import type { Connection, State } from "cospeech";

export interface Info {
  /** The tour starts by itself. */
  demo?: boolean;
  /** Lines can be typed. */
  voice?: boolean;
  /** The engine's own microphone is the voice of its default agent. */
  microphone?: boolean;
  /** The name of the file that `run` was given, which waits for the page. */
  recording?: string | null;
  /** A sentence for a page that can only watch. */
  how_to_drive?: string;
  /** These hold until a client sets others. They are missing if the engine is not the server's. */
  style?: string;
  intensity?: number;
}

export const infoOf = (connection: Connection) => connection.state.info as Info;

/** The file that waits for the page, if the page follows the agent that it is for. */
export const recordingOf = (connection: Connection) =>
  connection.state.agent === "default" ? infoOf(connection).recording : undefined;

/** Whether speech that is under way can still get to its end. */
export const goesOn = ({ engine }: State) => ["live", "no_agent", "stalled"].includes(engine);

/** Whether a request would reach an engine. One for an agent that does not exist creates it. */
export function canDrive({ state }: Connection): boolean {
  return !state.watch_only && (state.engine === "live" || state.engine === "no_agent");
}
