// Puts the stream's poses on a rig of any rest pose, facing, bone axes and proportions.
#pragma once

#include "Messages.h"
#include "Rig.h"

namespace cospeech {

class Retargeter {
public:
    // The skeleton's joints may be spelled in any case.
    Retargeter(const Skeleton& skeleton, const Rig& rig);

    // Empty, unless the rig or the skeleton is refused. Nothing else may be called then.
    const std::string& error() const { return error_; }

    // Each driven bone and its local rotation.
    std::vector<std::pair<int, Quat>> rotations(const Pose& pose) const;
    int hipsBone() const { return boneOf("hips"); }
    Vec hipsPosition(const Pose& pose) const;  // in component space

private:
    int jointOf(const std::string& joint) const;
    int boneOf(const std::string& joint) const;  // or -1
    // The vector between two joints at rest, in component space: on the rig, and on the stream's humanoid.
    Vec theirs(const std::string& from, const std::string& to) const;
    Vec ours(const std::string& from, const std::string& to) const;
    Quat turnToTPose(int joint, Quat inherited) const;

    Skeleton skeleton_;
    Rig rig_;
    std::string error_;
    std::vector<int> bones_;  // for each joint
    std::vector<Vec> tPose_;
    std::vector<Quat> inTPose_;
    Quat facing_;  // from the stream's axes to the rig's; most meshes face +Y
    double scale_ = 1;
};

}  // namespace cospeech
