// The state of an import: what all graphs of a model share, and what each knows of its variables.
#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "schema/formats/common/read_options.h"
#include "schema/formats/tflite/model_file.h"
#include "schema/graph/model_definition.h"

namespace strop::tflite {

// Makes dynamic the dimensions of `shape` in which `other` may differ. Returns whether there were
// any.
bool Widen(std::optional<Shape>& shape, const std::optional<Shape>& other);

// Resource variables, and the tensors that recurrent operators change in place.
class Variables {
 public:
  // The number of the variable with this key, which is added if it is new.
  int Find(const std::string& key, absl::string_view name,
           std::optional<uint32_t> subgraph = std::nullopt);
  int count() const { return static_cast<int>(all_.size()); }
  const std::string& name(int variable) const { return all_[variable].name; }
  const Constant& initial(int variable) const { return all_[variable].initial; }
  // A type that fits every value admitted so far. Requires has_type.
  const TensorType& type(int variable) const { return types_[variable]; }
  bool has_type(int variable) const { return bool{all_[variable].initial}; }

  // Widens the variable's type to fit this one. Its first type also gives it zeros to start from.
  absl::Status Admit(int variable, const TensorType& type);
  absl::Status SetInitial(int variable, const Constant& initial);

  // Whether a type was widened since the last call, so that graphs imported before assume too much.
  bool TakeWidened() { return std::exchange(widened_, false); }
  // Renumbers the signatures' variables, leaving out those that none of them uses.
  void StoreIn(ModelDefinition& definition) const;

 private:
  std::map<std::string, int> numbers_;
  std::vector<Variable> all_;
  std::vector<TensorType> types_;
  bool widened_ = false;
};

struct Import {
  Import(const ModelFile& file, const ReadOptions& options);

  // ReadConstant, with one result for all the tensors that read a buffer alike. A decoder's
  // signatures, or its table and its head, then share their packed weights.
  absl::StatusOr<Constant> SharedConstant(const wire::Tensor& tensor);
  // The same for a dense tensor's bytes as they lie in the file. No constant if it has none.
  absl::StatusOr<Constant> SharedBytes(const wire::Tensor& tensor, const Dims& dims);

  const ModelFile& file;
  const ReadOptions& options;
  // By buffer, element type and element count.
  std::map<std::tuple<uint32_t, wire::ElementType, int64_t>, Constant> constants;
  Variables variables;
  // Subgraphs are imported anew for each call, so a small file could ask for endless work.
  int64_t work_left = 0;
  int call_depth = 0;
};

// The variables that a piece of a graph touches.
struct Effects {
  std::set<int> used;
  std::set<int> written;

  void Add(const Effects& other);
  friend bool operator==(const Effects&, const Effects&) = default;
};

// The inputs of a SLICE, as the file has them.
struct SliceOperands {
  Value* whole;
  Value* begins;
  Value* sizes;
};

// One graph while it is built. Following the file's order, it turns reads and writes of variables
// into edges.
class Scope {
 public:
  Scope(Import& import, Graph& graph) : import_(import), graph_(graph) {}

  Import& import() const { return import_; }
  Graph& graph() const { return graph_; }

  // The latest value, which at first is a new input of the graph. The variable must have a type.
  Value* Read(int variable);
  absl::Status Write(int variable, Value* value);

  // The variables that became inputs, in that order.
  const std::vector<int>& inputs() const { return inputs_; }
  const Effects& effects() const { return effects_; }

  void NoteSlice(const Value* result, SliceOperands operands) { slices_[result] = operands; }
  // Null if no SLICE gave the value.
  const SliceOperands* FindSlice(const Value* result) const;

  // A counter is an input of a loop's body that is assumed to count up, and so is never negative.
  // The loop must check the assumption for those that were relied on.
  void AssumeCounter(const Value* input) { counters_[input] = false; }
  // Returns whether the value is a counter.
  bool RelyOnCounter(const Value* value);
  bool ReliesOnCounter(const Value* input) const;

 private:
  Import& import_;
  Graph& graph_;
  std::map<int, Value*> latest_;
  std::vector<int> inputs_;
  Effects effects_;
  std::map<const Value*, SliceOperands> slices_;
  // With whether each was relied on.
  std::map<const Value*, bool> counters_;
};

}  // namespace strop::tflite
