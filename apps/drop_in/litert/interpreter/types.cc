#include "apps/drop_in/litert/interpreter/types.h"

#include <iterator>

namespace strop::litert {

const char* NameOf(TfLiteType type) {
  static constexpr const char* kNames[] = {
      "NOTYPE",     "FLOAT32",  "INT32",     "UINT8",   "INT64",         "STRING",
      "BOOL",       "INT16",    "COMPLEX64", "INT8",    "FLOAT16",       "FLOAT64",
      "COMPLEX128", "UINT64",   "RESOURCE",  "VARIANT", "UINT32",        "UINT16",
      "INT4",       "BFLOAT16", "INT2",      "UINT4",   "FLOAT8_E4M3FN", "FLOAT8_E5M2"};
  return type >= 0 && type < std::ssize(kNames) ? kNames[type] : "Unknown type";
}

}  // namespace strop::litert
