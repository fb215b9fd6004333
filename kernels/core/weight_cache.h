#pragma once

#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"

#include "schema/tensor/constant.h"

namespace strop {

// Lets the plans of one model share packed weights. It keeps none alive itself: they go when the
// last kernel that uses them does. Not thread-safe.
class WeightCache {
 public:
  using Packer = absl::FunctionRef<void(const Tensor& weights, std::byte* packed)>;

  // `source` in the form that `format` describes completely, which takes `size` bytes. Calls `pack`
  // unless some kernel already holds that form.
  Bytes Pack(const Constant& source, const std::string& format, size_t size, Packer pack);

  // Forgets what no kernel holds any more.
  void Prune();

  // Of everything that kernels hold now.
  size_t byte_size() const;

 private:
  struct Entry {
    // Keeps the identity in the key from being reused.
    Constant source;
    std::weak_ptr<const std::byte> packed;
    size_t size = 0;
  };
  absl::flat_hash_map<std::pair<const void*, std::string>, Entry> entries_;
};

}  // namespace strop
