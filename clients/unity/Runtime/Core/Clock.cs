using System.Diagnostics;

namespace Cospeech
{
    /// <summary>The clock of every local time in this package. It never jumps, and any thread may read it.</summary>
    public static class Clock
    {
        public static double Seconds => (double)Stopwatch.GetTimestamp() / Stopwatch.Frequency;
    }
}
