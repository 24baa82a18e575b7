/** Files that are chosen, or dropped anywhere on the page. */

import { type Avatars, isGlb } from "./avatars";
import { block, button, input } from "./dom";
import { attempt } from "./notices";
import type { SpeechControls } from "./speech";

const MODEL_SUFFIX = /\.(vrm|glb|gltf|fbx|vroid|blend|obj|pmx|bvh)$/i;

export function acceptFiles(avatars: Avatars, speech: SpeechControls): void {
  const choose = (kind: string, open: (file: File) => Promise<void>) => {
    const chooser = input(`${kind}-file`);
    button(`choose-${kind}`).onclick = () => chooser.click();
    chooser.onchange = () => {
      const [file] = chooser.files ?? [];
      chooser.value = ""; // Otherwise the same file could not be chosen again.
      if (file) void attempt(() => open(file));
    };
  };
  choose("avatar", (file) => avatars.show(file));
  choose("sound", (file) => speech.sayFile(file));

  /** An avatar and a sound can be dropped together. */
  async function open(files: File[]): Promise<void> {
    const [models, sounds]: [File[], File[]] = [[], []];
    for (const file of files) {
      const isModel = await isGlb(file).catch(() => {
        throw new Error(`“${file.name}” cannot be read. Drop a file, and not a folder.`);
      });
      (isModel || MODEL_SUFFIX.test(file.name) ? models : sounds).push(file);
    }
    if (models.length > 1 || sounds.length > 1) {
      throw new Error("Drop one avatar and one sound file at a time.");
    }
    if (models[0]) await avatars.show(models[0]);
    if (sounds[0]) await speech.sayFile(sounds[0]);
  }

  const hasFiles = (event: DragEvent) => event.dataTransfer?.types.includes("Files");
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    block("drop").hidden = false;
  });
  addEventListener("dragleave", (event) => {
    if (!event.relatedTarget) block("drop").hidden = true;
  });
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    block("drop").hidden = true;
    void attempt(() => open([...(event.dataTransfer?.files ?? [])]));
  });
}
