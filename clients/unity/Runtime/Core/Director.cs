using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;
using System.Threading.Tasks;

namespace Cospeech
{
    /// <summary>
    /// Directs one agent from the game's thread: sends its requests, keeps its gaze on a target, and
    /// starts and stops each clip's sound. No call waits for the engine, and Update makes every callback.
    /// </summary>
    public sealed class Director : IDisposable
    {
        const double TailSeconds = 0.25; // allowed after a clip's end, for the sound card's buffers
        const double LookStepMetres = 0.01;
        const int MostChunksWaiting = 100; // of the partner's audio; more would only be stale when they arrived

        sealed class Line
        {
            public string Utterance;
            public Task<double?> Sent;
            public Action Play;
            public double Seconds;
            public double? Start;
            public bool Dropped, Playing;
        }

        // A request that is sent when its value changes, and now and then in case the engine has restarted.
        sealed class Repeated
        {
            const double ChangeSeconds = 0.1, RefreshSeconds = 1;
            Task request;
            double sentAt = double.NegativeInfinity;
            bool failing;

            public void Update(bool wanted, bool changed, Func<Task> send, List<string> errors)
            {
                if (request != null)
                {
                    if (!request.IsCompleted) return;
                    ReportOnce(request, ref failing, errors);
                    request = null;
                }
                if (!(wanted || changed) || Clock.Seconds - sentAt < (changed ? ChangeSeconds : RefreshSeconds)) return;
                request = send();
                sentAt = Clock.Seconds;
            }
        }

        /// <summary>The clip that is playing has been cut short, so its sound should stop.</summary>
        public event Action Silenced;
        public event Action<string> Failed;
        /// <summary>The engine's events. A clip that could not be sent also ends here, with the reason "failed".</summary>
        public event Action<StreamEvent> Happened;

        readonly PoseReceiver receiver;
        readonly SpeechSender sender;
        readonly List<Line> lines = new List<Line>(); // the clips that have not finished
        readonly Queue<Task> requests = new Queue<Task>(); // the other requests that await their replies
        readonly Queue<Task> chunks = new Queue<Task>(); // the partner's audio that awaits its replies
        Vector3? lookTarget, lookSent;
        (Rig Rig, float Width, float HeadSize) body, bodySent;
        readonly Repeated looks = new Repeated(), bodies = new Repeated();
        bool hearFailed, thinking, seated;

        public Director(PoseReceiver receiver, string speechAddress, string agent)
        {
            this.receiver = receiver;
            sender = new SpeechSender(speechAddress, agent);
        }

        /// <summary>
        /// Queues interleaved samples with full scale at 1, and their script or null. `play` is called
        /// when the sound should start. Returns the utterance's name.
        /// </summary>
        public string Say(float[] samples, int channels, int rate, string text, Action play)
        {
            string utterance = Guid.NewGuid().ToString("N");
            thinking = false;
            var sent = sender.Say(utterance, samples, channels, rate, text);
            lines.Add(new Line { Utterance = utterance, Sent = sent, Play = play, Seconds = (double)samples.Length / channels / rate });
            return utterance;
        }

        /// <summary>The partner's speech, as it is captured. It is dropped while the engine is not answering.</summary>
        public void Hear(float[] samples, int channels, int rate)
        {
            if (chunks.Count(chunk => !chunk.IsCompleted) < MostChunksWaiting) chunks.Enqueue(sender.Hear(samples, channels, rate));
        }

        public void Think()
        {
            thinking = true;
            requests.Enqueue(sender.Think());
        }

        public void Posture(string name)
        {
            seated |= name == "seated";
            requests.Enqueue(sender.Posture(name));
        }

        public void Gesture(string name, Vector3? target) => requests.Enqueue(sender.Gesture(name, target));

        /// <summary>It may be called every frame; Update sends it only as often as is useful.</summary>
        public void Look(Vector3? target) => lookTarget = target;

        /// <summary>Has the arms fitted to this rig, or to none. It may be called every frame, as Look may.</summary>
        public void Body(Rig rig, float width, float headSize) => body = rig == null ? default((Rig, float, float)) : (rig, width, headSize);

        public void Interrupt()
        {
            foreach (var line in lines) line.Dropped = true;
            thinking = false;
            requests.Enqueue(sender.Interrupt());
        }

        /// <summary>Call it every frame.</summary>
        public void Update()
        {
            var events = receiver.TakeEvents();
            var errors = new List<string>();
            UpdateLines(events, errors);
            UpdateLook(errors);
            bodies.Update(body.Rig != null, !body.Equals(bodySent), SendBody, errors);
            while (chunks.Count > 0 && chunks.Peek().IsCompleted) ReportOnce(chunks.Dequeue(), ref hearFailed, errors);
            while (requests.Count > 0 && requests.Peek().IsCompleted)
                if (ErrorOf(requests.Dequeue()) is string refusal) errors.Add(refusal);
            // These come last, because the game's handlers may call this director or dispose of it.
            foreach (string error in errors) Failed?.Invoke(error);
            foreach (var happened in events) Happened?.Invoke(happened);
        }

        /// <summary>Withdraws this director's speech, thought, gaze, posture and body, which would otherwise outlast it in the engine.</summary>
        public void Dispose()
        {
            if (lines.Count > 0 || thinking) sender.Interrupt();
            if (lookSent != null) sender.Look(null);
            if (seated) sender.Posture("standing");
            if (bodySent.Rig != null) sender.Body(null);
            body = bodySent = default((Rig, float, float));
            thinking = seated = false;
            lines.Clear();
            lookTarget = lookSent = null;
            sender.Dispose();
        }

        void UpdateLines(List<StreamEvent> events, List<string> errors)
        {
            double now = Clock.Seconds;
            for (int i = 0; i < lines.Count; i++)
            {
                var line = lines[i];
                foreach (var happened in events)
                {
                    if (happened.Type == "removed" && line.Sent.IsCompleted) line.Dropped = true;
                    if (happened.Utterance != line.Utterance) continue;
                    if (happened.Type == "started" && line.Start == null) line.Start = happened.ShownAt;
                    if (happened.Type == "ended" && happened.Reason != "finished") line.Dropped = true;
                }
                if (!line.Sent.IsCompleted) continue;
                string error = ErrorOf(line.Sent);
                if (error != null)
                {
                    errors.Add(error);
                    events.Add(new StreamEvent { Type = "ended", Utterance = line.Utterance, Reason = "failed", Text = "" });
                }
                else line.Start = line.Start ?? line.Sent.Result;
                // A clip whose whole time passed while the game was paused is over without being played.
                if (error != null || line.Dropped || now > line.Start + line.Seconds + TailSeconds)
                {
                    lines.RemoveAt(i--);
                    if (line.Dropped && line.Playing) Silenced?.Invoke();
                }
                else if (now >= line.Start && !line.Playing)
                {
                    line.Playing = true;
                    line.Start = now;
                    line.Play();
                }
            }
        }

        void UpdateLook(List<string> errors)
        {
            bool moved = lookTarget.HasValue != lookSent.HasValue || (lookTarget - lookSent)?.Length() > LookStepMetres;
            looks.Update(lookTarget != null, moved, () => sender.Look(lookSent = lookTarget), errors);
        }

        Task SendBody()
        {
            bodySent = body;
            return sender.Body(body.Rig?.Measures(body.Width, body.HeadSize));
        }

        // While the engine is away every repeated request fails, and one report of that is enough.
        static void ReportOnce(Task request, ref bool failing, List<string> errors)
        {
            string error = ErrorOf(request);
            if (error != null && !failing) errors.Add(error);
            failing = error != null;
        }

        static string ErrorOf(Task request) => request.Exception?.GetBaseException().Message;
    }
}
