/** Models that the page's owner puts beside the character, such as a robot. */

import type { Connection } from "cospeech";
import type { Group } from "three";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";
import { withDraco } from "./loaders";
import { notify } from "./notices";
import type { Stage } from "./stage";
import { dullMetal } from "./studio";

/** By a node's name: x y z, then the quaternion's x y z w. */
type Places = Record<string, number[]>;

export class Models {
  private readonly shown = new Map<string, { scene: Group; nodes: Map<string, Group> }>();
  private readonly places = new Map<string, Places>();

  constructor(
    private readonly connection: Connection,
    private readonly stage: Stage,
  ) {
    connection.on("message", (message) => {
      const { topic, name, places } = message as { topic: string; name: string; places: Places };
      if (topic === "model") void this.load(name).catch(notify);
      if (topic.startsWith("places/")) this.move(name, places);
    });
  }

  async showOnly(names: string[]): Promise<void> {
    for (const name of this.shown.keys()) this.remove(name);
    this.stage.measureModels();
    await Promise.all(names.map((name) => this.load(name)));
  }

  private async load(name: string): Promise<void> {
    this.places.delete(name);
    type Reply = { file: Uint8Array; places: Places };
    const { file, places } = await this.connection.request<Reply>("model", { name });
    const loader = withDraco(new GLTFLoader());
    const { scene } = await loader.parseAsync(file.slice().buffer, "").catch(() => {
      throw new Error(`The model “${name}” is not a whole GLB file. Export it as binary glTF.`);
    });
    // three.js alters a node's name, and keeps the file's in `userData`.
    const nodes = new Map<string, Group>();
    scene.traverse((node) => nodes.set(node.userData.name, node as Group));
    dullMetal(scene);
    this.remove(name);
    this.shown.set(name, { scene, nodes });
    this.move(name, this.places.get(name) ?? places);
    this.stage.models.add(scene);
    this.stage.measureModels();
  }

  private remove(name: string): void {
    this.shown.get(name)?.scene.removeFromParent();
    this.shown.delete(name);
  }

  private move(name: string, places: Places): void {
    this.places.set(name, places);
    for (const [nodeName, place] of Object.entries(places)) {
      const node = this.shown.get(name)?.nodes.get(nodeName);
      node?.position.fromArray(place);
      node?.quaternion.fromArray(place, 3);
    }
  }
}
