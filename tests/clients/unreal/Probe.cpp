// Plays the editor's part for the Unreal plug-in's portable code. The tests read what it prints.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <utility>

#include "Director.h"
#include "Retargeter.h"

using namespace cospeech;

bool ready(int fd, short event, int waitMs) {
    pollfd waited{fd, event, 0};
    return poll(&waited, 1, waitMs) > 0;
}

// Non-blocking like Unreal's. Its send buffer is small, so that a long message takes many writes.
struct PosixSocket : Socket {
    int fd = -1;
    ~PosixSocket() override { close(); }
    bool open(const std::string& host, int port) override {
        fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
        const int bufferBytes = 1 << 17, on = 1;
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &bufferBytes, sizeof bufferBytes);
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        const sockaddr_in to{AF_INET, htons(port), {inet_addr(host.c_str())}, {}};
        return connect(fd, reinterpret_cast<const sockaddr*>(&to), sizeof to) == 0 || errno == EINPROGRESS;
    }
    void close() override { ::close(std::exchange(fd, -1)); }
    int write(const char* bytes, int count, int waitMs) override {
        return ready(fd, POLLOUT, waitMs) ? send(fd, bytes, count, MSG_NOSIGNAL) : 0;
    }
    int read(char* bytes, int most, int waitMs) override {
        if (!ready(fd, POLLIN, waitMs)) return 0;
        const int got = recv(fd, bytes, most, 0);
        return got > 0 ? got : -1;
    }
};

std::unique_ptr<Socket> makeSocket() { return std::make_unique<PosixSocket>(); }

std::ostream& operator<<(std::ostream& out, Vec v) { return out << ' ' << v.x << ' ' << v.y << ' ' << v.z; }
std::istream& operator>>(std::istream& in, Vec& v) { return in >> v.x >> v.y >> v.z; }

std::vector<RigBone> readBones(const char* rigPath) {
    std::vector<RigBone> rig;
    std::ifstream file(rigPath);
    for (RigBone b; file >> b.name >> b.parent >> b.position >> b.rotation.v >> b.rotation.w;) rig.push_back(b);
    return rig;
}

int follow(const char* address, const std::vector<RigBone>& rig, const BoneMap& overrides) {
    Receiver receiver(makeSocket(), address, "default", Receiver::Topic::poses);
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
        std::cout << "\nface " << pose->time;
        for (std::size_t at = 0; at < pose->face.size(); ++at) std::cout << " 0/" << pose->skeleton->faceNames[at] << '=' << pose->face[at];
        std::cout << std::endl;
    }
}

long entries(const char* folder) { return std::distance(std::filesystem::directory_iterator(folder), {}); }

// Add and remove the source at every stage of connecting.
int cycle(const char* address, const char* speechAddress, int count) {
    const long threads = entries("/proc/self/task"), files = entries("/proc/self/fd");
    for (int i = 0; i < count; ++i) {
        Receiver receiver(makeSocket(), address, "default", Receiver::Topic::poses);
        Director director(makeSocket, address, speechAddress, "default");
        director.interrupt();
        usleep(1000 * i * i * i);
    }
    usleep(500000);
    std::cout << "left " << entries("/proc/self/task") - threads << ' ' << entries("/proc/self/fd") - files << std::endl;
    return 0;
}

// The words of the next line of input, or none if no line is waiting.
std::vector<std::string> nextCommand() {
    std::string line;
    if (ready(STDIN_FILENO, POLLIN, 0))
        for (char letter; read(STDIN_FILENO, &letter, 1) == 1 && letter != '\n';) line += letter;
    std::vector<std::string> words;
    std::istringstream stream(line);
    for (std::string word; std::getline(stream, word, '\t');) words.push_back(word);
    return words;
}

Clip readClip(const std::vector<std::string>& words) {
    Clip clip{std::vector<float>(std::filesystem::file_size(words[1]) / 4), std::stoi(words[2]), std::stoi(words[3]), ""};
    std::ifstream(words[1]).read(reinterpret_cast<char*>(clip.samples.data()), 4 * clip.samples.size());
    return clip;
}

// Obeys the commands on its input, one a line with tabs between the words, as game code would.
int direct(const char* poseAddress, const char* speechAddress, const char* agent, const Rig& rig) {
    Director director(makeSocket, poseAddress, speechAddress, agent);
    int clips = 0;
    for (std::cout.precision(12);; usleep(5000)) {
        for (auto words = nextCommand(); !words.empty(); words = nextCommand()) {
            const auto point = [&](int at) { return Vec{std::stod(words[at]), std::stod(words[at + 1]), std::stod(words[at + 2])}; };
            if (words[0] == "say") {
                const std::string utterance = std::to_string(getpid()) + "-" + std::to_string(++clips);
                director.say(utterance, [words] { return readClip(words); }, words.size() > 4 ? words[4] : "");
                std::cout << "said " << utterance << std::endl;
            }
            if (words[0] == "gesture") director.gesture(words[1], words.size() > 2 ? std::optional(rig.gestureTarget(point(2))) : std::nullopt);
            if (words[0] == "look") director.look(words.size() > 1 ? std::optional(rig.lookTarget(point(1))) : std::nullopt);
            if (words[0] == "hear") director.hear([words] { return readClip(words); });
            if (words[0] == "think") director.think();
            if (words[0] == "posture") director.posture(words[1]);
            if (words[0] == "body") director.body(words.size() > 1 ? std::make_shared<Rig>(rig) : nullptr, words.size() > 1 ? std::stod(words[1]) : 1, 1);
            if (words[0] == "interrupt") director.interrupt();
            if (words[0] == "pause") {  // until the next command
                std::cout << "paused" << std::endl;
                ready(STDIN_FILENO, POLLIN, -1);
            }
            if (words[0] == "stop") {
                for (director.stop(); !director.stopped();) usleep(5000);
                std::cout << "stopped" << std::endl;
                return 0;
            }
        }
        const Directions directions = director.update();
        if (directions.silence) std::cout << "silence" << std::endl;
        if (!directions.play.empty()) std::cout << "play " << directions.play << ' ' << secondsNow() << std::endl;
        for (const std::string& error : directions.errors) std::cout << "error " << error << std::endl;
        for (const Event& e : directions.events) std::cout << "event " << e.type << '|' << e.utterance << '|' << e.reason << '|' << e.text << std::endl;
    }
}

int main(int argc, char** argv) {
    if (std::string(argv[1]) == "cycle") return cycle(argv[2], argv[3], std::atoi(argv[4]));
    if (std::string(argv[1]) == "direct") return direct(argv[2], argv[3], argv[4], Rig(readBones(argv[5]), {}));
    BoneMap overrides;
    for (int i = 4; i + 1 < argc; i += 2) overrides[argv[i]] = argv[i + 1];
    return follow(argv[2], readBones(argv[3]), overrides);
}
