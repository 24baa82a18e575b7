import { type VRM, VRMLoaderPlugin, VRMUtils } from "@pixiv/three-vrm";
import { Group, LoadingManager, type Object3D, Quaternion, Vector3 } from "three";
import { MeshoptDecoder } from "three/addons/libs/meshopt_decoder.module.js";
import { type GLTF, GLTFLoader } from "three/addons/loaders/GLTFLoader.js";
import { Body } from "./body.js";
import { type Connection, warnUnlessDisconnected } from "./connection.js";
import { Face } from "./face.js";
import type { Target } from "./messages.js";
import type { AvatarPlan, BoneMap } from "./plan.js";
import { askForPlan } from "./upload.js";

export interface AvatarOptions {
  /** Whether to send the avatar's measures, so that the hands stay out of it. The default is true. */
  fit?: boolean;
  /** For bones that the engine does not find, as `cospeech bones` prints them. */
  boneMap?: BoneMap;
  /** Called before loading, to add decoders such as Draco's and KTX2's. */
  configure?: (loader: GLTFLoader) => void;
}

/** Spring bones fly off if a step is long, as after the tab was hidden. */
const LONGEST_STEP = 1 / 20;

/** A VRM 0, VRM 1 or glTF character that shows a connection's poses. */
export class Avatar {
  /** Add this to your scene, and move it as you like. The avatar stands at its origin, facing +Z. */
  readonly object = new Group();
  readonly gltf: GLTF;
  readonly vrm?: VRM;
  readonly plan: AvatarPlan;
  readonly #connection: Connection;
  readonly #nodes: Object3D[];
  readonly #body: Body;
  readonly #face: Face;
  #updatedAt?: number;
  #posed = false;

  /** A string is a URL. A file that is given as bytes must hold all its data. */
  static async load(
    connection: Connection,
    source: string | Blob | ArrayBuffer,
    options: AvatarOptions = {},
  ): Promise<Avatar> {
    const loader = new GLTFLoader(typeof source === "string" ? undefined : selfContained());
    loader.register((parser) => new VRMLoaderPlugin(parser)).setMeshoptDecoder(MeshoptDecoder);
    options.configure?.(loader);
    const gltf = await (typeof source === "string"
      ? loader.loadAsync(source)
      : loader.parseAsync(source instanceof Blob ? await source.arrayBuffer() : source, ""));
    return Avatar.attach(connection, gltf, options);
  }

  /** For a file that you have loaded yourself. */
  static async attach(
    connection: Connection,
    gltf: GLTF,
    { fit = true, boneMap }: AvatarOptions = {},
  ): Promise<Avatar> {
    const plan = await askForPlan(connection, gltf, boneMap);
    const avatar = new Avatar(connection, gltf, plan, await gltf.parser.getDependencies("node"));
    if (fit && plan.measures) await connection.body(plan.measures).catch(warnUnlessDisconnected);
    return avatar;
  }

  private constructor(connection: Connection, gltf: GLTF, plan: AvatarPlan, nodes: Object3D[]) {
    this.gltf = gltf;
    this.vrm = gltf.userData.vrm ?? undefined;
    this.plan = plan;
    this.#connection = connection;
    this.#nodes = nodes;
    this.#body = new Body(plan, nodes);
    this.#face = new Face(plan, nodes, gltf);
    const { scene } = gltf;
    scene.parent?.add(this.object);
    this.object.add(scene);
    // An application that has turned the scene already, as with VRMUtils.rotateVRM0, knows best.
    // In this order, half a turn is `rotation.y` alone, so that call also does no harm later.
    if (scene.quaternion.w === 1) {
      scene.rotation.setFromQuaternion(new Quaternion(...plan.axes).invert(), "YXZ");
    }
    scene.position.sub(
      new Vector3(...plan.origin).multiply(scene.scale).applyEuler(scene.rotation),
    );
    // three.js culls a skinned mesh by the bounds of one pose, and a moving hand leaves those.
    scene.traverse((object) => {
      object.frustumCulled = false;
    });
    // three-vrm would copy its normalised bones over the real ones.
    if (this.vrm) this.vrm.humanoid.autoUpdateHumanBones = false;
  }

  /** Its size, where the engine's own figure is 1. */
  get scale(): number {
    return this.plan.scale;
  }

  /** Sentences that say which parts will stay still. */
  get warnings(): string[] {
    return this.plan.warnings;
  }

  /** Call it before each render, in place of three-vrm's `update`. */
  update(now = performance.now()): void {
    const { poses, skeleton } = this.#connection;
    const pose = poses.sample(now);
    if (pose && skeleton) {
      const lookAt = this.vrm?.lookAt;
      if (pose.face && lookAt?.autoUpdate) {
        // The stream's face has the eyes, so three-vrm must let go of them.
        lookAt.autoUpdate = false;
        lookAt.reset();
        lookAt.update(0);
      }
      this.#body.show(pose, skeleton);
      this.#face.show(pose, skeleton);
      if (!this.#posed) {
        // Hair and clothes start from this pose, or the jump from the rest pose would fling them.
        this.object.updateWorldMatrix(true, true);
        this.vrm?.springBoneManager?.reset();
      }
      this.#posed = true;
    }
    const seconds = (now - (this.#updatedAt ?? now)) / 1000;
    this.#updatedAt = now;
    this.vrm?.update(Math.min(Math.max(seconds, 0), LONGEST_STEP));
  }

  /** By its VRM humanoid name. */
  bone(name: string): Object3D | undefined {
    return this.#nodes[this.plan.bones.find((bone) => bone.name === name)?.node ?? -1];
  }

  /** A point of your scene, as `look` and `gesture` take it. */
  target(point: Vector3): Target {
    const toEngine = new Quaternion(...this.plan.axes).invert();
    const local = this.gltf.scene.worldToLocal(point.clone()).sub(new Vector3(...this.plan.origin));
    return local.applyQuaternion(toEngine).divideScalar(this.plan.scale).toArray();
  }

  /** Takes it out of the scene, frees its meshes and textures, and takes back its measures. */
  dispose(): void {
    this.object.removeFromParent();
    VRMUtils.deepDispose(this.gltf.scene);
    if (this.plan.measures && this.#connection.measures === this.plan.measures) {
      this.#connection.body(null).catch(warnUnlessDisconnected);
    }
  }
}

/** A file that a visitor has dropped in must not make the page fetch the addresses that it names. */
function selfContained(): LoadingManager {
  return new LoadingManager().setURLModifier((url) => {
    if (/^(blob|data):/i.test(url)) return url;
    throw new Error("The avatar's data lies in other files. Export it as one GLB or VRM.");
  });
}
