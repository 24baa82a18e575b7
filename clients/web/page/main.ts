/** Join the page's parts to one connection. */

import { Connection, Speaker } from "cospeech";
import { Acts } from "./acts";
import { setUpAiming } from "./aiming";
import { Avatars } from "./avatars";
import { Captions } from "./captions";
import { Clips } from "./clips";
import { block } from "./dom";
import { acceptFiles } from "./files";
import { Gestures } from "./gestures";
import { setUpManner } from "./manner";
import { Models } from "./models";
import { notify } from "./notices";
import { setUpProgramme } from "./programme";
import { SpeechControls } from "./speech";
import { Stage } from "./stage";
import { showState } from "./state";

function start(): void {
  const agent = new URLSearchParams(location.search).get("agent") ?? undefined;
  const connection = new Connection(undefined, { agent });
  addEventListener("hashchange", () => location.reload()); // The user has added the token.
  showState(connection);

  const stage = new Stage(connection);
  const speaker = new Speaker(connection);
  const captions = new Captions();
  const clips = new Clips(connection);
  const acts = new Acts(connection, speaker, captions, clips);
  const avatars = new Avatars(connection, stage, clips);
  const gestures = new Gestures(connection, clips);
  const models = new Models(connection, stage);
  connection.on("event", ({ type, text }) => type === "word" && captions.add(text));
  setUpAiming(connection, stage, clips);
  setUpManner(connection, acts, gestures);
  acceptFiles(avatars, new SpeechControls(connection, speaker, acts, clips));
  const startProgramme = setUpProgramme(connection, speaker, acts);

  /** At each connection, because another command may be serving on this port by now. */
  async function visit(): Promise<void> {
    const reply = await connection.request<{ models: string[] }>("visit");
    if (!stage.figure) {
      block("caption").textContent = "Loading the character…";
      await avatars.show().finally(() => block("caption").replaceChildren());
    }
    startProgramme();
    await Promise.all([gestures.fetchDescriptions(), models.showOnly(reply.models)]);
  }

  let connected = false;
  connection.on("state", ({ engine }) => {
    const wasConnected = connected;
    connected = engine !== "offline" && engine !== "token";
    if (connected && !wasConnected) void visit().catch((problem) => connected && notify(problem));
  });
}

try {
  start();
} catch (problem) {
  notify(problem);
}
