// Receives one agent's poses on its own thread, and reconnects until destroyed.
// It speaks ZMTP 3.0 with no security itself, so that the plug-in needs no library.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "PoseBuffer.h"

namespace cospeech {

// A TCP client. No call may wait longer than about a second.
class Socket {
public:
    virtual ~Socket() = default;
    virtual bool open(const std::string& host, int port) = 0;  // drops the connection before it
    virtual bool write(std::string_view bytes) = 0;
    virtual int read(char* bytes, int most) = 0;  // 0 after a short wait for nothing; -1 once closed
};

class Receiver {
public:
    Receiver(std::unique_ptr<Socket> socket, const std::string& address, const std::string& agent);
    ~Receiver();

    std::optional<Pose> sample() const;  // the pose to show now; nothing while the stream is stale
    const char* status() const { return status_; }

private:
    bool subscribe(const std::string& agent);
    void receive(const std::string& agent);
    void take(bool isSkeleton, const std::string& payload);
    std::optional<std::string> readFrame(int& flags);
    std::optional<std::string> readBytes(std::size_t count);
    bool writeFrame(char flags, const std::string& body);

    std::unique_ptr<Socket> socket_;
    std::shared_ptr<const Skeleton> skeleton_;
    std::string skeletonPayload_;
    mutable std::mutex bufferMutex_;
    PoseBuffer buffer_;
    std::atomic<const char*> status_{"Connecting"};
    std::atomic<bool> stopping_{false};
    std::thread thread_;
};

}  // namespace cospeech
