#include "apps/python/native/shared_session.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "apps/python/native/process.h"

namespace strop::python {
namespace {

using wrapping::Check;

std::optional<std::span<const int64_t>> KnownOutputShape(const Session& session, size_t output) {
  const int64_t* sizes = nullptr;
  size_t rank = 0;
  if (strop_session_output_shape(session.get(), output, &sizes, &rank) != STROP_OK) {
    return std::nullopt;
  }
  return std::span(sizes, rank);
}

FreshArray CopyOf(View<const int64_t> shape, View<const std::byte> bytes) {
  FreshArray array({shape.begin(), shape.end()}, bytes.size());
  std::ranges::copy(bytes, array.data());
  return array;
}

// Gives an output whose size is known before the run an array of its own to be written to.
void BindIfKnown(Session& session, size_t output, std::optional<FreshArray>& array) {
  const std::optional<std::span<const int64_t>> shape = KnownOutputShape(session, output);
  // The array of the previous run is Python's now.
  if (!shape) return session.UnbindOutput(output);
  size_t byte_size = 0;
  Check(strop_session_output(session.get(), output, nullptr, &byte_size));
  session.BindOutput(output, array.emplace(*shape, byte_size).data(), byte_size);
}

void BindInput(Session& session, size_t input, const HeldArray& array) {
  Check(strop_session_set_input_shape(session.get(), input, array.shape().data(),
                                      array.shape().size()));
  const size_t size = array.byte_size();
  // An empty array may start anywhere, aligned or not.
  Check(strop_session_bind_input(session.get(), input, size > 0 ? array.data() : nullptr, size));
}

std::vector<size_t> Numbers(size_t count) {
  std::vector<size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace

// No thread holds the session and the GIL at once, so the two cannot deadlock.
class SharedSession::Turn {
 public:
  explicit Turn(SharedSession& session) : lock_(session.mutex_) {}

 private:
  WithoutGil released_;
  std::lock_guard<std::mutex> lock_;
};

SharedSession::SharedSession(std::shared_ptr<const Model> model, Object content)
    : content_(std::move(content)), model_(std::move(model)), session_(*model_) {
  for (size_t i = 0; i < model_->signature_count(); ++i) {
    const SignatureInfo signature = model_->signature(i);
    ports_.push_back({Numbers(signature.input_count()), Numbers(signature.output_count())});
  }
}

std::unique_ptr<SharedSession> SharedSession::Clone() const {
  auto clone = std::make_unique<SharedSession>(model_, content_);
  for (size_t i = 0; i < ports_.size(); ++i) {
    for (const auto& [output, input] : ports_[i].kept) clone->KeepState(i, output, input);
  }
  return clone;
}

void SharedSession::KeepState(size_t signature, size_t output, size_t input) {
  session_.SelectSignature(signature);
  session_.KeepState(output, input);
  Ports& ports = ports_[signature];
  std::erase(ports.outputs, output);
  if (std::erase(ports.inputs, input) > 0) ports.kept.emplace_back(output, input);
}

FreshArray SharedSession::ReadState(size_t signature, size_t input) {
  const Turn turn(*this);
  session_.SelectSignature(signature);
  const View<std::byte> bytes = session_.InputBuffer<std::byte>(input);
  return CopyOf(session_.input_shape(input), {bytes.data(), bytes.size()});
}

void SharedSession::SetState(size_t signature, size_t input, const HeldArray& value) {
  const Turn turn(*this);
  session_.SelectSignature(signature);
  BindInput(session_, input, value);
}

void SharedSession::Bind(size_t signature, std::span<const HeldArray> inputs) {
  session_.SelectSignature(signature);
  for (size_t i = 0; i < inputs.size(); ++i) {
    BindInput(session_, ports_[signature].inputs.at(i), inputs[i]);
  }
}

std::string SharedSession::Profile(size_t signature, std::span<const HeldArray> inputs) {
  const Turn turn(*this);
  Bind(signature, inputs);
  // State that has no value yet takes its sizes from the other inputs.
  if (!ports_[signature].kept.empty()) session_.Prepare();
  return session_.Profile();
}

std::string SharedSession::Inspect(size_t signature, std::span<const HeldArray> inputs) {
  if (inputs.size() < ports_.at(signature).inputs.size()) {
    // A new session, since this one's inputs still point to the arrays of its latest call.
    const std::unique_ptr<SharedSession> fresh = Clone();
    const WithoutGil released;
    fresh->session_.SelectSignature(signature);
    return fresh->session_.Inspect();
  }
  const Turn turn(*this);
  Bind(signature, inputs);
  if (!ports_[signature].kept.empty()) session_.Prepare();
  return session_.Inspect();
}

Few<std::optional<FreshArray>> SharedSession::Run(size_t signature,
                                                  std::span<const HeldArray> inputs,
                                                  std::span<const HeldArray> targets) {
  const Turn turn(*this);
  Bind(signature, inputs);
  session_.Prepare();
  const std::vector<size_t>& numbers = ports_[signature].outputs;
  Few<std::optional<FreshArray>> outputs(numbers.size());
  const auto has_target = [&](size_t i) { return i < targets.size() && targets[i].array(); };
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (!has_target(i)) {
      BindIfKnown(session_, numbers[i], outputs[i]);
      continue;
    }
    // Null would end the binding, and an empty array may start anywhere.
    static uint64_t nowhere = 0;
    const size_t size = targets[i].byte_size();
    Check(strop_session_bind_output(session_.get(), numbers[i],
                                    size > 0 ? const_cast<void*>(targets[i].data()) : &nowhere,
                                    size));
  }
  session_.Run();
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (outputs[i]) continue;
    const View<const int64_t> shape = session_.output_shape(numbers[i]);
    outputs[i] = has_target(i) ? FreshArray({shape.begin(), shape.end()}, 0)
                               : CopyOf(shape, session_.output<std::byte>(numbers[i]));
  }
  return outputs;
}

void SharedSession::ResetState() {
  const Turn turn(*this);
  session_.ResetState();
}

void SharedSession::ReleaseMemory() {
  const Turn turn(*this);
  session_.ReleaseMemory();
}

void BindInputs(Session& session, std::span<const HeldArray> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) BindInput(session, i, inputs[i]);
}

std::unique_ptr<SharedSession> OpenSession(const Bytes& source, bool is_content,
                                           const Options& options, int stack_level) {
  const std::string_view bytes = source.view();
  std::shared_ptr<const Model> model;
  try {
    const WithoutGil released;
    model = is_content
                ? std::make_shared<Model>(bytes.data(), bytes.size(), STROP_MEMORY_BORROW, options)
                : std::make_shared<Model>(std::string(bytes), options);
  } catch (const Error&) {
    // Issue them now, or they would seem to be about the next model that is loaded.
    IssueWarnings(stack_level);
    throw;
  }
  IssueWarnings(stack_level);
  return std::make_unique<SharedSession>(std::move(model), source.object());
}

}  // namespace strop::python
