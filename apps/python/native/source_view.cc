#include "apps/python/native/source_view.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "runtime/tools/tools.h"

namespace strop::python {
namespace {

// The caller of Interpreter(), which reaches the extension through three more functions.
constexpr int kInterpreterStackLevel = 4;

Sizes ToSizes(DimSpan dims) { return {dims.begin(), dims.end()}; }

nb::list DescribeTensors(const std::vector<SourceTensor>& tensors) {
  nb::list described;
  for (const SourceTensor& tensor : tensors) {
    nb::dict fields;
    fields["index"] = tensor.index;
    fields["name"] = ToText(tensor.name);
    fields["shape"] = ToSizes(tensor.shape);
    fields["shape_signature"] = ToSizes(tensor.shape_signature);
    fields["scales"] = tensor.quantization.scales;
    fields["zero_points"] = tensor.quantization.zero_points;
    fields["axis"] = tensor.quantization.axis.value_or(0);
    fields["is_complex"] = tensor.is_complex;
    fields["is_variable"] = tensor.is_variable;
    described.append(fields);
  }
  return described;
}

nb::dict DescribeAliases(const std::vector<SourceAlias>& aliases) {
  nb::dict described;
  for (const SourceAlias& alias : aliases) described[ToText(alias.name)] = alias.tensor;
  return described;
}

}  // namespace

std::unique_ptr<SharedSession> LoadStateless(const nb::bytes& content, int threads,
                                             const std::string& backend, bool optimize,
                                             const std::map<std::string, Sizes>& shapes) {
  Options options;
  options.SetThreads(threads).SetBackend(backend).SetOptimize(optimize);
  for (const auto& [name, shape] : shapes) options.PinShape(name, shape);
  tools::ExposeVariables(*options.get());
  return OpenSession(content, /*is_content=*/true, options, kInterpreterStackLevel);
}

nb::list DescribeVariables(const SharedSession& session) {
  nb::list described;
  for (const tools::ExposedVariable& variable : tools::ExposedVariables(*session.model().get())) {
    const Tensor& initial = variable.initial;
    const absl::string_view bytes = initial.bytes().view();
    nb::dict fields;
    fields["type"] = strop_type_name(static_cast<strop_type>(initial.type()));
    fields["name"] = ToText(variable.name);
    fields["shape"] = ToSizes(initial.dims());
    fields["initial"] = nb::bytes(bytes.data(), bytes.size());
    fields["subgraph"] = variable.subgraph;
    described.append(fields);
  }
  return described;
}

nb::dict DescribeSource(const SharedSession& session, size_t signature) {
  const tools::SignatureSource origin = tools::SourceOf(*session.model().get(), signature);
  nb::dict fields;
  fields["variables_read"] = origin.variables_read;
  fields["variables_written"] = origin.variables_written;
  fields["subgraph"] = nb::none();
  if (const std::optional<SourceSubgraph>& source = origin.subgraph) {
    nb::dict subgraph;
    subgraph["index"] = source->index;
    subgraph["inputs"] = DescribeTensors(source->inputs);
    subgraph["outputs"] = DescribeTensors(source->outputs);
    subgraph["position"] = source->position;
    subgraph["input_aliases"] = DescribeAliases(source->input_aliases);
    subgraph["output_aliases"] = DescribeAliases(source->output_aliases);
    fields["subgraph"] = subgraph;
  }
  return fields;
}

}  // namespace strop::python
