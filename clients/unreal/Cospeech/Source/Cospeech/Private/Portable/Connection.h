// One connection to a ZeroMQ socket. It speaks ZMTP 3.0 with no security itself, so that the
// plug-in needs no library. Its calls block, so only background threads make them.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cospeech {

// The clock of every local time in this folder. It never jumps.
inline double secondsNow() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

// A non-blocking TCP client. `write` and `read` give the number of bytes moved, which is 0 if none
// could be within `waitMs`, or -1 once the connection has failed or closed.
class Socket {
public:
    virtual ~Socket() = default;
    virtual bool open(const std::string& host, int port) = 0;  // starts to connect
    virtual void close() = 0;
    virtual int write(const char* bytes, int count, int waitMs) = 0;
    virtual int read(char* bytes, int most, int waitMs) = 0;
};

class Connection {
public:
    enum class Kind { subscriber, requester };
    static constexpr int requestSeconds = 10;

    Connection(std::unique_ptr<Socket> socket, const std::string& address, Kind kind);

    // Null, unless the address is malformed.
    const char* addressError() const;
    bool open();  // drops the connection before it
    void close();
    // Between requests, nothing should arrive. So anything to read means that the engine has gone.
    bool isOpenAndQuiet();
    bool send(const std::string& part, bool moreParts = false);
    // A message's parts, or nothing if the connection failed. A subscriber waits for as long as
    // the engine answers pings, and a requester for `requestSeconds`.
    std::optional<std::vector<std::string>> receive();
    const char* error() const { return error_; }  // why the last call failed

    // Makes calls fail once `seconds` have passed. Any thread may call these two.
    void giveUpIn(double seconds) { giveUpAt_ = secondsNow() + seconds; }
    bool hasGivenUp() const { return secondsNow() >= giveUpAt_; }

private:
    bool shakeHands();
    std::optional<std::string> readFrame(int& flags);
    std::optional<std::string> readBytes(std::size_t count);
    bool writeFrame(char flags, const std::string& body);
    bool writeBytes(std::string_view bytes);
    bool fail(const char* why);

    std::unique_ptr<Socket> socket_;
    Kind kind_;
    std::string host_;
    int port_ = 0;
    bool isOpen_ = false;  // true once the handshake is done
    const char* error_ = "";
    std::atomic<double> giveUpAt_{1e300};
};

}  // namespace cospeech
