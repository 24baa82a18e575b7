import { Matrix3, Matrix4, type Object3D, Quaternion, Vector3 } from "three";
import type { Pose, Skeleton } from "./messages.js";
import type { AvatarPlan } from "./plan.js";

const NO_TURN = new Quaternion();
const scratch = new Quaternion();
const [local, toParent] = [new Matrix4(), new Matrix4()];
const unscale = new Vector3();

/** Turns an avatar's bones by the constants that the engine has worked out for it. */
export class Body {
  readonly #bones;
  readonly #hips;
  readonly #carried;
  /** The humanoid's world rotation for each joint. */
  readonly #world: Quaternion[] = [];

  constructor({ bones, hips, carried }: AvatarPlan, nodes: Object3D[]) {
    // A mirrored matrix can be split into a rotation and a scale in several ways. Use the engine's.
    for (const { node, scale } of bones) nodes[node]?.scale.fromArray(scale);
    this.#carried = carried.map(({ node, carrier, matrix, turns }) => ({
      node: nodes[node],
      carrier: nodes[carrier],
      matrix: new Matrix4().fromArray(matrix),
      turns,
    }));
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
    this.#carry();
  }

  /** Some nodes do not hang from the bone that they move with, such as a foot under an IK target. */
  #carry(): void {
    for (const { node, carrier, matrix, turns } of this.#carried) {
      if (!node?.parent || !carrier) continue;
      carrier.updateWorldMatrix(true, false);
      node.parent.updateWorldMatrix(true, false);
      toParent.copy(node.parent.matrixWorld).invert();
      local.multiplyMatrices(toParent, carrier.matrixWorld).multiply(matrix);
      node.position.setFromMatrixPosition(local);
      if (turns) {
        local.scale(unscale.setScalar(1).divide(node.scale));
        node.quaternion.setFromRotationMatrix(local).normalize();
      }
    }
  }
}
