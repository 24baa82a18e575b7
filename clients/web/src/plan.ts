import type { Fields } from "./messages.js";

type Vector = [x: number, y: number, z: number];
type Rotation = [x: number, y: number, z: number, w: number];

/** By VRM humanoid name, the name or index of the file's node, or null for none. */
export type BoneMap = Record<string, string | number | null>;

/** The reply to `avatar`, which docs/web.md explains. A `node` is an index into the file's nodes. */
export interface AvatarPlan {
  origin: Vector;
  axes: Rotation;
  scale: number;
  bones: {
    name: string;
    node: number;
    joint: number;
    anchor: number;
    before: Rotation;
    after: Rotation;
    scale: Vector;
  }[];
  hips: { node: number; origin: Vector; axes: [Vector, Vector, Vector] };
  carried: { node: number; carrier: number; matrix: number[]; turns: boolean }[];
  face: {
    formulas: [control: string, weights: Record<string, number>][];
    morphs: {
      node: number;
      target: number;
      rest: number;
      terms: { control: string; weight: number; binary: boolean }[];
    }[];
    bones: {
      node: number;
      rest: Rotation;
      left: Vector;
      down: Vector;
      turns: Record<string, [left: number, down: number]>;
    }[];
    expressions: Record<string, string>;
  };
  measures: Fields | null;
  warnings: string[];
}
