#include "Rig.h"

namespace cospeech {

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

}  // namespace cospeech
