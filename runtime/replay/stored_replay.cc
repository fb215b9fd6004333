#include "runtime/replay/stored_replay.h"

#include <algorithm>

#include "schema/formats/strop/container.h"
#include "schema/graph/stored_plan.h"

namespace strop::replay {
namespace {

// Some loops over a replay's data are quadratic, as they have no memory to sort in.
constexpr size_t kMostDataEntries = 1 << 14;

absl::string_view ViewOf(const flatbuffers::String* text) {
  return text != nullptr ? absl::string_view(text->c_str(), text->size()) : "";
}

absl::Status NoPlan(absl::string_view cause) {
  return Unsupported(cause, ", and the replay-only library runs nothing else; convert the model ",
                     "with `--target ", CpuClassOf(HostTarget().features).cpu_class, "`");
}

// The highest class that this CPU completes. A tuned plan comes before the cost model's.
absl::Status ChoosePlan(const stored::Plans& plans, FoundReplay& found) {
  const InstructionSet* best = nullptr;
  bool is_of_other_release = false;
  absl::string_view why_missing;
  for (const stored::Plan* plan : *plans.plans()) {
    const absl::Span<const InstructionSet> sets = InstructionSets();
    const auto* set = std::ranges::find(sets, ViewOf(plan->cpu()), &InstructionSet::cpu_class);
    if (set == sets.end() || !HostTarget().Has(set->features)) continue;
    const absl::Span<const int32_t> words = SpanOf(plan->replay());
    if (!ViewOf(plan->why_no_replay()).empty()) {
      why_missing = ViewOf(plan->why_no_replay());
    } else if (plan->version() != kStoredPlanVersion || words.empty() ||
               words.front() != kReplayVersion) {
      is_of_other_release = true;
    } else if (best == nullptr || set > best || (set == best && plan->threads() != 0)) {
      best = set;
      found.plan = plan;
      found.features = set->features;
    }
  }
  if (best != nullptr) return absl::OkStatus();
  if (!why_missing.empty()) {
    return Unsupported("the replay-only library cannot run this model: ", Printable(why_missing));
  }
  return NoPlan(is_of_other_release ? "the file has no stored plan of this release"
                                    : "the file has no stored plan for this CPU");
}

}  // namespace

absl::StatusOr<FoundReplay> FindReplay(absl::string_view file) {
  STROP_ASSIGN_OR_RETURN(const StropFrame frame, ReadFrame(file));
  FoundReplay found{.weights = frame.weights};
  STROP_ASSIGN_OR_RETURN(found.model, VerifyGraphOutline(frame.graph, frame.graph_checksum));
  const uint64_t offset = found.model->plans_offset();
  const uint64_t size = found.model->plans_size();
  const uint64_t room = frame.weights.size();
  if (size == 0) return NoPlan("the file has no stored plan");
  if (offset % kAlignment != 0 || offset > room || size > room || AlignUp(size) > room - offset) {
    return DamagedStropFile("its plans reach past its end");
  }
  found.plans_part = frame.weights.substr(offset, size);
  found.packed = frame.weights.substr(offset + AlignUp(size));
  const absl::StatusOr<const stored::Plans*> plans =
      VerifyPlansPart(found.plans_part, found.model->plans_checksum());
  if (!plans.ok()) return WithContext(plans.status(), "the file's plans are damaged");
  STROP_RETURN_IF_ERROR(ChoosePlan(**plans, found));
  if (found.data_count() > kMostDataEntries) {
    return Unsupported("its plan has over ", kMostDataEntries, " tensors of weights");
  }
  return found;
}

absl::Status FoundReplay::LocateData(bool verifies, Space* spaces) const {
  uint64_t verified_bytes = 0;
  for (size_t i = 0; i < data_count(); ++i) {
    const stored::PackedForm& form = *plan->replay_data()->Get(i);
    absl::string_view bytes;
    flatbuffers::Optional<uint64_t> checksum = form.checksum();
    if (const auto number = form.source()) {
      if (model->blobs() == nullptr || *number >= model->blobs()->size()) {
        return DamagedStropFile("its weights have no block ", *number);
      }
      const stored::Blob& blob = *model->blobs()->Get(*number);
      STROP_ASSIGN_OR_RETURN(bytes, BytesOfBlob(blob, *number, weights, /*verifies=*/false));
      checksum = blob.checksum();
    } else if (form.offset() % kAlignment == 0 && form.offset() <= packed.size() &&
               form.size() <= packed.size() - form.offset()) {
      bytes = packed.substr(form.offset(), form.size());
    } else {
      return DamagedStropFile("some of its packed weights are out of place");
    }
    spaces[i] = {reinterpret_cast<const std::byte*>(bytes.data()), std::ssize(bytes)};
    // Equal tensors share one range, which is hashed once. No other ranges overlap.
    const auto is_same = [&](const Space& other) {
      return other.data == spaces[i].data && other.size == spaces[i].size;
    };
    if (!verifies || !checksum || std::any_of(spaces, spaces + i, is_same)) continue;
    verified_bytes += bytes.size();
    if (verified_bytes > weights.size() || WeightsChecksum(bytes) != *checksum) {
      return DamagedStropFile("its weights do not match their checksums");
    }
  }
  return absl::OkStatus();
}

}  // namespace strop::replay
