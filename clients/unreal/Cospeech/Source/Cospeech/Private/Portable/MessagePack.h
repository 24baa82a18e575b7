// Reads msgpack, and writes the part of it that requests use.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cospeech {

inline std::uint64_t bigEndian(std::string_view bytes) {
    std::uint64_t value = 0;
    for (const char byte : bytes) value = value << 8 | static_cast<std::uint8_t>(byte);
    return value;
}

inline std::string toBigEndian(std::uint64_t value, int size) {
    std::string bytes;
    while (size-- > 0) bytes += static_cast<char>(value >> 8 * size);
    return bytes;
}

template <class To, class From>
To sameBits(From from) {
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
}

// Tests the bits, because Unreal may compile with fast maths, which assumes that NaN never occurs.
inline bool isFinite(double value) { return (sameBits<std::uint64_t>(value) >> 52 & 0x7FF) != 0x7FF; }

// A decoded value. It points into the bytes that it was read from.
struct Packed {
    std::optional<double> number;
    bool isTrue = false;
    std::string_view bytes;     // of a string or a binary
    std::vector<Packed> items;  // of an array; of a map, keys and values in turn

    // An empty value if the map lacks the key.
    const Packed& operator[](std::string_view key) const {
        static const Packed absent{};
        for (std::size_t i = 0; i + 1 < items.size(); i += 2)
            if (items[i].bytes == key) return items[i + 1];
        return absent;
    }
};

class Unpacker {
public:
    // An empty value if the bytes are malformed.
    static Packed unpack(std::string_view bytes) {
        Unpacker unpacker;
        unpacker.rest_ = bytes;
        const Packed value = unpacker.read(0);
        return unpacker.failed_ ? Packed{} : value;
    }

private:
    Packed read(int depth) {
        Packed value;
        std::uint64_t count = 0;
        const int tag = static_cast<int>(integer(0));
        if (tag < 0x80 || tag >= 0xE0) value.number = static_cast<std::int8_t>(tag);
        else if (tag < 0xA0) count = (tag & 15) * (tag < 0x90 ? 2 : 1);
        else if (tag < 0xC0) value.bytes = take(tag & 31);
        else if (tag >= 0xC4 && tag <= 0xC6) value.bytes = take(integer(tag - 0xC4));
        else if (tag >= 0xC7 && tag <= 0xC9) take(1 + integer(tag - 0xC7));  // extensions read as empty
        else if (tag >= 0xD4 && tag <= 0xD8) take(1 + (1 << (tag - 0xD4)));
        else if (tag == 0xCA) value.number = sameBits<float>(static_cast<std::uint32_t>(integer(2)));
        else if (tag == 0xCB) value.number = sameBits<double>(integer(3));
        else if (tag >= 0xCC && tag <= 0xCF) value.number = static_cast<double>(integer(tag - 0xCC));
        else if (tag >= 0xD0 && tag <= 0xD3) {
            const int spare = 64 - (8 << (tag - 0xD0));
            value.number = static_cast<double>(static_cast<std::int64_t>(integer(tag - 0xD0) << spare) >> spare);
        }
        else if (tag >= 0xD9 && tag <= 0xDB) value.bytes = take(integer(tag - 0xD9));
        else if (tag >= 0xDE) count = 2 * integer(tag - 0xDD);
        else if (tag >= 0xDC) count = integer(tag - 0xDB);
        else value.isTrue = tag == 0xC3;  // nil and false read as empty
        failed_ |= depth > 32;
        while (!failed_ && value.items.size() < count) value.items.push_back(read(depth + 1));
        return value;
    }

    std::uint64_t integer(int log2Size) { return bigEndian(take(std::uint64_t{1} << log2Size)); }

    std::string_view take(std::uint64_t count) {
        failed_ |= count > rest_.size();
        const std::string_view taken = rest_.substr(0, count);
        rest_.remove_prefix(taken.size());
        return taken;
    }

    std::string_view rest_;
    bool failed_ = false;
};

// Builds a map, one entry for each call.
class Packer {
public:
    void nothing(std::string_view key) { add(key, "\xC0"); }
    void yes(std::string_view key) { add(key, "\xC3"); }
    void integer(std::string_view key, std::int32_t value) { add(key, head('\xD2', value)); }
    void no(std::string_view key) { add(key, "\xC2"); }
    void number(std::string_view key, double value) { add(key, real(value)); }
    void text(std::string_view key, std::string_view value) { add(key, head('\xDB', value.size()).append(value)); }
    void binary(std::string_view key, std::string_view value) { add(key, head('\xC6', value.size()).append(value)); }
    void map(std::string_view key, const Packer& entries) { add(key, entries.packed()); }

    void numbers(std::string_view key, const std::vector<double>& values) {
        std::string array = head('\xDD', values.size());
        for (const double value : values) array += real(value);
        add(key, array);
    }

    std::string packed() const { return head('\xDF', count_) + entries_; }

private:
    static std::string real(double value) { return '\xCB' + toBigEndian(sameBits<std::uint64_t>(value), 8); }
    static std::string head(char tag, std::uint64_t value) { return tag + toBigEndian(value, 4); }

    void add(std::string_view key, const std::string& value) {
        entries_.append(head('\xDB', key.size())).append(key).append(value);
        ++count_;
    }

    std::string entries_;
    std::size_t count_ = 0;
};

}  // namespace cospeech
