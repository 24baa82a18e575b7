import { type VRM, VRMExpression, VRMExpressionMorphTargetBind } from "@pixiv/three-vrm";
import { type Mesh, type Object3D, Quaternion, Vector3 } from "three";
import type { GLTF } from "three/addons/loaders/GLTFLoader.js";
import type { Pose, Skeleton } from "./messages.js";
import type { AvatarPlan } from "./plan.js";

const axis = new Vector3();
const turn = new Quaternion();

/** Moves an avatar's morph targets, jaw and eyes by the mapping that the engine has worked out. */
export class Face {
  readonly #plan: AvatarPlan["face"];
  readonly #nodes: Object3D[];
  readonly #morphs;
  readonly #vrm?: VRM;
  /** Each is 0 to 1. It is empty until the stream has had a face. */
  readonly #controls = new Map<string, number>();

  constructor({ face }: AvatarPlan, nodes: Object3D[], gltf: GLTF) {
    this.#plan = face;
    this.#nodes = nodes;
    this.#vrm = gltf.userData.vrm;
    const { json } = gltf.parser;
    this.#morphs = face.morphs.map((morph) => {
      const { primitives, extras } = json.meshes[json.nodes[morph.node].mesh];
      const meshes = meshesOf(nodes[morph.node]).slice(0, primitives.length);
      const name: string = extras?.targetNames?.[morph.target] ?? `${morph.target}`;
      const isRepeated = (extras?.targetNames?.lastIndexOf(name) ?? -1) > morph.target;
      return { ...morph, meshes, name: isRepeated ? undefined : name };
    });

    // three-vrm clears and sets morph targets at each update. As one more expression, the face
    // survives that, and adds up with any that the application sets.
    const expression = new VRMExpression("cospeech");
    expression.weight = 1;
    expression.addBind({
      clearAppliedWeight: () => this.#clearMorphs(),
      applyWeight: () => this.#applyExpressions(),
    });
    this.#vrm?.expressionManager?.registerExpression(expression);
  }

  /** A VRM's shapes follow at its next `update`. */
  show(pose: Pose, skeleton: Skeleton): void {
    if (!this.#controls.size && !pose.face) return; // The face is the application's to move.
    this.#readControls(pose, skeleton);
    for (const { node, rest, left, down, turns } of this.#plan.bones) {
      let [yaw, pitch] = [0, 0];
      for (const [control, radians] of Object.entries(turns)) {
        yaw += radians[0] * this.#value(control);
        pitch += radians[1] * this.#value(control);
      }
      this.#nodes[node]?.quaternion
        .fromArray(rest)
        .multiply(turn.setFromAxisAngle(axis.fromArray(left), yaw))
        .multiply(turn.setFromAxisAngle(axis.fromArray(down), pitch));
    }
    if (!this.#vrm?.expressionManager) {
      this.#clearMorphs();
      this.#addMorphs();
    }
  }

  #value(control: string): number {
    return this.#controls.get(control) ?? 0;
  }

  #readControls({ face }: Pose, { face_names = [] }: Skeleton): void {
    this.#controls.clear();
    this.#controls.set("one", 1);
    for (const [at, name] of face_names.entries()) this.#controls.set(name, face?.[at] ?? 0);
    for (const [control, weights] of this.#plan.formulas) {
      let sum = 0;
      for (const [name, weight] of Object.entries(weights)) sum += weight * this.#value(name);
      this.#controls.set(control, Math.min(Math.max(sum, 0), 1));
    }
  }

  /** VRMUtils.combineMorphs replaces the file's morph targets with one for each expression. */
  #shapesAreIntact(): boolean {
    if (!this.#vrm) return true;
    return this.#morphs.every(({ meshes, name, target }) => {
      const places = meshes[0]?.morphTargetDictionary ?? {};
      // three.js numbers the targets of a file whose list of names has the wrong length.
      return name === undefined || (places[name] ?? places[target]) === target;
    });
  }

  #clearMorphs(): void {
    if (!this.#controls.size || !this.#shapesAreIntact()) return;
    for (const { meshes, target } of this.#morphs) {
      for (const mesh of meshes) mesh.morphTargetInfluences?.fill(0, target, target + 1);
    }
  }

  #addMorphs(): void {
    for (const { meshes, target, rest, terms } of this.#morphs) {
      let amount = 0;
      for (const { control, weight, binary } of terms) {
        amount += weight * (binary ? +(this.#value(control) > 0.5) : this.#value(control));
      }
      for (const { morphTargetInfluences: weights } of meshes) {
        if (weights)
          weights[target] = (weights[target] ?? 0) + rest + (1 - rest) * Math.min(amount, 1);
      }
    }
  }

  #applyExpressions(): void {
    if (!this.#controls.size) return;
    const intact = this.#shapesAreIntact();
    if (intact) this.#addMorphs();
    for (const [name, control] of Object.entries(this.#plan.expressions)) {
      const expression = this.#vrm?.expressionManager?.getExpression(name);
      const weight = expression?.isBinary ? +(this.#value(control) > 0.5) : this.#value(control);
      for (const bind of expression?.binds ?? []) {
        if (!(intact && bind instanceof VRMExpressionMorphTargetBind)) bind.applyWeight(weight);
      }
    }
  }
}

/** The node's own primitives come first, and then those of the nodes below it. */
function meshesOf(node?: Object3D): Mesh[] {
  const meshes: Mesh[] = [];
  node?.traverse((object) => void ((object as Mesh).isMesh && meshes.push(object as Mesh)));
  return meshes;
}
