#include "schema/graph/signature.h"

#include <array>
#include <limits>

#include "absl/container/inlined_vector.h"

#include "schema/graph/op_def.h"

namespace strop {
namespace {

// Far above any real Split, and low enough that a false count cannot exhaust memory.
constexpr int kMostOutputs = 1 << 16;

struct TypeClass {
  TypeSet types;
  absl::string_view description;
  bool binds = false;
};

TypeClass ClassOf(char letter) {
  switch (letter) {
    case 'T':
    case 'U':
      return {kAllTypes, "", true};
    case 'N':
    case 'M':
      return {kNumberTypes, "a number type", true};
    case 'F':
    case 'G':
      return {kFloatTypes, "a float type", true};
    case 'Z':
      return {kIntegerTypes, "an integer type", true};
    case 'I':
      return {{DataType::kI32, DataType::kI64}, "int32 or int64"};
    case 'b':
      return {{DataType::kBool}, "bool"};
    case 'i':
      return {{DataType::kI32}, "int32"};
    case 'l':
      return {{DataType::kI64}, "int64"};
    case 'f':
      return {{DataType::kF32}, "float32"};
    default:
      return {kAllTypes, ""};
  }
}

// One side of a signature.
class Slots {
 public:
  // This runs for every node that is added, so it makes one pass and no strings.
  explicit Slots(absl::string_view text) {
    for (size_t i = 0; i < text.size(); ++i) {
      if (text[i] == ' ') continue;
      if (i == 0 || text[i - 1] == ' ') slots_.push_back({text[i]});
      slots_.back().last = text[i];
    }
  }

  char Letter(size_t index) const { return At(index).first; }
  bool IsOptional(size_t index) const { return At(index).last == '?'; }

  int Fewest() const {
    size_t fewest = slots_.size();
    while (fewest > 0 && IsOptional(fewest - 1)) --fewest;
    return static_cast<int>(fewest);
  }
  int Most() const {
    const bool open = !slots_.empty() && (slots_.back().last == '*' || slots_.back().first == '?');
    return open ? std::numeric_limits<int>::max() : static_cast<int>(slots_.size());
  }

  absl::Status CheckCount(int64_t count, absl::string_view what) const {
    if (count < Fewest()) return Invalid("it has ", count, " ", what, ", and needs ", Fewest());
    if (count > Most()) return Invalid("it has ", count, " ", what, ", and takes at most ", Most());
    return absl::OkStatus();
  }

 private:
  // The ends of a word.
  struct Slot {
    char first;
    char last;
  };
  static constexpr size_t kInlineSlots = 32;

  Slot At(size_t index) const { return slots_[std::min(index, slots_.size() - 1)]; }

  absl::InlinedVector<Slot, kInlineSlots> slots_;
};

}  // namespace

InputCounts InputCountsOf(const OpDef& op) {
  const Slots inputs(op.signature.substr(0, op.signature.find("->")));
  return {inputs.Fewest(), inputs.Most()};
}

absl::StatusOr<std::vector<DataType>> MatchSignature(const Node& node, int output_count) {
  const size_t arrow = node.op->signature.find("->");
  const Slots inputs(node.op->signature.substr(0, arrow));
  const Slots outputs(node.op->signature.substr(arrow + 2));
  if (output_count < 1 || output_count > kMostOutputs) {
    return Invalid("it has ", output_count, " outputs, not 1 to ", kMostOutputs);
  }
  STROP_RETURN_IF_ERROR(inputs.CheckCount(std::ssize(node.inputs), "inputs"));
  STROP_RETURN_IF_ERROR(outputs.CheckCount(output_count, "outputs"));

  std::array<std::optional<DataType>, 128> bound;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == nullptr) {
      if (inputs.IsOptional(i)) continue;
      return Invalid("input ", i, " is missing");
    }
    const DataType type = node.inputs[i]->type.element;
    const TypeClass allowed = ClassOf(inputs.Letter(i));
    if (!allowed.types.Contains(type)) {
      return Unsupported("input ", i, " is ", NameOf(type), ", not ", allowed.description);
    }
    std::optional<DataType>& earlier = bound[inputs.Letter(i)];
    if (allowed.binds && earlier && *earlier != type) {
      return Invalid("input ", i, " is ", NameOf(type), ", but an earlier input is ",
                     NameOf(*earlier));
    }
    earlier = type;
  }

  bound['b'] = DataType::kBool;
  bound['i'] = DataType::kI32;
  bound['l'] = DataType::kI64;
  bound['f'] = DataType::kF32;
  std::vector<DataType> types(output_count);
  for (int i = 0; i < output_count; ++i) {
    if (outputs.Letter(i) == '_') {
      STROP_ASSIGN_OR_RETURN(types[i], node.op->output_type(node, i));
    } else {
      types[i] = bound[outputs.Letter(i)].value();
    }
  }
  return types;
}

}  // namespace strop
