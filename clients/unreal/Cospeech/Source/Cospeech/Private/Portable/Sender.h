// Sends one agent's requests on its own thread, in the order of the calls. No call waits.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "Connection.h"
#include "Geometry.h"
#include "MessagePack.h"

namespace cospeech {

struct Clip {
    std::vector<float> samples;  // interleaved, with full scale at 1
    int channels = 1, rate = 0;
    std::string error;  // why it could not be read
};

// It runs on the sender's thread, so it may take its time to decode.
using ClipReader = std::function<Clip()>;

// What became of a request. The other fields may be read once `done` is true.
struct Outcome {
    std::atomic<bool> done{false};
    std::string error;  // empty if the engine accepted it
    bool refused = false;  // the engine answered with that error
    // For a clip: its length, and when to start its sound so that it is in step with the poses that
    // are shown. There is no start yet while it waits behind another sender's open utterance.
    double seconds = 0;
    std::optional<double> start;
};

using Ticket = std::shared_ptr<const Outcome>;

class Sender {
public:
    Sender(std::unique_ptr<Socket> socket, const std::string& address, const std::string& agent);
    ~Sender();  // waits for the thread, unless `stopped`

    Ticket say(const std::string& utterance, ClipReader read, const std::string& text);
    Ticket hear(ClipReader read);  // the partner's audio
    Ticket think();
    Ticket posture(const std::string& name);
    // Targets are in the humanoid's axes and metres, as a Rig gives them.
    Ticket gesture(const std::string& name, std::optional<Vec> target);
    Ticket look(std::optional<Vec> target);
    // Nothing takes the body away. It creates no agent, and fails only if the engine refuses it.
    Ticket body(std::optional<Packer> measures);
    Ticket interrupt();

    // Returns at once. Requests that were already made get half a second to go out.
    void stop();
    bool stopped() const { return stopped_; }

private:
    using Job = std::function<void(Outcome&)>;

    Ticket enqueue(Job job);
    Ticket enqueueRequest(const char* op, const Packer& fields);
    void run();
    void sendClip(const std::string& utterance, const Clip& clip, const std::string& text, Outcome& outcome);
    Packer withRestore(Packer fields) const;
    std::optional<std::string> exchange(const std::string& payload);
    bool request(const char* op, Packer fields, Outcome& outcome);

    Connection connection_;
    std::string agent_;
    // The last that the engine accepted. They are used only on the sender's thread.
    std::string posture_;
    std::optional<Packer> body_;
    std::mutex mutex_;  // guards the jobs and `stopping_`
    std::condition_variable wake_;
    std::deque<std::pair<Job, std::shared_ptr<Outcome>>> jobs_;
    bool stopping_ = false;
    std::atomic<bool> stopped_{false};
    std::thread thread_;
};

}  // namespace cospeech
