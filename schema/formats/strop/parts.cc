#include "schema/formats/strop/parts.h"

#include <functional>

#include "schema/formats/strop/container.h"
#include "schema/tensor/data_type.h"

namespace strop {
namespace {

flatbuffers::Verifier VerifierOf(absl::string_view part, int deepest_table) {
  return flatbuffers::Verifier(reinterpret_cast<const uint8_t*>(part.data()), part.size(),
                               deepest_table, part.size() / kSmallestStoredTable);
}

template <typename Stored>
const flatbuffers::Table& TableOf(const Stored& stored) {
  return reinterpret_cast<const flatbuffers::Table&>(stored);
}

// A field that is a list of tables, each of which `verify` takes.
template <typename Stored, typename Verify>
bool VerifyList(const flatbuffers::Table& table, flatbuffers::voffset_t field,
                flatbuffers::Verifier& verifier, Verify verify) {
  using List = flatbuffers::Vector<flatbuffers::Offset<Stored>>;
  if (!table.VerifyOffset(verifier, field)) return false;
  const auto* list = table.GetPointer<const List*>(field);
  if (!verifier.VerifyVector(list)) return false;
  for (flatbuffers::uoffset_t i = 0; list != nullptr && i < list->size(); ++i) {
    if (!verify(*list->Get(i), verifier)) return false;
  }
  return true;
}

template <typename Stored>
bool VerifyList(const flatbuffers::Table& table, flatbuffers::voffset_t field,
                flatbuffers::Verifier& verifier) {
  return VerifyList<Stored>(table, field, verifier, std::mem_fn(&Stored::Verify));
}

bool VerifyPorts(const stored::Graph& graph, flatbuffers::Verifier& verifier) {
  const flatbuffers::Table& table = TableOf(graph);
  return table.VerifyTableStart(verifier) &&
         VerifyList<stored::Port>(table, stored::Graph::VT_INPUTS, verifier) &&
         VerifyList<stored::Port>(table, stored::Graph::VT_OUTPUTS, verifier) &&
         verifier.EndTable();
}

bool VerifySignature(const stored::Signature& signature, flatbuffers::Verifier& verifier) {
  using stored::Signature;
  const flatbuffers::Table& table = TableOf(signature);
  return table.VerifyTableStart(verifier) && table.VerifyOffset(verifier, Signature::VT_NAME) &&
         verifier.VerifyString(signature.name()) &&
         table.VerifyOffsetRequired(verifier, Signature::VT_GRAPH) &&
         VerifyPorts(*signature.graph(), verifier) &&
         VerifyList<stored::Text>(table, Signature::VT_INPUT_ALIASES, verifier) &&
         VerifyList<stored::Text>(table, Signature::VT_OUTPUT_ALIASES, verifier) &&
         verifier.EndTable();
}

// For Verifier::VerifyBuffer.
struct Outline : flatbuffers::Table {
  bool Verify(flatbuffers::Verifier& verifier) const {
    using stored::Model;
    return VerifyTableStart(verifier) &&
           VerifyList<stored::Signature>(*this, Model::VT_SIGNATURES, verifier, VerifySignature) &&
           VerifyList<stored::MetadataEntry>(*this, Model::VT_METADATA, verifier) &&
           VerifyList<stored::Blob>(*this, Model::VT_BLOBS, verifier) &&
           VerifyField<uint64_t>(verifier, Model::VT_PLANS_OFFSET, sizeof(uint64_t)) &&
           VerifyField<uint64_t>(verifier, Model::VT_PLANS_SIZE, sizeof(uint64_t)) &&
           VerifyField<uint32_t>(verifier, Model::VT_PLANS_CHECKSUM, sizeof(uint32_t)) &&
           verifier.EndTable();
  }
};

template <typename Root>
absl::StatusOr<const stored::Model*> VerifyGraphAs(absl::string_view part, uint32_t checksum) {
  // A graph, a node and an attribute per level of subgraph, and a few tables above and below.
  constexpr int kDeepestTable = 3 * kDeepestStoredSubgraph + 8;
  if (PartChecksum(part) != checksum) {
    return DamagedStropFile("its graph does not match its checksum");
  }
  if (part.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return DamagedStropFile("its graph is too large");
  if (!VerifierOf(part, kDeepestTable).VerifyBuffer<Root>(nullptr)) {
    return DamagedStropFile("its graph is malformed");
  }
  return stored::GetModel(part.data());
}

}  // namespace

absl::StatusOr<const stored::Model*> VerifyGraphPart(absl::string_view part, uint32_t checksum) {
  return VerifyGraphAs<stored::Model>(part, checksum);
}

absl::StatusOr<const stored::Model*> VerifyGraphOutline(absl::string_view part, uint32_t checksum) {
  return VerifyGraphAs<Outline>(part, checksum);
}

absl::StatusOr<const stored::Plans*> VerifyPlansPart(absl::string_view part, uint32_t checksum) {
  constexpr int kDeepestTable = 8;
  if (PartChecksum(part) != checksum) return Invalid("they do not match their checksum");
  if (part.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return Invalid("they are too large");
  flatbuffers::Verifier verifier = VerifierOf(part, kDeepestTable);
  if (!stored::VerifyPlansBuffer(verifier)) return Invalid("they are malformed");
  return stored::GetPlans(part.data());
}

absl::StatusOr<absl::string_view> BytesOfBlob(const stored::Blob& blob, size_t number,
                                              absl::string_view weights, bool verifies) {
  const std::optional<DataType> type = DataTypeFromNumber(blob.element());
  if (!type) {
    return Unsupported("the element type number ", blob.element(), " is unknown to this release");
  }
  if (blob.offset() % kAlignment != 0 || blob.offset() > weights.size() ||
      blob.count() > (weights.size() - blob.offset()) / SizeOf(*type)) {
    return DamagedStropFile("block ", number, " of its weights is out of place");
  }
  const absl::string_view bytes = weights.substr(blob.offset(), blob.count() * SizeOf(*type));
  if (verifies && blob.checksum() && WeightsChecksum(bytes) != *blob.checksum()) {
    return DamagedStropFile("block ", number, " of its weights does not match its checksum");
  }
  return bytes;
}

}  // namespace strop
