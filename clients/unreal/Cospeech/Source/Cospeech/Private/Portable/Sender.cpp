#include "Sender.h"

#include <algorithm>

#include "PoseBuffer.h"

namespace cospeech {
namespace {

constexpr std::size_t partBytes = 1 << 19;  // under the lowest limit that an engine can set on a message
constexpr double farewellSeconds = 0.5;
constexpr int mostTries = 20, retryMs = 100;

// Mono, little-endian int16.
std::string toPcm(const Clip& clip) {
    std::string pcm;
    for (std::size_t first = 0; first + clip.channels <= clip.samples.size(); first += clip.channels) {
        double sum = 0;
        for (int channel = 0; channel < clip.channels; ++channel) sum += clip.samples[first + channel];
        const long sample = isFinite(sum) ? std::lround(32767 * std::clamp(sum / clip.channels, -1.0, 1.0)) : 0;
        pcm += static_cast<char>(sample);
        pcm += static_cast<char>(sample >> 8);
    }
    return pcm;
}

}  // namespace

Sender::Sender(std::unique_ptr<Socket> socket, const std::string& address, const std::string& agent)
    : connection_(std::move(socket), address, Connection::Kind::requester), agent_(agent), thread_([this] { run(); }) {}

Sender::~Sender() {
    stop();
    thread_.join();
}

Ticket Sender::say(const std::string& utterance, ClipReader read, const std::string& text) {
    return enqueue([this, utterance, reader = std::move(read), text](Outcome& outcome) { sendClip(utterance, reader(), text, outcome); });
}

Ticket Sender::hear(ClipReader read) {
    return enqueue([this, reader = std::move(read)](Outcome& outcome) {
        const Clip clip = reader();
        outcome.error = clip.error.empty() && clip.channels < 1 ? "the partner's audio has no channels" : clip.error;
        const std::string pcm = outcome.error.empty() ? toPcm(clip) : "";
        for (std::size_t first = 0; first < pcm.size(); first += partBytes) {
            Packer fields;
            fields.integer("rate", clip.rate);
            fields.binary("pcm", std::string_view(pcm).substr(first, partBytes));
            if (!request("hear", withRestore(std::move(fields)), outcome)) return;
        }
    });
}

Ticket Sender::think() {
    return enqueue([this](Outcome& outcome) { request("think", withRestore({}), outcome); });
}

Ticket Sender::posture(const std::string& name) {
    return enqueue([this, name](Outcome& outcome) {
        Packer fields;
        fields.text("name", name);
        if (request("posture", fields, outcome)) posture_ = name;
    });
}

Ticket Sender::gesture(const std::string& name, std::optional<Vec> target) {
    Packer fields;
    fields.text("name", name);
    if (target) fields.numbers("target", {target->x, target->y, target->z});
    return enqueueRequest("gesture", fields);
}

Ticket Sender::look(std::optional<Vec> target) {
    Packer fields;
    if (target) fields.numbers("target", {target->x, target->y, target->z});
    else fields.nothing("target");
    return enqueueRequest("look", fields);
}

Ticket Sender::body(std::optional<Packer> measures) {
    return enqueue([this, measures](Outcome& outcome) {
        Packer fields;
        fields.no("create");
        if (measures) fields.map("measures", *measures);
        if (request("body", fields, outcome)) body_ = measures;
        else if (!outcome.refused) outcome.error.clear();  // A game may follow an engine that takes no requests.
    });
}

Ticket Sender::interrupt() { return enqueueRequest("interrupt", {}); }

void Sender::stop() {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (!stopping_) connection_.giveUpIn(farewellSeconds);
    stopping_ = true;
    wake_.notify_one();
}

Ticket Sender::enqueue(Job job) {
    const auto outcome = std::make_shared<Outcome>();
    const std::lock_guard<std::mutex> lock(mutex_);
    jobs_.emplace_back(std::move(job), outcome);
    wake_.notify_one();
    return outcome;
}

Ticket Sender::enqueueRequest(const char* op, const Packer& fields) {
    return enqueue([this, op, fields](Outcome& outcome) { request(op, fields, outcome); });
}

void Sender::run() {
    while (!connection_.hasGivenUp()) {
        std::unique_lock<std::mutex> lock(mutex_);
        wake_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
        if (jobs_.empty()) break;
        const auto [job, outcome] = std::move(jobs_.front());
        jobs_.pop_front();
        lock.unlock();
        job(*outcome);
        outcome->done = true;
    }
    connection_.close();
    stopped_ = true;
}

// A long clip goes in parts. The engine queues nothing before the final one, so a refusal changes nothing.
// The parts are numbered, so that an engine that restarts between two refuses the rest.
void Sender::sendClip(const std::string& utterance, const Clip& clip, const std::string& text, Outcome& outcome) {
    const std::string pcm = clip.channels > 0 && clip.rate > 0 ? toPcm(clip) : "";
    if (!clip.error.empty() || pcm.empty()) {
        outcome.error = clip.error.empty() ? "the clip is empty, or lacks its channels or rate" : clip.error;
        return;
    }
    outcome.seconds = static_cast<double>(pcm.size()) / 2 / clip.rate;
    for (std::size_t first = 0; first < pcm.size(); first += partBytes) {
        Packer fields;
        fields.text("utterance", utterance);
        fields.integer("part", static_cast<int>(first / partBytes));
        fields.integer("rate", clip.rate);
        fields.binary("pcm", std::string_view(pcm).substr(first, partBytes));
        if (first + partBytes < pcm.size()) fields.yes("more");
        if (first == 0 && !text.empty()) fields.text("text", text);
        if (!request("say", withRestore(std::move(fields)), outcome)) return;
    }
}

// The posture and the body go along, in case the engine has restarted.
Packer Sender::withRestore(Packer fields) const {
    if (posture_.empty() && !body_) return fields;
    Packer restore;
    if (!posture_.empty()) restore.text("posture", posture_);
    if (body_) restore.map("body", *body_);
    fields.map("restore", restore);
    return fields;
}

// Gives the reply's body. The stated timeout keeps a hung engine from acting on a request that we gave up on.
std::optional<std::string> Sender::exchange(const std::string& payload) {
    if (!connection_.isOpenAndQuiet() && !connection_.open()) return {};
    if (!connection_.send("timeout=" + std::to_string(Connection::requestSeconds), true) || !connection_.send(payload)) return {};
    const auto parts = connection_.receive();
    if (!parts) return {};
    return parts->back();
}

bool Sender::request(const char* op, Packer fields, Outcome& outcome) {
    fields.text("op", op);
    fields.text("agent", agent_);
    std::optional<std::string> body;
    Packed reply;
    // An engine that has just woken cannot tell old requests from new ones, and asks for each again.
    for (int tries = 0; tries == 0 || (reply["retry"].isTrue && tries < mostTries); ++tries) {
        if (tries > 0) std::this_thread::sleep_for(std::chrono::milliseconds(retryMs));
        body = exchange(fields.packed());
        if (!body) {
            outcome.error = connection_.error();
            return false;
        }
        reply = Unpacker::unpack(*body);
    }
    if (!reply["ok"].isTrue) {
        outcome.refused = true;
        outcome.error = reply["error"].bytes.empty() ? "the engine's reply is malformed" : reply["error"].bytes;
        return false;
    }
    const std::optional<double> delay = reply["delay"].number;
    outcome.start = delay ? std::optional<double>(secondsNow() + *delay + PoseBuffer::delay) : std::nullopt;
    return true;
}

}  // namespace cospeech
