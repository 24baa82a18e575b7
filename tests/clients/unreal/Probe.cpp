// Plays the editor's part for the Unreal plug-in's portable code. The tests read what it prints.
#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include "Receiver.h"
#include "Retargeter.h"

using namespace cospeech;

struct PosixSocket : Socket {
    int fd = -1;
    ~PosixSocket() override { close(fd); }
    bool open(const std::string& host, int port) override {
        close(fd);
        fd = socket(AF_INET, SOCK_STREAM, 0);
        const sockaddr_in to{AF_INET, htons(port), {inet_addr(host.c_str())}, {}};
        return connect(fd, reinterpret_cast<const sockaddr*>(&to), sizeof to) == 0;
    }
    bool write(std::string_view bytes) override {
        return send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL) == static_cast<ssize_t>(bytes.size());
    }
    int read(char* bytes, int most) override {
        pollfd waited{fd, POLLIN, 0};
        if (poll(&waited, 1, 100) <= 0) return 0;
        const int got = recv(fd, bytes, most, 0);
        return got > 0 ? got : -1;
    }
};

std::ostream& operator<<(std::ostream& out, Vec v) { return out << ' ' << v.x << ' ' << v.y << ' ' << v.z; }
std::istream& operator>>(std::istream& in, Vec& v) { return in >> v.x >> v.y >> v.z; }

int follow(const char* address, const char* rigPath, const BoneMap& overrides) {
    std::vector<RigBone> rig;
    std::ifstream file(rigPath);
    for (RigBone b; file >> b.name >> b.parent >> b.position >> b.rotation.v >> b.rotation.w;) rig.push_back(b);
    Receiver receiver(std::make_unique<PosixSocket>(), address, "default");
    std::optional<Retargeter> retargeter;
    for (std::cout.precision(12);; usleep(11000)) {
        const auto pose = receiver.sample();
        if (!pose) {
            std::cout << "stale " << receiver.status() << std::endl;
            continue;
        }
        if (!retargeter) retargeter.emplace(*pose->skeleton, Rig(rig, overrides));
        if (!retargeter->error().empty()) {
            std::cout << "error " << retargeter->error() << std::endl;
            return 1;
        }
        std::vector<Quat> locals;
        for (const RigBone& b : rig) locals.push_back(b.parent < 0 ? b.rotation : inverse(rig[b.parent].rotation) * b.rotation);
        for (const auto& [bone, rotation] : retargeter->rotations(*pose)) locals[bone] = rotation;
        std::cout << "pose " << pose->time << retargeter->hipsPosition(*pose);
        for (const Quat& q : locals) std::cout << q.v << ' ' << q.w;
        std::cout << std::endl;
    }
}

long entries(const char* folder) { return std::distance(std::filesystem::directory_iterator(folder), {}); }

// Add and remove the source at every stage of connecting.
int cycle(const char* address, int count) {
    const long threads = entries("/proc/self/task"), files = entries("/proc/self/fd");
    for (int i = 0; i < count; ++i) {
        Receiver receiver(std::make_unique<PosixSocket>(), address, "default");
        usleep(1000 * i * i * i);
    }
    usleep(500000);
    std::cout << "left " << entries("/proc/self/task") - threads << ' ' << entries("/proc/self/fd") - files << std::endl;
    return 0;
}

int main(int argc, char** argv) {
    if (std::string(argv[1]) == "cycle") return cycle(argv[2], std::atoi(argv[3]));
    BoneMap overrides;
    for (int i = 4; i + 1 < argc; i += 2) overrides[argv[i]] = argv[i + 1];
    return follow(argv[2], argv[3], overrides);
}
