// Random graphs that update their state in every way, safe to do in place or not. Keeping the
// state, or binding one buffer to both its ports, must give what feeding it back to the interpreter
// does.
#include <cstring>

#include "tests/optimizer/seeds.h"
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

constexpr int kStates = 3;
constexpr int64_t kLongestJoined = 5;

// One operation on a pool of values, which all have the state's shape but for their length.
struct StateOp {
  enum Kind : uint8_t {
    kAppend,
    kPrepend,
    kJoin,
    kAppendTransposed,
    kAppendReshaped,
    kWriteRow,
    kExtend,
    kWriteElement,
    kNegate,
    kIdentity,
    kNewStage,
    kIfOnData,
    kIfOnSize,
    kLoop,
  };
  // Numbers are places in the pool, which starts with the states.
  struct Block {
    std::vector<StateOp> ops;
    std::vector<int64_t> results;
  };

  Kind kind;
  std::vector<int64_t> operands;
  int64_t trips = 0;
  std::vector<Block> blocks;
};

// Most operations continue one state's chain of updates, so that they can be in place.
StateOp::Block RandomBlock(Random& random, int depth) {
  StateOp::Block block{.results = {0, 1, 2}};
  int64_t pool = kStates;
  const auto pick = [&](int64_t state) {
    return random.Chance(0.85) ? block.results[state] : random.Int(0, pool - 1);
  };
  for (int64_t count = random.Int(0, depth == 0 ? 7 : 3); count > 0; --count) {
    const int64_t kind = random.Int(-3, depth < 2 ? StateOp::kLoop : StateOp::kNewStage);
    StateOp op{static_cast<StateOp::Kind>(std::max<int64_t>(kind, 0))};
    if (op.kind < StateOp::kIfOnData) {
      const int64_t state = random.Int(0, kStates - 1);
      op.operands = {pick(state), random.Int(0, pool - 1)};
      if (random.Chance(0.85)) block.results[state] = pool;
      ++pool;
    } else {
      op.operands = {pick(0), pick(1), pick(2)};
      op.trips = random.Int(0, 2);
      op.blocks = {RandomBlock(random, depth + 1), RandomBlock(random, depth + 1)};
      for (int64_t& result : block.results) {
        if (random.Chance(0.85)) result = pool;
        ++pool;
      }
    }
    block.ops.push_back(std::move(op));
  }
  block.results = {pick(0), pick(1), pick(2)};
  return block;
}

// Writes a block into a graph whose inputs are the states, one row, a flag and four zeros.
class StateGraph : public TestGraph {
 public:
  // The interpreter takes no Loop, so its graph `unrolls` them.
  StateGraph(Dims row_dims, int64_t axis, bool unrolls, bool is_body = false)
      : row_dims_(std::move(row_dims)), axis_(axis), unrolls_(unrolls) {
    if (is_body) {
      InputWith(Int64s({}, {0}));
      Output(InputWith(Tensor::Scalar(DataType::kBool, 1)));
    }
    Dims dims = row_dims_;
    dims[axis_] = -1;
    for (int i = 0; i < kStates; ++i) states_.push_back(DynamicInput(dims));
    row_ = Input(row_dims_);
    flag_ = InputWith(Tensor::Scalar(DataType::kBool, 1));
    zeros_ = InputWith(Tensor::OfInts({0, 0, 0, 0}));
  }

  // Returns the pool.
  std::vector<Value*> AddOutputs(const StateOp::Block& block) {
    std::vector<Value*> pool = states_;
    for (Value* result : Add(block, pool)) Output(result);
    return pool;
  }

 private:
  std::vector<Value*> Add(const StateOp::Block& block, std::vector<Value*>& pool) {
    for (const StateOp& op : block.ops) {
      std::vector<Value*> operands;
      for (const int64_t index : op.operands) operands.push_back(pool[index]);
      if (op.blocks.empty()) {
        pool.push_back(Update(op.kind, operands[0], operands[1]));
      } else {
        for (Value* result : Control(op, operands)) pool.push_back(result);
      }
    }
    return {pool[block.results[0]], pool[block.results[1]], pool[block.results[2]]};
  }

  Value* Join(Value* a, Value* b, int64_t axis) { return Op("Concat", {a, b}, {{"axis", axis}}); }
  Value* Length(Value* x) { return Op("Shape", {x}, {{"start", axis_}, {"end", axis_ + 1}}); }

  Value* Update(StateOp::Kind kind, Value* x, Value* other) {
    const Attributes along = {{"axis", axis_}, {"batch_axis", axis_ == 0 ? 1 : 0}};
    Dims shape = row_dims_;
    shape[axis_] = -1;
    switch (kind) {
      case StateOp::kAppend:
        return Join(x, row_, axis_);
      case StateOp::kPrepend:
        return Join(row_, x, axis_);
      case StateOp::kJoin:
        return Op("Slice",
                  {Join(x, other, axis_), Ints({-kLongestJoined}), Ints({1000}), Ints({axis_})});
      case StateOp::kAppendTransposed: {
        const Dims perm = {3, 0, 1, 2};
        const int64_t moved = Inverse(perm)[axis_];
        return Transpose(Join(Transpose(x, perm), Transpose(row_, perm), moved), Inverse(perm));
      }
      case StateOp::kAppendReshaped: {
        Value* merged = Ints({ElementCount(DimSpan(shape).first(axis_)), -1,
                              ElementCount(DimSpan(shape).subspan(axis_ + 1))});
        return Op("Reshape", {Join(Op("Reshape", {x, merged}), Op("Reshape", {row_, merged}), 1),
                              Ints(shape)});
      }
      case StateOp::kWriteRow:
        return Op("TensorScatter", {x, row_}, along);
      case StateOp::kExtend:
        return Op("TensorScatter", {x, row_, Ints({0}), Op("Add", {Length(x), Ints({1})})}, along);
      case StateOp::kWriteElement:
        return Op("ScatterND",
                  {x, Ints({0, 0, 0, 0}), Op("ReduceMin", {other}, {{"keepdims", 0}})});
      case StateOp::kNegate:
        return Op("Neg", {x});
      case StateOp::kIdentity:
        return Op("Identity", {x});
      default:
        return Op("Reshape", {x, zeros_});
    }
  }

  std::shared_ptr<const Graph> Subgraph(const StateOp::Block& block, bool is_body) const {
    StateGraph inner(row_dims_, axis_, unrolls_, is_body);
    inner.AddOutputs(block);
    return std::make_shared<const Graph>(std::move(inner.graph()));
  }

  std::vector<Value*> Control(const StateOp& op, std::vector<Value*> values) {
    if (op.kind == StateOp::kLoop && unrolls_) {
      for (int64_t trip = 0; trip < op.trips; ++trip) values = Add(op.blocks[0], values);
      return values;
    }
    Value* is_long = Op("Greater", {Length(values[0]), Ints({3})});
    values.insert(values.end(), {row_, flag_, zeros_});
    if (op.kind == StateOp::kLoop) {
      values.insert(values.begin(), {Fixed(Int64s({}, {op.trips})), nullptr});
      return OpWithOutputs(kStates, "Loop", values,
                           {{"body", Subgraph(op.blocks[0], true)}, {"carried", kStates}});
    }
    values.insert(values.begin(), op.kind == StateOp::kIfOnData ? flag_ : is_long);
    return OpWithOutputs(kStates, "If", values,
                         {{"then_branch", Subgraph(op.blocks[0], false)},
                          {"else_branch", Subgraph(op.blocks[1], false)}});
  }

  Dims row_dims_;
  int64_t axis_;
  bool unrolls_;
  std::vector<Value*> states_;
  Value* row_;
  Value* flag_;
  Value* zeros_;
};

// Besides the states, the graph has some other output, and one that fails late for a bad index.
Graph RandomStateGraph(uint64_t seed, const Dims& row_dims, int64_t axis, bool unrolls) {
  Random random(seed);
  StateGraph graph(row_dims, axis, unrolls);
  const std::vector<Value*> pool = graph.AddOutputs(RandomBlock(random, 0));
  Value* other = random.Pick(pool);
  graph.Output(random.Chance(0.3) ? other : graph.Op("ReduceMax", {other}));
  Value* last = graph.Op("ReduceMax", {pool.back()});
  graph.Output(graph.Op("Gather", {last, graph.InputWith(Int64s({}, {0}))}));
  return std::move(graph.graph());
}

enum class Feeding : uint8_t { kPlain, kKept, kOneBuffer };

class StateFeeder {
 public:
  StateFeeder(const Graph& graph, Feeding feeding)
      : executor_(Compile(graph), 1), feeding_(feeding) {
    for (int i = 0; i < kStates; ++i) {
      if (feeding == Feeding::kKept) {
        EXPECT_TRUE(Succeeds(executor_.KeepState(i, i)));
      }
      if (feeding != Feeding::kOneBuffer) continue;
      buffers_[i].resize(kBufferFloats);
      EXPECT_TRUE(Succeeds(executor_.BindOutput(i, buffers_[i].data(), 4 * kBufferFloats)));
    }
  }

  // The states among `inputs` are the right ones, which it takes only if it `starts`.
  absl::Status Run(const std::vector<Tensor>& inputs, bool starts) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (i < kStates && feeding_ == Feeding::kKept && !starts) continue;
      const void* data = inputs[i].data();
      const size_t size = inputs[i].bytes().size();
      if (i < kStates && feeding_ == Feeding::kOneBuffer) {
        if (starts) std::memcpy(buffers_[i].data(), data, size);
        data = buffers_[i].data();
      }
      STROP_RETURN_IF_ERROR(executor_.SetInputDims(i, inputs[i].dims()));
      STROP_RETURN_IF_ERROR(executor_.BindInput(i, data, size));
    }
    return executor_.Run();
  }

  Tensor Output(size_t index) const {
    const TensorRef output = Must(executor_.output(index));
    return {output.type, output.dims, Bytes::CopyOf(output.data, output.byte_size())};
  }

 private:
  static constexpr size_t kBufferFloats = 1 << 13;

  Executor executor_;
  Feeding feeding_;
  std::array<std::vector<float>, kStates> buffers_;
};

void CheckRandomState(uint64_t seed) {
  Random random(~seed);
  const int64_t axis = random.Int(0, 3);
  Dims row_dims = random.Sizes(4, 1, 3);
  row_dims[axis] = 1;
  const Graph graph = RandomStateGraph(seed, row_dims, axis, /*unrolls=*/false);
  const Graph unrolled = RandomStateGraph(seed, row_dims, axis, /*unrolls=*/true);
  StateFeeder feeders[] = {
      {graph, Feeding::kPlain}, {graph, Feeding::kKept}, {graph, Feeding::kOneBuffer}};
  std::vector<Tensor> inputs;
  for (int i = 0; i < kStates; ++i) {
    Dims dims = row_dims;
    dims[axis] = random.Int(1, 3);
    inputs.push_back(random.Uniform(dims));
  }
  for (int step = 0; step < 5; ++step) {
    inputs.resize(kStates);
    inputs.insert(inputs.end(), {random.Uniform(row_dims),
                                 Tensor::Scalar(DataType::kBool, random.Chance() ? 1 : 0),
                                 Tensor::OfInts({0, 0, 0, 0}), Int64s({}, {0})});
    const std::vector<Tensor> expected = Must(Interpret(unrolled, inputs));
    std::vector<Tensor> failing = inputs;
    failing[kStates] = random.Uniform(row_dims);
    failing.back() = Int64s({}, {9});
    const bool fails_first = random.Chance();
    for (StateFeeder& feeder : feeders) {
      SCOPED_TRACE(absl::StrCat("step ", step, ", way ", &feeder - feeders));
      if (fails_first) {
        ASSERT_TRUE(FailsWith(feeder.Run(failing, step == 0), "(Gather)"));
      }
      ASSERT_TRUE(Succeeds(feeder.Run(inputs, step == 0 && !fails_first)));
      for (size_t i = 0; i < expected.size(); ++i) {
        ASSERT_TRUE(Near(feeder.Output(i), expected[i], /*tolerance=*/0)) << i;
      }
    }
    std::copy_n(expected.begin(), kStates, inputs.begin());
  }
}

TEST(RandomState, IsWhatFeedingItBackGives) {
  const Seeds seeds = SeedsFromEnvironment(200);
  for (uint64_t seed = seeds.first; seed < seeds.first + seeds.count && !HasFailure(); ++seed) {
    SCOPED_TRACE(absl::StrCat("STROP_RANDOM_SEED=", seed));
    CheckRandomState(seed);
  }
}

}  // namespace
}  // namespace strop
