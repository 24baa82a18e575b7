import { Emitter } from "./emitter.js";
import { Link } from "./link.js";
import {
  Disconnected,
  type Fields,
  type Message,
  type Pose,
  poseOf,
  Refused,
  type Skeleton,
  type State,
  type Status,
  type StreamEvent,
  type Style,
  type Target,
  VERSION,
} from "./messages.js";
import { PoseBuffer } from "./poses.js";

export interface ConnectionOptions {
  /** Without it, the gateway chooses, usually `default`. */
  agent?: string;
  /** The gateway's `view_token`. A page that the gateway serves takes it from `#token=...`. */
  token?: string;
}

interface Events {
  state: State;
  skeleton: Skeleton;
  pose: Pose;
  event: StreamEvent;
  /** Any other topic, such as one that the gateway's owner sends. */
  message: Message;
}

/** What this page has chosen for an agent, and an engine that restarts would forget. */
interface Choices {
  restore: { style?: Style; intensity?: number; posture?: string };
  create?: { seed?: number };
}

/** One agent's stream, and the requests that direct it. It reconnects by itself. */
export class Connection extends Emitter<Events> {
  state: State;
  skeleton?: Skeleton;
  readonly poses = new PoseBuffer();
  readonly #url: URL;
  readonly #token: string;
  readonly #link: Link;
  readonly #choices = new Map<string, Choices>();
  #measures: Fields | null = null;
  #measuresUnsent = false;
  #closed = false;

  /** Without `url`, it connects to the gateway that served this page. */
  constructor(url?: string, { agent, token }: ConnectionOptions = {}) {
    super();
    this.#url = new URL(url ?? "socket", globalThis.location?.href);
    this.#url.protocol = this.#url.protocol.replace("http", "ws");
    if (agent) this.#url.searchParams.set("agent", agent);
    const fromAddress = url ? undefined : location.hash.match(/[#&]token=([^&]+)/)?.[1];
    this.#token = token ?? decodeURIComponent(fromAddress ?? "");
    this.state = {
      engine: "connecting",
      message: "Connecting.",
      agent: this.#url.searchParams.get("agent") ?? "default",
      agents: [],
      watch_only: "",
      info: {},
    };
    this.#link = new Link(
      {
        url: () => this.#url.href,
        received: (message) => this.#receive(message),
        lost: (tokenProblem) => this.#lost(tokenProblem),
      },
      this.#token,
    );
  }

  /** Any request of the protocol. One that is made before the first connection waits for that. */
  async request<Reply = Fields>(op: string, fields: Fields = {}): Promise<Reply> {
    if (!this.#link.open && this.state.engine === "connecting") await this.#nextState();
    if (!this.#link.open) throw new Disconnected(this.state.message);
    return (await this.#link.request({ ...fields, op })) as Reply;
  }

  /** Waits for as long as there is no gateway. It rejects if the token is refused. */
  async opened(): Promise<void> {
    while (!this.#link.open) {
      if (this.#closed || this.state.engine === "token") throw new Refused(this.state.message);
      await this.#nextState();
    }
  }

  /** Follow and drive another agent. */
  async subscribe(agent: string): Promise<void> {
    if (this.state.engine !== "offline") await this.request("subscribe", { agent });
    else this.#setState({ ...this.state, agent });
    this.#url.searchParams.set("agent", agent);
  }

  async style(style: Style, intensity = 1): Promise<void> {
    const { restore } = this.#chosen;
    await this.request("style", { style, intensity });
    Object.assign(restore, { style, intensity });
  }

  /** `name` is "standing" or "seated". */
  async posture(name: string): Promise<void> {
    const { restore } = this.#chosen;
    await this.request("posture", { name });
    restore.posture = name;
  }

  /** The avatar's measures, or null for the engine's own figure. They wait until the agent exists. */
  async body(measures: Fields | null): Promise<void> {
    this.#measures = measures;
    this.#measuresUnsent = !drives(this.state);
    if (!this.#measuresUnsent) await this.request("body", { measures });
  }

  /** What was last given to `body`. */
  get measures(): Fields | null {
    return this.#measures;
  }

  async gesture(name: string, target?: Target): Promise<void> {
    await this.request("gesture", { name, target });
  }

  /** Without a target, the agent looks straight ahead. */
  async look(target?: Target | null): Promise<void> {
    await this.request("look", { target });
  }

  async think(): Promise<void> {
    await this.request("think");
  }

  /** Words that were just spoken in the live audio. */
  async words(text: string): Promise<void> {
    await this.request("words", { text });
  }

  /** Returns the first frame that is made without the speech. */
  async interrupt(): Promise<number> {
    return (await this.request<{ frame: number }>("interrupt")).frame;
  }

  /** Start the agent idling. It is created again if the engine restarts. */
  async create(seed?: number): Promise<void> {
    const chosen = this.#chosen;
    await this.request("create", { seed });
    chosen.create = { seed };
  }

  async remove(): Promise<void> {
    this.#choices.delete(this.state.agent);
    await this.request("remove");
  }

  status(): Promise<Status> {
    return this.request("status");
  }

  /** One of the gateway's files, for a page of the same origin. */
  fetch(path: string): Promise<Response> {
    const gateway = new URL(this.#url.href.replace(/^ws/, "http"));
    const url = new URL(path, gateway);
    const needsToken = this.#token && url.origin === gateway.origin;
    return fetch(url, needsToken ? { headers: { Authorization: `Bearer ${this.#token}` } } : {});
  }

  close(): void {
    this.#closed = true;
    this.#link.close();
    this.#setState({ ...this.state, engine: "offline", message: "The connection is closed." });
  }

  get #chosen(): Choices {
    const chosen = this.#choices.get(this.state.agent) ?? { restore: {} };
    this.#choices.set(this.state.agent, chosen);
    return chosen;
  }

  #nextState(): Promise<void> {
    return new Promise((resolve) => {
      const stop = this.on("state", () => {
        stop();
        resolve();
      });
    });
  }

  #receive(message: Message): void {
    const { topic, v, ...body } = message;
    const kind = topic.split("/")[0];
    if (kind !== "state" && kind !== "skeleton" && kind !== "pose" && kind !== "event") {
      this.emit("message", message);
    } else if (v !== VERSION) {
      const problem = `The gateway speaks protocol ${v}, and this page ${VERSION}. Upgrade the older one.`;
      this.#setState({ ...this.state, engine: "version", message: problem });
    } else if (kind === "state") {
      this.#setState(body as unknown as State);
    } else if (kind === "skeleton") {
      this.skeleton = body as unknown as Skeleton;
      this.emit("skeleton", this.skeleton);
    } else if (kind === "pose") {
      const pose = poseOf(message);
      // Behind a proxy, frames that go back may be the only sign of a restart.
      if (pose.frame < (this.poses.newest?.frame ?? 0)) this.#restore();
      this.poses.add(pose);
      this.emit("pose", pose);
    } else {
      const event = body as unknown as StreamEvent;
      if (event.type === "removed") {
        this.#chosen.create = undefined;
        this.poses.clear();
      }
      if (event.type === "stalled") this.poses.forgetClock();
      this.emit("event", event);
    }
  }

  #lost(tokenProblem?: string): void {
    const message =
      tokenProblem ??
      `No connection to ${this.#url.host}. Check that cospeech is running, and that its view_origins allows this page.`;
    const engine = tokenProblem ? "token" : "offline";
    this.#setState({ ...this.state, engine, message, agents: [] });
  }

  #setState(state: State): void {
    const before = this.state;
    if (JSON.stringify(state) === JSON.stringify(before)) return;
    this.state = state;
    const moved = state.agent !== before.agent;
    if (moved || isOver(state)) this.poses.clear();
    if (moved && this.#measures) this.#measuresUnsent = true;
    if (drives(state) && (moved || !drives(before))) this.#restore();
    const { create } = this.#chosen;
    if (create && state.engine === "no_agent" && !state.watch_only) {
      this.request("create", create).catch(warnUnlessDisconnected);
    }
    this.emit("state", state);
  }

  /** `restore` leaves alone whatever another client has chosen since. */
  #restore(): void {
    if (!drives(this.state)) return;
    if (this.#measuresUnsent) this.body(this.#measures).catch(warnUnlessDisconnected);
    const restore = { ...this.#chosen.restore, body: this.#measures ?? undefined };
    if (Object.values(restore).some((value) => value !== undefined)) {
      // An empty `hear` is the request that carries `restore` and does nothing else.
      const silence = { rate: 16000, pcm: new Uint8Array() };
      this.request("hear", { ...silence, restore }).catch(warnUnlessDisconnected);
    }
  }
}

/** Whether the stream that was being followed cannot go on. */
export function isOver({ engine }: State): boolean {
  return !["live", "stalled", "connecting", "no_agent"].includes(engine);
}

function drives(state: State): boolean {
  return state.engine === "live" && !state.watch_only;
}

/** For requests that nobody awaits. The state already tells of a lost connection. */
export function warnUnlessDisconnected(error: Error): void {
  if (!(error instanceof Disconnected)) console.warn(`cospeech: ${error.message}`);
}
