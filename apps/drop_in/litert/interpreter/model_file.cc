#include "apps/drop_in/litert/interpreter/model_file.h"

#include <utility>

namespace strop::litert {

ModelFile::ModelFile(std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
                     std::string backend)
    : owner_(std::move(owner)),
      bytes_(bytes),
      backend_(std::move(backend)),
      model_(Load({})),
      description_(Describe(model_)) {}

Model ModelFile::Load(const PinnedShapes& shapes, bool optimize) const {
  Options options;
  options.SetBackend(backend_).SetOptimize(optimize);
  for (const auto& [name, shape] : shapes) options.PinShape(name, shape);
  return Model(bytes_.data(), bytes_.size(), STROP_MEMORY_BORROW, options);
}

}  // namespace strop::litert
