import assert from "node:assert/strict";
import { test } from "node:test";
import { RATE, studio } from "./studio.js";

/** Each sample holds its own time in the utterance, in thousands of seconds. */
function ramp(from: number, to: number) {
  const length = Math.round((to - from) * RATE);
  return {
    samples: Float32Array.from({ length }, (_, at) => (from + at / RATE) / 1000),
    rate: RATE,
  };
}

type Moment = { heard: number[]; seen: number };
const audible = (moments: Moment[]) => moments.filter(({ heard }) => heard.length);

/** The largest gap between what is heard and what is seen, for an utterance that starts at `time`. */
function worstGap(moments: Moment[], time = 0): number {
  const gaps = moments.flatMap(({ heard, seen }) => heard.map((at) => 1000 * at + time - seen));
  assert.ok(gaps.length, "nothing was heard");
  return Math.max(...gaps.map(Math.abs));
}

for (const outputLatency of [0, 0.04, 0.3]) {
  test(`sound is whole and in step through an output that takes ${outputLatency} s`, async (t) => {
    const { engine, speaker, pass } = studio(t, { outputLatency });
    const speech = await speaker.say(ramp(0, 2));
    assert.equal(speech.position(), undefined);
    const moments = pass(1);
    assert.ok(Math.abs((speech.position() ?? 0) - 1000 * (moments.at(-1)?.heard[0] ?? 0)) < 0.001);
    moments.push(...pass(1));
    engine.announce({ type: "ended", utterance: speech.name, reason: "finished" });
    moments.push(...pass(1));
    assert.ok(worstGap(moments, engine.said[0]?.time) < 0.02);
    assert.equal(audible(moments).length, 200);
    assert.equal(await speech.ended, "finished");
  });
}

test("a sound card that drifts stays in step through a long utterance", async (t) => {
  const { engine, speaker, pass } = studio(t, { speed: 1.002 });
  await speaker.say(ramp(0, 100));
  assert.deepEqual(
    engine.said.map(({ more }) => more),
    [true, true, true, false],
  );
  assert.ok(worstGap(pass(100), engine.said[3]?.time) < 0.05); // Left alone, it would be 0.2.
});

test("sound gets back in step when headphones with more latency are put on", async (t) => {
  const { card, engine, speaker, pass } = studio(t);
  await speaker.say(ramp(0, 10));
  pass(1);
  card.outputLatency = 0.2;
  pass(1.5);
  assert.ok(worstGap(pass(2), engine.said[0]?.time) < 0.02);
});

test("sound that the browser held back joins in step", async (t) => {
  const { card, engine, speaker, pass } = studio(t, { state: "suspended" });
  const speech = await speaker.say(ramp(0, 5));
  assert.ok(speaker.blocked && !audible(pass(2)).length);
  assert.ok(Math.abs((speech.position() ?? 0) - 2) < 0.1); // Captions go on meanwhile.
  card.state = "running";
  card.dispatchEvent(new Event("statechange"));
  assert.ok(worstGap(pass(2), engine.said[0]?.time) < 0.02);
});

test("chunks join without a gap, and one that is late waits for its poses", async (t) => {
  const { card, engine, speaker, pass } = studio(t);
  const utterance = speaker.utterance();
  void utterance.push(ramp(0, 0), { text: "One" });
  void utterance.push(ramp(0, 0.333), { text: "two" });
  await utterance.push(ramp(0.333, 0.7));
  pass(0.3);
  await utterance.push(ramp(0.7, 1));
  assert.ok(worstGap(pass(2), engine.said[0]?.time) < 0.02);
  const gaps = card.sources.slice(1).map(({ from }, at) => from - (card.sources[at]?.to ?? 0));
  assert.ok(gaps.length === 2 && gaps.every((gap) => Math.abs(gap) < 1e-9));
  await utterance.push(ramp(0, 1));
  await utterance.end();
  assert.ok(worstGap(pass(2), engine.said[3]?.time) < 0.02);
  assert.deepEqual(
    engine.said.map(({ index }) => index),
    [0, 1, 2, 3, 4],
  );
  assert.equal(engine.said[0]?.text, "One two");
});

test("an utterance with no time yet plays on its started event", async (t) => {
  const { engine, speaker, pass } = studio(t);
  engine.holdsBack = true;
  const utterance = speaker.utterance();
  await utterance.push(ramp(0, 0.5));
  await utterance.push(ramp(0.5, 1));
  assert.ok(!audible(pass(2)).length);
  const time = engine.frame / 30;
  engine.announce({ type: "started", utterance: utterance.name });
  const moments = pass(2);
  assert.ok(worstGap(moments, time) < 0.02 && audible(moments).length === 100);
});

test("an interrupt, by anyone, or a lost engine stops the sound and what was still to send", async (t) => {
  const { engine, speaker, pass } = studio(t);
  for (const [stop, ending] of [
    [() => speaker.interrupt(), "interrupted"],
    [
      (utterance) => engine.announce({ type: "ended", utterance, reason: "interrupted" }),
      "interrupted",
    ],
    [() => engine.go(), "abandoned"],
  ] as [(name: string) => unknown, string][]) {
    const utterance = speaker.utterance();
    await utterance.push(ramp(0, 1));
    assert.ok(audible(pass(0.5)).length);
    const sent = engine.said.length;
    const late = utterance.push(ramp(1, 2));
    stop(utterance.name);
    await late;
    assert.ok(audible(pass(1)).length <= 5); // what had already gone to the loudspeaker
    assert.deepEqual([await utterance.ended, engine.said.length], [ending, sent]);
  }
});

test("after a stall, speech is in step with the motion that skipped ahead", async (t) => {
  const { engine, speaker, pass } = studio(t);
  await speaker.say(ramp(0, 10));
  pass(1);
  pass(2, false);
  engine.start += 2000;
  engine.announce({ type: "stalled", seconds: 2 });
  pass(0.3);
  assert.ok(worstGap(pass(2), (engine.said[0]?.time ?? 0) - 2) < 0.02);
});

test("sound that the engine has from elsewhere joins at its place, and ends by itself", async (t) => {
  const { speaker, pass } = studio(t);
  const speech = await speaker.play(ramp(0, 3), 0.5);
  assert.ok(worstGap(pass(3), 0.5) < 0.02);
  assert.equal(await speech.ended, "finished");
});
