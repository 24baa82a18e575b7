using System.Linq;
using UnityEngine;

namespace Cospeech
{
    /// <summary>Carries the face to the blend shapes of an avatar's skinned meshes.</summary>
    sealed class AvatarFace
    {
        public readonly FaceFit Fit;

        readonly SkinnedMeshRenderer[] renderers;
        readonly float[] full, animated, written; // a weight for each of the fit's targets
        bool applied;

        public AvatarFace(Transform root, Rig rig, StreamSkeleton skeleton)
        {
            renderers = root.GetComponentsInChildren<SkinnedMeshRenderer>(true).Where(renderer => renderer.sharedMesh).ToArray();
            var meshes = renderers.Select(renderer => renderer.sharedMesh).ToArray();
            var names = meshes.Select(mesh => Enumerable.Range(0, mesh.blendShapeCount).Select(mesh.GetBlendShapeName).ToArray());
            Fit = new FaceFit(skeleton, rig, names.ToArray(), (mesh, shape) => Moves(meshes[mesh], shape));
            full = Fit.Targets.Select(target => meshes[target.Mesh].GetBlendShapeFrameWeight(
                target.Shape, LastFrame(meshes[target.Mesh], target.Shape))).ToArray();
            animated = new float[full.Length];
            written = new float[full.Length];
        }

        public void Apply(StreamPose pose, float weight)
        {
            Fit.Show(pose);
            for (int i = 0; i < full.Length; i++)
            {
                var target = Fit.Targets[i];
                var renderer = renderers[target.Mesh];
                if (!renderer) continue;
                animated[i] = renderer.GetBlendShapeWeight(target.Shape);
                renderer.SetBlendShapeWeight(target.Shape, Fit.Weight(target, animated[i], full[i], weight));
                written[i] = renderer.GetBlendShapeWeight(target.Shape);
            }
            applied = true;
        }

        /// <summary>Undoes Apply on shapes that no animation has rewritten, where a blend would pile up.</summary>
        public void Restore()
        {
            for (int i = 0; applied && i < full.Length; i++)
            {
                var target = Fit.Targets[i];
                var renderer = renderers[target.Mesh];
                if (renderer && renderer.GetBlendShapeWeight(target.Shape) == written[i])
                    renderer.SetBlendShapeWeight(target.Shape, animated[i]);
            }
            applied = false;
        }

        static int LastFrame(Mesh mesh, int shape) => mesh.GetBlendShapeFrameCount(shape) - 1;

        static bool Moves(Mesh mesh, int shape)
        {
            if (!mesh.isReadable) return true;
            var offsets = new Vector3[mesh.vertexCount];
            mesh.GetBlendShapeFrameVertices(shape, LastFrame(mesh, shape), offsets, null, null);
            return offsets.Any(offset => offset.sqrMagnitude > 0);
        }
    }
}
