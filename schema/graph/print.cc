#include "schema/graph/print.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

#include "schema/graph/op_def.h"

namespace strop {
namespace {

constexpr int64_t kMostElementsShown = 8;

std::string Reference(const Value* value) {
  if (value == nullptr) return "_";
  if (!value->constant) return absl::StrCat("%", value->id);
  if (value->constant.count() > kMostElementsShown) {
    return absl::StrCat("<", ToString(value->type), ">");
  }
  const Tensor tensor = value->constant.Load();
  return absl::StrCat("[",
                      IsFloat(tensor.type()) ? absl::StrJoin(tensor.ToDoubles(), ",")
                                             : absl::StrJoin(tensor.ToInts(), ","),
                      "]");
}

std::string Definition(const Value* value) {
  return absl::StrCat(Reference(value), ": ", ToString(value->type));
}

std::string JoinValues(const std::vector<Value*>& values, std::string (*print)(const Value*)) {
  return absl::StrJoin(values, ", ", [&](std::string* text, const Value* v) { *text += print(v); });
}

void AppendNode(const Node& node, std::string& text) {
  absl::StrAppend(&text, JoinValues(node.outputs, Definition), " = ", node.op->name(), "(",
                  JoinValues(node.inputs, Reference), ")");
  std::string subgraphs;
  const Params defaults = Params::Defaults(*node.params.type());
  const Fields default_fields = defaults.fields();
  for (const auto& [name, value] : node.params.ToAttributes()) {
    const Field& field = *default_fields.Find(name);
    const std::optional<Attribute> usual = field.required ? std::nullopt : field.value();
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&value)) {
      absl::StrAppend(&subgraphs, "\n", name, ":\n", ToString(**graph));
      subgraphs.pop_back();
    } else if (!usual || AttributeText(*usual) != AttributeText(value)) {
      absl::StrAppend(&text, " ", name, "=", AttributeText(value));
    }
  }
  absl::StrAppend(&text, "  # ", Printable(absl::StrJoin(node.sources, " + ")),
                  absl::StrReplaceAll(subgraphs, {{"\n", "\n    "}}), "\n");
}

}  // namespace

std::string ToString(const Graph& graph) {
  std::string text;
  for (const Port& port : graph.inputs()) {
    absl::StrAppend(&text, Definition(port.value), " = input ", Quoted(port.name), "\n");
  }
  for (const Node& node : graph.nodes()) AppendNode(node, text);
  for (const Port& port : graph.outputs()) {
    absl::StrAppend(&text, "output ", Quoted(port.name), " = ", Reference(port.value), "\n");
  }
  return text;
}

}  // namespace strop
