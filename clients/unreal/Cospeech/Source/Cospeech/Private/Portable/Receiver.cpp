#include "Receiver.h"

namespace cospeech {
namespace {

constexpr double reconnectAfter = 0.25;  // seconds
constexpr std::size_t mostEvents = 1000;  // kept for a game that is paused

}  // namespace

Receiver::Receiver(std::unique_ptr<Socket> socket, const std::string& address, const std::string& agent, Topic topic)
    : connection_(std::move(socket), address, Connection::Kind::subscriber) {
    if (connection_.addressError()) problem_ = connection_.addressError();
    thread_ = std::thread([this, agent, topic] {
        while (!connection_.hasGivenUp()) {
            if (connection_.open()) receive(agent, topic);
            problem_ = connection_.error();
            for (const double retryAt = secondsNow() + reconnectAfter; secondsNow() < retryAt && !connection_.hasGivenUp();)
                std::this_thread::sleep_for(std::chrono::milliseconds(20));
        }
        stopped_ = true;
    });
}

Receiver::~Receiver() {
    stop();
    thread_.join();
}

std::optional<Pose> Receiver::sample() const {
    const std::lock_guard<std::mutex> lock(mutex_);
    return buffer_.sample(secondsNow());
}

std::vector<Event> Receiver::takeEvents() {
    const std::lock_guard<std::mutex> lock(mutex_);
    std::vector<Event> due;
    for (; !events_.empty() && events_.front().shownAt <= secondsNow(); events_.pop_front()) due.push_back(events_.front());
    return due;
}

const char* Receiver::status() const {
    if (const char* problem = problem_) return problem;
    return sample() ? "Live" : "Connected, but this agent has no poses";
}

// Returns when the connection fails.
void Receiver::receive(const std::string& agent, Topic topic) {
    const std::string skeletons = "skeleton/" + agent + "/", poses = "pose/" + agent + "/", events = "event/" + agent + "/";
    const auto subscribe = [this](const std::string& name) { return connection_.send("\1" + name); };
    if (!(topic == Topic::events ? subscribe(events) : subscribe(skeletons) && subscribe(poses))) return;
    problem_ = nullptr;
    while (const auto parts = connection_.receive()) {
        const std::string &name = parts->front(), &payload = parts->back();
        const bool sound = name == skeletons ? takeSkeleton(payload)
                           : name == poses   ? takePose(payload)
                                             : name != events || takeEvent(payload);
        if (!sound) problem_ = "Dropped a message that is malformed, or of another protocol version";
    }
}

bool Receiver::takeSkeleton(const std::string& payload) {
    if (skeleton_ && payload == skeletonPayload_) return true;
    const auto skeleton = decodeSkeleton(payload);
    if (!skeleton) return false;
    skeleton_ = skeleton;
    skeletonPayload_ = payload;
    return true;
}

bool Receiver::takePose(const std::string& payload) {
    if (!skeleton_) return true;
    const auto pose = decodePose(payload, skeleton_);
    if (!pose) return false;
    const std::lock_guard<std::mutex> lock(mutex_);
    buffer_.add(*pose, secondsNow());
    problem_ = nullptr;
    return true;
}

bool Receiver::takeEvent(const std::string& payload) {
    auto event = decodeEvent(payload);
    if (!event) return false;
    event->shownAt = secondsNow() + PoseBuffer::delay;
    const std::lock_guard<std::mutex> lock(mutex_);
    events_.push_back(*event);
    if (events_.size() > mostEvents) events_.pop_front();
    return true;
}

}  // namespace cospeech
