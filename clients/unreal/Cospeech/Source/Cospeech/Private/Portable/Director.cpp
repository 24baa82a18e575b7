#include "Director.h"

namespace cospeech {
namespace {

constexpr double tailSeconds = 0.25;  // allowed after a clip's end, for the sound card's buffers
constexpr double lookStepMetres = 0.01;
constexpr double changeSeconds = 0.1, refreshSeconds = 1;  // between two sendings of a repeated request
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
    updateBody(directions);
    for (; !chunks_.empty() && chunks_.front()->done; chunks_.pop_front()) reportOnce(chunks_.front(), hearError_, directions);
    for (; !requests_.empty() && requests_.front()->done; requests_.pop_front())
        if (!requests_.front()->error.empty()) directions.errors.push_back(requests_.front()->error);
    return directions;
}

void Director::stop() {
    if (!lines_.empty() || thinking_) sender_.interrupt();
    if (lookSent_) sender_.look({});
    if (seated_) sender_.posture("standing");
    if (std::get<0>(bodySent_)) sender_.body({});
    body_ = bodySent_ = {};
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

void Director::Repeated::update(bool wanted, bool changed, const std::function<Ticket()>& send, Directions& directions) {
    if (request) {
        if (!request->done) return;
        reportOnce(request, error, directions);
        request = nullptr;
    }
    if (!(wanted || changed) || secondsNow() - sentAt < (changed ? changeSeconds : refreshSeconds)) return;
    request = send();
    sentAt = secondsNow();
}

void Director::updateLook(Directions& directions) {
    const bool moved = lookTarget_ && lookSent_ ? length(*lookTarget_ - *lookSent_) > lookStepMetres : lookTarget_ || lookSent_;
    looks_.update(lookTarget_.has_value(), moved, [this] { return sender_.look(lookSent_ = lookTarget_); }, directions);
}

void Director::updateBody(Directions& directions) {
    const auto send = [this] {
        const auto& [rig, width, headSize] = bodySent_ = body_;
        return sender_.body(rig ? std::optional(rig->measures(width, headSize)) : std::nullopt);
    };
    bodies_.update(std::get<0>(body_) != nullptr, body_ != bodySent_, send, directions);
}

}  // namespace cospeech
