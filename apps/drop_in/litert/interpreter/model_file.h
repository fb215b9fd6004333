#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "apps/drop_in/litert/interpreter/description.h"
#include "apps/drop_in/litert/interpreter/shape.h"
#include "strop/strop.hpp"

namespace strop::litert {

// By the input's name.
using PinnedShapes = std::map<std::string, Shape>;

// A loaded model, and the bytes to load it from again. Any number of interpreters may share it, on
// any threads.
class ModelFile {
 public:
  // The bytes are read in place for as long as this lives. `owner`, if any, keeps them alive.
  ModelFile(std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
            std::string backend = "auto");

  const Model& model() const { return model_; }
  const Description& description() const { return description_; }

  // The result must not outlive this.
  Model Load(const PinnedShapes& shapes, bool optimize = true) const;

 private:
  std::shared_ptr<const void> owner_;
  std::span<const std::byte> bytes_;
  std::string backend_;
  Model model_;
  Description description_;
};

}  // namespace strop::litert
