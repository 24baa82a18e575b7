using System;
using UnityEngine;
using UnityEngine.Events;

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
        [Tooltip("Have the engine keep the hands out of this avatar's body")]
        public bool fitBody = true;
        [Range(0.5f, 3), Tooltip("Raise it if the hands sink into the trunk or the hips")]
        public float bodyWidth = 1;
        [Range(0.5f, 4), Tooltip("Raise it if the hands sink into the head")]
        public float headSize = 1;
        [Tooltip("Move the lips, lids, brows and eyes; turn it off to use a face system of your own")]
        public bool face = true;
        [Range(0, 1), Tooltip("Scales the turn of eye bones; lower it if the eyes leave their sockets")]
        public float eyeRange = 1;
        [Tooltip("Plays the clips given to Say; without one, they are not heard")]
        public AudioSource voice;

        [Tooltip("An utterance starts; gives its name")]
        public UnityEvent<string> onStarted = new UnityEvent<string>();
        [Tooltip("An utterance ends; gives its name, then finished, interrupted, abandoned or failed")]
        public UnityEvent<string, string> onEnded = new UnityEvent<string, string>();
        [Tooltip("A gesture reaches its stroke; gives its name")]
        public UnityEvent<string> onGesture = new UnityEvent<string>();
        [Tooltip("A word is spoken, if the engine publishes words")]
        public UnityEvent<string> onWord = new UnityEvent<string>();
        [Tooltip("A request was refused, or did not reach the engine")]
        public UnityEvent<string> onError = new UnityEvent<string>();

        AvatarBones bones;
        AvatarFace shapes;
        PoseReceiver receiver;
        Director director;
        (string, string, string) connectedTo;
        Retargeter retargeter;
        StreamPose pose;
        float fade;
        Transform lookTransform;
        Vector3? lookPoint;

        public string Status => receiver?.Status ?? "Disabled";

        /// <summary>Gestures to a clip and plays it in step, after those given before it.</summary>
        public void Say(AudioClip clip) => Say(clip, null);

        /// <summary>
        /// `text` is the clip's script, which may hold tags such as [wave], or null.
        /// Returns the utterance's name, as the events give it.
        /// </summary>
        public string Say(AudioClip clip, string text)
        {
            return Connect().Say(SamplesOf(clip), clip.channels, clip.frequency, text, () =>
            {
                if (voice) voice.PlayOneShot(clip);
            });
        }

        /// <summary>Listens to the partner's speech. Give it interleaved samples as they are captured.</summary>
        public void Hear(float[] samples, int channels, int rate) => Connect().Hear(samples, channels, rate);

        /// <summary>Listens to a clip that someone else starts to play now.</summary>
        public void Hear(AudioClip clip) => Hear(SamplesOf(clip), clip.channels, clip.frequency);

        /// <summary>Looks thoughtful until the next Say or Interrupt.</summary>
        public void Think() => Connect().Think();

        /// <summary>"standing" or "seated".</summary>
        public void Posture(string posture) => Connect().Posture(posture);

        public void Interrupt()
        {
            Silence();
            Connect().Interrupt();
        }

        public void Gesture(string gesture) => Connect().Gesture(gesture, null);

        /// <summary>Aims a gesture, such as point, at a place in the world.</summary>
        public void Gesture(string gesture, Vector3 point) =>
            Connect().Gesture(gesture, bones.Rig.GestureTarget(bones.InRigSpace(point)));

        public void Gesture(string gesture, Transform target) => Gesture(gesture, target.position);

        /// <summary>Keeps facing a place in the world, as the avatar moves and turns.</summary>
        public void LookAt(Vector3 point)
        {
            lookTransform = null;
            lookPoint = point;
        }

        /// <summary>Keeps facing a Transform, such as the camera's, until it is destroyed.</summary>
        public void LookAt(Transform target)
        {
            lookTransform = target;
            lookPoint = null;
        }

        public void LookAhead() => LookAt(null);

        static float[] SamplesOf(AudioClip clip)
        {
            var samples = new float[clip.samples * clip.channels];
            if (clip.loadType != AudioClipLoadType.DecompressOnLoad || !clip.LoadAudioData() || !clip.GetData(samples, 0))
                throw new ArgumentException($"cannot read {clip.name}; set it to Decompress On Load, not in the background");
            return samples;
        }

        // Another script's Awake or OnEnable may make a request before this component's OnEnable has run.
        // A script may also change the agent or an address later, as it must on a character that it has spawned.
        Director Connect()
        {
            if (director != null && connectedTo.Equals((poseAddress, speechAddress, agent))) return director;
            Disconnect();
            connectedTo = (poseAddress, speechAddress, agent);
            bones = new AvatarBones(GetComponent<Animator>());
            receiver = new PoseReceiver(poseAddress, agent);
            director = new Director(receiver, speechAddress, agent);
            director.Silenced += Silence;
            director.Failed += Report;
            director.Happened += Announce;
            return director;
        }

        void ConnectOrDisable()
        {
            try
            {
                Connect();
            }
            catch (ArgumentException error)
            {
                Debug.LogError($"cospeech: {error.Message}", this);
                enabled = false;
            }
        }

        void Disconnect()
        {
            director?.Dispose();
            receiver?.Dispose();
            bones?.Restore();
            shapes?.Restore();
            shapes = null;
            director = null;
            receiver = null;
            retargeter = null;
            fade = 0;
        }

        // Unity also disables and enables it around a script reload, which loses every private object.
        void OnEnable() => ConnectOrDisable();

        void OnDisable() => Disconnect();

        // A request made while the component is disabled connects it, and no OnDisable follows that.
        void OnDestroy() => Disconnect();

        void Update()
        {
            ConnectOrDisable();
            if (!enabled) return;
            var point = lookTransform ? lookTransform.position : lookPoint;
            if (point == null) director.Look(null);
            else director.Look(bones.Rig.LookTarget(bones.InRigSpace(point.Value)));
            director.Body(fitBody ? bones.Rig : null, bodyWidth, headSize);
            director.Update();
        }

        void LateUpdate()
        {
            bones.Restore();
            shapes?.Restore();
            var live = receiver.Sample();
            pose = live ?? pose;
            fade = Mathf.MoveTowards(fade, live == null ? 0 : 1, Time.unscaledDeltaTime / FadeSeconds);
            if (fade == 0) return;
            if (retargeter?.Skeleton != pose.Skeleton)
            {
                retargeter = new Retargeter(pose.Skeleton, bones.Rig);
                shapes = null;
            }
            shapes = face && pose.Skeleton.HasFace ? shapes ?? FindFace() : null;
            float blend = weight * Mathf.SmoothStep(0, 1, fade);
            shapes?.Apply(pose, blend);
            bones.Apply(retargeter, pose, blend, upperBodyOnly, shapes?.Fit, eyeRange);
        }

        AvatarFace FindFace()
        {
            var found = new AvatarFace(transform, bones.Rig, pose.Skeleton);
            if (!found.Fit.Talks)
                Debug.LogWarning($"cospeech: {name} has no mouth shapes or jaw bone by a known name, so its mouth stays still", this);
            return found;
        }

        void Silence()
        {
            if (voice) voice.Stop();
        }

        void Report(string error)
        {
            Debug.LogError($"cospeech at {speechAddress}: {error}", this);
            onError.Invoke(error);
        }

        void Announce(StreamEvent happened)
        {
            if (happened.Type == "started") onStarted.Invoke(happened.Utterance);
            if (happened.Type == "ended") onEnded.Invoke(happened.Utterance, happened.Reason);
            if (happened.Type == "gesture") onGesture.Invoke(happened.Text);
            if (happened.Type == "word") onWord.Invoke(happened.Text);
        }
    }
}
