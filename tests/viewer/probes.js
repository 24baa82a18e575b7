// Watches what the page gives to the sound card and to WebGL. It knows none of the page's code.
const probes = { pictureGap: 3000, faces: [] };
globalThis.probes = probes;

// Drawing in software is slow, so a picture is drawn only now and then, or when a test asks.
let drawNow = () => {};
globalThis.requestAnimationFrame = (draw) => {
  const timer = setTimeout(() => drawNow(), probes.pictureGap);
  drawNow = () => {
    clearTimeout(timer);
    drawNow = () => {};
    draw(performance.now());
  };
};
const { clear } = WebGL2RenderingContext.prototype;
let cleared = false;
WebGL2RenderingContext.prototype.clear = function (mask) {
  cleared = true;
  return clear.call(this, mask);
};
/** The page may pass over a few chances to draw. If it has nothing to draw, the picture is empty. */
probes.picture = async () => {
  for (let chance = 0; chance < 30; chance++) {
    cleared = false;
    drawNow();
    if (cleared) break;
    await new Promise((resolve) => setTimeout(resolve, 30));
  }
  return document.querySelector("canvas").toDataURL();
};

const { uniform1fv } = WebGL2RenderingContext.prototype;
WebGL2RenderingContext.prototype.uniform1fv = function (place, values) {
  // The morph weights of the mannequin's face are the only long list of floats.
  if (values.length > 30) probes.faces.push([performance.now() / 1000, ...values]);
  if (probes.faces.length > 2000) probes.faces.shift();
  return uniform1fv.call(this, place, values);
};

const { connect } = AudioNode.prototype;
let tap;
AudioNode.prototype.connect = function (to, ...rest) {
  if (to instanceof AudioDestinationNode) {
    tap = connect.call(this, new AnalyserNode(to.context, { fftSize: 32768 }));
  }
  return connect.call(this, to, ...rest);
};
/** The latest samples, and the moment at which the last of them leaves the loudspeaker. */
probes.sound = () => {
  const { context } = tap;
  const samples = new Float32Array(tap.fftSize);
  let end;
  do {
    end = context.currentTime;
    tap.getFloatTimeDomainData(samples);
  } while (end !== context.currentTime);
  const { contextTime, performanceTime } = context.getOutputTimestamp();
  const bytes = new Uint8Array(samples.buffer);
  let text = "";
  for (let at = 0; at < bytes.length; at += 4096) {
    text += String.fromCharCode.apply(null, bytes.subarray(at, at + 4096));
  }
  const heardAt = performanceTime / 1000 + end - contextTime;
  return { samples: btoa(text), rate: context.sampleRate, heardAt };
};

probes.captions = [];
addEventListener("DOMContentLoaded", () => {
  const caption = document.getElementById("caption");
  const note = () => probes.captions.push(caption.textContent.trim());
  if (caption) new MutationObserver(note).observe(caption, { childList: true });
});

probes.microphones = [];
const { getUserMedia } = MediaDevices.prototype;
MediaDevices.prototype.getUserMedia = async function (wanted) {
  const stream = await getUserMedia.call(this, wanted);
  probes.microphones.push(...stream.getTracks());
  return stream;
};
