// Without zlib, so that the library needs nothing but the C and C++ runtimes.
#include <array>

#include "schema/formats/strop/container.h"

namespace strop {

uint32_t PartChecksum(absl::string_view part) {
  static constexpr auto kRemainders = [] {
    constexpr uint32_t kPolynomial = 0xEDB88320;
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit)
        table[byte] = (table[byte] >> 1) ^ (table[byte] % 2 * kPolynomial);
    }
    return table;
  }();
  uint32_t crc = ~0U;
  for (const char byte : part) crc = (crc >> 8) ^ kRemainders[static_cast<uint8_t>(crc ^ byte)];
  return ~crc;
}

}  // namespace strop
