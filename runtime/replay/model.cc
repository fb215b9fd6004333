#include "runtime/replay/model.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "runtime/replay/stored_replay.h"
#include "schema/formats/strop/container.h"
#include "schema/os/pages.h"
#include "schema/os/process.h"

namespace strop::replay {
namespace {

using StoredPorts = flatbuffers::Vector<flatbuffers::Offset<stored::Port>>;
using StoredTexts = flatbuffers::Vector<flatbuffers::Offset<stored::Text>>;

absl::Status DamagedPlan() { return DamagedStropFile("its plan does not fit its ports"); }

bool ReadQuantization(const stored::Quantization& source, ModelPort& port) {
  port.scales = SpanOf(source.scales());
  // The verifier allows misaligned int64s.
  if (source.zero_points() == nullptr ||
      reinterpret_cast<uintptr_t>(source.zero_points()->Data()) % alignof(int64_t) != 0) {
    return false;
  }
  port.zero_points = SpanOf(source.zero_points());
  const auto axis = source.axis();
  if (axis && (*axis < 0 || *axis >= std::ssize(port.dims))) return false;
  return port.scales.size() == port.zero_points.size() &&
         std::ssize(port.scales) == (axis ? port.dims[*axis] : 1) &&
         std::ranges::all_of(port.scales, [](float scale) { return std::isfinite(scale); }) &&
         std::ranges::all_of(port.zero_points, std::in_range<int32_t, int64_t>);
}

size_t RuleLength(const stored::Port& port) {
  return std::max(SpanOf(port.mean()).size(), SpanOf(port.deviation()).size());
}

uint64_t TotalRuleLength(const StoredPorts* ports) {
  uint64_t total = 0;
  for (size_t i = 0; ports != nullptr && i < ports->size(); ++i)
    total += RuleLength(*ports->Get(i));
  return total;
}

// What api::PairUp gives, but in the model's one block, at `numbers`, which it advances.
void ReadRule(ModelPort& port, float*& numbers) {
  const size_t count = RuleLength(*port.declared);
  const auto pad = [&](absl::Span<const float> list, float absent) {
    std::fill_n(numbers, count, list.empty() ? absent : list.back());
    std::ranges::copy(list, numbers);
    return absl::Span<const float>(std::exchange(numbers, numbers + count), count);
  };
  port.mean = pad(SpanOf(port.declared->mean()), 0);
  port.deviation = pad(SpanOf(port.declared->deviation()), 1);
}

bool ReadPorts(const StoredPorts* declared, const StoredTexts* aliases, absl::Span<ModelPort> ports,
               float*& numbers, Reader& reader) {
  if (!reader.Require(ports.size() == (declared != nullptr ? declared->size() : 0))) return false;
  for (size_t i = 0; i < ports.size() && reader.ok(); ++i) {
    ModelPort& port = *new (&ports[i]) ModelPort;
    port.Describe(reader);
    port.declared = declared->Get(i);
    if (aliases != nullptr && i < aliases->size()) {
      port.alias = ModelPort::TextOf(aliases->Get(i)->text());
    }
    const stored::Type& type = *port.declared->type();
    reader.Require(
        type.element() == static_cast<uint8_t>(port.type) &&
        (type.quantization() == nullptr || ReadQuantization(*type.quantization(), port)));
    ReadRule(port, numbers);
  }
  return reader.ok();
}

bool ArePlacesSound(const Model& model) {
  const Program& program = model.program;
  const auto holds = [&](const Port& port) {
    return program.Contains(port.place, port.byte_size(), static_cast<int64_t>(SizeOf(port.type)));
  };
  const auto is_output = [&](const Port& port) {
    return holds(port) && port.place.space == Ref::kArena;
  };
  const auto is_variable = [&](const Port& port) {
    return holds(port) && program.spaces[port.place.space].data != nullptr &&
           port.next_value < std::ssize(model.outputs) &&
           (port.next_value < 0 || model.outputs[port.next_value].byte_size() == port.byte_size());
  };
  return std::ranges::all_of(model.outputs, is_output) &&
         std::ranges::all_of(model.inputs.subspan(model.header.visible_inputs), is_variable);
}

// Most of a file is the original weights, and those that are packed for other CPUs.
void DiscardUnread(const FoundReplay& found, absl::Span<const Space> data) {
  const auto address = [](const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); };
  const Space plans = {reinterpret_cast<const std::byte*>(found.plans_part.data()),
                       std::ssize(found.plans_part)};
  const uintptr_t page = PageBytes();
  const auto* weights = reinterpret_cast<const std::byte*>(found.weights.data());
  const uintptr_t end = address(weights) + found.weights.size();
  for (uintptr_t start = address(weights); start < end;) {
    // The first part in use that ends after `start`.
    uintptr_t used = end;
    uintptr_t used_end = end;
    for (size_t i = 0; i <= data.size(); ++i) {
      const Space& part = i < data.size() ? data[i] : plans;
      if (address(part.data) + part.size <= start || address(part.data) >= used) continue;
      used = address(part.data);
      used_end = used + part.size;
    }
    if (const uintptr_t first = AlignUp(start, page); first + page <= used) {
      DiscardPages(const_cast<std::byte*>(weights) + (first - address(weights)),
                   (used - first) / page * page);
    }
    start = used_end;
  }
}

}  // namespace

absl::Status CheckFileStart(absl::string_view start) {
  if (start.empty()) return Invalid("the file is empty");
  if (HasStropIdentifier(start)) return absl::OkStatus();
  return Unsupported(
      "it is not a .strop file, and the replay-only library reads no other; `strop convert "
      "--target` makes one from a .tflite or .onnx model");
}

absl::StatusOr<Model::Pointer> Model::Load(Source source, const Limits& limits) {
  STROP_RETURN_IF_ERROR(CheckFileStart(source.file.view()));
  STROP_ASSIGN_OR_RETURN(const FoundReplay found, FindReplay(source.file.view()));
  Reader reader(SpanOf(found.plan->replay()));
  Header header;
  header.Describe(reader);
  const auto* signatures = found.model->signatures();
  const int64_t port_count = header.input_count + header.output_count;
  if (!reader.ok() || port_count > std::ssize(reader.rest()) || signatures == nullptr ||
      signatures->size() != 1) {
    return DamagedPlan();
  }

  const stored::Signature& signature = *signatures->Get(0);
  const stored::Graph& graph = *signature.graph();
  const uint64_t rule_length = TotalRuleLength(graph.inputs()) + TotalRuleLength(graph.outputs());
  // Only ports that share one list could have more.
  if (rule_length > source.file.size() / sizeof(float)) return DamagedPlan();

  const size_t space_count = 1 + header.input_count + found.data_count();
  const auto carve = [&](Carver& block) {
    return std::tuple{block.Take<Model>(), block.Take<ModelPort>(port_count),
                      block.Take<float>(2 * rule_length), block.Take<Space>(space_count)};
  };
  Carver measure;
  carve(measure);
  Carver block(AllocateBlock(measure.used()));
  auto [place, ports, numbers, spaces] = carve(block);
  Model& model = *new (place) Model;
  Pointer held(&model);
  model.file = std::move(source.file);
  model.stored = found.model;
  model.limits = limits;
  model.target = HostTarget();
  model.target.features = found.features;
  model.header = header;

  const absl::Span<ModelPort> inputs(ports, header.input_count);
  const absl::Span<ModelPort> outputs(inputs.end(), header.output_count);
  if (!ReadPorts(graph.inputs(), signature.input_aliases(), inputs, numbers, reader) ||
      !ReadPorts(graph.outputs(), signature.output_aliases(), outputs, numbers, reader)) {
    return DamagedPlan();
  }
  model.inputs = inputs;
  model.outputs = outputs;
  spaces[Ref::kArena] = {.size = header.arena_bytes};
  for (size_t i = 0; i < inputs.size(); ++i) spaces[1 + i] = {.size = inputs[i].byte_size()};
  Space* data = spaces + 1 + inputs.size();
  STROP_RETURN_IF_ERROR(found.LocateData(source.verifies_weights, data));
  model.program = {{spaces, space_count}, header.step_count, reader.rest()};
  if (!ArePlacesSound(model)) return DamagedPlan();
  STROP_RETURN_IF_ERROR(LoadSteps(model.program, model.target, measure).status());
  if (source.is_own_copy) DiscardUnread(found, {data, found.data_count()});
  return held;
}

Model::Pointer Model::Share() const {
  ++holders_;
  return Pointer(this);
}

void Model::Releaser::operator()(const Model* model) const {
  if (--model->holders_ > 0) return;
  model->~Model();
  FreeBlock(const_cast<Model*>(model));
}

absl::Status Model::Charge(uint64_t bytes) const {
  // Finding the machine's limit takes reading files, and every machine has this much.
  constexpr uint64_t kSurelyFits = 16 << 20;
  const uint64_t total = charged_ += bytes;
  const uint64_t limit = limits.memory_bytes != 0 ? limits.memory_bytes
                         : total <= kSurelyFits   ? kSurelyFits
                                                  : UsableMemoryBytes();
  if (total <= limit) return absl::OkStatus();
  Refund(bytes);
  return absl::ResourceExhaustedError(absl::StrCat(
      "the model's sessions take ", total, " bytes, which is past the memory limit of ", limit));
}

}  // namespace strop::replay
