#pragma once

#include <map>
#include <string>

#include "schema/support/status.h"

namespace strop {

// Collects every operator that a reader lacks, so that one message can list them all.
class UnsupportedOperators {
 public:
  void Add(const std::string& op, const std::string& node_name);
  // Ok if nothing was added.
  absl::Status status() const;

 private:
  struct Uses {
    int count = 0;
    std::string first_node;
  };
  std::map<std::string, Uses> uses_;
};

}  // namespace strop
