// A character's bones, matched to the stream's joints. Names are compared without regard to case.
#pragma once

#include <vector>

#include "BoneMap.h"
#include "Geometry.h"
#include "MessagePack.h"

namespace cospeech {

// A bone in the reference pose, in component space.
struct RigBone {
    std::string name;
    int parent = -1;  // an earlier bone
    Vec position;
    Quat rotation;
};

class Rig {
public:
    // `overrides` replace entries of the mannequin's bone map.
    Rig(std::vector<RigBone> bones, const BoneMap& overrides);

    static std::vector<std::string> requiredJoints();
    // A joint's name as the protocol spells it. An unknown name comes back unchanged.
    static std::string spelling(const std::string& joint);

    const std::string& error() const { return error_; }  // empty, unless required bones are missing
    const std::vector<RigBone>& bones() const { return bones_; }
    int find(const std::string& joint) const;  // the joint's bone, or -1

    // These are in component space, and need a rig without an error.
    Vec position(const std::string& joint) const { return bones_[find(joint)].position; }
    Vec up() const { return nearestAxis(position("head") - position("hips")); }
    Vec left() const { return nearestAxis(position("leftUpperArm") - position("rightUpperArm")); }

    // These turn a point in component space into a request's target, in the humanoid's axes and metres.
    // The point lies in the same direction from the head, or from between the shoulders, on both
    // bodies, so the aim is true whatever the rig's proportions.
    Vec lookTarget(Vec point) const;
    Vec gestureTarget(Vec point) const;
    Packer measures(double width, double headSize) const;  // for a `body` request

private:
    Vec inHumanoidAxes(Vec v) const { return {dot(v, left()), dot(v, up()), dot(v, cross(up(), left()))}; }
    Vec toHumanoid(Vec point, Vec origin, Vec humanoidOrigin) const;

    std::vector<RigBone> bones_;
    std::map<std::string, int, IgnoringCase> boneOfJoint_;
    std::string error_;
};

}  // namespace cospeech
