/** The agent, its style, intensity and posture. They show what the engine has, whoever set it. */

import type { Connection } from "cospeech";
import type { Acts } from "./acts";
import { block, input, select, setOptions } from "./dom";
import type { Gestures } from "./gestures";
import { canDrive, infoOf } from "./info";
import { attempt } from "./notices";

const POLL_MILLISECONDS = 1000;

export function setUpManner(connection: Connection, acts: Acts, gestures: Gestures): void {
  const [agents, styles, intensity] = [select("agent"), select("style"), input("intensity")];
  const postures = [...block("posture").querySelectorAll("input")];
  let changes = 0; // A status that was asked for before the user's last change is out of date.
  let sliding = false;
  let asking = false;

  function showIntensity(): void {
    block("intensity-value").textContent = intensity.valueAsNumber.toFixed(1);
  }

  async function refresh(): Promise<void> {
    if (asking || !canDrive(connection) || document.hidden) return;
    const before = changes;
    asking = true;
    const status = await connection.status().catch(() => undefined); // The state says why not.
    asking = false;
    if (!status || before !== changes || sliding) return;
    gestures.offer(status.gestures);
    const agent = status.agents[connection.state.agent];
    const settings = infoOf(connection);
    const chosen = agent?.style ?? settings.style;
    const style = chosen === undefined ? "" : nameOf(chosen) || (status.speakers[0] ?? "");
    const own = style && status.speakers.includes(style) ? [] : [style];
    setOptions(styles, [...own, ...status.speakers], style);
    if (!style) (styles.options[0] as HTMLOptionElement).text = "The engine's own";
    intensity.valueAsNumber = agent?.intensity ?? settings.intensity ?? 1;
    showIntensity();
    for (const radio of postures) radio.checked = radio.value === (agent?.posture ?? "standing");
  }

  function change(request: () => Promise<unknown>): void {
    changes++;
    sliding = false;
    void attempt(request);
  }

  const sendStyle = () => change(() => connection.style(styles.value, intensity.valueAsNumber));
  styles.onchange = intensity.onchange = sendStyle;
  intensity.oninput = () => {
    sliding = true;
    showIntensity();
  };
  intensity.onpointerup = intensity.onblur = () => {
    sliding = false; // A slider that is let go where it began has no change to report.
  };
  for (const radio of postures) {
    radio.onchange = () => change(() => connection.posture(radio.value));
  }
  agents.onchange = () => {
    const agent = agents.value;
    change(async () => {
      await acts.stop();
      await connection.subscribe(agent);
    });
  };
  connection.on("state", ({ agent, agents: existing }) => {
    setOptions(agents, [...new Set([...existing, agent])], agent);
    void refresh();
  });
  setInterval(refresh, POLL_MILLISECONDS);
}

/** A blend in the form that `style` takes as text. */
function nameOf(style: string | Record<string, number>): string {
  if (typeof style === "string") return style;
  return Object.entries(style)
    .map(([name, weight]) => `${name}=${weight}`)
    .join(",");
}
