#include "schema/formats/tflite/reader.h"

#include <algorithm>
#include <map>

#include "schema/formats/tflite/subgraph.h"
#include "schema/formats/tflite/tensors.h"

namespace strop {
namespace tflite {
namespace {

struct EntryPoint {
  std::string name;
  uint32_t subgraph = 0;
  std::vector<const wire::Alias*> inputs;
  std::vector<const wire::Alias*> outputs;
  std::optional<uint32_t> position;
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

SourceSubgraph DescribeEntryPoint(const EntryPoint& entry, const wire::Subgraph& subgraph) {
  const auto tensors = [&](const flatbuffers::Vector<int32_t>* indices) {
    std::vector<SourceTensor> described;
    for (const int64_t index : Items(indices)) {
      described.push_back(DescribeTensor(subgraph, static_cast<int32_t>(index)));
    }
    return described;
  };
  const auto aliases = [](const std::vector<const wire::Alias*>& stored) {
    std::vector<SourceAlias> described;
    described.reserve(stored.size());
    for (const wire::Alias* alias : stored) {
      described.push_back({Text(alias->name()), static_cast<int32_t>(alias->tensor())});
    }
    return described;
  };
  return {.index = entry.subgraph,
          .inputs = tensors(subgraph.inputs()),
          .outputs = tensors(subgraph.outputs()),
          .position = entry.position,
          .input_aliases = aliases(entry.inputs),
          .output_aliases = aliases(entry.outputs)};
}

// The first is on subgraph 0, which is what TFLite runs when no signature is named.
std::vector<EntryPoint> FindEntryPoints(const wire::Model& model) {
  std::vector<EntryPoint> entries;
  for (const wire::Signature* signature : Items(model.signatures())) {
    entries.push_back({Text(signature->name()), signature->subgraph(), Items(signature->inputs()),
                       Items(signature->outputs()), entries.size()});
  }
  auto first = std::ranges::find(entries, 0U, &EntryPoint::subgraph);
  if (first == entries.end()) first = entries.emplace(entries.end());
  std::rotate(entries.begin(), first, first + 1);
  return entries;
}

absl::Status CheckOperators(const Import& import, const std::vector<EntryPoint>& entries) {
  const std::vector<const wire::Subgraph*> subgraphs = Items(import.file.model().subgraphs());
  std::vector<int64_t> reached;
  reached.reserve(entries.size());
  for (const EntryPoint& entry : entries) reached.push_back(entry.subgraph);
  std::vector<bool> checked(subgraphs.size());
  UnsupportedOperators unsupported;
  for (size_t i = 0; i < reached.size(); ++i) {
    const int64_t index = reached[i];
    if (index < 0 || index >= std::ssize(subgraphs)) return NoSuch("subgraph", index);
    if (checked[index]) continue;
    checked[index] = true;
    STROP_ASSIGN_OR_RETURN(const std::vector<int64_t> called,
                           FindUnsupported(import, *subgraphs[index], unsupported));
    reached.insert(reached.end(), called.begin(), called.end());
  }
  // Subgraphs that were not reached matter only to complete the list of unsupported operators,
  // since one of those may call them.
  if (unsupported.status().ok()) return absl::OkStatus();
  for (size_t i = 0; i < subgraphs.size(); ++i) {
    if (!checked[i])
      STROP_RETURN_IF_ERROR(FindUnsupported(import, *subgraphs[i], unsupported).status());
  }
  return unsupported.status();
}

absl::StatusOr<ModelDefinition> ReadDefinition(const ModelFile& file, const ReadOptions& options) {
  const std::vector<EntryPoint> entries = FindEntryPoints(file.model());
  Import import(file, options);
  STROP_RETURN_IF_ERROR(CheckOperators(import, entries));
  Metadata metadata = ReadMetadata(file);
  ModelDefinition definition{.metadata = std::move(metadata.text)};
  // A variable's shape must fit whatever any signature stores in it.
  while (definition.signatures.empty() || import.variables.TakeWidened()) {
    definition.signatures.clear();
    for (const EntryPoint& entry : entries) {
      STROP_ASSIGN_OR_RETURN(
          Signature signature,
          ReadEntrySubgraph(import, entry.subgraph, metadata.subgraphs[entry.subgraph]));
      const wire::Subgraph& subgraph = *file.model().subgraphs()->Get(entry.subgraph);
      signature.name = entry.name;
      signature.input_aliases = MatchAliases(entry.inputs, Items(subgraph.inputs()));
      signature.output_aliases = MatchAliases(entry.outputs, Items(subgraph.outputs()));
      signature.source = DescribeEntryPoint(entry, subgraph);
      definition.signatures.push_back(std::move(signature));
    }
  }
  import.variables.StoreIn(definition);
  return definition;
}

}  // namespace
}  // namespace tflite

absl::StatusOr<ModelDefinition> ReadTflite(const Bytes& file, const ReadOptions& options) {
  STROP_ASSIGN_OR_RETURN(const tflite::ModelFile model, tflite::ModelFile::Open(file));
  return tflite::ReadDefinition(model, options);
}

}  // namespace strop
