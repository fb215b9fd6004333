#include "schema/formats/strop/plans_reader.h"

#include <map>

#include "schema/formats/strop/container.h"
#include "schema/formats/strop/plans_generated.h"

namespace strop {
namespace {

class PlansDecoder {
 public:
  PlansDecoder(size_t part_size, Bytes packed, absl::Span<const Constant> blobs,
               bool verifies_weights)
      : budget_(part_size * kMostBytesDecodedPerByte),
        packed_(std::move(packed)),
        blobs_(blobs),
        verifies_weights_(verifies_weights) {}

  absl::StatusOr<std::vector<StoredPlan>> Decode(const stored::Plans& source) {
    std::vector<StoredPlan> plans;
    for (const stored::Plan* plan : *source.plans()) {
      plans.push_back({plan->version(), Text(plan->cpu()), plan->splits_vectors(),
                       Text(plan->onednn()), plan->threads(), Text(plan->stage()),
                       plan->fingerprint(), plan->operations()});
      std::vector<StoredStep>& steps = plans.back().steps;
      steps.reserve(plan->steps()->size());
      for (const stored::PlanStep* step : *plan->steps()) steps.push_back(DecodeStep(*step));
    }
    if (!is_sound_) return Invalid("a size or an offset is out of range");
    if (!has_whole_weights_) return Invalid("their packed weights do not match their checksums");
    return plans;
  }

 private:
  bool Require(bool condition) { return is_sound_ = is_sound_ && condition; }

  std::string Text(const flatbuffers::String* text) {
    if (text == nullptr || !Require(text->size() <= budget_)) return "";
    budget_ -= text->size();
    return text->str();
  }

  // Packed forms with equal bytes share one range, which is hashed once. No other ranges overlap.
  void Verify(const stored::PackedForm& form) {
    if (!verifies_weights_ || !form.checksum()) return;
    const auto [known, is_new] = checksums_.try_emplace({form.offset(), form.size()});
    verified_bytes_ += is_new ? form.size() : 0;
    if (is_new && Require(verified_bytes_ <= packed_.size())) {
      known->second = WeightsChecksum(packed_.view().substr(form.offset(), form.size()));
    }
    has_whole_weights_ &= known->second == *form.checksum();
  }

  StoredStep DecodeStep(const stored::PlanStep& source) {
    StoredStep step{source.backend(),
                    Text(source.variant()),
                    source.placement(),
                    source.block(),
                    {},
                    source.tuned(),
                    source.tunable(),
                    {},
                    source.node()};
    if (const auto* order = source.order();
        order != nullptr && Require(order->size() <= kMaxRank)) {
      step.order.assign(order->begin(), order->end());
    }
    if (source.weights() == nullptr) return step;
    for (const stored::PackedForm* form : *source.weights()) {
      if (!Require(form->offset() % kAlignment == 0 &&
                   packed_.Contains(form->offset(), form->size()) &&
                   (!form->source() || *form->source() < blobs_.size()))) {
        break;
      }
      Verify(*form);
      step.weights.push_back({form->input(), Text(form->descriptor()),
                              packed_.Slice(form->offset(), form->size()),
                              form->source() ? blobs_[*form->source()] : Constant()});
    }
    return step;
  }

  uint64_t budget_;
  Bytes packed_;
  absl::Span<const Constant> blobs_;
  bool verifies_weights_;
  // By offset and size.
  std::map<std::pair<uint64_t, uint64_t>, uint64_t> checksums_;
  uint64_t verified_bytes_ = 0;
  bool is_sound_ = true;
  bool has_whole_weights_ = true;
};

}  // namespace

absl::StatusOr<std::vector<StoredPlan>> ReadPlans(const Bytes& rest, uint64_t size,
                                                  uint32_t checksum,
                                                  absl::Span<const Constant> blobs,
                                                  bool verifies_weights) {
  if (size >= FLATBUFFERS_MAX_BUFFER_SIZE || !rest.Contains(0, AlignUp(size))) {
    return Invalid("they reach past its end");
  }
  // Aligned, and out of reach of any later change to the file.
  const Bytes part = Bytes::CopyOf(rest.data(), size);
  if (PartChecksum(part.view()) != checksum) return Invalid("they do not match their checksum");
  constexpr int kDeepestTable = 8;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(part.data()), size, kDeepestTable,
                                 size / kSmallestStoredTable);
  if (!stored::VerifyPlansBuffer(verifier)) return Invalid("they are malformed");
  return PlansDecoder(size, rest.Slice(AlignUp(size), rest.size() - AlignUp(size)), blobs,
                      verifies_weights)
      .Decode(*stored::GetPlans(part.data()));
}

}  // namespace strop
