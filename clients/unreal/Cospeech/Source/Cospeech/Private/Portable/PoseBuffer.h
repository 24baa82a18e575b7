// Turns frames that arrive unevenly into a pose for any instant. Times are seconds.
#pragma once

#include <deque>

#include "Messages.h"

namespace cospeech {

class PoseBuffer {
public:
    // Poses are shown this late: one frame to interpolate across, and half of one for jitter.
    static constexpr double delay = 0.05;

    void add(const Pose& pose, double now) {
        const double offset = now - pose.time;
        if (poses_.empty() || pose.skeleton != poses_.back().skeleton || pose.time <= poses_.back().time ||
            std::abs(offset - clockOffset_) > staleAfter) {
            poses_.clear();
            clockOffset_ = offset;
        }
        // The frame that arrived fastest gives the offset between the engine's clock and ours.
        // The offset may creep up, because the two clocks run at slightly different rates.
        clockOffset_ = std::fmin(clockOffset_ + driftPerFrame, offset);
        lastArrival_ = now;
        poses_.push_back(pose);
        if (poses_.size() > 16) poses_.pop_front();
    }

    // Nothing while the stream is stale.
    std::optional<Pose> sample(double now) const {
        if (poses_.empty() || now - lastArrival_ > staleAfter) return {};
        const double time = now - clockOffset_ - delay;
        std::size_t next = 0;
        while (next < poses_.size() && poses_[next].time <= time) ++next;
        if (next == 0) return poses_.front();
        if (next == poses_.size()) return poses_.back();
        const Pose &a = poses_[next - 1], &b = poses_[next];
        const double share = (time - a.time) / (b.time - a.time);
        Pose pose{a.skeleton, time, a.shift + share * (b.shift - a.shift), {}, a.face};
        for (std::size_t joint = 0; joint < a.rotations.size(); ++joint)
            pose.rotations.push_back(slerp(a.rotations[joint], b.rotations[joint], share));
        for (std::size_t shape = 0; shape < a.face.size(); ++shape)
            pose.face[shape] += static_cast<float>(share) * (b.face[shape] - a.face[shape]);
        return pose;
    }

private:
    static constexpr double staleAfter = 0.5, driftPerFrame = 0.0002;

    std::deque<Pose> poses_;
    double clockOffset_ = 0, lastArrival_ = 0;
};

}  // namespace cospeech
