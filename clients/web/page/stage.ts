/** The picture: it draws the figure, and any models beside it, at each refresh of the screen. */

import type { Avatar, Connection } from "cospeech";
import { Box3, Group, NeutralToneMapping, Vector3, WebGLRenderer } from "three";
import { element } from "./dom";
import { Figure } from "./figure";
import { Framing } from "./framing";
import { litScene } from "./studio";

const SLOW_SECONDS = 1 / 22; // between two pictures
const SLOW_PICTURES = 20; // in a row, after which fewer pixels are drawn
const STALE_SECONDS = 0.02; // by which the newest pose may trail the moment to show
const LONGEST_WAIT_MILLISECONDS = 500; // If none come, the camera must still turn.
const MODEL_MARGIN = new Vector3(0.3, 0.15, 0); // metres, in which a model's parts may move

export class Stage {
  readonly canvas = element("canvas", HTMLCanvasElement);
  readonly framing = new Framing(this.canvas);
  readonly models = new Group();
  figure?: Figure;
  private readonly renderer: WebGLRenderer;
  private readonly scene = litScene();
  private readonly modelBounds = new Box3(); // in metres
  private pixelRatio = Math.min(devicePixelRatio, 2);
  private slowPictures = 0;
  private staleSince?: number;
  private drawnAt = 0; // milliseconds

  constructor(private readonly connection: Connection) {
    try {
      this.renderer = new WebGLRenderer({ canvas: this.canvas, alpha: true, antialias: true });
    } catch {
      throw new Error("This browser cannot draw in 3D. Turn on WebGL, or try another browser.");
    }
    this.renderer.toneMapping = NeutralToneMapping;
    this.scene.add(this.models);
    this.renderer.setAnimationLoop((now) => this.waitsForPoses(now) || this.draw(now));
  }

  async show(avatar: Avatar): Promise<void> {
    const figure = new Figure(avatar, this.connection);
    await this.renderer.compileAsync(figure.object, this.framing.camera, this.scene);
    this.figure?.object.removeFromParent();
    this.figure?.avatar.dispose();
    this.figure = figure;
    this.scene.add(figure.object);
    // The engine's models are in metres, and the scene is in the avatar's units.
    this.models.scale.setScalar(avatar.scale);
    this.framing.cut();
    // The first picture can take seconds. Reading a pixel waits for it, so no speech is lost in it.
    this.draw(performance.now());
    const gl = this.renderer.getContext();
    gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
  }

  /** Call it when the models change. The camera then takes them in too. */
  measureModels(): void {
    this.models.updateMatrixWorld();
    this.modelBounds.setFromObject(this.models).applyMatrix4(this.models.matrix.clone().invert());
    this.modelBounds.expandByVector(MODEL_MARGIN);
  }

  private draw(now: number): void {
    const { canvas, figure, framing, renderer } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!figure || !width || !height) return;
    const seconds = Math.max(now - this.drawnAt, 0) / 1000;
    this.drawnAt = now;
    this.keepUp(seconds);
    const [columns, rows] = [width, height].map((size) => Math.ceil(size * this.pixelRatio));
    if (columns && rows && (canvas.width !== columns || canvas.height !== rows)) {
      renderer.setSize(columns, rows, false);
    }
    const subject = figure.update(now);
    if (!this.modelBounds.isEmpty()) {
      subject.union(this.modelBounds.clone().applyMatrix4(this.models.matrix));
      subject.min.z = subject.max.z = 0;
    }
    framing.follow(subject, width / height, seconds);
    renderer.render(this.scene, framing.camera);
  }

  /**
   * While a slow picture is drawn, poses queue up unread. The next picture would show an old one
   * and trail the sound, so it lets them in first.
   */
  private waitsForPoses(now: number): boolean {
    const { poses } = this.connection;
    if ((poses.time(now) ?? 0) <= (poses.newest?.time ?? Infinity) + STALE_SECONDS) {
      this.staleSince = undefined;
      return false;
    }
    this.staleSince ??= now;
    return now - this.staleSince < LONGEST_WAIT_MILLISECONDS;
  }

  /** Smooth motion matters more than the last detail of a dense screen. */
  private keepUp(seconds: number): void {
    this.slowPictures = seconds > SLOW_SECONDS ? this.slowPictures + 1 : 0;
    if (this.slowPictures === SLOW_PICTURES) {
      this.slowPictures = 0;
      this.pixelRatio = Math.min(this.pixelRatio, Math.max(0.75 * this.pixelRatio, 1));
    }
  }
}
