#include "Rig.h"

namespace cospeech {
namespace {

// The stream's humanoid, in its own axes and metres. A target may be needed before any skeleton has arrived.
constexpr Vec humanoidHead{0, 1.587, 0.008}, humanoidShoulders{0, 1.428, -0.026};
constexpr double humanoidAnkleHeight = 0.102;

}  // namespace

Rig::Rig(std::vector<RigBone> bones, const BoneMap& overrides) : bones_(std::move(bones)) {
    std::map<std::string, int, IgnoringCase> boneNamed;
    for (int bone = 0; bone < static_cast<int>(bones_.size()); ++bone) boneNamed.emplace(bones_[bone].name, bone);
    BoneMap names = mannequinBones(boneNamed.count("spine_05") > 0);
    for (const auto& [joint, bone] : overrides) names[joint] = bone;
    for (const auto& [joint, bone] : names)
        if (boneNamed.count(bone) > 0) boneOfJoint_[joint] = boneNamed[bone];
    for (const std::string& joint : requiredJoints())
        if (find(joint) < 0) error_ += (error_.empty() ? "the rig lacks these bones: " : ", ") + names[joint] + " (" + joint + ")";
    if (!error_.empty()) error_ += "; name them in the retarget asset's Bone Overrides";
}

std::vector<std::string> Rig::requiredJoints() {
    std::vector<std::string> joints{"hips", "head"};
    for (const char* side : {"left", "right"})
        for (const char* limb : {"UpperArm", "LowerArm", "Hand", "UpperLeg", "LowerLeg", "Foot"})
            joints.push_back(std::string(side) + limb);
    return joints;
}

std::string Rig::spelling(const std::string& joint) {
    static const BoneMap known = mannequinBones(true);
    const auto found = known.find(joint);
    return found == known.end() ? joint : found->first;
}

int Rig::find(const std::string& joint) const {
    const auto found = boneOfJoint_.find(joint);
    return found == boneOfJoint_.end() ? -1 : found->second;
}

Vec Rig::lookTarget(Vec point) const { return toHumanoid(point, position("head"), humanoidHead); }

Vec Rig::gestureTarget(Vec point) const {
    return toHumanoid(point, 0.5 * (position("leftUpperArm") + position("rightUpperArm")), humanoidShoulders);
}

// `origin` and `humanoidOrigin` are the same place on each body. Their heights above the ankles give the scale.
Vec Rig::toHumanoid(Vec point, Vec origin, Vec humanoidOrigin) const {
    const double scale = (humanoidOrigin.y - humanoidAnkleHeight) / dot(origin - position("leftFoot"), up());
    return humanoidOrigin + scale * inHumanoidAxes(point - origin);
}

Packer Rig::measures(double width, double headSize) const {
    Packer joints, fields;
    for (const auto& entry : mannequinBones(true)) {
        if (find(entry.first) < 0) continue;
        const Vec place = inHumanoidAxes(position(entry.first));
        joints.numbers(entry.first, {place.x, place.y, place.z});
    }
    fields.map("joints", joints);
    fields.number("width", width);
    fields.number("head", headSize);
    return fields;
}

}  // namespace cospeech
