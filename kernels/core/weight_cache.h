#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"

#include "schema/support/hash_table.h"
#include "schema/tensor/constant.h"

namespace strop {

// Lets the plans of one model share packed weights. It keeps none alive itself: they go when the
// last kernel that uses them does, unless they have replaced their source. Not thread-safe.
class WeightCache {
 public:
  explicit WeightCache(bool frees_sources = false) : frees_sources_(frees_sources) {}

  using Packer = absl::FunctionRef<void(const Tensor& weights, std::byte* packed)>;

  // `source` in the form that `format` describes completely, which takes `size` bytes. Calls `pack`
  // unless that form is at hand. Files store packed weights under their format, so whoever changes
  // what a format means must change its text, or raise kStoredPlanVersion.
  Bytes Pack(const Constant& source, const std::string& format, uint64_t size, Packer pack);

  // Offers a way to make `source` again, bit for bit, from its packed forms, which `unpack` holds.
  // If the model frees its weights, those forms then take the place of the original for good.
  void OfferUnpacker(const Constant& source, Constant::Recipe unpack) const {
    if (frees_sources_) source.ReplaceBy(std::move(unpack));
  }
  // The elements, for a kernel that reads them as they are. They take the place of their sources
  // likewise.
  Tensor Unpacked(const Constant& constant) const;

  // The forms of `source` that are held now, by descriptor.
  std::vector<std::pair<std::string, Bytes>> FormsOf(const Constant& source) const;
  // Has such a form at hand, for as long as the result or a kernel holds it.
  [[nodiscard]] Bytes Adopt(const Constant& source, const std::string& descriptor, Bytes packed);

  // Forgets what nothing holds any more.
  void Prune();

  // Of everything that was packed here, and that kernels hold now.
  size_t byte_size() const;
  // How often a Packer has been called.
  int pack_count() const { return pack_count_; }

 private:
  struct Entry {
    // Keeps the identity in the key from being reused.
    std::weak_ptr<const void> source;
    std::string descriptor;
    size_t size = 0;
    std::weak_ptr<const std::byte> packed;
    bool is_adopted = false;
  };

  Entry& EntryFor(const Constant& source, const std::string& descriptor, size_t size);

  bool frees_sources_;
  // By the source's identity.
  HashMap<const void*, std::vector<Entry>> entries_;
  int pack_count_ = 0;
};

}  // namespace strop
