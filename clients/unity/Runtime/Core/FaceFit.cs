using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;

namespace Cospeech
{
    /// <summary>Applies the engine's face rules to one avatar: which of its shapes and bones move, and how far.</summary>
    public sealed class FaceFit
    {
        public struct Target
        {
            public int Mesh, Shape;
            internal int Control;
        }

        public readonly List<Target> Targets = new List<Target>();
        /// <summary>Whether there is any way to show the mouth.</summary>
        public readonly bool Talks;

        readonly FaceRules rules;
        readonly Rig rig;
        readonly Dictionary<int, Dictionary<int, Vector2>> turns = new Dictionary<int, Dictionary<int, Vector2>>(); // by bone
        readonly float[] values;

        /// <summary>
        /// The skeleton must have a face. `meshes` holds the names of each mesh's shapes. `moves` says if a
        /// mesh's shape does anything, since some avatars fill up ARKit's set with empty shapes.
        /// </summary>
        public FaceFit(StreamSkeleton skeleton, Rig rig, string[][] meshes, Func<int, int, bool> moves)
        {
            rules = skeleton.FaceRules;
            this.rig = rig;
            values = new float[rules.Controls.Count];
            var matches = meshes.Select(rules.Match).ToArray();
            Func<string, bool> present = need => rig.Find(need) >= 0
                || matches.Where((found, mesh) => found.ContainsKey(need) && moves(mesh, found[need])).Any();
            foreach (var part in rules.Parts)
            {
                var best = part.FirstOrDefault(way => way.Needs.All(present));
                if (best == null) continue;
                Talks |= part == rules.Parts[0];
                foreach (var bone in best.Bones) turns[rig.Find(bone.Key)] = bone.Value;
                for (int mesh = 0; mesh < matches.Length; mesh++)
                {
                    var found = matches[mesh];
                    var chosen = best;
                    // A beard or teeth with none of the face's shapes may follow it with simpler ones.
                    if (best.Bones.Count == 0 && !best.Shapes.Any(found.ContainsKey))
                        chosen = part.FirstOrDefault(way => way.Needs.All(found.ContainsKey) && way.Needs.All(present)) ?? best;
                    foreach (string control in chosen.Shapes.Where(found.ContainsKey))
                        Targets.Add(new Target { Mesh = mesh, Shape = found[control], Control = rules.Controls.IndexOf(control) });
                }
            }
        }

        /// <summary>Sets the face that Weight and TurnBones show.</summary>
        public void Show(StreamPose pose) => rules.Evaluate(pose.Face, values);

        /// <summary>A shape's weight, from its own towards the `full` weight of its last frame, which is often 100.</summary>
        public float Weight(Target target, float own, float full, float blend) => own + (full - own) * values[target.Control] * blend;

        /// <summary>Blends the jaw and eyes into each bone's local rotation. `eyeRange` scales the eyes' turn.</summary>
        public void TurnBones(Quaternion[] locals, float blend, float eyeRange)
        {
            var forward = Vector3.Cross(rig.Up, rig.Left);
            foreach (var turn in turns)
            {
                var bone = rig.Bones[turn.Key];
                var radians = Vector2.Zero;
                foreach (var term in turn.Value) radians += term.Value * values[term.Key] * (float)(Math.PI / 180);
                if (bone.HumanName != "Jaw") radians *= eyeRange;
                var turned = Quaternion.CreateFromAxisAngle(Vector3.Cross(forward, rig.Left), radians.X)
                    * Quaternion.CreateFromAxisAngle(Vector3.Cross(rig.Up, forward), radians.Y) * bone.Rotation;
                locals[turn.Key] = Quaternion.Slerp(locals[turn.Key], Quaternion.Inverse(rig.Bones[bone.Parent].Rotation) * turned, blend);
            }
        }
    }
}
