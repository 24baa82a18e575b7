using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;
using UnityEngine;

namespace Cospeech
{
    /// <summary>Drives the Humanoid avatar that it is on from a cospeech engine.</summary>
    [AddComponentMenu("Animation/Cospeech Avatar"), DisallowMultipleComponent, RequireComponent(typeof(Animator))]
    public sealed class CospeechAvatar : MonoBehaviour
    {
        const float FadeSeconds = 0.3f;

        public string poseAddress = "tcp://127.0.0.1:5556";
        public string speechAddress = "tcp://127.0.0.1:5557";
        public string agent = "default";
        [Range(0, 1), Tooltip("0 is the Animator's pose, 1 the engine's")]
        public float weight = 1;
        [Tooltip("Leave the hips and legs to the Animator")]
        public bool upperBodyOnly;
        [Tooltip("Plays the clips given to Say; without one, they are not heard")]
        public AudioSource voice;

        readonly Queue<(AudioClip clip, Task<DateTime> start)> speech = new Queue<(AudioClip, Task<DateTime>)>();
        AvatarBones bones;
        PoseReceiver receiver;
        SpeechSender sender;
        Retargeter retargeter;
        StreamPose pose;
        float fade;

        public string Status => receiver?.Status ?? "Disabled";

        /// <summary>Gestures to a clip, after those given before it.</summary>
        public void Say(AudioClip clip)
        {
            var samples = new float[clip.samples * clip.channels];
            if (clip.loadType != AudioClipLoadType.DecompressOnLoad || !clip.LoadAudioData() || !clip.GetData(samples, 0))
                throw new ArgumentException($"cannot read {clip.name}; set it to Decompress On Load, not in the background");
            speech.Enqueue((clip, Sender.Say(samples, clip.channels, clip.frequency)));
        }

        public void Interrupt()
        {
            speech.Clear();
            if (voice) voice.Stop();
            Sender.Interrupt();
        }

        SpeechSender Sender => sender ?? (sender = new SpeechSender(speechAddress, agent));

        // Unity also disables and enables it around a script reload, which loses every private object.
        void OnEnable()
        {
            try
            {
                bones = new AvatarBones(GetComponent<Animator>());
                receiver = new PoseReceiver(poseAddress, agent);
            }
            catch (ArgumentException error)
            {
                Debug.LogError($"cospeech: {error.Message}", this);
                enabled = false;
            }
        }

        void OnDisable()
        {
            receiver?.Dispose();
            sender?.Dispose();
            bones?.Restore();
            speech.Clear();
            receiver = null;
            sender = null;
            retargeter = null;
            fade = 0;
        }

        void Update()
        {
            if (!speech.Any()) return;
            var next = speech.Peek();
            if (!next.start.IsCompleted || (!next.start.IsFaulted && DateTime.UtcNow < next.start.Result)) return;
            speech.Dequeue();
            if (next.start.IsFaulted)
                Debug.LogError($"cospeech at {speechAddress}: {next.start.Exception.GetBaseException().Message}", this);
            else if (voice)
                voice.PlayOneShot(next.clip);
        }

        void LateUpdate()
        {
            bones.Restore();
            var live = receiver.Sample();
            pose = live ?? pose;
            fade = Mathf.MoveTowards(fade, live == null ? 0 : 1, Time.unscaledDeltaTime / FadeSeconds);
            if (fade == 0) return;
            if (retargeter?.Skeleton != pose.Skeleton) retargeter = new Retargeter(pose.Skeleton, bones.Rig);
            bones.Apply(retargeter, pose, weight * Mathf.SmoothStep(0, 1, fade), upperBodyOnly);
        }
    }
}
