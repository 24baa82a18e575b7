#include "Director.h"

namespace cospeech {
namespace {

constexpr double tailSeconds = 0.25;  // allowed after a clip's end, for the sound card's buffers
constexpr double lookStepMetres = 0.01, lookEverySeconds = 0.1;
constexpr double lookRefreshSeconds = 1;  // a still target is sent again, in case the engine has restarted
constexpr std::size_t mostChunksWaiting = 100;  // of the partner's audio; more would only be stale when they arrived

// While the engine is away every repeated request fails, and one report of that is enough.
void reportOnce(const Ticket& request, std::string& lastError, Directions& directions) {
    if (!request->error.empty() && request->error != lastError) directions.errors.push_back(request->error);
    lastError = request->error;
}

}  // namespace

Director::Director(const std::function<std::unique_ptr<Socket>()>& makeSocket, const std::string& poseAddress,
                   const std::string& speechAddress, const std::string& agent)
    : receiver_(makeSocket(), poseAddress, agent, Receiver::Topic::events), sender_(makeSocket(), speechAddress, agent) {}

void Director::say(const std::string& utterance, ClipReader read, const std::string& text) {
    thinking_ = false;
    lines_.push_back({utterance, sender_.say(utterance, std::move(read), text), {}});
}

void Director::hear(ClipReader read) {
    // Replies come in order, so fewer than the most are waiting if that many back has its reply.
    if (chunks_.size() < mostChunksWaiting || chunks_[chunks_.size() - mostChunksWaiting]->done)
        chunks_.push_back(sender_.hear(std::move(read)));
}

void Director::think() {
    thinking_ = true;
    requests_.push_back(sender_.think());
}

void Director::posture(const std::string& name) {
    seated_ |= name == "seated";
    requests_.push_back(sender_.posture(name));
}

void Director::gesture(const std::string& name, std::optional<Vec> target) { requests_.push_back(sender_.gesture(name, target)); }

void Director::interrupt() {
    for (Line& line : lines_) line.dropped = true;
    thinking_ = false;
    requests_.push_back(sender_.interrupt());
}

Directions Director::update() {
    Directions directions;
    directions.events = receiver_.takeEvents();
    updateLines(directions);
    updateLook(directions);
    for (; !chunks_.empty() && chunks_.front()->done; chunks_.pop_front()) reportOnce(chunks_.front(), hearError_, directions);
    for (; !requests_.empty() && requests_.front()->done; requests_.pop_front())
        if (!requests_.front()->error.empty()) directions.errors.push_back(requests_.front()->error);
    return directions;
}

void Director::stop() {
    if (!lines_.empty() || thinking_) sender_.interrupt();
    if (lookSent_) sender_.look({});
    if (seated_) sender_.posture("standing");
    thinking_ = seated_ = false;
    lines_.clear();
    lookSent_.reset();
    sender_.stop();
    receiver_.stop();
}

void Director::updateLines(Directions& directions) {
    const double now = secondsNow();
    std::vector<Line> unfinished;
    for (Line& line : lines_) {
        for (const Event& event : directions.events) {
            if (event.type == "removed" && line.sent->done) line.dropped = true;
            if (event.utterance != line.utterance) continue;
            if (event.type == "started" && !line.start) line.start = event.shownAt;
            if (event.type == "ended" && event.reason != "finished") line.dropped = true;
        }
        const bool answered = line.sent->done, failed = answered && !line.sent->error.empty();
        if (failed) {
            directions.errors.push_back(line.sent->error);
            directions.events.push_back({"ended", line.utterance, "failed", "", now});
        }
        if (answered && !line.start) line.start = line.sent->start;
        // A clip whose whole time passed while the game was paused is over without being played.
        const bool over = answered && line.start && now > *line.start + line.sent->seconds + tailSeconds;
        if (failed || over || (line.dropped && answered)) {
            directions.silence |= audible_ == line.utterance;
            directions.finishedWith.push_back(line.utterance);
            continue;
        }
        if (answered && line.start && now >= *line.start && !line.playing) {
            line.playing = true;
            line.start = now;
            directions.play = audible_ = line.utterance;
        }
        unfinished.push_back(line);
    }
    lines_ = unfinished;
}

void Director::updateLook(Directions& directions) {
    if (lookRequest_) {
        if (!lookRequest_->done) return;
        reportOnce(lookRequest_, lookError_, directions);
        lookRequest_ = nullptr;
    }
    if (!lookTarget_ && !lookSent_) return;
    const bool moved = !lookTarget_ || !lookSent_ || length(*lookTarget_ - *lookSent_) > lookStepMetres;
    if (secondsNow() - lookSentAt_ < (moved ? lookEverySeconds : lookRefreshSeconds)) return;
    lookRequest_ = sender_.look(lookTarget_);
    lookSent_ = lookTarget_;
    lookSentAt_ = secondsNow();
}

}  // namespace cospeech
