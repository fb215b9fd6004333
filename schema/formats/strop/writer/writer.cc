#include "schema/formats/strop/writer/writer.h"

#include <algorithm>
#include <array>

#include "schema/formats/strop/container.h"
#include "schema/formats/strop/strop_generated.h"
#include "schema/formats/strop/writer/plans_writer.h"
#include "schema/graph/onnx_source.h"
#include "schema/graph/op_def.h"
#include "schema/os/file.h"
#include "schema/support/hash_table.h"

namespace strop {
namespace {

using flatbuffers::Offset;

// Half of what a FlatBuffer can address, since the builder asserts at its limit.
constexpr size_t kLargestGraphPart = size_t{1} << 30;

// Each table's parts are encoded in statements of their own. As arguments of one call their order,
// and so the file's bytes, would depend on the compiler.
class StropEncoder {
 public:
  // Gives the model's blobs their offsets, the small ones first. A stored plan reads biases but not
  // the original weights, and should find them on few pages.
  void PlaceSmallBlobsFirst(const ModelDefinition& model) {
    constexpr size_t kLargestSmallBlob = 8192;
    // This dry run only finds the blobs. Encode meets any error again.
    StropEncoder draft;
    draft.List(model.signatures, &StropEncoder::EncodeSignature);
    draft.List(model.variables, &StropEncoder::EncodeVariable);
    for (const bool small : {true, false}) {
      for (const PlacedBlob& blob : draft.blobs_) {
        const size_t size = blob.constant.count() * SizeOf(blob.constant.type());
        if ((size <= kLargestSmallBlob) == small) PlaceBlob(blob.constant);
      }
    }
  }

  absl::Status Encode(const ModelDefinition& model, absl::Span<const StoredPlan> plans = {}) {
    if (model.signatures.empty()) return Invalid("the model has no graph");
    const auto signatures = List(model.signatures, &StropEncoder::EncodeSignature);
    const auto variables = List(model.variables, &StropEncoder::EncodeVariable);
    const auto metadata = List(model.metadata, &StropEncoder::EncodeMetadata);
    const auto onnx_source = model.onnx_source ? EncodeOnnxSource(*model.onnx_source) : 0;
    const auto blobs = List(blobs_, &StropEncoder::EncodeBlob);
    const uint64_t plans_offset = plans.empty() ? 0 : PlacePlans(plans);
    out_.Finish(stored::CreateModel(out_, signatures, variables, metadata, model.optimized, blobs,
                                    plans_offset, plans_.part.size(), PartChecksum(plans_.part),
                                    onnx_source));
    return status_;
  }

  size_t FileSize() const {
    return static_cast<size_t>(WeightsStart(out_.GetSize()) + weights_size_);
  }

  absl::Status WriteTo(ByteSink sink) const {
    static constexpr std::array<char, kAlignment> kZeros{};
    STROP_RETURN_IF_ERROR(sink(FrameGraph(
        {reinterpret_cast<const char*>(out_.GetBufferPointer()), out_.GetSize()}, weights_size_)));
    uint64_t written = 0;
    const auto write = [&](absl::string_view block) -> absl::Status {
      STROP_RETURN_IF_ERROR(sink({kZeros.data(), static_cast<size_t>(Aligned(written) - written)}));
      written = Aligned(written) + block.size();
      return sink(block);
    };
    for (const PlacedBlob& blob : blobs_)
      STROP_RETURN_IF_ERROR(write(blob.constant.Load().bytes().view()));
    if (plans_.part.empty()) return absl::OkStatus();
    STROP_RETURN_IF_ERROR(write(plans_.part));
    for (const Bytes& packed : plans_.packed) STROP_RETURN_IF_ERROR(write(packed.view()));
    STROP_RETURN_IF_ERROR(write(""));
    return absl::OkStatus();
  }

 private:
  struct PlacedBlob {
    Constant constant;
    uint64_t offset = 0;
  };
  using EncodedValue = std::pair<stored::AttributeValue, Offset<void>>;

  template <typename Table>
  using TableList = Offset<flatbuffers::Vector<Offset<Table>>>;

  template <typename Items, typename Table, typename Item>
  TableList<Table> List(const Items& items, Offset<Table> (StropEncoder::*encode)(Item)) {
    std::vector<Offset<Table>> tables;
    for (const auto& item : items) {
      if (HasRoom(0)) tables.push_back((this->*encode)(item));
    }
    return out_.CreateVector(tables);
  }

  template <typename Items>
  Offset<flatbuffers::Vector<typename Items::value_type>> Numbers(const Items& items) {
    const bool fits = HasRoom(items.size() * sizeof(typename Items::value_type));
    return out_.CreateVector(items.data(), fits ? items.size() : 0);
  }

  Offset<flatbuffers::String> String(absl::string_view text) {
    return out_.CreateString(text.data(), HasRoom(text.size()) ? text.size() : 0);
  }

  // For the few names that every node repeats.
  Offset<flatbuffers::String> SharedString(absl::string_view text) {
    return out_.CreateSharedString(text.data(), HasRoom(text.size()) ? text.size() : 0);
  }

  // False after any error.
  bool HasRoom(size_t size) {
    if (out_.GetSize() + size > kLargestGraphPart) {
      status_.Update(Unsupported("the graph, weights apart, is past the limit of ",
                                 kLargestGraphPart >> 30, " GiB"));
    }
    return status_.ok();
  }

  Offset<stored::Text> EncodeText(const std::string& text) {
    return stored::CreateText(out_, String(text));
  }

  Offset<stored::Blob> EncodeBlob(const PlacedBlob& blob) {
    return stored::CreateBlob(out_, static_cast<uint8_t>(blob.constant.type()), blob.offset,
                              blob.constant.count(),
                              WeightsChecksum(blob.constant.Load().bytes().view()));
  }

  static uint64_t Aligned(uint64_t offset) {
    return (offset + kAlignment - 1) / kAlignment * kAlignment;
  }

  // Returns its offset among the weights.
  uint64_t PlaceBlock(uint64_t size) {
    const uint64_t offset = Aligned(weights_size_);
    weights_size_ = offset + size;
    return offset;
  }

  // Returns its number.
  uint32_t PlaceBlob(const Constant& constant) {
    const auto [place, is_new] = blob_numbers_.try_emplace(constant.identity(), blobs_.size());
    if (is_new)
      blobs_.push_back({constant, PlaceBlock(constant.count() * SizeOf(constant.type()))});
    return place->second;
  }

  uint64_t PlacePlans(absl::Span<const StoredPlan> plans) {
    plans_ = EncodePlans(plans, [&](const Constant& source) {
      const auto found = blob_numbers_.find(source.identity());
      return found != blob_numbers_.end() ? std::optional(found->second) : std::nullopt;
    });
    const uint64_t offset = PlaceBlock(plans_.part.size());
    for (const Bytes& packed : plans_.packed) PlaceBlock(packed.size());
    weights_size_ = Aligned(weights_size_);
    return offset;
  }

  Offset<stored::Tensor> EncodeTensor(const Constant& constant) {
    return stored::CreateTensor(out_, PlaceBlob(constant), Numbers(constant.dims()));
  }

  Offset<stored::Quantization> EncodeQuantization(const Quantization* quantization) {
    if (quantization == nullptr) return {};
    const auto scales = Numbers(quantization->scales);
    const auto zero_points = Numbers(quantization->zero_points);
    return stored::CreateQuantization(out_, scales, zero_points, quantization->axis);
  }

  Offset<stored::Size> EncodeSize(const Dim& size) {
    if (size.is_constant()) return stored::CreateSize(out_, size.value());
    if (size.is_unknown()) return stored::CreateSize(out_);
    return stored::CreateSize(out_, flatbuffers::nullopt, String(size.ToString()));
  }

  Offset<stored::Type> EncodeType(const TensorType& type) {
    const auto shape = type.shape ? List(*type.shape, &StropEncoder::EncodeSize) : 0;
    return stored::CreateType(out_, static_cast<uint8_t>(type.element), shape,
                              EncodeQuantization(type.quantization.get()));
  }

  Offset<stored::Port> EncodePort(const Port& port) {
    const PortMetadata& metadata = port.metadata;
    const auto name = String(port.name);
    const auto type = EncodeType(port.type);
    const auto default_dims = metadata.default_dims ? Numbers(*metadata.default_dims) : 0;
    const auto mean = Numbers(metadata.mean);
    const auto deviation = Numbers(metadata.deviation);
    const auto labels = List(metadata.labels, &StropEncoder::EncodeText);
    return stored::CreatePort(out_, name, type, NumberOf(port.value), default_dims, mean, deviation,
                              labels);
  }

  Offset<stored::Constant> EncodeConstant(const Value* value) {
    const auto name = String(value->name);
    const auto tensor = EncodeTensor(value->constant);
    return stored::CreateConstant(out_, name, tensor,
                                  EncodeQuantization(value->type.quantization.get()));
  }

  Offset<stored::NodeOutput> EncodeNodeOutput(const Value* value) {
    const auto name = String(value->name);
    return stored::CreateNodeOutput(out_, name, EncodeQuantization(value->type.quantization.get()));
  }

  template <typename Table>
  static EncodedValue Member(Offset<Table> table) {
    // Copied, since the generated constant has no definition for a reference to bind to.
    constexpr auto kKind = stored::AttributeValueTraits<Table>::enum_value;
    return {kKind, table.Union()};
  }
  EncodedValue EncodeValue(int64_t value) { return Member(stored::CreateInt(out_, value)); }
  EncodedValue EncodeValue(float value) { return Member(stored::CreateFloat(out_, value)); }
  EncodedValue EncodeValue(const std::string& text) { return Member(EncodeText(text)); }
  EncodedValue EncodeValue(const Dims& values) {
    return Member(stored::CreateInts(out_, Numbers(values)));
  }
  EncodedValue EncodeValue(const std::vector<float>& values) {
    return Member(stored::CreateFloats(out_, Numbers(values)));
  }
  EncodedValue EncodeValue(const std::vector<std::string>& texts) {
    return Member(stored::CreateTexts(out_, List(texts, &StropEncoder::EncodeText)));
  }
  EncodedValue EncodeValue(const Tensor& tensor) { return Member(EncodeTensor(tensor)); }
  EncodedValue EncodeValue(const std::shared_ptr<const Graph>& graph) {
    if (std::ssize(value_numbers_) > kDeepestStoredSubgraph) {
      status_.Update(
          Unsupported("subgraphs are nested more than ", kDeepestStoredSubgraph, " deep"));
      return {};
    }
    return Member(EncodeGraph(*graph));
  }
  EncodedValue EncodeValue(const std::shared_ptr<const CustomOperator>& /*custom*/) {
    return Member(stored::CreateAppCode(out_));
  }

  Offset<stored::Attribute> EncodeAttribute(const Attributes::Entry& entry) {
    const auto name = SharedString(entry.first);
    const auto [kind, value] =
        std::visit([this](const auto& held) { return this->EncodeValue(held); }, entry.second);
    return stored::CreateAttribute(out_, name, kind, value);
  }

  Offset<stored::Node> EncodeNode(const Node& node) {
    std::vector<int32_t> input_numbers;
    input_numbers.reserve(node.inputs.size());
    for (const Value* input : node.inputs) input_numbers.push_back(NumberOf(input));
    const auto op = SharedString(node.op->name());
    const auto name = String(node.name);
    const auto sources = List(node.sources, &StropEncoder::EncodeText);
    const auto inputs = Numbers(input_numbers);
    const auto outputs = List(node.outputs, &StropEncoder::EncodeNodeOutput);
    const auto attributes = List(node.params.ToAttributes(), &StropEncoder::EncodeAttribute);
    return stored::CreateNode(out_, op, name, sources, inputs, outputs, attributes);
  }

  // Numbers the values as strop.fbs says, and returns the constants in use, by first use.
  std::vector<const Value*> NumberValues(const Graph& graph) {
    std::vector<int32_t>& numbers = value_numbers_.emplace_back(graph.value_count(), -1);
    int32_t next = 0;
    std::vector<const Value*> constants;
    const auto note_use = [&](const Value* value) {
      if (value == nullptr || !value->constant || numbers[value->id] >= 0) return;
      numbers[value->id] = next++;
      constants.push_back(value);
    };
    for (const Port& port : graph.inputs()) numbers[port.value->id] = next++;
    for (const Node& node : graph.nodes()) {
      for (const Value* input : node.inputs) note_use(input);
    }
    for (const Port& port : graph.outputs()) note_use(port.value);
    for (const Node& node : graph.nodes()) {
      for (const Value* output : node.outputs) numbers[output->id] = next++;
    }
    return constants;
  }

  int32_t NumberOf(const Value* value) const {
    return value == nullptr ? -1 : value_numbers_.back()[value->id];
  }

  Offset<stored::Graph> EncodeGraph(const Graph& graph) {
    const auto constants = List(NumberValues(graph), &StropEncoder::EncodeConstant);
    const auto inputs = List(graph.inputs(), &StropEncoder::EncodePort);
    const auto nodes = List(graph.nodes(), &StropEncoder::EncodeNode);
    const auto outputs = List(graph.outputs(), &StropEncoder::EncodePort);
    value_numbers_.pop_back();
    return stored::CreateGraph(out_, inputs, constants, nodes, outputs);
  }

  Offset<stored::SourceTensor> EncodeSourceTensor(const SourceTensor& tensor) {
    const auto name = String(tensor.name);
    const auto shape = Numbers(tensor.shape);
    const auto shape_signature = Numbers(tensor.shape_signature);
    const auto quantization =
        EncodeQuantization(tensor.quantization.scales.empty() ? nullptr : &tensor.quantization);
    return stored::CreateSourceTensor(out_, tensor.index, name, shape, shape_signature,
                                      quantization, tensor.is_complex, tensor.is_variable);
  }

  Offset<stored::SourceAlias> EncodeSourceAlias(const SourceAlias& alias) {
    return stored::CreateSourceAlias(out_, String(alias.name), alias.tensor);
  }

  Offset<stored::SourceSubgraph> EncodeSource(const SourceSubgraph& source) {
    const auto inputs = List(source.inputs, &StropEncoder::EncodeSourceTensor);
    const auto outputs = List(source.outputs, &StropEncoder::EncodeSourceTensor);
    const auto input_aliases = List(source.input_aliases, &StropEncoder::EncodeSourceAlias);
    const auto output_aliases = List(source.output_aliases, &StropEncoder::EncodeSourceAlias);
    return stored::CreateSourceSubgraph(out_, source.index, inputs, outputs, source.position,
                                        input_aliases, output_aliases);
  }

  Offset<stored::OnnxDim> EncodeOnnxDim(const OnnxDim& dim) {
    const auto name = dim.name.empty() ? 0 : String(dim.name);
    const auto denotation = dim.denotation.empty() ? 0 : String(dim.denotation);
    return stored::CreateOnnxDim(out_, dim.size, name, denotation);
  }

  Offset<stored::OnnxPort> EncodeOnnxPort(const OnnxPort& port) {
    const auto type = String(port.type);
    const auto shape = port.shape ? List(*port.shape, &StropEncoder::EncodeOnnxDim) : 0;
    return stored::CreateOnnxPort(out_, type, shape);
  }

  Offset<stored::OnnxSource> EncodeOnnxSource(const OnnxSource& source) {
    const auto producer_name = String(source.producer_name);
    const auto graph_name = String(source.graph_name);
    const auto domain = String(source.domain);
    const auto description = String(source.description);
    const auto graph_description = String(source.graph_description);
    const auto metadata_keys = List(source.metadata_keys, &StropEncoder::EncodeText);
    const auto initializers = List(source.initializers, &StropEncoder::EncodeText);
    const auto inputs = List(source.inputs, &StropEncoder::EncodeOnnxPort);
    const auto outputs = List(source.outputs, &StropEncoder::EncodeOnnxPort);
    return stored::CreateOnnxSource(out_, producer_name, graph_name, domain, description,
                                    graph_description, source.version, metadata_keys, initializers,
                                    inputs, outputs);
  }

  Offset<stored::Signature> EncodeSignature(const Signature& signature) {
    const auto name = String(signature.name);
    const auto graph = EncodeGraph(signature.graph);
    const auto read = Numbers(signature.variables_read);
    const auto written = Numbers(signature.variables_written);
    const auto input_aliases = List(signature.input_aliases, &StropEncoder::EncodeText);
    const auto output_aliases = List(signature.output_aliases, &StropEncoder::EncodeText);
    const auto source = signature.source ? EncodeSource(*signature.source) : 0;
    return stored::CreateSignature(out_, name, graph, read, written, input_aliases, output_aliases,
                                   source);
  }

  Offset<stored::Variable> EncodeVariable(const Variable& variable) {
    const auto name = String(variable.name);
    return stored::CreateVariable(out_, name, EncodeTensor(variable.initial), variable.subgraph);
  }

  Offset<stored::MetadataEntry> EncodeMetadata(
      const std::pair<const std::string, std::string>& entry) {
    const auto key = String(entry.first);
    return stored::CreateMetadataEntry(out_, key, String(entry.second));
  }

  flatbuffers::FlatBufferBuilder out_;
  EncodedPlans plans_;
  // The first error sticks, and ends the encoding early.
  absl::Status status_;
  // Holding the constants keeps their identities apart.
  std::vector<PlacedBlob> blobs_;
  HashMap<const void*, uint32_t> blob_numbers_;
  uint64_t weights_size_ = 0;
  // By Value::id, for each graph being encoded, the innermost last.
  std::vector<std::vector<int32_t>> value_numbers_;
};

}  // namespace

absl::Status WriteStrop(const ModelDefinition& model, const std::string& path,
                        absl::Span<const StoredPlan> plans) {
  StropEncoder encoder;
  if (!plans.empty()) encoder.PlaceSmallBlobsFirst(model);
  STROP_RETURN_IF_ERROR(encoder.Encode(model, plans));
  return WriteFileAtomically(path, [&](ByteSink sink) { return encoder.WriteTo(sink); });
}

absl::StatusOr<Bytes> StropFileInMemory(const ModelDefinition& model) {
  StropEncoder encoder;
  STROP_RETURN_IF_ERROR(encoder.Encode(model));
  absl::Status written;
  Bytes file = Bytes::Paged(encoder.FileSize(), [&](std::byte* target) {
    written = encoder.WriteTo([&](absl::string_view block) {
      target += block.copy(reinterpret_cast<char*>(target), block.size());
      return absl::OkStatus();
    });
  });
  STROP_RETURN_IF_ERROR(written);
  return file;
}

}  // namespace strop
