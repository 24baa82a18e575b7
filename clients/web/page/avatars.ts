/** The mannequin, and the user's own VRM and GLB files. */

import { Avatar, type Connection, Refused } from "cospeech";
import type { Clips } from "./clips";
import { block, select, whileBusy } from "./dom";
import { withDraco } from "./loaders";
import { attempt, sentence } from "./notices";
import type { Stage } from "./stage";

const LARGEST_MB = 250;
const HINT = block("avatar-help").textContent;

export class Avatars {
  private readonly list = select("avatar");
  private file?: File; // the user's latest, which stays in the list
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly connection: Connection,
    private readonly stage: Stage,
    private readonly clips: Clips,
  ) {
    this.list.onchange = () =>
      attempt(() => this.show(this.list.value === "file" ? this.file : undefined));
  }

  /** With no file, the mannequin. If a file is bad, the present avatar stays. */
  show(file?: File): Promise<void> {
    // One at a time, so that the engine's measures are those of the avatar that is shown last.
    const shown = this.turn.then(() => whileBusy(this.list, this.load(file)));
    this.turn = shown.catch(() => {});
    return shown;
  }

  private async load(file?: File): Promise<void> {
    const help = block("avatar-help");
    const earlierHelp = help.textContent;
    try {
      if (file) help.textContent = `Opening ${file.name}…`;
      const { avatar, kept } = file ? await this.loadFile(file) : await this.loadMannequin();
      await this.stage.show(avatar);
      this.clips.avatar = kept;
      help.textContent = warningsOf(avatar).map(sentence).join(" ") || HINT;
      if (kept) {
        this.file = kept;
        this.list.options[1] = new Option(kept.name, "file");
      }
    } catch (problem) {
      help.textContent = earlierHelp;
      throw problem;
    } finally {
      this.list.value = this.clips.avatar ? "file" : "mannequin";
    }
  }

  private async loadMannequin(): Promise<{ avatar: Avatar; kept?: File }> {
    const response = await this.connection.fetch("mannequin.glb");
    if (!response.ok) throw new Error(await response.text());
    // It is the engine's own figure, and opening the page must not undo another client's fit.
    return { avatar: await Avatar.load(this.connection, await response.blob(), { fit: false }) };
  }

  private async loadFile(file: File): Promise<{ avatar: Avatar; kept: File }> {
    if (file.size > LARGEST_MB * 1e6) {
      throw new Error(`“${file.name}” is over ${LARGEST_MB} MB. Export it with smaller textures.`);
    }
    if (!(await isGlb(file))) {
      throw new Error(
        `“${file.name}” is not a VRM or GLB file. Export the avatar as VRM, or as binary glTF.`,
      );
    }
    // The page keeps a copy, because a browser will not read a file again once it has changed.
    const kept = new File([await file.arrayBuffer()], file.name);
    const options = { configure: withDraco };
    const avatar = await Avatar.load(this.connection, kept, options).catch((problem: Error) => {
      throw new Error(`“${file.name}” cannot be used. ${explain(problem)}`);
    });
    return { avatar, kept };
  }
}

function warningsOf({ warnings: all, gltf }: Avatar): string[] {
  // The page takes no bone map, so that cure is left out.
  const warnings = all.map((warning) => warning.replace(/;[^;]*\(--bone-map\)/, ""));
  const images: { uri?: string }[] = gltf.parser.json.images ?? [];
  const apart = images.some(({ uri }) => uri && !uri.startsWith("data:"));
  return apart
    ? [...warnings, "Its textures are in other files, so they are not shown."]
    : warnings;
}

/** The engine's messages are meant for users, and those of three.js are not. */
function explain(problem: Error): string {
  if (problem instanceof Refused || problem.message.includes("Export it")) {
    return sentence(problem.message);
  }
  if (problem.message.includes("KTX2"))
    return "Export it with PNG, JPEG or WebP textures, not KTX2.";
  return "It is damaged or cut short. Download or export it again.";
}

/** By its content, since a download often has no suffix, or a wrong one. */
export async function isGlb(file: File): Promise<boolean> {
  return (await file.slice(0, 4).text()) === "glTF";
}
