#include "Connection.h"

#include <charconv>

#include "MessagePack.h"

namespace cospeech {
namespace {

constexpr char moreFlag = 1, longFlag = 2, commandFlag = 4;
constexpr std::size_t largestMessage = 1 << 20, mostParts = 8;
constexpr int socketWaitMs = 20;  // also how soon a call notices that it should give up
constexpr double pingAfter = 1, longestSilence = 3;  // seconds
constexpr char noAnswer[] = "No answer from the engine; start cospeech run, and check the address";

}  // namespace

Connection::Connection(std::unique_ptr<Socket> socket, const std::string& address, Kind kind)
    : socket_(std::move(socket)), kind_(kind) {
    const std::string scheme = "tcp://";
    const std::size_t colon = address.rfind(':');
    if (address.rfind(scheme, 0) != 0 || colon <= scheme.size()) return;
    host_ = address.substr(scheme.size(), colon - scheme.size());
    std::from_chars(address.data() + colon + 1, address.data() + address.size(), port_);
}

const char* Connection::addressError() const {
    return port_ <= 0 || port_ > 65535 ? "Not an address; write it like tcp://127.0.0.1:5556" : nullptr;
}

bool Connection::open() {
    close();
    if (addressError()) return fail(addressError());
    if (hasGivenUp() || !socket_->open(host_, port_)) return fail(noAnswer);
    isOpen_ = shakeHands();
    return isOpen_;
}

void Connection::close() {
    socket_->close();
    isOpen_ = false;
}

bool Connection::isOpenAndQuiet() {
    char byte = 0;
    return isOpen_ && socket_->read(&byte, 1, 0) == 0;
}

bool Connection::send(const std::string& part, bool moreParts) { return writeFrame(moreParts ? moreFlag : 0, part); }

std::optional<std::vector<std::string>> Connection::receive() {
    std::vector<std::string> parts;
    int flags = 0;
    while (auto frame = readFrame(flags)) {
        if (flags & commandFlag) continue;
        if (parts.size() < mostParts) parts.push_back(std::move(*frame));
        if (!(flags & moreFlag)) return parts;
    }
    return {};
}

bool Connection::shakeHands() {
    using namespace std::string_literals;
    std::string greeting = "\xFF\0\0\0\0\0\0\0\0\x7F\3\0NULL"s;
    greeting.resize(64);
    const auto answer = writeBytes(greeting) ? readBytes(64) : std::nullopt;
    if (!answer) return false;
    if (answer->substr(12, 4) != "NULL") return fail("The engine asks for keys, which this plug-in cannot give");
    int flags = 0;
    const auto ready = readFrame(flags);
    if (!ready) return false;
    const bool subscribes = kind_ == Kind::subscriber;
    if (ready->find(subscribes ? "PUB" : "ROUTER") == std::string::npos)
        return fail("That is the engine's other socket; poses come from its --publish, and requests go to its --listen");
    return writeFrame(commandFlag, "\5READY\13Socket-Type\0\0\0"s + (subscribes ? "\3SUB" : "\6DEALER"));
}

std::optional<std::string> Connection::readFrame(int& flags) {
    const auto head = readBytes(1);
    if (!head) return {};
    flags = head->front();
    const auto size = readBytes(flags & longFlag ? 8 : 1);
    if (!size) return {};
    if (bigEndian(*size) <= largestMessage) return readBytes(bigEndian(*size));
    fail("A message is too large");
    return {};
}

std::optional<std::string> Connection::readBytes(std::size_t count) {
    std::string bytes(count, '\0');
    const double began = secondsNow();
    const double limit = isOpen_ && kind_ == Kind::requester ? requestSeconds : longestSilence;
    // The stream is silent until the agent exists. To reconnect then could lose its first events,
    // so a subscriber asks whether the engine is still there.
    bool mayPing = isOpen_ && kind_ == Kind::subscriber;
    for (std::size_t done = 0; done < count;) {
        const int got = socket_->read(&bytes[done], static_cast<int>(count - done), socketWaitMs);
        const double waited = got == 0 ? secondsNow() - began : 0;
        if (got < 0 || hasGivenUp() || waited > limit) {
            fail(noAnswer);
            return {};
        }
        done += got;
        if (mayPing && waited > pingAfter) {
            mayPing = false;
            if (!writeFrame(commandFlag, std::string("\4PING\0\0", 7))) return {};
        }
    }
    return bytes;
}

bool Connection::writeFrame(char flags, const std::string& body) {
    return writeBytes(static_cast<char>(flags | longFlag) + toBigEndian(body.size(), 8) + body);
}

bool Connection::writeBytes(std::string_view bytes) {
    const double deadline = secondsNow() + (isOpen_ ? requestSeconds : longestSilence);
    while (!bytes.empty()) {
        const int sent = socket_->write(bytes.data(), static_cast<int>(bytes.size()), socketWaitMs);
        if (sent < 0 || hasGivenUp() || (sent == 0 && secondsNow() > deadline)) return fail(noAnswer);
        bytes.remove_prefix(sent);
    }
    return true;
}

bool Connection::fail(const char* why) {
    error_ = why;
    close();
    return false;
}

}  // namespace cospeech
