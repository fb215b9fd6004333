#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace strop::drop_in {

// For messages, such as "[1, 3]".
inline std::string ShapeText(std::span<const int64_t> shape) {
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

}  // namespace strop::drop_in
