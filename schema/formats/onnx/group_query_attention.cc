// com.microsoft.GroupQueryAttention: rotary embedding, a write to the cache, and attention.
#include "schema/formats/onnx/adapters.h"
#include "schema/formats/onnx/attention.h"
#include "schema/ops/ops.h"

namespace strop::onnx {
namespace {

class GroupQueryImport {
 public:
  explicit GroupQueryImport(NodeImport& node) : node_(node), builder_(node.builder) {}

  absl::Status Import() {
    STROP_RETURN_IF_ERROR(node_.Require({kLastPlaces, kTotalLength}));
    STROP_RETURN_IF_ERROR(RefuseQuantizedCache());
    for (const int first : {kKey, kPastKey, kCos, kQueryGain}) {
      if ((node_.input(first) == nullptr) != (node_.input(first + 1) == nullptr)) {
        return Invalid("inputs ", first, " and ", first + 1, " must be given together");
      }
    }
    Value* last_places = builder_.Cast(node_.input(kLastPlaces), DataType::kI64);
    key_counts_ = builder_.Add(op::kAdd, {builder_.Reshape(last_places, {-1}), builder_.Ints({1})});
    STROP_RETURN_IF_ERROR(SplitOperands());
    STROP_RETURN_IF_ERROR(NormalizeHeads());
    STROP_RETURN_IF_ERROR(TurnHeads());
    Value* k = Present(kPastKey, qkv_[kKey]);
    Value* v = Present(kPastValue, qkv_[kValue]);
    STROP_ASSIGN_OR_RETURN(Value * y, Attend(k, v));
    node_.outputs = {y, k, v, nullptr};
    node_.output_refusal = Unsupported("the output output_qk is not supported");
    return absl::OkStatus();
  }

 private:
  enum : uint8_t {
    kQuery,
    kKey,
    kValue,
    kPastKey,
    kPastValue,
    kLastPlaces,
    kTotalLength,
    kCos,
    kSin,
    kPositions,
    kBias,
    kSinks,
    kKeyScale,
    kValueScale,
    kQueryGain,
    kKeyGain,
    kQueryCounts
  };

  absl::Status RefuseQuantizedCache() {
    for (const char* name : {"k_quant_type", "v_quant_type"}) {
      STROP_ASSIGN_OR_RETURN(const auto type, node_.TakeOr<std::string>(name, "NONE"));
      if (type != "NONE") return Unsupported("a quantized cache is not supported");
    }
    return absl::OkStatus();
  }

  absl::Status SplitOperands() {
    STROP_ASSIGN_OR_RETURN(heads_, node_.CountOf("num_heads"));
    STROP_ASSIGN_OR_RETURN(const int64_t kv_heads, node_.CountOf("kv_num_heads"));
    const Dims counts = {heads_, kv_heads, kv_heads};
    const bool is_packed = node_.input(kKey) == nullptr;
    for (int i = 0; i < (is_packed ? 1 : 3); ++i) {
      STROP_RETURN_IF_ERROR(CheckRank(node_.input(i), absl::StrCat("input ", i), 3, 3));
      qkv_.push_back(
          UnflattenHeads(builder_, node_.input(i), is_packed ? heads_ + 2 * kv_heads : counts[i]));
    }
    if (is_packed) {
      qkv_ = builder_.AddWithOutputs(3, op::kSplit, {qkv_[0], builder_.Ints(counts)}, {.axis = 2});
    }
    return absl::OkStatus();
  }

  absl::Status NormalizeHeads() {
    constexpr float kUsualEpsilon = 1e-6F;
    if (node_.input(kQueryGain) == nullptr) return absl::OkStatus();
    STROP_ASSIGN_OR_RETURN(const float both, node_.TakeOr<float>("qk_norm_epsilon", kUsualEpsilon));
    for (const int i : {kQuery, kKey}) {
      STROP_ASSIGN_OR_RETURN(const float epsilon,
                             node_.TakeOr(i == kQuery ? "q_norm_epsilon" : "k_norm_epsilon", both));
      qkv_[i] = builder_.Add(op::kRMSNormalization, {qkv_[i], node_.input(kQueryGain + i)},
                             {.epsilon = epsilon});
    }
    return absl::OkStatus();
  }

  // [batch]: the place in the cache of the first token of x. Padding follows the real tokens.
  Value* FirstPlaces(Value* x) {
    Value* real = builder_.Cast(node_.input(kQueryCounts), DataType::kI64);
    if (real == nullptr) real = builder_.Add(op::kMin, {key_counts_, builder_.SizeOfAxis(x, 1)});
    return builder_.Add(op::kSub, {key_counts_, real});
  }

  // [batch, sequence]
  Value* Positions(Value* x) {
    Value* tokens = builder_.SizeOfAxis(x, 1);
    const auto from = [&](Value* first) {
      return builder_.Add(op::kAdd, {builder_.Unsqueeze(first, {1}), builder_.Iota(tokens)});
    };
    Value* given = node_.input(kPositions);
    if (given == nullptr) {
      Value* places = from(FirstPlaces(x));
      if (node_.input(kQueryCounts) == nullptr) return places;
      // Padding may lie past the end of the table.
      Value* last = builder_.Add(op::kSub, {key_counts_, builder_.Ints({1})});
      last = builder_.Add(op::kMax, {last, builder_.Ints({0})});
      return builder_.Add(op::kMin, {places, builder_.Unsqueeze(last, {1})});
    }
    given = builder_.Slice(given, 1, builder_.Ints({0}), tokens);
    if (node_.input(kQueryCounts) != nullptr) return given;
    // A first prompt counts on from the very first position, and ignores the others.
    Value* total = builder_.Cast(node_.input(kTotalLength), DataType::kI64);
    Value* first =
        builder_.Slice(builder_.Reshape(given, {-1}), 0, builder_.Ints({0}), builder_.Ints({1}));
    return builder_.Add(op::kWhere,
                        {builder_.Add(op::kEqual, {total, tokens}), from(first), given});
  }

  absl::Status TurnHeads() {
    STROP_ASSIGN_OR_RETURN(const int64_t turns, node_.TakeOr<int64_t>("do_rotary", 0));
    STROP_ASSIGN_OR_RETURN(const int64_t interleaved,
                           node_.TakeOr<int64_t>("rotary_interleaved", 0));
    if (turns != 1) return absl::OkStatus();
    STROP_RETURN_IF_ERROR(node_.Require({kCos}));
    for (const int i : {kQuery, kKey}) {
      qkv_[i] = AddRotary(builder_, qkv_[i], node_.input(kCos), node_.input(kSin),
                          builder_.Unsqueeze(Positions(qkv_[i]), {2}), interleaved == 1);
    }
    return absl::OkStatus();
  }

  // The cache grows to the total length, unless it is that long already. `sliding_window_cache`
  // only permits dropping the rows before the window, which no result depends on.
  Value* Present(int past, Value* x) {
    Value* rows = builder_.Transpose(x, {0, 2, 1, 3});
    if (node_.input(past) == nullptr) return rows;
    return builder_.Add(op::kTensorScatter,
                        {node_.input(past), rows, FirstPlaces(x), node_.input(kTotalLength)});
  }

  absl::StatusOr<Value*> Attend(Value* k, Value* v) {
    STROP_ASSIGN_OR_RETURN(std::optional<float> scale, node_.Take<float>("scale"));
    if (scale == 0.0F) scale.reset();
    STROP_ASSIGN_OR_RETURN(const float cap, node_.TakeOr<float>("softcap", 0));
    STROP_ASSIGN_OR_RETURN(const int64_t causal, node_.TakeOr<int64_t>("causal", 1));
    STROP_ASSIGN_OR_RETURN(const int64_t window, node_.TakeOr<int64_t>("local_window_size", -1));
    STROP_ASSIGN_OR_RETURN(const int64_t smooth, node_.TakeOr<int64_t>("smooth_softmax", 0));
    if (window != -1 && (window < 1 || causal == 0)) {
      return Invalid("local_window_size is ", window, ", and must be -1 or, if causal, positive");
    }
    AttentionParams params{.causal = causal != 0};
    if (cap > 0) params.softcap = cap;
    if (window > 0) params.window = window;
    Value* q = qkv_[kQuery];
    Value* sinks = node_.input(kSinks);
    if (sinks == nullptr && smooth == 1) sinks = builder_.Like(q, 0);
    Value* y = AddAttention(builder_,
                            {.q = builder_.Transpose(q, {0, 2, 1, 3}),
                             .k = k,
                             .v = v,
                             .mask = node_.input(kBias),
                             .key_counts = key_counts_,
                             .first_places = FirstPlaces(q),
                             .sinks = sinks},
                            scale, params);
    // The width comes from q, since files leave the size of the cache's heads open.
    Value* width = builder_.Add(op::kMul, {builder_.Ints({heads_}), builder_.SizeOfAxis(q, -1)});
    return builder_.ReshapeTo(builder_.Transpose(y, {0, 2, 1, 3}),
                              {builder_.SizesOfAxes(q, 0, 2), width});
  }

  NodeImport& node_;
  Decomposer& builder_;
  int64_t heads_ = 0;
  // [batch]
  Value* key_counts_ = nullptr;
  // Each [batch, sequence, heads, size].
  std::vector<Value*> qkv_;
};

}  // namespace

absl::Status ImportGroupQueryAttention(NodeImport& node) { return GroupQueryImport(node).Import(); }

}  // namespace strop::onnx
