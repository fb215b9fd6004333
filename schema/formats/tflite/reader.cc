#include "schema/formats/tflite/reader.h"

#include <algorithm>
#include <map>
#include <set>

#include "schema/formats/tflite/subgraph.h"

namespace strop {
namespace tflite {
namespace {

struct EntryPoint {
  std::string name;
  uint32_t subgraph = 0;
  std::vector<const wire::Alias*> inputs;
  std::vector<const wire::Alias*> outputs;
};

// One for each of `tensors`. A tensor that is listed twice takes its aliases in order.
std::vector<std::string> MatchAliases(const std::vector<const wire::Alias*>& aliases,
                                      DimSpan tensors) {
  std::multimap<int64_t, const wire::Alias*> unused;
  for (const wire::Alias* alias : aliases) unused.emplace(alias->tensor(), alias);
  std::vector<std::string> names(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    const auto match = unused.lower_bound(tensors[i]);
    if (match == unused.end() || match->first != tensors[i]) continue;
    names[i] = Text(match->second->name());
    unused.erase(match);
  }
  return names;
}

// The first is on subgraph 0, which is what TFLite runs when no signature is named.
absl::StatusOr<std::vector<EntryPoint>> FindEntryPoints(const wire::Model& model) {
  std::vector<EntryPoint> entries;
  for (const wire::Signature* signature : Items(model.signatures())) {
    entries.push_back({Text(signature->name()), signature->subgraph(), Items(signature->inputs()),
                       Items(signature->outputs())});
  }
  auto first = std::ranges::find(entries, 0U, &EntryPoint::subgraph);
  if (first == entries.end()) first = entries.emplace(entries.end());
  std::rotate(entries.begin(), first, first + 1);
  for (const EntryPoint& entry : entries) {
    if (entry.subgraph >= Count(model.subgraphs())) return NoSuch("subgraph", entry.subgraph);
  }
  return entries;
}

absl::Status CheckOperators(const ModelFile& file, const std::vector<EntryPoint>& entries) {
  const std::vector<const wire::Subgraph*> subgraphs = Items(file.model().subgraphs());
  std::set<uint32_t> entered;
  UnsupportedOperators unsupported;
  for (const EntryPoint& entry : entries) {
    if (!entered.insert(entry.subgraph).second) continue;
    STROP_RETURN_IF_ERROR(FindUnsupported(file, *subgraphs[entry.subgraph], unsupported));
  }
  // No supported operator calls a subgraph, so the others matter only to complete the list.
  if (unsupported.status().ok()) return absl::OkStatus();
  for (uint32_t i = 0; i < subgraphs.size(); ++i) {
    if (entered.contains(i)) continue;
    STROP_RETURN_IF_ERROR(FindUnsupported(file, *subgraphs[i], unsupported));
  }
  return unsupported.status();
}

absl::StatusOr<ModelDefinition> ReadDefinition(const ModelFile& file, const ReadOptions& options) {
  STROP_ASSIGN_OR_RETURN(const std::vector<EntryPoint> entries, FindEntryPoints(file.model()));
  STROP_RETURN_IF_ERROR(CheckOperators(file, entries));
  Metadata metadata = ReadMetadata(file);
  ModelDefinition definition{.metadata = std::move(metadata.text)};
  for (const EntryPoint& entry : entries) {
    const wire::Subgraph& subgraph = *file.model().subgraphs()->Get(entry.subgraph);
    STROP_ASSIGN_OR_RETURN(
        Graph graph, ReadSubgraph(file, subgraph, metadata.subgraphs[entry.subgraph], options));
    Signature& signature = definition.signatures.emplace_back(entry.name, std::move(graph));
    signature.input_aliases = MatchAliases(entry.inputs, Items(subgraph.inputs()));
    signature.output_aliases = MatchAliases(entry.outputs, Items(subgraph.outputs()));
  }
  return definition;
}

}  // namespace
}  // namespace tflite

absl::StatusOr<ModelDefinition> ReadTflite(const Bytes& file, const ReadOptions& options) {
  STROP_ASSIGN_OR_RETURN(const tflite::ModelFile model, tflite::ModelFile::Open(file));
  return tflite::ReadDefinition(model, options);
}

}  // namespace strop
