#pragma once

#include <memory>
#include <string>
#include <vector>

#include "schema/support/bytes.h"
#include "schema/support/status.h"

struct zip;

namespace strop::tflite {

// The ZIP archive at the end of a model. A model without a readable one has an empty archive.
class Archive {
 public:
  explicit Archive(Bytes file);

  std::vector<std::string> Names() const;
  absl::StatusOr<std::string> Read(const std::string& name) const;

 private:
  Bytes file_;
  std::unique_ptr<zip, void (*)(zip*)> zip_;
};

}  // namespace strop::tflite
