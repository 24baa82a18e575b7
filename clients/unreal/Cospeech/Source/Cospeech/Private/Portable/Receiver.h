// Receives one agent's poses or events on its own thread, and reconnects until it is stopped.
#pragma once

#include <mutex>
#include <thread>

#include "Connection.h"
#include "PoseBuffer.h"

namespace cospeech {

class Receiver {
public:
    enum class Topic { poses, events };

    Receiver(std::unique_ptr<Socket> socket, const std::string& address, const std::string& agent, Topic topic);
    ~Receiver();  // waits for the thread, unless `stopped`

    std::optional<Pose> sample() const;  // the pose to show now; nothing while the stream is stale
    // Each event once, when the pose that it belongs to is shown.
    std::vector<Event> takeEvents();
    const char* status() const;

    void stop() { connection_.giveUpIn(0); }  // returns at once
    bool stopped() const { return stopped_; }

private:
    void receive(const std::string& agent, Topic topic);
    bool takeSkeleton(const std::string& payload);  // these three are false for a message that is not sound
    bool takePose(const std::string& payload);
    bool takeEvent(const std::string& payload);

    Connection connection_;
    std::shared_ptr<const Skeleton> skeleton_;
    std::string skeletonPayload_;
    mutable std::mutex mutex_;  // guards the buffer and the events
    PoseBuffer buffer_;
    std::deque<Event> events_;
    std::atomic<const char*> problem_{"Connecting"};  // null if there is none
    std::atomic<bool> stopped_{false};
    std::thread thread_;
};

}  // namespace cospeech
