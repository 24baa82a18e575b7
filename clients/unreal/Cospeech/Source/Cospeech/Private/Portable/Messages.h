// The pose stream's messages, in Unreal's axes (+X forward, +Z up) and centimetres.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "Geometry.h"

namespace cospeech {

// The humanoid's T pose. Parents precede children.
struct Skeleton {
    std::vector<std::string> joints;
    std::vector<int> parents;
    std::vector<Vec> offsets;
    std::vector<std::string> faceNames;  // ARKit's; none if the engine's face is off
};

struct Pose {
    std::shared_ptr<const Skeleton> skeleton;
    double time = 0;              // seconds
    Vec shift;                    // of the hips, from where they stand in the T pose
    std::vector<Quat> rotations;  // local to the parent
    std::vector<float> face;      // 0 to 1, for each of the skeleton's faceNames
};

// Fields that do not apply are empty. There may be types that this plug-in does not know.
struct Event {
    std::string type, utterance, reason, text;
    double shownAt = 0;  // when its pose is shown, by secondsNow
};

// These give nothing for a message that is not sound.
std::shared_ptr<const Skeleton> decodeSkeleton(std::string_view payload);
std::optional<Pose> decodePose(std::string_view payload, const std::shared_ptr<const Skeleton>& skeleton);
std::optional<Event> decodeEvent(std::string_view payload);

}  // namespace cospeech
