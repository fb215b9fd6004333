#include "schema/formats/strop/plans_reader.h"

#include <map>

#include "schema/formats/strop/container.h"
#include "schema/formats/strop/parts.h"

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
      plans.back().replay = {Words(plan->replay()), DecodeForms(plan->replay_data()),
                             Text(plan->why_no_replay())};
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

  std::vector<int32_t> Words(const flatbuffers::Vector<int32_t>* words) {
    if (words == nullptr || !Require(words->size() <= budget_ / sizeof(int32_t))) return {};
    budget_ -= words->size() * sizeof(int32_t);
    return {words->data(), words->data() + words->size()};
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
    step.weights = DecodeForms(source.weights());
    return step;
  }

  std::vector<PackedWeights> DecodeForms(
      const flatbuffers::Vector<flatbuffers::Offset<stored::PackedForm>>* forms) {
    std::vector<PackedWeights> decoded;
    if (forms == nullptr) return decoded;
    for (const stored::PackedForm* form : *forms) {
      if (!Require(form->offset() % kAlignment == 0 &&
                   packed_.Contains(form->offset(), form->size()) &&
                   (!form->source() || *form->source() < blobs_.size()))) {
        break;
      }
      Verify(*form);
      decoded.push_back({form->input(), Text(form->descriptor()),
                         packed_.Slice(form->offset(), form->size()),
                         form->source() ? blobs_[*form->source()] : Constant()});
    }
    return decoded;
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
  if (size > rest.size() || !rest.Contains(0, AlignUp(size))) {
    return Invalid("they reach past its end");
  }
  // Aligned, and out of reach of any later change to the file.
  const Bytes part = Bytes::CopyOf(rest.data(), size);
  STROP_ASSIGN_OR_RETURN(const stored::Plans* plans, VerifyPlansPart(part.view(), checksum));
  return PlansDecoder(size, rest.Slice(AlignUp(size), rest.size() - AlignUp(size)), blobs,
                      verifies_weights)
      .Decode(*plans);
}

}  // namespace strop
