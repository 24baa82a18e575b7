import { Matrix3, type Object3D, Quaternion, Vector3 } from "three";
import type { Pose, Skeleton } from "./messages.js";
import type { AvatarPlan } from "./plan.js";

const NO_TURN = new Quaternion();
const scratch = new Quaternion();

/** Turns an avatar's bones by the constants that the engine has worked out for it. */
export class Body {
  readonly #bones;
  readonly #hips;
  /** The humanoid's world rotation for each joint. */
  readonly #world: Quaternion[] = [];

  constructor({ bones, hips }: AvatarPlan, nodes: Object3D[]) {
    this.#bones = bones.map((bone) => ({
      ...bone,
      node: nodes[bone.node],
      before: new Quaternion(...bone.before),
      after: new Quaternion(...bone.after),
    }));
    this.#hips = {
      node: nodes[hips.node],
      origin: new Vector3(...hips.origin),
      axes: new Matrix3().fromArray(hips.axes.flat()),
    };
  }

  show(pose: Pose, skeleton: Skeleton): void {
    const world = this.#world;
    skeleton.parents.forEach((parent, joint) => {
      world[joint] ??= new Quaternion();
      world[joint].fromArray(pose.rotations, 4 * joint).premultiply(world[parent] ?? NO_TURN);
    });
    for (const { node, joint, anchor, before, after } of this.#bones) {
      scratch.copy(world[anchor] ?? NO_TURN).invert();
      scratch.multiply(world[joint] ?? NO_TURN).multiply(after);
      node?.quaternion.copy(scratch.premultiply(before).normalize());
    }
    const { node, origin, axes } = this.#hips;
    node?.position.fromArray(pose.root).applyMatrix3(axes).add(origin);
  }
}
