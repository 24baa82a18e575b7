using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using System.Threading;

namespace Cospeech
{
    /// <summary>Receives one agent's poses and events on its own thread, and reconnects until disposed.</summary>
    public sealed class PoseReceiver : IDisposable
    {
        const int PingMs = 1000, SilenceMs = 3000, RetryMs = 250;
        const int MostEvents = 1000; // kept for a game that is paused

        readonly PoseBuffer buffer = new PoseBuffer();
        readonly Queue<StreamEvent> events = new Queue<StreamEvent>();
        readonly string agent;
        readonly CancellationTokenSource stop = new CancellationTokenSource();
        readonly Thread thread;
        volatile string problem = "Connecting"; // null if there is none
        StreamSkeleton skeleton;
        byte[] skeletonPayload = { };

        public PoseReceiver(string address, string agent)
        {
            var uri = ZmtpConnection.ParseAddress(address);
            this.agent = agent;
            thread = new Thread(() => Run(uri)) { IsBackground = true, Name = "cospeech" };
            thread.Start();
        }

        public string Status => problem ?? (Sample() == null ? $"Connected, but '{agent}' has no poses" : "Live");

        /// <summary>The pose to show now, or null while the stream is stale.</summary>
        public StreamPose Sample() => buffer.Sample(Clock.Seconds);

        /// <summary>Each event once, when the pose that it belongs to is shown.</summary>
        public List<StreamEvent> TakeEvents()
        {
            var due = new List<StreamEvent>();
            lock (events)
                while (events.Count > 0 && events.Peek().ShownAt <= Clock.Seconds) due.Add(events.Dequeue());
            return due;
        }

        public void Dispose()
        {
            stop.Cancel();
            thread.Join();
        }

        void Run(Uri address)
        {
            do
            {
                try
                {
                    using (var connection = new ZmtpConnection(address, "SUB", SilenceMs, stop.Token))
                    {
                        foreach (string kind in new[] { "event", "skeleton", "pose" }) connection.Subscribe($"{kind}/{agent}/");
                        problem = null;
                        // The stream is silent until the agent exists. To reconnect then could lose its
                        // first events, so we keep asking whether the engine is still there.
                        using (new Timer(_ => connection.Ping(), null, PingMs, PingMs))
                            while (!stop.IsCancellationRequested)
                            {
                                var parts = connection.Receive();
                                Take(Encoding.UTF8.GetString(parts[0]).Split('/')[0], parts.Last());
                            }
                    }
                }
                catch (Exception error)
                {
                    problem = $"No poses for '{agent}' from {address}: {error.GetBaseException().Message}";
                }
            } while (!stop.Token.WaitHandle.WaitOne(RetryMs));
        }

        void Take(string kind, byte[] payload)
        {
            try
            {
                if (kind == "skeleton" && !payload.SequenceEqual(skeletonPayload))
                {
                    skeleton = StreamMessages.Skeleton(payload);
                    skeletonPayload = payload;
                }
                else if (kind == "pose" && skeleton != null)
                {
                    buffer.Add(StreamMessages.Pose(payload, skeleton), Clock.Seconds);
                    problem = null;
                }
                else if (kind == "event")
                {
                    var happened = StreamMessages.Event(payload);
                    happened.ShownAt = Clock.Seconds + PoseBuffer.Delay;
                    lock (events)
                    {
                        events.Enqueue(happened);
                        if (events.Count > MostEvents) events.Dequeue();
                    }
                }
            }
            catch (Exception error)
            {
                problem = $"Dropped a message: {error.Message}";
            }
        }
    }
}
