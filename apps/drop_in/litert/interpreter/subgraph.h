#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "apps/drop_in/litert/interpreter/description.h"
#include "apps/drop_in/litert/interpreter/resizable_session.h"
#include "apps/drop_in/litert/interpreter/tensor.h"

namespace strop::litert {

// The inputs and outputs of one subgraph, and LiteRT's rules for resizing, allocating and running
// it. The interpreter and all signature runners that run it share it. Tensors never move.
class Subgraph {
 public:
  // Both must outlive it.
  Subgraph(const SubgraphDef& def, ResizableSession& session);
  Subgraph(const Subgraph&) = delete;
  Subgraph& operator=(const Subgraph&) = delete;

  // Tensor indices, which may repeat. An output may be an input too.
  const std::vector<int>& inputs() const { return input_indices_; }
  const std::vector<int>& outputs() const { return output_indices_; }

  // Both fail for any other tensor: the optimizer has merged or removed those.
  Tensor& Input(int index);
  Tensor& InputOrOutput(int index);

  // With `strict`, only the file's dynamic dimensions may change.
  void Resize(Tensor& input, ShapeSpan shape, bool strict = false);
  // Has no effect unless it is the first call, or the first after a resize. Then it also resets the
  // subgraph's variable tensors.
  void Allocate();
  // Works out the shapes of outputs that lie behind a loop or a branch, which takes reading the
  // model again. So Allocate() leaves that to whoever looks at an output before a run.
  void InferOutputShapes();
  void Invoke();

  // Those of its inputs and outputs that are variable tensors.
  void ResetVariablePorts();

 private:
  enum class Route : uint8_t {
    // The run writes straight to the tensor.
    kBound,
    // Only the run tells its shape.
    kCopied,
    // The tensor is an input, or an earlier output.
    kRepeated
  };

  struct Port {
    Tensor* tensor;
    Route route = Route::kBound;
    // What the session has been given. A C client may point the tensor at other memory at any time.
    std::optional<void*> bound;
  };

  std::vector<Shape> InputShapes() const;
  void Plan();
  void Bind(Session& session);
  void CopyOutput(const Session& session, size_t output);

  const SubgraphDef& def_;
  ResizableSession& session_;
  std::map<int, Tensor> tensors_;
  std::vector<int> input_indices_;
  std::vector<int> output_indices_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  bool is_allocated_ = false;
  // Planning has left the shape of an output open.
  bool has_open_shapes_ = false;
  // Of the session that was planned on.
  std::optional<uint64_t> generation_;
};

}  // namespace strop::litert
