// node build.js page [FOLDER] | package | tests

import { copyFile, cp, mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const [what, folder] = process.argv.slice(2);
const here = fileURLToPath(new URL(".", import.meta.url));
const pageFolder = folder ? resolve(folder) : join(here, "../../engine/cospeech/web/built");
process.chdir(here);

const common = { absWorkingDir: here, bundle: true, format: "esm", target: "es2022" };
const [{ text: capture }] = (
  await build({ ...common, entryPoints: ["src/capture.ts"], minify: true, write: false })
).outputFiles;
const options = {
  ...common,
  alias: { cospeech: "./src/index.ts" },
  define: { CAPTURE_SOURCE: JSON.stringify(capture) },
};

/** three.js loads these when an avatar has Draco meshes. */
const DRACO = "node_modules/three/examples/jsm/libs/draco/gltf";
const DRACO_FILES = ["draco_wasm_wrapper.js", "draco_decoder.wasm"];

async function emptied(path) {
  await rm(path, { recursive: true, force: true });
  await mkdir(path, { recursive: true });
  return path;
}

async function buildPage() {
  const { metafile, outputFiles } = await build({
    ...options,
    entryPoints: ["page/main.ts", "page/style.css"],
    external: ["*.svg"],
    outdir: pageFolder,
    minify: true,
    metafile: true,
    write: false, // A build that fails leaves the last page in place.
  });
  await emptied(pageFolder);
  for (const { path, contents } of outputFiles) await writeFile(path, contents);
  await writeFile(join(pageFolder, "capture.js"), capture);
  for (const name of await readdir("page")) {
    if (/\.(html|svg)$/.test(name)) await copyFile(join("page", name), join(pageFolder, name));
  }
  for (const name of DRACO_FILES) await cp(join(DRACO, name), join(pageFolder, "draco", name));
  await writeFile(join(pageFolder, "licences.txt"), await licences(Object.keys(metafile.inputs)));
}

/** The licence of each package that the bundle took a file from. */
async function licences(inputs) {
  const names = inputs.map((path) => path.match(/.*node_modules\/((@[^/]+\/)?[^/]+)/)?.[1]);
  const texts = [];
  for (const name of new Set(names.filter(Boolean).sort())) {
    const root = join("node_modules", name);
    const file = (await readdir(root)).find((each) => /^licen[cs]e/i.test(each));
    if (!file) throw new Error(`${name} has no licence file, so it cannot be bundled`);
    const { version } = JSON.parse(await readFile(join(root, "package.json"), "utf8"));
    texts.push(`${name} ${version}\n\n${await readFile(join(root, file), "utf8")}`);
  }
  texts.push(await readFile("decoder-licences.txt", "utf8"));
  return texts.join(`\n${"=".repeat(80)}\n\n`);
}

async function buildPackage() {
  const outdir = await emptied("dist");
  await build({ ...options, entryPoints: ["src/index.ts"], packages: "external", outdir });
  await writeFile(join(outdir, "capture.js"), capture);
  await copyFile("../../LICENSE", join(outdir, "LICENSE"));
}

async function buildTests() {
  const outdir = await emptied("build");
  const entryPoints = ["test/*.test.ts", "test/*.driver.ts"];
  await build({ ...options, entryPoints, platform: "node", packages: "external", outdir });
}

await { page: buildPage, package: buildPackage, tests: buildTests }[what]();
