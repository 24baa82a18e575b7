// Directs one agent from the game's thread: sends its requests, keeps its gaze on a target, and
// says when each clip's sound should start and stop. No call waits for the engine.
#pragma once

#include <tuple>

#include "Receiver.h"
#include "Rig.h"
#include "Sender.h"

namespace cospeech {

// What the game should do now, in the order of the fields.
struct Directions {
    bool silence = false;  // stop the clip that is playing
    std::string play;      // start this utterance's clip, if there is a name
    std::vector<std::string> finishedWith;  // utterances whose clips will not be asked for again
    std::vector<std::string> errors;
    // The engine's events. A clip that could not be sent also ends here, with the reason "failed".
    std::vector<Event> events;
};

class Director {
public:
    Director(const std::function<std::unique_ptr<Socket>()>& makeSocket, const std::string& poseAddress,
             const std::string& speechAddress, const std::string& agent);

    // `utterance` is a new name of up to 64 characters. `text` is the script, or empty.
    void say(const std::string& utterance, ClipReader read, const std::string& text);
    // The partner's speech, as it is captured. It is dropped while the engine is not answering.
    void hear(ClipReader read);
    void think();
    void posture(const std::string& name);
    void gesture(const std::string& name, std::optional<Vec> target);
    // It may be called every frame; `update` sends it only as often as is useful.
    void look(std::optional<Vec> target) { lookTarget_ = target; }
    // Has the arms fitted to a rig without an error, or to none. It may be called every frame too.
    void body(std::shared_ptr<const Rig> rig, double width, double headSize) { body_ = rig ? Body{rig, width, headSize} : Body{}; }
    void interrupt();
    Directions update();  // call it every frame

    // Withdraws this director's speech, thought, gaze, posture and body, which would otherwise outlast it in the engine.
    // It returns at once. Once `stopped`, the destructor does not wait either.
    void stop();
    bool stopped() const { return receiver_.stopped() && sender_.stopped(); }

private:
    struct Line {
        std::string utterance;
        Ticket sent;
        std::optional<double> start;
        bool dropped = false, playing = false;
    };

    using Body = std::tuple<std::shared_ptr<const Rig>, double, double>;

    // A request that is sent when its value changes, and now and then in case the engine has restarted.
    struct Repeated {
        void update(bool wanted, bool changed, const std::function<Ticket()>& send, Directions& directions);

        Ticket request;
        double sentAt = 0;
        std::string error;
    };

    void updateBody(Directions& directions);
    void updateLines(Directions& directions);
    void updateLook(Directions& directions);

    Receiver receiver_;
    Sender sender_;
    std::vector<Line> lines_;      // the clips that have not finished
    std::string audible_;          // the utterance whose sound was started last
    std::deque<Ticket> requests_;  // the other requests that await their replies
    std::deque<Ticket> chunks_;    // the partner's audio that awaits its replies
    std::optional<Vec> lookTarget_, lookSent_;
    Body body_, bodySent_;
    Repeated looks_, bodies_;
    std::string hearError_;
    bool thinking_ = false, seated_ = false;
};

}  // namespace cospeech
