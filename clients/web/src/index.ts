export { Avatar, type AvatarOptions } from "./avatar.js";
export { Connection, type ConnectionOptions } from "./connection.js";
export type {
  AgentStatus,
  EngineState,
  Message,
  Pose,
  Skeleton,
  State,
  Status,
  StreamEvent,
  Style,
  Target,
} from "./messages.js";
export { Refused } from "./messages.js";
export { Microphone, type MicrophoneOptions } from "./microphone.js";
export type { AvatarPlan, BoneMap } from "./plan.js";
export { PoseBuffer } from "./poses.js";
export type { Samples, Sound } from "./sound.js";
export { Speaker, type SpeakerOptions } from "./speaker.js";
export type { Ending, Speech } from "./speech.js";
export type { Script, Utterance } from "./utterance.js";
