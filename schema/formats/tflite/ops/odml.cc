// The operators for language models that LiteRT names "odml". Queries, keys, values and caches are
// [batch, sequence, heads, size], and options are a FlexBuffers map.
#include "schema/formats/tflite/ops/odml.h"

#include <cmath>
#include <limits>

#include "schema/formats/common/flex_map.h"
#include "schema/formats/tflite/converters.h"
#include "schema/ops/ops.h"

namespace strop::tflite {
namespace {

constexpr absl::string_view kOdmlAttention = "odml.scaled_dot_product_attention";
constexpr int kOdmlRank = 4;
constexpr int64_t kOdmlSequenceAxis = 1;

std::optional<double> OdmlNumber(absl::string_view options, absl::string_view key) {
  const FlexValue value = PreferReal(FlexElement(options, key, 0));
  const auto* number = std::get_if<double>(&value);
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

// These models keep a cache of full size, and hide its unused end with -inf. Returns the number of
// keys before that end, or null if the mask has no column for each key.
Value* KeysInUse(Operator& op, Value* mask, const Value& keys) {
  if (mask == nullptr || mask->rank() < 2 ||
      mask->type.shape->back() != (*keys.type.shape)[kOdmlSequenceAxis]) {
    return nullptr;
  }
  Value* largest = op.Add(op::kReduceMax, {mask, op.Ints(Steps(0, mask->rank() - 1))});
  Value* hidden =
      op.Add(op::kEqual,
             {largest, op.Scalar(mask->type.element, -std::numeric_limits<double>::infinity())});
  Value* ends = op.Add(op::kAdd, {op.Iota(op.Size(mask, -1)), op.Ints({1})});
  // At least one, so that a query that sees nothing still gives NaN.
  return op.Add(op::kReduceMax, {op.Add(op::kWhere, {hidden, op.Ints({1}), ends})},
                {.keepdims = false});
}

absl::StatusOr<Value*> OdmlAttention(Operator& op, absl::string_view options) {
  for (int i = 0; i < kAttentionMaskInput; ++i) {
    if (op.input(i)->rank() != kOdmlRank) return Invalid("input ", i, " does not have four axes");
  }
  constexpr int64_t kAllInterleaved = 0b1111;
  AttentionParams params{.grouped = true, .interleaved = kAllInterleaved};
  const std::optional<int64_t> size = FixedSize(*op.input(), -1);
  const std::optional<double> scale = OdmlNumber(options, "scale");
  if (!scale && !size) return Unsupported("it has neither a scale nor heads of a fixed size");
  params.scale = static_cast<float>(scale ? *scale : 1 / std::sqrt(static_cast<double>(*size)));
  if (const std::optional<double> cap = OdmlNumber(options, "logit_cap"); cap && *cap != 0) {
    params.softcap = static_cast<float>(std::abs(*cap));
  }
  std::vector<Value*> inputs = op.inputs();
  inputs.resize(kAttentionKeyCountsInput);
  inputs.push_back(KeysInUse(op, op.input(kAttentionMaskInput), *op.input(1)));
  return op.Add(op::kAttention, std::move(inputs), params);
}

Converted CustomAttention(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const Bytes options, op.CustomOptions());
  STROP_ASSIGN_OR_RETURN(Value * y, OdmlAttention(op, options.view()));
  return y;
}

// (positions, keys, values) -> caches, which the model keeps from run to run and its signatures
// share.
Converted UpdateKvCache(Operator& op) {
  constexpr double kUsualCapacity = 2048;
  STROP_ASSIGN_OR_RETURN(const Bytes options, op.CustomOptions());
  double capacity = OdmlNumber(options.view(), "kv_cache_max").value_or(0);
  if (!(capacity > 0)) capacity = kUsualCapacity;
  const double layer = OdmlNumber(options.view(), "layer_index").value_or(0);
  Value* start = op.Pick(op.AsList(op.input()), {0});
  Variables& variables = op.scope().import().variables;
  std::vector<Value*> caches;
  for (const int i : {1, 2}) {
    std::optional<Dims> dims = op.input(i)->dims();
    if (!dims || dims->size() != kOdmlRank) {
      return Unsupported("input ", i, " must have four axes of fixed sizes");
    }
    (*dims)[kOdmlSequenceAxis] = static_cast<int64_t>(std::min<double>(capacity, kMaxTensorBytes));
    STROP_RETURN_IF_ERROR(CheckDims(op.type(i), *dims));
    const std::string name = absl::StrCat(i == 1 ? "key" : "value", " cache ", layer);
    const int cache = variables.Find(name, name);
    STROP_RETURN_IF_ERROR(variables.Admit(cache, {op.type(i), Shape(dims->begin(), dims->end())}));
    caches.push_back(op.Add(op::kTensorScatter, {op.scope().Read(cache), op.input(i), start},
                            {.axis = kOdmlSequenceAxis}));
    STROP_RETURN_IF_ERROR(op.status());
    STROP_RETURN_IF_ERROR(op.scope().Write(cache, caches.back()));
  }
  return caches;
}

// (key cache, value cache, positions, keys, values) -> caches. The rows from the first position
// that falls are padding. Here they write the last real row again.
Converted UpdateExternalKvCache(Operator& op) {
  Value* positions = op.AsList(op.input(2));
  Value* count = op.Size(positions, 0);
  Value* rows = op.Iota(count);
  Value* last = op.Calculate(op::kSub, {count, op.Ints({1})});
  Value* following = op.Calculate(op::kMin, {op.Calculate(op::kAdd, {rows, op.Ints({1})}), last});
  Value* falls = op.Add(op::kLess, {op.Add(op::kGather, {positions, following}), positions});
  Value* last_real = op.Add(op::kReduceMin, {op.Add(op::kWhere, {falls, rows, last})});
  Value* sources = op.Add(op::kMin, {rows, last_real});
  positions = op.Add(op::kGather, {positions, sources});
  // A negative position is an error, and does not count from the end.
  positions = op.Add(op::kWhere, {op.Add(op::kLess, {positions, op.Ints({0})}),
                                  op.Size(op.input(), kOdmlSequenceAxis), positions});
  // [1, rows, 2], in the only entry of the batch.
  Value* places = op.Add(op::kMul, {op.Unsqueeze(positions, {0, 2}), op.Ints({0, 1})});
  std::vector<Value*> caches;
  for (const int i : {0, 1}) {
    Value* written = op.Add(op::kGather, {op.input(3 + i), sources}, {.axis = kOdmlSequenceAxis});
    caches.push_back(op.Add(op::kScatterND, {op.input(i), places, written}));
  }
  return caches;
}

}  // namespace

absl::StatusOr<Value*> AttentionComposite(Operator& op) {
  const auto* options = op.stored().later_options_as<wire::CompositeOptions>();
  // Without a mask only the subgraph tells whether it is causal.
  if (options == nullptr || Text(options->name()) != kOdmlAttention || op.output_count() != 1 ||
      op.inputs().size() != kAttentionMaskInput + 1) {
    return nullptr;
  }
  for (const Value* input : op.inputs()) {
    if (input->type.element != DataType::kF32 || input->rank() != kOdmlRank) return nullptr;
  }
  const auto* map = options->attributes();
  return OdmlAttention(
      op, map != nullptr
              ? absl::string_view(reinterpret_cast<const char*>(map->data()), map->size())
              : absl::string_view());
}

Converters OdmlConverters() {
  using enum wire::Builtin;
  return {
      {CUSTOM, {3, 4}, CustomAttention, Takes::kReals, kOdmlAttention},
      {CUSTOM, 5, UpdateExternalKvCache, Takes::kReals, "odml.update_external_kv_cache"},
      {CUSTOM, 3, UpdateKvCache, Takes::kReals, "odml.update_kv_cache"},
  };
}

}  // namespace strop::tflite
