// Puts the stream's poses on a rig of any rest pose, facing, bone axes and proportions.
#pragma once

#include "BoneMap.h"
#include "Messages.h"

namespace cospeech {

// A bone in the reference pose, in component space.
struct RigBone {
    std::string name;
    int parent = -1;  // an earlier bone
    Vec position;
    Quat rotation;
};

class Retargeter {
public:
    // `overrides` replace entries of the mannequin's bone map.
    Retargeter(const Skeleton& skeleton, const std::vector<RigBone>& rig, const BoneMap& overrides);

    // Empty, unless the rig is refused. Nothing else may be called then.
    const std::string& error() const { return error_; }

    // Each driven bone and its local rotation.
    std::vector<std::pair<int, Quat>> rotations(const Pose& pose) const;
    int hipsBone() const { return boneOf("hips"); }
    Vec hipsPosition(const Pose& pose) const;  // in component space

private:
    int jointOf(const std::string& joint) const;
    int boneOf(const std::string& joint) const;  // or -1
    Vec theirs(const std::string& from, const std::string& to) const;
    Vec ours(const std::string& from, const std::string& to) const;
    Quat turnToTPose(int joint, Quat inherited) const;

    Skeleton skeleton_;
    std::vector<RigBone> rig_;
    std::string error_;
    std::vector<int> bones_;  // for each joint
    std::vector<Vec> tPose_;
    std::vector<Quat> inTPose_;
    Quat facing_;  // from the stream's axes to the rig's; most meshes face +Y
    double scale_ = 1;
};

}  // namespace cospeech
