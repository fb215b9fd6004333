#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "apps/python/native/arrays.h"
#include "apps/python/native/values.h"
#include "strop/strop.hpp"

namespace strop::python {

using Sizes = std::vector<int64_t>;

// A session that Python's threads use in turn. Call its methods with the GIL; they release it.
class SharedSession {
 public:
  // `content` is whatever the model borrows its bytes from.
  SharedSession(std::shared_ptr<const Model> model, Object content);

  const Model& model() const { return *model_; }
  // The same weights, and state of its own.
  std::unique_ptr<SharedSession> Clone() const;

  // Only before the session is shared. The calls below then leave out both ports.
  void KeepState(size_t signature, size_t output, size_t input);
  // The output and the input of each.
  const std::vector<std::pair<size_t, size_t>>& kept(size_t signature) const {
    return ports_.at(signature).kept;
  }
  FreshArray ReadState(size_t signature, size_t input);
  void SetState(size_t signature, size_t input, const HeldArray& value);

  // `targets` has an entry for each output, or none. Every output is present. One whose target
  // holds an array is written there, and has only its shape here.
  Few<std::optional<FreshArray>> Run(size_t signature, std::span<const HeldArray> inputs,
                                     std::span<const HeldArray> targets);
  // As JSON.
  std::string Profile(size_t signature, std::span<const HeldArray> inputs);
  // As JSON. With no inputs, they are made up.
  std::string Inspect(size_t signature, std::span<const HeldArray> inputs);
  void ResetState();
  void ReleaseMemory();
  // Does not wait its turn: it ends the run that has it.
  void Cancel() { session_.Cancel(); }

 private:
  class Turn;

  struct Ports {
    // The numbers of those that a call has.
    std::vector<size_t> inputs;
    std::vector<size_t> outputs;
    std::vector<std::pair<size_t, size_t>> kept;
  };

  void Bind(size_t signature, std::span<const HeldArray> inputs);

  Object content_;
  std::shared_ptr<const Model> model_;
  std::mutex mutex_;
  Session session_;
  // By signature.
  std::vector<Ports> ports_;
};

// Sets the inputs' shapes, and makes the session read them in place. It needs no GIL.
void BindInputs(Session& session, std::span<const HeldArray> inputs);

// Loads a model without the GIL, and issues its warnings at `stack_level`. `source` is a file's
// name or, if `is_content`, what is in the file.
std::unique_ptr<SharedSession> OpenSession(const Bytes& source, bool is_content,
                                           const Options& options, int stack_level);

}  // namespace strop::python
