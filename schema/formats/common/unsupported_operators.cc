#include "schema/formats/common/unsupported_operators.h"

namespace strop {

void UnsupportedOperators::Add(const std::string& op, const std::string& node_name) {
  Uses& uses = uses_[op];
  if (uses.count++ == 0) uses.first_node = node_name;
}

absl::Status UnsupportedOperators::status() const {
  if (uses_.empty()) return absl::OkStatus();
  std::string list;
  for (const auto& [op, uses] : uses_) {
    absl::StrAppend(&list, "\n  ", Printable(op), " (",
                    uses.count == 1 ? "node " : absl::StrCat(uses.count, " nodes, first "),
                    Quoted(uses.first_node), ")");
  }
  return Unsupported("the model uses ", uses_.size(), " unsupported operator",
                     uses_.size() == 1 ? "" : "s", ":", list);
}

}  // namespace strop
