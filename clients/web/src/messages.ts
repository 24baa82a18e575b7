/** The messages of docs/protocol.md and docs/web.md, with their keys as they are on the wire. */

export const VERSION = 1;
export const FPS = 30;
/** Long audio and files go in parts of this size, which is under any engine's limit. */
export const PART_BYTES = 2 ** 19;

export type Fields = Record<string, unknown>;
export type Message = Fields & { topic: string };
/** Metres from the floor between the feet: +Y is up, +Z forward and +X the character's left. */
export type Target = [x: number, y: number, z: number];
/** A speaker's name, a blend such as "natural=0.7,calm=0.3", or a map from names to weights. */
export type Style = string | Record<string, number>;

export type EngineState =
  | "live"
  | "connecting"
  | "absent"
  | "gone"
  | "stalled"
  | "no_agent"
  | "keys"
  | "version"
  | "offline"
  | "token";

export interface State {
  engine: EngineState;
  /** A sentence with the cause and the cure. */
  message: string;
  agent: string;
  agents: string[];
  /** Why requests will be refused, or an empty string. */
  watch_only: string;
  info: Fields;
}

export interface Skeleton {
  joints: string[];
  parents: number[];
  offsets: Target[];
  fps: number;
  face_names?: string[];
}

export interface Pose {
  frame: number;
  /** Seconds. */
  time: number;
  root: Target;
  /** x y z w for each joint, local to its parent. */
  rotations: Float32Array;
  /** 0 to 1 for each of the skeleton's `face_names`. */
  face?: Float32Array;
}

export interface StreamEvent {
  type: "started" | "ended" | "word" | "gesture" | "stalled" | "removed";
  frame: number;
  utterance: string;
  reason: "finished" | "interrupted" | "abandoned" | "";
  text: string;
  seconds: number;
}

export interface AgentStatus {
  frame: number;
  level_db: number;
  voice: boolean;
  words: string;
  latency_ms: number | null;
  late_frames: number;
  queued_seconds: number;
  utterances: string[];
  style: Style | null;
  intensity: number | null;
  posture: string;
  body: boolean;
  thinking: boolean;
}

export interface Status {
  backend: string;
  speakers: string[];
  gestures: string[];
  recognition: "starting" | "running" | "off";
  hop: number;
  load: number;
  accepting: boolean;
  agents: Record<string, AgentStatus>;
}

/** A request failed. The message gives the cause and the cure. */
export class Refused extends Error {
  override name = "Refused";
}

/** A request failed because there is no connection to the gateway. */
export class Disconnected extends Refused {}

export function poseOf(message: Message): Pose {
  // The bytes are copied, because floats must start at a multiple of four.
  const floats = (bytes: unknown) => new Float32Array(new Uint8Array(bytes as Uint8Array).buffer);
  const { frame, time, root } = message as unknown as Pose;
  const face = message.face ? floats(message.face) : undefined;
  return { frame, time, root, rotations: floats(message.rotations), face };
}
