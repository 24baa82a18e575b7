/** Say what state the engine is in, and switch off the controls that could not work in it. */

import type { Connection } from "cospeech";
import { block, element, setText } from "./dom";
import { canDrive, infoOf } from "./info";
import { sentence } from "./notices";

const NAMES: Record<Connection["state"]["engine"], string> = {
  live: "Live",
  connecting: "Connecting",
  absent: "No engine",
  gone: "Engine gone",
  stalled: "Engine stalled",
  no_agent: "No such agent",
  keys: "Keys needed",
  version: "Other version",
  offline: "Disconnected",
  token: "Token needed",
};

export function showState(connection: Connection): void {
  const show = () => {
    const { engine, message, watch_only } = connection.state;
    const live = engine === "live";
    setText(block("state"), live && watch_only ? "Watching" : NAMES[engine]);
    block("state").classList.toggle("live", live);
    block("canvas").classList.toggle("still", !live);
    document.body.classList.toggle("watching", live && Boolean(watch_only));
    const watching = watch_only && `${watch_only} ${infoOf(connection).how_to_drive ?? ""}`.trim();
    const explanation = live ? watching : engine === "connecting" ? "" : message;
    setText(block("state-message"), sentence(explanation));
    block("state-message").classList.toggle("calm", live);
    for (const id of ["speech", "manner", "gesture-section"]) {
      element(id, HTMLFieldSetElement).disabled = !canDrive(connection);
    }
  };
  connection.on("state", show);
  show();
}
