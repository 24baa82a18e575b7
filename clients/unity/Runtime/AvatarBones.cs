using System;
using System.Collections.Generic;
using System.Linq;
using UnityEngine;
using Numerics = System.Numerics;

namespace Cospeech
{
    /// <summary>Carries rotations between a Humanoid's Transforms and the retargeter.</summary>
    sealed class AvatarBones
    {
        public readonly Rig Rig;

        readonly Transform root, hips;
        readonly Transform[] transforms; // parents first
        readonly Quaternion[] animated, written;
        readonly Numerics.Quaternion[] blended;
        Vector3 animatedHips, writtenHips;
        bool applied;

        public AvatarBones(Animator animator)
        {
            if (!animator.isHuman || !animator.hasTransformHierarchy)
                throw new ArgumentException("set the model's Rig to Humanoid, with Optimize Game Objects off");
            root = animator.transform;
            hips = animator.GetBoneTransform(HumanBodyBones.Hips);
            var names = new Dictionary<Transform, string>();
            for (var bone = HumanBodyBones.Hips; bone < HumanBodyBones.LastBone; bone++)
                if (animator.GetBoneTransform(bone)) names[animator.GetBoneTransform(bone)] = bone.ToString();
            var ordered = new List<Transform>();
            foreach (var bone in names.Keys)
            {
                int end = ordered.Count;
                for (var above = bone; above != root && !ordered.Contains(above); above = above.parent)
                    ordered.Insert(end, above);
            }
            transforms = ordered.ToArray();
            animated = new Quaternion[transforms.Length];
            written = new Quaternion[transforms.Length];
            blended = new Numerics.Quaternion[transforms.Length];

            // The avatar records the pose it was configured in; the scene may show any other.
            var recorded = (animator.avatar.humanDescription.skeleton ?? new SkeletonBone[0]).ToLookup(bone => bone.name);
            var toRoot = new Matrix4x4[transforms.Length];
            var bones = new RigBone[transforms.Length];
            for (int i = 0; i < bones.Length; i++)
            {
                var bone = transforms[i];
                var rest = recorded[bone.name].DefaultIfEmpty(
                    new SkeletonBone { position = bone.localPosition, rotation = bone.localRotation }).First();
                int parent = ordered.IndexOf(bone.parent);
                toRoot[i] = (parent < 0 ? Matrix4x4.identity : toRoot[parent])
                    * Matrix4x4.TRS(rest.position, rest.rotation, bone.localScale);
                names.TryGetValue(bone, out bones[i].HumanName);
                bones[i].Parent = parent;
                bones[i].Position = Plain(toRoot[i].MultiplyPoint3x4(Vector3.zero));
                bones[i].Rotation = Plain(toRoot[i].rotation);
            }
            Rig = new Rig(bones);
        }

        /// <summary>A point in the world, in the space of the Rig: without the avatar's place, turn and scale.</summary>
        public Numerics.Vector3 InRigSpace(Vector3 point) => Plain(root.InverseTransformPoint(point));

        /// <summary>`face` turns the jaw and eyes, unless it is null.</summary>
        public void Apply(Retargeter retargeter, StreamPose pose, float weight, bool upperBodyOnly, FaceFit face, float eyeRange)
        {
            for (int i = 0; i < transforms.Length; i++)
                blended[i] = Plain(animated[i] = transforms[i].localRotation);
            animatedHips = hips.localPosition;
            var position = InRigSpace(hips.position);
            retargeter.Apply(pose, weight, upperBodyOnly, blended, ref position);
            face?.TurnBones(blended, weight, eyeRange);
            for (int i = 0; i < transforms.Length; i++)
            {
                transforms[i].localRotation = new Quaternion(blended[i].X, blended[i].Y, blended[i].Z, blended[i].W);
                written[i] = transforms[i].localRotation;
            }
            if (!upperBodyOnly) hips.position = root.TransformPoint(position.X, position.Y, position.Z);
            writtenHips = hips.localPosition;
            applied = true;
        }

        /// <summary>Undoes Apply on bones that no animation has rewritten, where a blend would pile up.</summary>
        public void Restore()
        {
            if (!applied || !hips) return;
            for (int i = 0; i < transforms.Length; i++)
                if (transforms[i].localRotation.Equals(written[i])) transforms[i].localRotation = animated[i];
            if (hips.localPosition.Equals(writtenHips)) hips.localPosition = animatedHips;
            applied = false;
        }

        static Numerics.Vector3 Plain(Vector3 v) => new Numerics.Vector3(v.x, v.y, v.z);

        static Numerics.Quaternion Plain(Quaternion q) => new Numerics.Quaternion(q.x, q.y, q.z, q.w);
    }
}
