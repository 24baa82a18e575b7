using System;
using System.Diagnostics;
using System.Linq;
using System.Text;
using System.Threading;

namespace Cospeech
{
    /// <summary>Receives one agent's poses on its own thread, and reconnects until disposed.</summary>
    public sealed class PoseReceiver : IDisposable
    {
        const int SilenceMs = 3000, RetryMs = 250; // the skeleton comes every second

        readonly PoseBuffer buffer = new PoseBuffer();
        readonly Stopwatch clock = Stopwatch.StartNew();
        readonly CancellationTokenSource stop = new CancellationTokenSource();
        readonly Thread thread;
        volatile string status = "Connecting";
        StreamSkeleton skeleton;
        byte[] skeletonPayload = { };

        public PoseReceiver(string address, string agent)
        {
            var uri = ZmtpConnection.ParseAddress(address);
            thread = new Thread(() => Run(uri, agent)) { IsBackground = true, Name = "cospeech" };
            thread.Start();
        }

        public string Status => status;

        /// <summary>The pose to show now, or null while the stream is stale.</summary>
        public StreamPose Sample() => buffer.Sample(clock.Elapsed.TotalSeconds);

        public void Dispose()
        {
            stop.Cancel();
            thread.Join();
        }

        void Run(Uri address, string agent)
        {
            string skeletonTopic = $"skeleton/{agent}/";
            do
            {
                try
                {
                    using (var connection = new ZmtpConnection(address, "SUB", SilenceMs, stop.Token))
                    {
                        connection.Subscribe(skeletonTopic);
                        connection.Subscribe($"pose/{agent}/");
                        while (!stop.IsCancellationRequested)
                        {
                            var parts = connection.Receive();
                            Take(Encoding.UTF8.GetString(parts[0]) == skeletonTopic, parts.Last());
                        }
                    }
                }
                catch (Exception error)
                {
                    status = $"No poses for '{agent}' from {address}: {error.GetBaseException().Message}";
                }
            } while (!stop.Token.WaitHandle.WaitOne(RetryMs));
        }

        void Take(bool isSkeleton, byte[] payload)
        {
            try
            {
                if (isSkeleton && !payload.SequenceEqual(skeletonPayload))
                {
                    skeleton = StreamMessages.Skeleton(payload);
                    skeletonPayload = payload;
                }
                else if (!isSkeleton && skeleton != null)
                {
                    buffer.Add(StreamMessages.Pose(payload, skeleton), clock.Elapsed.TotalSeconds);
                    status = "Live";
                }
            }
            catch (Exception error)
            {
                status = $"Dropped a message: {error.Message}";
            }
        }
    }
}
