#include "schema/formats/strop/reader.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "schema/formats/common/unsupported_operators.h"
#include "schema/formats/strop/container.h"
#include "schema/formats/strop/parts.h"
#include "schema/formats/strop/plans_reader.h"
#include "schema/graph/limits.h"
#include "schema/graph/onnx_source.h"
#include "schema/graph/op_def.h"
#include "schema/ops/custom.h"
#include "schema/ops/registry.h"
#include "schema/support/log.h"

namespace strop {
namespace {

template <typename Table>
using StoredTables = flatbuffers::Vector<flatbuffers::Offset<Table>>;

// An absent list is empty.
template <typename Table>
std::vector<const Table*> TablesOf(const StoredTables<Table>* list) {
  if (list == nullptr) return {};
  return {list->begin(), list->end()};
}

absl::StatusOr<DataType> StoredElementType(uint8_t number) {
  if (const std::optional<DataType> type = DataTypeFromNumber(number)) return *type;
  return Unsupported("the element type number ", number, " is unknown to this release");
}

// False only if no tensor can have both types.
bool MayBeSameType(const TensorType& a, const TensorType& b) {
  if (a.element != b.element) return false;
  return !a.shape || !b.shape ||
         std::ranges::equal(*a.shape, *b.shape, [](const Dim& x, const Dim& y) {
           return !x.is_constant() || !y.is_constant() || x == y;
         });
}

absl::Status CheckStoredQuantization(const Quantization& quantization, const TensorType& type) {
  Dim pairs = 1;
  if (const std::optional<int64_t> axis = quantization.axis) {
    if (*axis < 0 || *axis >= (type.shape ? std::ssize(*type.shape) : kMaxRank)) {
      return DamagedStropFile("a tensor of ", ToString(type), " is quantized along axis ", *axis);
    }
    pairs = type.shape ? (*type.shape)[*axis] : Dim::Unknown();
  }
  if (quantization.scales.size() != quantization.zero_points.size() ||
      Differ(pairs, std::ssize(quantization.scales))) {
    return DamagedStropFile("a tensor of ", ToString(type), " has ", quantization.scales.size(),
                            " scales and ", quantization.zero_points.size(), " zero points");
  }
  if (!std::ranges::all_of(quantization.scales, [](float x) { return std::isfinite(x); }) ||
      !std::ranges::all_of(quantization.zero_points, std::in_range<int32_t, int64_t>)) {
    return DamagedStropFile("a scale or zero point is out of range");
  }
  return absl::OkStatus();
}

// `indices` name the variables behind the last of `ports`.
absl::Status CheckVariablePorts(const std::vector<int>& indices, absl::Span<const Port> ports,
                                const std::vector<Variable>& variables) {
  if (indices.size() > ports.size()) return DamagedStropFile("there are more variables than ports");
  ports = ports.last(indices.size());
  for (size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] < 0 || indices[i] >= std::ssize(variables)) {
      return DamagedStropFile("there is no variable ", indices[i]);
    }
    const auto& [name, initial, subgraph] = variables[indices[i]];
    if (!MayBeSameType(ports[i].type, {initial.type(), ToShape(initial.dims())})) {
      return DamagedStropFile("the variable ", Quoted(name), " does not fit its port");
    }
  }
  return absl::OkStatus();
}

// Turns a verified FlatBuffer into a model, and checks what the verifier cannot.
class StropDecoder {
 public:
  StropDecoder(size_t graph_size, Bytes weights, const ReadOptions& options)
      : options_(options),
        weights_(std::move(weights)),
        budget_(graph_size * kMostBytesDecodedPerByte) {}

  absl::StatusOr<ModelDefinition> Decode(const stored::Model& source) {
    absl::StatusOr<ModelDefinition> model = DecodeModel(source);
    if (over_budget_) return DamagedStropFile("its graph repeats its own parts too often");
    return model;
  }

 private:
  absl::StatusOr<ModelDefinition> DecodeModel(const stored::Model& source) {
    UnsupportedOperators unsupported;
    for (const stored::Signature* signature : TablesOf(source.signatures())) {
      FindUnsupported(*signature->graph(), unsupported);
    }
    STROP_RETURN_IF_ERROR(unsupported.status());
    STROP_RETURN_IF_ERROR(DecodeBlobs(source));

    ModelDefinition model;
    model.optimized = source.optimized();
    for (const stored::MetadataEntry* entry : TablesOf(source.metadata())) {
      model.metadata[String(entry->key())] = String(entry->value());
    }
    for (const stored::Variable* variable : TablesOf(source.variables())) {
      STROP_ASSIGN_OR_RETURN(Constant initial, DecodeTensor(*variable->initial()));
      model.variables.push_back(
          {String(variable->name()), std::move(initial), variable->subgraph()});
    }
    for (const stored::Signature* signature : TablesOf(source.signatures())) {
      STROP_ASSIGN_OR_RETURN(model.signatures.emplace_back(),
                             DecodeSignature(*signature, model.variables));
    }
    if (model.signatures.empty()) return DamagedStropFile("it has no graph");
    if (source.onnx_source() != nullptr) {
      STROP_ASSIGN_OR_RETURN(model.onnx_source,
                             DecodeOnnxSource(*source.onnx_source(), model.signatures.front()));
    }
    if (source.plans_size() > 0) DecodePlans(source, model);
    return model;
  }

  // The model runs without stored plans, so damage here is no error.
  void DecodePlans(const stored::Model& source, ModelDefinition& model) const {
    const uint64_t start = std::min<uint64_t>(source.plans_offset(), weights_.size());
    auto plans = ReadPlans(weights_.Slice(start, weights_.size() - start), source.plans_size(),
                           source.plans_checksum(), blobs_, options_.verifies_weights);
    if (plans.ok()) {
      model.plans = std::make_shared<const std::vector<StoredPlan>>(*std::move(plans));
    } else {
      model.why_no_plans = absl::StrCat("the file's plans are damaged: ", plans.status().message());
      Warn(absl::StrCat(model.why_no_plans, "; going on without them"));
    }
  }

  // Past the budget, strings and lists come out empty and Decode() fails.
  bool Spend(uint64_t bytes) {
    over_budget_ = over_budget_ || bytes > budget_;
    if (!over_budget_) budget_ -= bytes;
    return !over_budget_;
  }

  std::string String(const flatbuffers::String* text) {
    return text != nullptr && Spend(text->size()) ? text->str() : "";
  }

  std::vector<std::string> Strings(const StoredTables<stored::Text>* list) {
    std::vector<std::string> texts;
    for (const stored::Text* text : TablesOf(list)) texts.push_back(String(text->text()));
    return texts;
  }

  template <typename List>
  List Numbers(const flatbuffers::Vector<typename List::value_type>* numbers) {
    if (numbers == nullptr || numbers->size() == 0) return {};
    const size_t size = numbers->size() * sizeof(typename List::value_type);
    if (!Spend(size)) return {};
    List list(numbers->size());
    std::memcpy(list.data(), numbers->Data(), size);  // The verifier allows misaligned int64s.
    return list;
  }

  // What the app must call the operator, if the node is a custom one.
  std::optional<std::string> CustomName(const stored::Node& node) {
    if (String(node.op()) != op::kCustom.name()) return std::nullopt;
    for (const stored::Attribute* attribute : TablesOf(node.attributes())) {
      const stored::Text* text = attribute->value_as_Text();
      if (text != nullptr && String(attribute->name()) == "name") return String(text->text());
    }
    return std::nullopt;
  }

  void FindUnsupported(const stored::Graph& graph, UnsupportedOperators& unsupported) {
    for (const stored::Node* node : TablesOf(graph.nodes())) {
      const std::string op = String(node->op());
      if (FindOp(op) == nullptr) unsupported.Add(op, String(node->name()));
      if (const auto name = CustomName(*node); name && !options_.custom_operators.contains(*name)) {
        unsupported.Add(*name, String(node->name()));
      }
      for (const stored::Attribute* attribute : TablesOf(node->attributes())) {
        if (const stored::Graph* inner = attribute->value_as_Graph()) {
          FindUnsupported(*inner, unsupported);
        }
      }
    }
  }

  absl::Status DecodeBlobs(const stored::Model& source) {
    uint64_t end = 0;
    for (const stored::Blob* blob : TablesOf(source.blobs())) {
      STROP_ASSIGN_OR_RETURN(const DataType type, StoredElementType(blob->element()));
      if (blob->offset() < end) {
        return DamagedStropFile("block ", blobs_.size(), " of its weights is out of place");
      }
      STROP_ASSIGN_OR_RETURN(
          const absl::string_view view,
          BytesOfBlob(*blob, blobs_.size(), weights_.view(), options_.verifies_weights));
      const Bytes bytes = weights_.SliceAt(view.data(), view.size());
      end = blob->offset() + bytes.size();
      // Only bool has invalid bit patterns.
      if (type == DataType::kBool &&
          std::ranges::any_of(bytes.view(), [](char byte) { return byte != 0 && byte != 1; })) {
        return DamagedStropFile("a bool among its weights is neither 0 nor 1");
      }
      STROP_ASSIGN_OR_RETURN(
          blobs_.emplace_back(),
          Constant::FromFile(type, {static_cast<int64_t>(blob->count())}, bytes));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Constant> DecodeTensor(const stored::Tensor& tensor) {
    if (tensor.blob() >= blobs_.size()) {
      return DamagedStropFile("its weights have no block ", tensor.blob());
    }
    const Constant& blob = blobs_[tensor.blob()];
    const auto dims = Numbers<Dims>(tensor.dims());
    STROP_RETURN_IF_ERROR(CheckDims(blob.type(), dims));
    if (ElementCount(dims) != blob.count()) {
      return DamagedStropFile("a tensor of shape ", ToString(dims), " has ", blob.count(),
                              " elements");
    }
    return blob.Reshaped(dims);
  }

  Quantization UncheckedQuantization(const stored::Quantization& source) {
    return {Numbers<std::vector<float>>(source.scales()),
            Numbers<std::vector<int64_t>>(source.zero_points()), source.axis()};
  }

  absl::Status DecodeQuantization(const stored::Quantization* source, TensorType& type) {
    if (source == nullptr) return absl::OkStatus();
    Quantization quantization = UncheckedQuantization(*source);
    STROP_RETURN_IF_ERROR(CheckStoredQuantization(quantization, type));
    type.quantization = std::make_shared<const Quantization>(std::move(quantization));
    return absl::OkStatus();
  }

  Dim DecodeSize(const stored::Size& size) {
    if (size.value()) return *size.value();
    return size.name() != nullptr ? Dim::Symbol(String(size.name())) : Dim::Unknown();
  }

  // Leaves out the value.
  absl::StatusOr<Port> DecodePort(const stored::Port& source) {
    Port port{.name = String(source.name()),
              .metadata = {.mean = Numbers<std::vector<float>>(source.mean()),
                           .deviation = Numbers<std::vector<float>>(source.deviation()),
                           .labels = Strings(source.labels())}};
    TensorType& type = port.type;
    STROP_ASSIGN_OR_RETURN(type.element, StoredElementType(source.type()->element()));
    if (const auto* sizes = source.type()->shape()) {
      Shape& shape = type.shape.emplace();
      for (const stored::Size* size : *sizes) shape.push_back(DecodeSize(*size));
    }
    STROP_RETURN_IF_ERROR(CheckType(type));
    STROP_RETURN_IF_ERROR(DecodeQuantization(source.type()->quantization(), type));
    if (source.default_dims() != nullptr) {
      const Dims& dims = port.metadata.default_dims.emplace(Numbers<Dims>(source.default_dims()));
      STROP_RETURN_IF_ERROR(CheckDims(type.element, dims));
      if (!MayBeSameType(type, {type.element, ToShape(dims)})) {
        return DamagedStropFile("the default sizes of ", Quoted(port.name), " do not fit it");
      }
    }
    return port;
  }

  absl::StatusOr<Attribute> DecodeAttribute(const stored::Attribute& source, int depth) {
    if (const auto* held = source.value_as_Int()) return Attribute(held->value());
    if (const auto* held = source.value_as_Float()) return Attribute(held->value().value_or(0.0F));
    if (const auto* held = source.value_as_Text()) return Attribute(String(held->text()));
    if (const auto* held = source.value_as_Ints()) return Attribute(Numbers<Dims>(held->values()));
    if (const auto* held = source.value_as_Floats()) {
      return Attribute(Numbers<std::vector<float>>(held->values()));
    }
    if (const auto* held = source.value_as_Texts()) return Attribute(Strings(held->values()));
    if (const auto* held = source.value_as_Tensor()) {
      STROP_ASSIGN_OR_RETURN(const Constant tensor, DecodeTensor(*held));
      return Attribute(tensor.Load());
    }
    if (const auto* held = source.value_as_Graph()) {
      STROP_ASSIGN_OR_RETURN(Graph graph, DecodeGraph(*held, depth + 1));
      return Attribute(std::make_shared<const Graph>(std::move(graph)));
    }
    return Unsupported("the attribute ", Quoted(String(source.name())),
                       " is of a kind unknown to this release");
  }

  absl::StatusOr<Attribute> FindAppCode(const stored::Node& node) {
    const auto found = options_.custom_operators.find(CustomName(node).value_or(""));
    if (found == options_.custom_operators.end()) {
      return DamagedStropFile("node ", Quoted(String(node.name())), " names no custom operator");
    }
    return Attribute(found->second);
  }

  // Appends the node to `graph`, and its outputs to `values`.
  absl::Status DecodeNode(const stored::Node& source, int depth, Graph& graph,
                          std::vector<Value*>& values) {
    // More than any operator has. Setting n attributes takes n * n steps.
    constexpr size_t kMostAttributes = 256;
    const std::string op = String(source.op());
    const auto outputs = TablesOf(source.outputs());
    const auto attributes = TablesOf(source.attributes());
    NamedNodeSpec spec{.op = op,
                       .output_count = static_cast<int>(outputs.size()),
                       .name = String(source.name()),
                       .sources = Strings(source.sources())};
    // AddNode names each output after its node.
    if (!Spend(uint64_t{spec.name.size()} * outputs.size())) spec.name.clear();
    for (const int32_t number : Numbers<std::vector<int32_t>>(source.inputs())) {
      if (number < -1 || number >= std::ssize(values)) {
        return DamagedStropFile("node ", Quoted(spec.name), " reads value ", number,
                                ", which nothing before it makes");
      }
      spec.inputs.push_back(number < 0 ? nullptr : values[number]);
    }
    if (attributes.size() > kMostAttributes) {
      return DamagedStropFile("node ", Quoted(spec.name), " has ", attributes.size(),
                              " attributes");
    }
    for (const stored::Attribute* attribute : attributes) {
      STROP_ASSIGN_OR_RETURN(Attribute value, attribute->value_as_AppCode() != nullptr
                                                  ? FindAppCode(source)
                                                  : DecodeAttribute(*attribute, depth));
      spec.attrs.Set(String(attribute->name()), std::move(value));
    }
    STROP_ASSIGN_OR_RETURN(const Node* node, AddNamedNode(graph, std::move(spec)));
    for (size_t i = 0; i < outputs.size(); ++i) {
      Value* value = values.emplace_back(node->outputs[i]);
      value->name = String(outputs[i]->name());
      STROP_RETURN_IF_ERROR(DecodeQuantization(outputs[i]->quantization(), value->type));
    }
    return absl::OkStatus();
  }

  absl::Status DecodeOutput(const stored::Port& source, const std::vector<Value*>& values,
                            Graph& graph) {
    STROP_ASSIGN_OR_RETURN(Port port, DecodePort(source));
    if (source.value() >= values.size()) {
      return DamagedStropFile("nothing makes the output ", Quoted(port.name));
    }
    Value* value = values[source.value()];
    if (!MayBeSameType(port.type, value->type)) {
      return DamagedStropFile("the output ", Quoted(port.name), " is declared ",
                              ToString(port.type), ", but is ", ToString(value->type));
    }
    graph.AddOutput(std::move(port.name), value, std::move(port.metadata), port.type.quantization);
    return absl::OkStatus();
  }

  absl::StatusOr<Graph> DecodeGraph(const stored::Graph& source, int depth) {
    if (depth > kDeepestStoredSubgraph) {
      return Unsupported("subgraphs are nested more than ", kDeepestStoredSubgraph, " deep");
    }
    Graph graph;
    std::vector<Value*> values;
    for (const stored::Port* input : TablesOf(source.inputs())) {
      STROP_ASSIGN_OR_RETURN(Port port, DecodePort(*input));
      STROP_ASSIGN_OR_RETURN(
          values.emplace_back(),
          graph.AddInput(std::move(port.name), std::move(port.type), std::move(port.metadata)));
    }
    for (const stored::Constant* constant : TablesOf(source.constants())) {
      STROP_ASSIGN_OR_RETURN(Constant tensor, DecodeTensor(*constant->tensor()));
      values.push_back(graph.AddConstant(std::move(tensor), String(constant->name())));
      STROP_RETURN_IF_ERROR(DecodeQuantization(constant->quantization(), values.back()->type));
    }
    STROP_RETURN_IF_ERROR(CheckNodeCount(source.nodes() != nullptr ? source.nodes()->size() : 0));
    for (const stored::Node* node : TablesOf(source.nodes())) {
      STROP_RETURN_IF_ERROR(DecodeNode(*node, depth, graph, values));
    }
    for (const stored::Port* output : TablesOf(source.outputs())) {
      STROP_RETURN_IF_ERROR(DecodeOutput(*output, values, graph));
    }
    return graph;
  }

  absl::StatusOr<std::vector<SourceTensor>> DecodeSourceTensors(
      const StoredTables<stored::SourceTensor>* list, absl::Span<const Port> ports) {
    const std::vector<const stored::SourceTensor*> tables = TablesOf(list);
    if (tables.size() != ports.size()) {
      return DamagedStropFile("it describes ", tables.size(), " tensors for ", ports.size(),
                              " ports");
    }
    std::vector<SourceTensor> tensors;
    for (const stored::SourceTensor* table : tables) {
      const stored::Quantization* quantization = table->quantization();
      tensors.push_back(
          {table->index(), String(table->name()), Numbers<Dims>(table->shape()),
           Numbers<Dims>(table->shape_signature()),
           quantization != nullptr ? UncheckedQuantization(*quantization) : Quantization(),
           table->is_complex(), table->is_variable()});
    }
    return tensors;
  }

  std::vector<SourceAlias> DecodeSourceAliases(const StoredTables<stored::SourceAlias>* list) {
    std::vector<SourceAlias> aliases;
    for (const stored::SourceAlias* alias : TablesOf(list)) {
      aliases.push_back({String(alias->name()), alias->tensor()});
    }
    return aliases;
  }

  absl::StatusOr<SourceSubgraph> DecodeSource(const stored::SourceSubgraph& table,
                                              const Signature& signature) {
    SourceSubgraph source{.index = table.index(),
                          .position = table.position(),
                          .input_aliases = DecodeSourceAliases(table.input_aliases()),
                          .output_aliases = DecodeSourceAliases(table.output_aliases())};
    STROP_ASSIGN_OR_RETURN(source.inputs, DecodeSourceTensors(table.inputs(), signature.inputs()));
    STROP_ASSIGN_OR_RETURN(source.outputs,
                           DecodeSourceTensors(table.outputs(), signature.outputs()));
    return source;
  }

  std::vector<OnnxPort> DecodeOnnxPorts(const StoredTables<stored::OnnxPort>* tables) {
    std::vector<OnnxPort> ports;
    for (const stored::OnnxPort* table : TablesOf(tables)) {
      OnnxPort& port = ports.emplace_back(OnnxPort{String(table->type())});
      if (table->shape() == nullptr) continue;
      port.shape.emplace();
      for (const stored::OnnxDim* dim : *table->shape()) {
        port.shape->push_back({dim->size(), String(dim->name()), String(dim->denotation())});
      }
    }
    return ports;
  }

  absl::StatusOr<std::shared_ptr<const OnnxSource>> DecodeOnnxSource(
      const stored::OnnxSource& table, const Signature& signature) {
    auto source = std::make_shared<OnnxSource>();
    source->producer_name = String(table.producer_name());
    source->graph_name = String(table.graph_name());
    source->domain = String(table.domain());
    source->description = String(table.description());
    source->graph_description = String(table.graph_description());
    source->version = table.version();
    source->metadata_keys = Strings(table.metadata_keys());
    source->initializers = Strings(table.initializers());
    source->inputs = DecodeOnnxPorts(table.inputs());
    source->outputs = DecodeOnnxPorts(table.outputs());
    if (source->inputs.size() != signature.inputs().size() ||
        source->outputs.size() != signature.outputs().size()) {
      return DamagedStropFile("its source had other ports than its graph has");
    }
    return source;
  }

  absl::StatusOr<Signature> DecodeSignature(const stored::Signature& source,
                                            const std::vector<Variable>& variables) {
    STROP_ASSIGN_OR_RETURN(Graph graph, DecodeGraph(*source.graph(), 0));
    auto read = Numbers<std::vector<int>>(source.variables_read());
    auto written = Numbers<std::vector<int>>(source.variables_written());
    STROP_RETURN_IF_ERROR(CheckVariablePorts(read, graph.inputs(), variables));
    STROP_RETURN_IF_ERROR(CheckVariablePorts(written, graph.outputs(), variables));
    Signature signature{.name = String(source.name()),
                        .graph = std::move(graph),
                        .variables_read = std::move(read),
                        .variables_written = std::move(written),
                        .input_aliases = Strings(source.input_aliases()),
                        .output_aliases = Strings(source.output_aliases())};
    if (source.source() != nullptr) {
      STROP_ASSIGN_OR_RETURN(signature.source, DecodeSource(*source.source(), signature));
    }
    return signature;
  }

  const ReadOptions& options_;
  Bytes weights_;
  std::vector<Constant> blobs_;
  uint64_t budget_;
  bool over_budget_ = false;
};

}  // namespace

absl::StatusOr<ModelDefinition> ReadStrop(const Bytes& file, const ReadOptions& options) {
  STROP_ASSIGN_OR_RETURN(const StropFrame frame, ReadFrame(file.view()));
  // Aligned, and out of reach of any later change to the file.
  const Bytes graph = Bytes::CopyOf(frame.graph.data(), frame.graph.size());
  STROP_ASSIGN_OR_RETURN(const stored::Model* model,
                         VerifyGraphPart(graph.view(), frame.graph_checksum));
  return StropDecoder(graph.size(), file.SliceAt(frame.weights.data(), frame.weights.size()),
                      options)
      .Decode(*model);
}

}  // namespace strop
