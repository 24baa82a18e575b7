#include "Receiver.h"

#include <charconv>
#include <chrono>

#include "MessagePack.h"

namespace cospeech {
namespace {

constexpr char moreFlag = 1, longFlag = 2, commandFlag = 4;
constexpr std::size_t largestMessage = 1 << 20;
constexpr double longestSilence = 3;  // seconds; the skeleton comes every second

double secondsNow() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

}  // namespace

Receiver::Receiver(std::unique_ptr<Socket> socket, const std::string& address, const std::string& agent)
    : socket_(std::move(socket)) {
    const std::string scheme = "tcp://";
    const std::size_t colon = address.rfind(':');
    int port = 0;
    if (address.rfind(scheme, 0) == 0 && colon > scheme.size())
        std::from_chars(address.data() + colon + 1, address.data() + address.size(), port);
    if (port <= 0 || port > 65535) {
        status_ = "Not an address; write it like tcp://127.0.0.1:5556";
        return;
    }
    thread_ = std::thread([this, host = address.substr(scheme.size(), colon - scheme.size()), port, agent] {
        while (!stopping_) {
            status_ = "Waiting for the engine";
            if (socket_->open(host, port) && subscribe(agent)) receive(agent);
            if (!stopping_) std::this_thread::sleep_for(std::chrono::milliseconds(250));
        }
    });
}

Receiver::~Receiver() {
    stopping_ = true;
    if (thread_.joinable()) thread_.join();
}

std::optional<Pose> Receiver::sample() const {
    const std::lock_guard<std::mutex> lock(bufferMutex_);
    return buffer_.sample(secondsNow());
}

bool Receiver::subscribe(const std::string& agent) {
    using namespace std::string_literals;
    std::string greeting = "\xFF\0\0\0\0\0\0\0\0\x7F\3\0NULL"s;
    greeting.resize(64);
    const auto answer = socket_->write(greeting) ? readBytes(64) : std::nullopt;
    if (!answer) return false;
    if (answer->substr(12, 4) != "NULL") {
        status_ = "The engine asks for keys, which this source cannot give";
        return false;
    }
    int flags = 0;
    return writeFrame(commandFlag, "\5READY\13Socket-Type\0\0\0\3SUB"s) && readFrame(flags) &&
           writeFrame(0, "\1skeleton/" + agent + "/") && writeFrame(0, "\1pose/" + agent + "/");
}

void Receiver::receive(const std::string& agent) {
    std::string topic;
    int flags = 0;
    while (const auto frame = readFrame(flags)) {
        if (flags & moreFlag) topic = *frame;
        else if (!(flags & commandFlag)) take(topic == "skeleton/" + agent + "/", *frame);
    }
}

void Receiver::take(bool isSkeleton, const std::string& payload) {
    const char* const dropped = "Dropped a message that is malformed, or of another protocol version";
    if (isSkeleton && payload != skeletonPayload_) {
        const auto skeleton = decodeSkeleton(payload);
        if (!skeleton) {
            status_ = dropped;
            return;
        }
        skeleton_ = skeleton;
        skeletonPayload_ = payload;
    } else if (!isSkeleton && skeleton_) {
        const auto pose = decodePose(payload, skeleton_);
        status_ = pose ? "Live" : dropped;
        const std::lock_guard<std::mutex> lock(bufferMutex_);
        if (pose) buffer_.add(*pose, secondsNow());
    }
}

std::optional<std::string> Receiver::readFrame(int& flags) {
    const auto head = readBytes(1);
    if (!head) return {};
    flags = head->front();
    const auto size = readBytes(flags & longFlag ? 8 : 1);
    if (!size || bigEndian(*size) > largestMessage) return {};
    return readBytes(bigEndian(*size));
}

std::optional<std::string> Receiver::readBytes(std::size_t count) {
    std::string bytes(count, '\0');
    const double deadline = secondsNow() + longestSilence;
    for (std::size_t done = 0; done < count;) {
        const int got = socket_->read(&bytes[done], static_cast<int>(count - done));
        if (got < 0 || stopping_ || (got == 0 && secondsNow() > deadline)) return {};
        done += got;
    }
    return bytes;
}

bool Receiver::writeFrame(char flags, const std::string& body) {
    std::string frame(1, static_cast<char>(flags | longFlag));
    for (int shift = 56; shift >= 0; shift -= 8) frame += static_cast<char>(std::uint64_t{body.size()} >> shift);
    return socket_->write(frame + body);
}

}  // namespace cospeech
